#include "orchestrator/board/screens/now.hpp"

#include <fmt/core.h>

#include <map>

#include "base/text.hpp"
#include "orchestrator/board/screens/history.hpp"
#include "orchestrator/board/screens/jobs.hpp"
#include "orchestrator/report/html.hpp"
#include "orchestrator/report/overview.hpp"
#include "orchestrator/report/step_progress.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::board {
namespace {

using namespace engine;

// The gate's own screen has them whole.
Markup banner(const View& view) {
  constexpr std::size_t kMostPoints = 4;
  constexpr std::size_t kMostLines = 3;
  Names points;
  const bool awaits_people = std::ranges::any_of(view.awaited, &report::Awaited::holds_up);
  for (const Obstacle& blocker : view.assessment.blockers) {
    if (awaits_people && (blocker.cause == Cause::awaits_attestation || blocker.cause == Cause::awaits_approval))
      continue;
    const auto lines = split_lines(blocker.message);
    points.push_back(shortened(join(abridged({lines.begin(), lines.end()}, kMostLines), "\n"), 500));
  }
  if (awaits_people) points.emplace_back("It waits for the people named below.");
  return block(
      report::Banner{cell_of(view.assessment.call), view.assessment.summary, abridged(std::move(points), kMostPoints)});
}

Markup downtime(const DowntimeClock& clock) {
  const report::Cell told = report::cell_of(clock);
  const std::string state = clock.running ? "down" : "back up";
  Markup face = element(fmt::format("span.digits.{}", report::class_of(told.style)), clock_face(clock.elapsed));
  if (clock.budget) face += element("span.budget", " of " + clock_face(*clock.budget));
  face += " " + badge({clock.wave.empty() ? state : clock.wave + " " + state,
                       clock.running ? report::Style::bad : report::Style::good});
  Markup all = element(clock.running ? "p.clock" : "p.clock.stopped", face);
  if (clock.budget) all += progress_bar(seconds_in(clock.elapsed), seconds_in(*clock.budget), "Budget used");
  return element(fmt::format("div.{}", report::class_of(told.style)), all + element("p.small", told));
}

Markup downtimes_so_far(const View& view) {
  Markup all;
  for (const bool running : {true, false}) {
    for (const DowntimeClock& clock : view.clocks) all += clock.running == running ? downtime(clock) : Markup();
  }
  const std::vector<Downtime>& planned = view.plan().runbook().downtimes;
  if (!all.empty() || planned.empty()) return all;
  Markup face = element("span.digits", clock_face({}));
  if (planned.front().budget) face += element("span.budget", " of " + clock_face(*planned.front().budget));
  return element("p.clock", face) + element("p.faint", "Nothing has been stopped yet.");
}

// "2 at copy, 1 at verify"
std::string places_of(const std::vector<ItemStanding>& standings) {
  std::map<std::string, std::size_t> counts;
  for (const ItemStanding& one : standings) {
    if (one.state == ItemState::running && one.step != nullptr) ++counts[without_wave(one.step->id())];
  }
  Names places;
  for (const auto& [step, count] : counts) places.push_back(fmt::format("{} at {}", count, step));
  return places.empty() ? "" : " (" + join(places, ", ") + ")";
}

Markup running_step(const Situation& situation, const StepPlan& step, bool undoing) {
  const bool by_item = step.has_separate_items() && !undoing;
  const auto standings = by_item ? standings_of(situation, step) : std::vector<ItemStanding>{};
  const report::StepProgress progress =
      by_item ? report::progress_of_items(standings) : report::progress_on_hosts(situation, step, undoing);
  const std::string name = undoing ? "Undoing " + step.id() : step.group_id();
  const std::string& title = step.step.group ? step.step.group->title : step.step.title;
  const auto elapsed =
      std::chrono::floor<std::chrono::seconds>(situation.now - situation.state.step(step.id()).timed_from);
  const auto expected = undoing ? std::nullopt : report::expected_time(situation, step);
  Markup time = undoing ? "" : "; " + format_duration(elapsed);
  if (expected) time += " of about " + format_duration(*expected);
  return element("p", element("b", name) + (title.empty() ? "" : " " + title)) +
         progress_bar(static_cast<double>(progress.over), static_cast<double>(progress.total), name) +
         element("p.small", joined(progress.counts) + (step.peers.size() > 1 ? places_of(standings) : "") + time);
}

Markup running_phase(const View& view, const PhasePlan& phase) {
  std::set<std::pair<std::string, bool>> open;  // step ids, and whether they are being undone
  for (const auto& [seq, attempt] : view.state().attempts) {
    const StepPlan* step = view.plan().find_step(attempt.step);
    if (step != nullptr) open.emplace((attempt.start.undo ? step : step->peers.front())->id(), attempt.start.undo);
  }
  Markup steps;
  for (const StepPlan& step : phase.steps) {
    for (const bool undoing : {false, true}) {
      if (open.contains({step.id(), undoing})) steps += running_step(view.situation, step, undoing);
    }
  }
  const char* doing = view.state().phase(phase.id()).rolling_back() ? " is being rolled back" : "";
  return element("h3", gate_link(phase.id()) + doing + " " + report::Cell(phase.phase.title, report::Style::faint)) +
         (steps.empty() ? element("p.faint", "Between two steps.") : steps);
}

Markup running(const View& view) {
  Markup all;
  for (const PhasePlan& phase : view.plan().phases()) {
    if (view.status_of(phase).state == PhaseState::running) all += running_phase(view, phase);
  }
  return all + running_copies(view);
}

// A line for each, since a whole room reads this. Whoever is meant goes on to their own screen.
Markup waited_for(const View& view) {
  std::map<std::pair<Names, std::string>, Names> asked;  // by people and layer
  for (const report::Awaited& awaited : view.awaited) {
    if (!awaited.holds_up) continue;
    const std::string& phase = awaited.phase->id();
    asked[{awaited.people, awaited.layer}].push_back(
        awaited.act == report::Awaited::Act::attest ? fmt::format("attest {} in {}", without_wave(awaited.id), phase)
        : awaited.id.empty()                        ? "approve " + phase
                             : fmt::format("approve step {} of {}", without_wave(awaited.id), phase));
  }
  Markup all;
  for (const auto& [who, acts] : asked) {
    const auto& [people, layer] = who;
    const Markup names =
        people.empty() ? Markup("Nobody who could")
                       : link_to("waiting", {{"as", people.size() == 1 ? people.front() : ""}}, join(people, " or "));
    all += element("p.awaited",
                   element("b", names) + (layer.empty() ? "" : " for " + layer) + ": " + join(abridged(acts, 3), "; "));
  }
  return all;
}

Markup phase_strip(const View& view) {
  Markup all;
  for (const PhasePlan& phase : view.plan().phases()) {
    const report::Cell state = report::shown_state(view.status_of(phase));
    all += element(fmt::format("li.{}", report::class_of(state.style)),
                   link_to("gate", {{"phase", phase.id()}}, element("b", phase.id()) + " " + state.text));
  }
  return element("ul.strip", {{"aria-label", "Phases"}}, all);
}

}  // namespace

Markup clock_face(Duration elapsed) {
  const auto seconds = std::chrono::round<std::chrono::seconds>(elapsed).count();
  return seconds < 3600 ? fmt::format("{}:{:02}", seconds / 60, seconds % 60)
                        : fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

Markup now_screen(const View& view) {
  const Runbook& runbook = view.plan().runbook();
  const Markup excluded =
      view.state().excluded.empty()
          ? Markup()
          : element("p.warning", link_to("nodes", {}, "Excluded") + ": " + report::excluded_hosts(view.state()));
  return element("h1", runbook.title.empty() ? runbook.name : runbook.title) + banner(view) +
         element("div.columns", section("Downtime", downtimes_so_far(view)) +
                                    section("Running", running(view), "Nothing is running.") +
                                    section("Waiting for", waited_for(view), "Nobody is waited for.")) +
         phase_strip(view) + excluded + section("Latest", latest_events(view, 6), "Nothing has happened yet.");
}

}  // namespace migrate::board
