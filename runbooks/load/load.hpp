#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/source.hpp"
#include "runbooks/model/runbook.hpp"

namespace migrate::load {

// What the checks against step kinds and the inventory need to know of how a step was written.
struct StepNotes {
  struct Parameter {
    Place name_place;
    std::string beside;  // the file that a path in it is relative to
    bool is_of_cluster = false;
  };
  bool switched_off = false;  // its `when` is on a variable, and false
  bool broken = false;        // an error hides what it does, and so which metrics it has
  bool broken_with = false;
  std::optional<Place> effect;  // where it is written
  Place undo;
  std::map<std::string, Parameter> parameters;
};

// A runbook as far as it could be read. It is sound only if no error was reported.
struct Draft {
  Runbook runbook;
  std::vector<std::vector<StepNotes>> notes;  // by phase and step
  bool all_steps_read = true;
  bool all_secrets_read = true;
  bool inventory_read = true;
};

// Checks everything that needs neither the step kinds nor the inventory. Gives nothing when the file is not YAML.
std::optional<Draft> load_runbook(const Source& source, Diagnostics& diagnostics);

}  // namespace migrate::load
