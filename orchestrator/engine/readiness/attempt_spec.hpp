#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/gate/references.hpp"

namespace migrate::engine {

// All that one attempt needs, resolved. A `run` step is driven like any kind: it is one round of one command.
struct Work {
  const StepPlan* step = nullptr;
  Names hosts;
  Item item;
  bool undo = false;
  std::map<std::string, steps::Variables> env;  // by host; empty when the step has none
  steps::Params params;
  steps::HostList host_list;
  std::vector<steps::Results> forward;  // for a kind's undo
  Texts inputs;                         // what goes on record

  bool is_script() const { return step->kind == nullptr || (undo && step->step.undo); }
  const steps::Variables& env_for(const std::string& host) const;
};

// A resumed attempt sees what it `recorded`, and an undo what the attempt on each host saw, not a fresh look-up.
Result<Work> prepare(const Situation& situation, Inputs& inputs, const StepPlan& step, Names hosts, const Item& item,
                     bool undo = false, const Texts& recorded = {});

steps::Next next_of(const Work& work, const steps::Results& results, Time started);

remote::Launch::Interpreter interpreter_for(const Work& work, const steps::Command& command);

inline constexpr const char* kScriptKey = "run";

}  // namespace migrate::engine
