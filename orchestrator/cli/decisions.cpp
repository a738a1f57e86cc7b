#include "orchestrator/cli/decisions.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "orchestrator/app/json_views.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/readiness/status.hpp"
#include "orchestrator/report/narrate.hpp"

namespace migrate::cli {
namespace {

using namespace engine;

void print_recorded(const Event& event) {
  if (decision_in(event.payload) == nullptr && !std::holds_alternative<GateReopened>(event.payload)) return;
  Event shown = event;
  if (auto* amended = std::get_if<Amended>(&shown.payload)) {
    amended->changes.clear();  // `amend` has shown them already
    amended->by.files.clear();
  }
  print_wrapped(report::narrate(shown), 0);
}

// How to go on with a rollback that has more to undo in `phase`, or in one before it. Empty when there is none.
std::vector<Advice> rest_of_rollback(const Situation& situation, const PhasePlan& phase) {
  std::vector<const PhasePlan*> phases = phase.before;
  phases.push_back(&phase);
  for (const PhasePlan* one : phases) {
    const PhaseRecord& record = situation.state.phase(one->id());
    if (record.rolling_back()) return {advice::rollback(one->id())};
    if (!record.rolled_back()) continue;
    if (const auto left = undos_left(situation, *one); !left.empty()) return left.front().next;
  }
  return {};
}

}  // namespace

void print_decisions(const std::vector<Event>& events) { std::ranges::for_each(events, print_recorded); }

Exit decide_and_answer(const Invocation& invocation, app::Workspace& workspace, const std::string& action,
                       const std::string& phase, const app::Decide& decision, std::vector<Advice> next) {
  const std::vector<Event> events = app::decide(workspace, decision_request(invocation), action, phase, decision);
  if (!invocation.json) print_decisions(events);
  const PhasePlan* named = workspace.plan().find_phase(phase);
  if (next.empty() && named != nullptr) next = rest_of_rollback(workspace.situation(), *named);
  if (next.empty()) {
    const bool run_it = named != nullptr && is_up_next(workspace.state(), *named);
    next = run_it ? std::vector{advice::run(phase)} : what_follows(workspace).next;
  }
  return answer(invocation, Value::Map{{"events", app::events_json(events)}}, {{Exit::ok, "", next}});
}

bool is_up_next(const State& state, const PhasePlan& phase) {
  return !state.phase(phase.id()).passed() && report::is_reached(state, phase);
}

// --phase chooses among the phases that are open side by side. It does not hand the decision to any other's owner.
const PhasePlan& excluding_phase(const Invocation& invocation, const app::Workspace& workspace) {
  const PhasePlan& current = current_phase(workspace.situation());
  const PhasePlan& named = invocation.has("--phase") ? workspace.phase(invocation.text("--phase")) : current;
  if (&named == &current || is_up_next(workspace.state(), named)) return named;
  throw Failure(
      Exit::blocked,
      fmt::format("{} is not being worked on, so this is for the owner of {} to decide", named.id(), current.id()),
      advice::status());
}

// Bringing hosts back only adds work, so the owner of any phase may; by default, that of the phase last run.
const PhasePlan& including_phase(const Invocation& invocation, const app::Workspace& workspace) {
  if (invocation.has("--phase")) return workspace.phase(invocation.text("--phase"));
  const PhasePlan* last = workspace.plan().find_phase(workspace.state().last_phase);
  return last != nullptr ? *last : current_phase(workspace.situation());
}

std::vector<Argument> membership_arguments() {
  return with_decision_arguments({{"hosts", "HOSTS", "A selector or node set", true},
                                  {"--phase", "PHASE", "Whose owner decides (default: the current phase)"}});
}

}  // namespace migrate::cli
