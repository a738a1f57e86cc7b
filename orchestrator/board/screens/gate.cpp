#include "orchestrator/board/screens/gate.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/board/screens/history.hpp"
#include "orchestrator/board/screens/trends.hpp"
#include "orchestrator/board/screens/waiting.hpp"
#include "orchestrator/engine/plan/kept_changes.hpp"
#include "orchestrator/engine/readiness/item_notices.hpp"
#include "orchestrator/report/figures.hpp"
#include "orchestrator/report/gate_section.hpp"
#include "orchestrator/report/overview.hpp"

namespace migrate::board {
namespace {

using namespace engine;

Markup obstacle_list(const std::vector<Obstacle>& obstacles) {
  Markup all;
  for (const Obstacle& obstacle : obstacles) {
    if (obstacle.message.empty()) continue;
    // Where people are waited for there is a button.
    const auto command =
        std::ranges::find_if(obstacle.next, [](const Advice& advice) { return advice.action != Advice::Action::gate; });
    const bool has_command =
        command != obstacle.next.end() && obstacle.exit != Exit::waiting && obstacle.cause != Cause::rejected;
    const Markup next = has_command ? element("p.small", element("code", command_line(*command))) : "";
    all += element("li", obstacle.message + next);
  }
  return all.empty() ? all : element("ul.obstacles", all);
}

// With their titles, for those who have not read the runbook.
Markup criteria(const View& view, const PhasePlan& phase) {
  const report::Table plain = report::criteria_table(view.gate_of(phase), view.state().phase(phase.id()).begun());
  std::vector<MarkupRow> rows;
  for (const report::Row& row : plain.rows) {
    MarkupRow& drawn = rows.emplace_back(row.begin(), row.end());
    const auto criterion = std::ranges::find(phase.criteria(), row.front().text, &Criterion::id);
    if (criterion != phase.criteria().end() && !criterion->title.empty())
      drawn.front() += element("p.faint.small", criterion->title);
  }
  return table(plain.header, rows);
}

Markup decisions(const View& view, const PhasePlan& phase, const GateDecision& gate) {
  if (view.state().phase(phase.id()).passed() || view.state().migration.rehearsal) return {};
  Markup cards;
  for (const report::Awaited& awaited : view.awaited) {
    if (awaited.phase == &phase) cards += awaited_card(view, awaited, true);
  }
  const Markup reject = element("div", element("p.faint", "An owner who sees a reason to stop can hold this gate.")) +
                        rejection_button(view, phase, gate.digest);
  return cards + element("div.card", {{"data-key", "reject"}}, reject);
}

// What an approver would otherwise have to find among the events.
Markup exceptions(const View& view, const PhasePlan& phase) {
  report::Table decided{{"Event", "Time", "Exception", "Who, what and why"}};
  for (const Event& event : view.history.decisions) {
    if (event.phase == phase.id() && !report::is_sign_off(view.plan(), event))
      decided.rows.push_back(report::event_row(event, {std::string(type_of(event.payload)), report::Style::warning}));
  }
  std::vector<Obstacle> notices = item_notices(view.situation, phase);
  for (const KeptChange& kept : kept_changes(view.situation)) {
    if (&kept.step->phase == &phase) notices.push_back(notice_of(kept));
  }
  return table(decided) + obstacle_list(notices);
}

Markup plots(const View& view, const PhasePlan& phase) {
  Markup all = trends(view, phase);
  // The plot has every phase's all-reduce, and must not pass for evidence of one that has measured none.
  const auto has_measured = [&](const StepPlan& step) {
    return report::measures_bandwidth(step) && any_host(view.state().step(step.id()), has_result);
  };
  if (std::ranges::none_of(phase.steps, has_measured)) return all;
  if (const auto plot = report::bandwidth_plot(view.situation))
    all += element("h3", "All-reduce bus bandwidth by message size") + block(*plot);
  return all;
}

}  // namespace

Markup gate_screen(const View& view, const Fields& query) {
  const PhasePlan* found = view.plan().find_phase(query["phase"]);
  if (found == nullptr) {
    return element("h1", "No such phase") +
           element("p", fmt::format("The runbook has no phase '{}'. ", query["phase"]) +
                            link_to("phases", {}, "See them all"));
  }
  const PhasePlan& phase = *found;
  const PhaseStatus& status = view.status_of(phase);
  const GateDecision& gate = view.gate_of(phase);
  Markup steps;
  for (const report::Block& figure : report::step_results(view.situation, phase)) steps += block(figure);
  const std::string title = phase.id() + (phase.phase.title.empty() ? "" : ": " + phase.phase.title);
  return element("h1", title + " " + badge(report::shown_state(status))) +
         element("p.faint", report::terms_of(view.state(), phase, gate)) +
         section("In the way", obstacle_list(status.obstacles)) +
         section("Measured beside required", criteria(view, phase), "This gate has no criteria.") +
         section("Exceptions", exceptions(view, phase)) +
         section("Sign-off", table(report::sign_off_table(view.situation, view.history, phase, gate)) +
                                 decisions(view, phase, gate)) +
         section("Trends and plots", plots(view, phase)) + section("Steps", steps) +
         section("History", history(view, "gate", query));
}

}  // namespace migrate::board
