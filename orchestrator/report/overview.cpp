#include "orchestrator/report/overview.hpp"

#include <fmt/core.h>

#include "inventory/node_set.hpp"
#include "orchestrator/engine/readiness/start_check.hpp"

namespace migrate::report {

using namespace engine;

bool is_reached(const State& state, const PhasePlan& phase) {
  return std::ranges::all_of(phase.before, [&](const auto* one) { return state.phase(one->id()).passed(); });
}

Overview overview_of(const Situation& situation, const Names& in_use) {
  Review review = review_edits(situation);
  if (situation.plan.runbook().concurrent) review.leave_out(in_use);
  const std::vector<DowntimeClock> clocks = downtimes(situation);
  Overview overview;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const PhaseStatus& status =
        overview.statuses.emplace_back(status_of(situation, phase, review, has(in_use, phase.id())));
    const bool up_next = is_reached(situation.state, phase);
    const auto said_before = std::ssize(overview.obstacles);
    for (const Obstacle& obstacle : status.obstacles) {
      const bool said = !obstacle.message.empty() && std::ranges::find(overview.obstacles, obstacle.message,
                                                                       &Obstacle::message) != overview.obstacles.end();
      if (up_next && !said) overview.obstacles.push_back(obstacle);
    }
    if (ends_downtime(clocks, phase))
      std::rotate(overview.obstacles.begin(), overview.obstacles.begin() + said_before, overview.obstacles.end());
  }
  for (const DowntimeClock& clock : clocks) {
    if (in_use.empty() && clock.running && !clock.items.empty()) overview.obstacles.push_back(way_back(clock));
  }
  overview.frozen = review.frozen;
  if (overview.obstacles.empty())
    overview.obstacles.push_back({Exit::ok, "every phase has passed", {advice::report()}});
  return overview;
}

std::string excluded_hosts(const State& state) {
  Names hosts;
  for (const auto& [host, since] : state.excluded) hosts.push_back(host);
  return fold_nodes(hosts);
}

Cell cell_of(const DowntimeClock& clock) {
  const bool over = clock.is_over_budget(clock.elapsed);
  std::string text = fmt::format("{} {}", format_duration(clock.elapsed),
                                 clock.running ? "so far, since " + format_time(clock.since) : "in all");
  double gpu_hours = 0;
  for (const ItemDowntime& one : clock.items) gpu_hours += one.taken_up_later ? 0 : one.gpu_hours().value_or(0);
  if (clock.items.size() > 1) text += fmt::format(", the longest of {}", clock.items.size());
  if (std::ranges::any_of(clock.items, [](const ItemDowntime& one) { return one.stops > 1; }))
    text += ", with earlier attempts";
  if (gpu_hours > 0) text += fmt::format("; {:.2f} GPU-hours lost", gpu_hours);
  if (!clock.wave.empty()) text.insert(0, clock.wave + ": ");
  if (clock.budget)
    text += fmt::format("; {} the budget of {}", over ? "over" : "within", format_duration(*clock.budget));
  return {text, over ? Style::bad : Style::plain};
}

Cell cell_of(PhaseState state) {
  if (state == PhaseState::pending) return name_of(state);
  if (state == PhaseState::passed) return {name_of(state), Style::good};
  return {name_of(state), state == PhaseState::failed ? Style::bad : Style::warning};
}

bool awaits_its_turn(const PhaseStatus& status) {
  const auto is_turn = [](const Obstacle& obstacle) { return obstacle.cause == Cause::earlier_gate_open; };
  return status.state == PhaseState::blocked && std::ranges::all_of(status.obstacles, is_turn);
}

Cell shown_state(const State& state, const PhasePlan& phase, const PhaseStatus& status) {
  if (status.state != PhaseState::running && !standing_rejections(state, phase).empty())
    return {"rejected", Style::bad};
  if (status.state == PhaseState::rolled_back) return {"rolled back", Style::warning};
  return awaits_its_turn(status) ? Cell("to come", Style::faint) : cell_of(status.state);
}

}  // namespace migrate::report
