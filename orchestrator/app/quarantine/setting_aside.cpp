#include "orchestrator/app/quarantine/setting_aside.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"

namespace migrate::app {
namespace {

using namespace engine;

// Step time depends on the number of nodes, so a run on fewer does not compare with its baseline.
std::optional<std::string> lost_baseline(const Situation& situation, const StepPlan& step) {
  if (step.kind == nullptr || step.kind->name != "workload.benchmark" || StepView(situation, step).complete())
    return std::nullopt;
  Names left = situation.plan.parameter_hosts(step);
  if (std::erase_if(left, [&](const auto& host) { return situation.state.excluded.contains(host); }) == 0)
    return std::nullopt;
  for (const auto& [name, source] : std::get<UsesAction>(step.step.action).with) {
    if (name != "node_count" || !references_in(source).empty()) continue;
    const auto count = expand(source, nullptr)->number();
    if (count && *count <= static_cast<double>(left.size())) return std::nullopt;
  }
  return fmt::format(
      "step {0} has {1} left, and compares only with a baseline of as many. Set `node_count` to {2} on both (the "
      "shipped runbook's workload.nodes) and amend, while the baseline can still be measured again",
      step.id(), count_of(left.size(), "node"), left.size());
}

}  // namespace

void confirm_owner(const Authority& authority, const PhasePlan& phase, const std::string& to) {
  authority.record_free_edits();
  EventDraft trial{phase.id(), "", Excluded{{}, authority.owner_of({phase.phase.owner}, to)}};
  if (!decision_in(trial.payload)->key.empty()) authority.caller().sign(trial);
}

void set_aside(const Authority& authority, const PhasePlan& phase, const Names& hosts) {
  const auto is_excluded = [&](const auto& host) { return is_excluded_for(authority.situation(), phase, host); };
  if (!std::ranges::all_of(hosts, is_excluded)) return exclude(authority, phase, hosts);
  authority.record_free_edits();
  authority.record({phase.id(), "", Excluded{hosts, authority.owner_of({phase.phase.owner}, "quarantine hosts")}});
}

Texts causes_of(const Complaints& complaints, const std::string& reason) {
  Texts causes;
  for (const auto& [host, against] : complaints) {
    causes[host] = excerpt_of(reason, 80);
    if (!against.empty())
      causes[host] += fmt::format("; {}: {}", against.front().source, against.front().findings.front().message);
  }
  return causes;
}

Names consequences(const Situation& situation) {
  Names lines;
  bool too_few = false;
  for (const PhasePlan& phase : situation.plan.phases()) {
    if (situation.state.phase(phase.id()).passed()) continue;
    for (const StepPlan& step : phase.steps) {
      if (auto few = StepView(situation, step).too_few_hosts(); few && !std::exchange(too_few, true))
        lines.push_back(*few);
      if (auto lost = lost_baseline(situation, step)) lines.push_back(*lost);
    }
  }
  return lines;
}

}  // namespace migrate::app
