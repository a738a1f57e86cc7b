#include "orchestrator/app/event_filter.hpp"

#include <algorithm>

#include "orchestrator/report/narrate.hpp"

namespace migrate::app {
namespace {

using namespace engine;

bool bears_on(const Event& event, const std::string& phase) {
  if (const auto* rollback = std::get_if<RollbackStarted>(&event.payload); rollback && has(rollback->phases, phase)) {
    return true;
  }
  if (const auto* rollback = std::get_if<RollbackEnded>(&event.payload); rollback && has(rollback->phases, phase)) {
    return true;
  }
  return event.phase == phase;
}

}  // namespace

bool EventFilter::accepts(const Event& event) const {
  const Decision* by = decision_in(event.payload);
  const auto is_named = [&](const std::string& host) { return has(hosts, host); };
  return (phase.empty() || bears_on(event, phase)) && (step.empty() || event.step == step) &&
         (actor.empty() || event.actor == actor || (by != nullptr && by->person == actor)) &&
         type_of(event.payload).starts_with(type_prefix) && (!since || event.time >= *since) &&
         (!until || event.time <= *until) && (hosts.empty() || std::ranges::any_of(report::hosts_in(event), is_named));
}

}  // namespace migrate::app
