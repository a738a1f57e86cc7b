#pragma once

#include <optional>
#include <string>

#include "base/value.hpp"

namespace migrate::steps::kubernetes {

// Why no node could ever take a pod of this template: its labels, taints and devices. A dry run does not show that.
// What is in use, or cordoned for now, does not count.
std::optional<std::string> why_no_node_fits(const Value& pod, const Value::List& nodes);

}  // namespace migrate::steps::kubernetes
