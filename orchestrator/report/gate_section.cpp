#include "orchestrator/report/gate_section.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/report/figures.hpp"
#include "orchestrator/report/item_table.hpp"
#include "orchestrator/report/narrate.hpp"
#include "orchestrator/report/short_changes.hpp"

namespace migrate::report {
namespace {

using namespace engine;

bool counts(const Situation& situation, const Event& event, const GateDecision& gate) {
  const PhaseRecord& record = situation.state.phase(event.phase);
  const StepPlan* step = situation.plan.find_step(event.step);
  if (const auto* attested = std::get_if<Attested>(&event.payload)) {
    const auto latest = record.sign_off.attestations.find(attested->id);
    if (latest == record.sign_off.attestations.end() || latest->second.seq != event.seq) return false;
    if (step != nullptr) return StepView(situation, *step).complete();
    const auto criterion = std::ranges::find(gate.criteria, attested->id, &JudgedCriterion::id);
    return criterion != gate.criteria.end() && criterion->verdict == Verdict::pass;
  }
  if (step == nullptr) return has(gate.approvals, event.seq);
  return event.seq > record.last_rollback &&
         (situation.state.step(event.step).last_change > event.seq ||
          std::get<Approved>(event.payload).digest == step_digest(situation, *step));
}

}  // namespace

std::string narrate_in_full(Event event) {
  auto* amended = std::get_if<Amended>(&event.payload);
  if (amended == nullptr) return narrate(event);
  const Names changes = short_changes(std::exchange(amended->changes, {}));
  return narrate(event) + lines_below(changes);
}

std::string terms_of(const State& state, const PhasePlan& phase, const GateDecision& gate) {
  const PhaseRecord& record = state.phase(phase.id());
  Names notes{phase.phase.owner.empty() ? "No owner" : "Owned by " + phase.phase.owner};
  for (const ApprovalRule& rule : phase.approval_rules()) {
    notes.push_back(fmt::format("needs {} from {}", describe(rule), rule.by));
  }
  if (record.passed()) notes.push_back("passed at " + format_time(record.sign_off.pass.time));
  if (record.begun()) notes.push_back("digest " + gate.digest.substr(0, 12));
  return join(notes, "; ") + ".";
}

Table criteria_table(const GateDecision& gate, bool begun) {
  constexpr std::size_t kShown = 10;
  Table table{{"Criterion", "Verdict", "Measured", "Required"}};
  for (const JudgedCriterion& criterion : gate.criteria) {
    Names odd;
    for (const JudgedValue& value : begun ? criterion.values : std::vector<JudgedValue>{}) {
      if (value.verdict != Verdict::pass) odd.push_back(name_of(value.verdict) + " " + describe(value));
      if (value.verdict == Verdict::pass && criterion.values.size() == 1) odd.push_back(value.note);
    }
    const std::string measured = criterion.measured + lines_below(abridged(std::move(odd), kShown));
    const bool early = !begun && criterion.verdict == Verdict::missing;
    table.rows.push_back({criterion.id,
                          Cell(name_of(criterion.verdict), early ? Style::faint : style_of(criterion.verdict)),
                          std::string(trim(measured)), std::string(trim(criterion.required))});
  }
  return table;
}

bool is_sign_off(const Plan& plan, const Event& event) {
  return (std::holds_alternative<Attested>(event.payload) || std::holds_alternative<Approved>(event.payload)) &&
         plan.find_phase(event.phase) != nullptr;
}

Table sign_off_table(const Situation& situation, const History& history, const PhasePlan& phase,
                     const GateDecision& gate) {
  Table table{{"Event", "Time", "Sign-off", "Who, what and why"}};
  for (const Event& event : history.decisions) {
    if (event.phase != phase.id() || !is_sign_off(situation.plan, event)) continue;
    table.rows.push_back(event_row(
        event, counts(situation, event, gate) ? Cell("counts", Style::good) : Cell("does not count", Style::faint)));
  }
  return table;
}

Row event_row(const Event& event, Cell label) {
  return {std::to_string(event.seq), format_time(event.time), std::move(label), narrate_in_full(event)};
}

std::vector<Block> step_results(const Situation& situation, const PhasePlan& phase) {
  if (!situation.state.phase(phase.id()).begun() || phase.steps.empty()) return {};
  std::vector<Block> blocks{grid_of(situation, phase)};
  const auto add_table = [&](Table table) {
    if (!table.rows.empty()) blocks.emplace_back(std::move(table));
  };
  add_table(troubles_of(situation, phase));
  for (const StepPlan& step : phase.steps) {
    if (heads_items(step))
      add_table({{"Item of " + step.group_id(), "State", "Step", "Note"}, item_rows(standings_of(situation, step))});
    for (BurnInPlot& plot : burn_in_plots(situation.state, step)) {
      blocks.emplace_back(
          Paragraph{{fmt::format("{} over time: {}", step.id(), plot.traces.front().name), Style::strong}});
      blocks.emplace_back(std::move(plot));
    }
  }
  return blocks;
}

}  // namespace migrate::report
