#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/source.hpp"
#include "base/value.hpp"

namespace migrate {

inline constexpr std::size_t kMaxNesting = 64;

// A YAML value that knows where it was written. Aliases and merge keys are already resolved.
struct YamlNode {
  Value::Type type = Value::Type::null;
  std::string text;                // a scalar's spelling
  std::vector<YamlNode> children;  // a list's items, or a map's values in the order written
  Place place;
  std::string key;  // of a map's value
  Place key_place;
  bool computed = false;  // made from a Value rather than read from a file

  bool is_null() const { return type == Value::Type::null; }
  bool is_list() const { return type == Value::Type::list; }
  bool is_map() const { return type == Value::Type::map; }
  bool is_scalar() const { return !is_null() && !is_list() && !is_map(); }
  const YamlNode* find(std::string_view name) const;
};

Value value_of(const YamlNode& node);
YamlNode node_of(const Value& value, const Place& place);

// A number keeps its spelling. With a leading zero it stays text, since 010 is a label more often than eight or ten.
Value number_or_text(std::string_view text);

// What a copy of the value costs, so that limits on expansion can be kept.
struct Weight {
  std::size_t bytes = 0;
  std::size_t depth = 0;
};
Weight weight_of(const Value& value);

// Reports each key of a map that is not known and does not start with "x-".
void refuse_unknown_keys(const YamlNode& map, const std::vector<std::string>& known, std::string_view what,
                         Diagnostics& diagnostics);

}  // namespace migrate
