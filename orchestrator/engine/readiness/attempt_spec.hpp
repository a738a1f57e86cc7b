#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/gate/references.hpp"

namespace migrate::engine {

// All that one attempt needs, with every reference resolved.
struct AttemptSpec {
  const StepPlan* step = nullptr;
  Names hosts;
  Item item;
  bool undo = false;
  std::map<std::string, steps::Variables> env;  // by host; empty when the step has none
  steps::Params params;
  steps::HostList host_list;
  std::vector<steps::Results> forward;       // for a kind's undo
  Texts inputs;                              // the resolved values that AttemptStarted records
  std::vector<steps::Measurement> standing;  // these two as in steps::Context
  std::size_t excluded_nodes = 0;

  bool is_script() const { return step->kind == nullptr || (undo && step->step.undo); }
  const steps::Variables& env_for(const std::string& host) const;
};

// References are looked up afresh only for a new attempt. A resumed one gets the values that it `recorded`, and an undo
// gets those that the step had on each host.
OrMissing<AttemptSpec> specify_attempt(const Situation& situation, References& references, const StepPlan& step,
                                       Names hosts, const Item& item, bool undo = false, const Texts& recorded = {});

// Asks the step's kind what to do next.
steps::Next next_of(const AttemptSpec& spec, const steps::Results& results, Time started);

remote::Launch::Interpreter interpreter_for(const AttemptSpec& spec, const steps::Command& command);

}  // namespace migrate::engine
