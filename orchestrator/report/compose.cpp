#include "orchestrator/report/compose.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/engine/plan/kept_changes.hpp"
#include "orchestrator/engine/readiness/item_notices.hpp"
#include "orchestrator/engine/readiness/start_check.hpp"
#include "orchestrator/report/figures.hpp"
#include "orchestrator/report/gate_section.hpp"
#include "orchestrator/report/job_table.hpp"
#include "orchestrator/report/overview.hpp"
#include "orchestrator/report/worksheet.hpp"

namespace migrate::report {
namespace {

using namespace engine;

template <typename Act>
std::size_t count_acts(const History& history) {
  return static_cast<std::size_t>(std::ranges::count_if(
      history.decisions, [](const Event& event) { return std::holds_alternative<Act>(event.payload); }));
}

class Composer {
 public:
  Composer(const Situation& situation, const History& history, const Assessment& assessment)
      : situation_(situation), state_(situation.state), history_(history), assessment_(assessment) {}

  Document compose() {
    const Runbook& runbook = situation_.plan.runbook();
    document_.title = runbook.name + (runbook.title.empty() ? "" : ": " + runbook.title);
    add_banner();
    add_facts();
    add_exceptions();
    add_jobs();
    add_what_was_not_tried();
    add_kept_changes();
    add_item_notices();
    add(Heading{"Timeline"});
    add(timeline_of(situation_, assessment_.statuses));
    add_due_dates();
    if (auto plot = bandwidth_plot(situation_)) {
      add(Heading{"All-reduce bus bandwidth by message size"});
      add(std::move(*plot));
    }
    add(Heading{"Gates"});
    std::size_t index = 0;
    for (const PhasePlan& phase : situation_.plan.phases()) add_phase(phase, index++);
    const auto owners = worksheet(situation_);
    add(Heading{"Ownership"});
    add_table(brief_table(owners));
    add_table(duties_table(owners));
    return std::move(document_);
  }

 private:
  void add(Block block) { document_.blocks.push_back(std::move(block)); }

  void add_table(Table table) {
    if (!table.rows.empty()) add(std::move(table));
  }

  void add_banner() {
    Banner banner{cell_of(assessment_.call), assessment_.summary};
    for (const Obstacle& blocker : assessment_.blockers) banner.points.push_back(blocker.message);
    add(std::move(banner));
  }

  void add_facts() {
    Facts facts{{{"Written", format_time(situation_.now)}}};
    if (!state_.rounds.empty()) {
      facts.rows.push_back({"Round", fmt::format("{}; the one before ended at head {}", state_.rounds.back().label,
                                                 state_.rounds.back().previous_head)});
    }
    for (const DowntimeClock& clock : downtimes(situation_)) facts.rows.push_back({"Downtime", cell_of(clock)});
    if (!state_.excluded.empty()) facts.rows.push_back({"Excluded now", Cell(excluded_hosts(state_), Style::warning)});
    const auto without = static_cast<std::size_t>(std::ranges::count_if(
        history_.decisions, [](const Event& event) { return decision_in(event.payload)->signature.empty(); }));
    facts.rows.push_back({"Decisions", fmt::format("{} signed, {} unsigned; {}", history_.decisions.size() - without,
                                                   without, count_of(history_.refusals, "refusal"))});
    facts.rows.push_back(
        {"Audit log",
         state_.seq == 0
             ? "empty"
             : fmt::format("{}, head {}", count_of(static_cast<std::size_t>(state_.seq), "event"), history_.head)});
    add(std::move(facts));
  }

  // Sign-offs are shown with their gate. So that no decision goes unshown, all the rest are exceptions.
  void add_exceptions() {
    Table table{{"Event", "Time", "Exception", "Who, what and why"}};
    std::vector<Event> events = history_.decisions;
    append(events, history_.items_left);
    std::ranges::sort(events, {}, &Event::seq);
    for (const Event& event : events) {
      if (is_sign_off(situation_.plan, event)) continue;
      const std::string where = event.phase.empty() ? "" : " in " + event.phase;
      table.rows.push_back(event_row(event, {std::string(type_of(event.payload)) + where, Style::warning}));
    }
    if (table.rows.empty()) {
      std::get<Facts>(document_.blocks.back()).rows.push_back({"Exceptions", "no waiver, exclusion or amendment"});
      return;
    }
    const std::size_t rollbacks = count_acts<RollbackStarted>(history_);
    add(Heading{fmt::format("Exceptions: {}, {}, {}{}", count_of(count_acts<Waived>(history_), "waiver"),
                            count_of(count_acts<Excluded>(history_), "exclusion"),
                            count_of(count_acts<Amended>(history_), "amendment"),
                            rollbacks == 0 ? "" : ", " + count_of(rollbacks, "rollback"))});
    add(std::move(table));
  }

  void add_jobs() {
    Table jobs = job_table(situation_, downtimes(situation_));
    if (jobs.rows.empty()) return;
    add(Heading{"Jobs"});
    add(std::move(jobs));
  }

  void add_what_was_not_tried() {
    Table table{{"Phase", "Not tried in this rehearsal"}};
    for (const PhasePlan& phase : situation_.plan.phases()) {
      if (const Names steps = not_rehearsed(state_, phase); !steps.empty())
        table.rows.push_back({phase.id(), join(steps, ", ")});
    }
    add_table(std::move(table));
  }

  void add_kept_changes() {
    Table table{{"Kept, though it has been edited since", "To run it as it is now"}};
    for (const KeptChange& kept : kept_changes(situation_)) {
      const Obstacle notice = notice_of(kept);
      table.rows.push_back({Cell(notice.message, Style::warning), command_line(notice.next.front())});
    }
    add_table(std::move(table));
  }

  void add_item_notices() {
    Table table{{"Items that have not gone through", "To take one through"}};
    for (const PhasePlan& phase : situation_.plan.phases()) {
      for (const Obstacle& notice : item_notices(situation_, phase)) {
        Names commands;
        for (const Advice& advice : notice.next) commands.push_back(command_line(advice));
        table.rows.push_back({Cell(notice.message, Style::warning), join(commands, "\n")});
      }
    }
    add_table(std::move(table));
  }

  void add_due_dates() {
    Table table{{"Still to attest", "From", "Due"}};
    for (const DueItem& item : outstanding(situation_)) {
      table.rows.push_back(
          {item.phase + " " + item.id, item.layer,
           Cell(format_time(item.due) + (item.late ? ", late" : ""), item.late ? Style::bad : Style::plain)});
    }
    add_table(std::move(table));
  }

  void add_phase(const PhasePlan& phase, std::size_t index) {
    const GateDecision& gate = assessment_.gates.at(index);
    add(Heading{phase.id() + (phase.phase.title.empty() ? "" : ": " + phase.phase.title), 3,
                cell_of(assessment_.statuses.at(index).state)});
    add(Paragraph{{terms_of(state_, phase, gate), Style::faint}});
    add_table(criteria_table(gate, state_.phase(phase.id()).begun()));
    add_table(sign_off_table(situation_, history_, phase, gate));
    append(document_.blocks, step_results(situation_, phase));
  }

  const Situation& situation_;
  const State& state_;
  const History& history_;
  const Assessment& assessment_;
  Document document_;
};

}  // namespace

Document compose(const Situation& situation, const History& history, const Assessment& assessment) {
  return Composer(situation, history, assessment).compose();
}

}  // namespace migrate::report
