#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/gate/gate.hpp"

// What a `check` measured, beside what was accepted when the gate passed.
namespace migrate::report {

// By criterion; empty unless the phase has passed.
using Accepted = std::map<std::string, engine::Samples>;
Accepted accepted_values(const engine::Situation& situation, const engine::PhasePlan& phase);

struct Drift {
  std::string criterion;
  engine::Sample now;
  std::optional<engine::Sample> accepted;

  bool moved() const { return accepted && accepted->value != now.value; }
  std::optional<double> ratio() const;  // (now - accepted) / |accepted|
};

std::vector<Drift> drift(const engine::Situation& checked, const engine::PhasePlan& phase,
                         const engine::GateDecision& gate, const Accepted& accepted);

// For node_exporter's textfile collector.
std::string prometheus_text(const engine::Situation& checked, const engine::PhasePlan& phase,
                            const engine::GateDecision& gate, const std::vector<Drift>& drifts, Exit exit);

}  // namespace migrate::report
