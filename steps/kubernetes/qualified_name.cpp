#include "steps/kubernetes/qualified_name.hpp"

#include "base/text.hpp"

namespace migrate::steps::kubernetes {

std::optional<ObjectName> object_named(std::string resource, std::string_view qualified_name) {
  const auto parts = split(trim(qualified_name), '/');
  if (parts.size() != 2 || !is_object_name(parts[0]) || !is_object_name(parts[1])) return std::nullopt;
  return ObjectName{std::move(resource), std::string(parts[0]), std::string(parts[1])};
}

}  // namespace migrate::steps::kubernetes
