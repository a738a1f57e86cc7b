#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "steps/kubernetes/kubectl.hpp"

namespace migrate::steps::kubernetes {

// The object that a person writes as NAMESPACE/NAME; nothing for any other text.
std::optional<ObjectName> object_named(std::string resource, std::string_view qualified_name);

}  // namespace migrate::steps::kubernetes
