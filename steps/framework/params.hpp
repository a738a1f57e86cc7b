#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "inventory/host.hpp"

namespace migrate::steps {

enum class ParamType {
  text,
  flag,
  integer,
  number,      // in the declared unit, to which other units are converted
  bytes,       // 8GiB
  duration,    // 90s
  list,        // of scalars; one scalar is a list of one
  map,         // of scalars
  hosts,       // a selector, less the excluded hosts
  node_count,  // the fewest hosts among selectors, or waves with `nodes`; the kind sees that number
  file,        // a path relative to the runbook file; the kind sees the file's decoded text
  data,        // any tree, which the kind checks itself
};

struct ParamSpec {
  std::string name;
  ParamType type = ParamType::text;
  std::string help;
  bool required = false;
  Value fallback;  // the default, as a user would write it; null for none
  std::string unit;
  std::vector<std::string> choices;
};

using HostList = std::vector<const Host*>;
using SelectHosts = std::function<Result<HostList>(std::string_view selector)>;

// A kind's `with`, checked against its declaration and with defaults filled in.
// Asking for an absent parameter gives the type's empty value.
class Params {
 public:
  static Result<Params> bind(const std::vector<ParamSpec>& specs, const Value& with, const SelectHosts& select);

  bool has(std::string_view name) const;
  const std::string& text(std::string_view name) const;  // also a file's text
  bool flag(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  double number(std::string_view name) const;
  std::uint64_t bytes(std::string_view name) const;
  Duration duration(std::string_view name) const;
  std::vector<std::string> list(std::string_view name) const;
  const HostList& hosts(std::string_view name) const;
  const Value& value(std::string_view name) const;  // a map or data

 private:
  Value values_;
  std::map<std::string, HostList, std::less<>> hosts_;
};

}  // namespace migrate::steps
