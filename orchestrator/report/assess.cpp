#include "orchestrator/report/assess.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "orchestrator/engine/readiness/start_check.hpp"
#include "orchestrator/report/overview.hpp"

namespace migrate::report {
namespace {

using namespace engine;

// A run would start, and stop at its first change.
bool waits_for_window(const Situation& situation, const PhasePlan& phase) {
  return outside_window(phase, situation.now) && !situation.state.migration.rehearsal &&
         std::ranges::any_of(phase.steps, [&](const StepPlan& step) {
           return !step.reads() && step.manual() == nullptr && !StepView(situation, step).complete();
         });
}

void add_blockers(std::vector<Obstacle>& blockers, const std::vector<Obstacle>& more) {
  for (const Obstacle& obstacle : more) {
    if (obstacle.exit != Exit::ok &&
        std::ranges::find(blockers, obstacle.message, &Obstacle::message) == blockers.end())
      blockers.push_back(obstacle);
  }
}

}  // namespace

Cell cell_of(Call call) {
  switch (call) {
    case Call::go:
      return {"GO", Style::good};
    case Call::running:
      return {"RUNNING", Style::warning};
    case Call::rehearsal:
      return {"REHEARSAL", Style::warning};
    case Call::no_go:
      break;
  }
  return {"NO-GO", Style::bad};
}

void History::note(const Event& event) {
  if (std::holds_alternative<Repeated>(event.payload)) {
    decisions.clear();
    items_left.clear();
    refusals = 0;
  }
  if (std::holds_alternative<Refused>(event.payload)) ++refusals;
  if (std::holds_alternative<ItemLeft>(event.payload)) items_left.push_back(event);
  if (decision_in(event.payload) != nullptr && !std::holds_alternative<RunStarted>(event.payload))
    decisions.push_back(event);
}

Assessment assess(const Situation& situation, const History& history, const Names& in_use,
                  const std::vector<Obstacle>& known) {
  const State& state = situation.state;
  const Overview overview = overview_of(situation, in_use);
  Assessment result{.blockers = history.forgeries, .statuses = overview.statuses};
  add_blockers(result.blockers, known);
  add_blockers(result.blockers, amendment_needed(review_edits(situation)));
  add_blockers(result.blockers, overview.obstacles);
  Names next;
  Names running;
  std::size_t passed = 0;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const PhaseRecord& record = state.phase(phase.id());
    const PhaseStatus& status = result.statuses.at(result.gates.size());
    result.gates.push_back(record.passed() ? GateDecision(record.sign_off.pass.act)
                                           : summarize(judge_gate(situation, phase)));
    passed += record.passed() ? 1 : 0;
    if (status.state == PhaseState::running) running.push_back(phase.id());
    if (record.passed() || !is_reached(state, phase)) continue;
    next.push_back(phase.id());
    if (gravest(status.obstacles) == Exit::ok && waits_for_window(situation, phase))
      result.blockers.push_back({Exit::blocked, phase.id() + " has changes to make, and its window is not open"});
    if (status.state == PhaseState::rolled_back)
      result.blockers.push_back({Exit::blocked, phase.id() + " was rolled back", {advice::run(phase.id())}});
  }
  for (const DowntimeClock& clock : running.empty() ? downtimes(situation) : std::vector<DowntimeClock>{}) {
    if (!clock.running) continue;
    result.blockers.push_back(way_back(clock));
    result.blockers.back().exit = Exit::blocked;
  }
  const std::string tally = fmt::format("{} of {} passed.", passed, count_of(result.gates.size(), "gate"));
  if (state.migration.rehearsal) {
    result.call = Call::rehearsal;
    result.summary = "Nothing here counts toward a live gate. " + tally;
  } else if (!result.blockers.empty()) {
    result.summary = next.empty() ? tally : fmt::format("Held at {}. {}", join(next, ", "), tally);
  } else if (!running.empty()) {
    result.call = Call::running;
    result.summary = fmt::format("{} is under way. {}", join(running, ", "), tally);
  } else {
    result.call = Call::go;
    result.summary = next.empty() ? "The migration is complete: " + tally
                                  : fmt::format("for {} only: nothing blocks it. {}", join(next, ", "), tally);
  }
  return result;
}

}  // namespace migrate::report
