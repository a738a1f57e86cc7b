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
std::string read_by(const Record& record, const Surroundings& around);
Due read_due(const Record& record);

Comparison read_condition(const Record& record);
bool is_false_already(const Comparison& condition);

// `own_step` is the step whose `expect` it is, or empty in a gate.
std::vector<Criterion> read_criteria(const std::vector<Record>& records, const Surroundings& around,
                                     const std::string& own_step);

Step read_step(const Record& record, const Surroundings& around, StepNotes& notes);

void read_phases(const Record& top, const Declared& layers, const std::string& main_file, Draft& draft);

}  // namespace migrate::load
