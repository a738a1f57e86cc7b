#include "orchestrator/app/event_filter.hpp"

#include <algorithm>

#include "orchestrator/report/narrate.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::app {
namespace {

using namespace engine;

// An id without a wave stands for them all.
bool names(const std::string& given, const std::string& id) { return id == given || without_wave(id) == given; }

bool bears_on(const Event& event, const std::string& phase) {
  return std::ranges::any_of(phases_of(event), [&](const std::string& id) { return names(phase, id); });
}

}  // namespace

Names phases_of(const Event& event) {
  if (const auto* rollback = std::get_if<RollbackStarted>(&event.payload)) return rollback->phases;
  if (const auto* rollback = std::get_if<RollbackEnded>(&event.payload)) return rollback->phases;
  return {event.phase};
}

bool EventFilter::accepts(const Event& event) const {
  const Decision* by = decision_in(event.payload);
  const auto is_named = [&](const std::string& host) { return has(hosts, host); };
  return (phase.empty() || bears_on(event, phase)) && (step.empty() || names(step, event.step)) && event.seq >= first &&
         (last == 0 || event.seq <= last) &&
         (actor.empty() || event.actor == actor || (by != nullptr && by->person == actor)) &&
         type_of(event.payload).starts_with(type_prefix) && (!since || event.time >= *since) &&
         (!until || event.time <= *until) && (hosts.empty() || std::ranges::any_of(report::hosts_in(event), is_named));
}

}  // namespace migrate::app
