#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/lists.hpp"
#include "runbooks/load/load.hpp"
#include "runbooks/load/record.hpp"

namespace migrate::load {

// Names that may be referred to.
struct Declared {
  std::string what;  // "layer"
  std::string cure;  // for when no name is close
  std::vector<std::string> names;
  bool complete = true;  // false when an error may have hidden one

  bool has(std::string_view name) const { return migrate::has(names, name); }
  void require(const std::string& name, const Place& place, Diagnostics& diagnostics) const;
};

// What the steps and criteria of one phase may refer to.
struct Surroundings {
  const Declared& layers;
  const Declared& steps;
  const std::string& main_file;
  std::string owner;
};

std::string read_id(const Record& record);
std::string read_by(const Record& record, const Surroundings& around);  // a layer

}  // namespace migrate::load
