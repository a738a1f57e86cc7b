#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/cli/answer.hpp"
#include "orchestrator/cli/progress_view.hpp"
#include "orchestrator/cli/session.hpp"
#include "orchestrator/cli/system.hpp"
#include "orchestrator/cli/views.hpp"
#include "orchestrator/report/overview.hpp"

namespace migrate::cli {
namespace {

using namespace engine;
using report::cell_of;
using report::excluded_hosts;
using report::Overview;

Value status_json(const Situation& situation, const Overview& overview) {
  Value::List phases;
  for (const PhasePlan& phase : situation.plan.phases()) {
    phases.push_back(phase_json(situation, phase, overview.standings[phases.size()].state));
  }
  Value::List due;
  for (const DueItem& item : outstanding(situation)) {
    due.emplace_back(Value::Map{{"phase", item.phase},
                                {"id", item.id},
                                {"by", item.layer},
                                {"due", format_time(item.due)},
                                {"late", item.late}});
  }
  Value json = Value::Map{{"name", situation.plan.runbook().name},
                          {"phases", phases},
                          {"excluded", excluded_hosts(situation.state)},
                          {"due", due}};
  if (const auto clock = downtime(situation)) {
    json.set("downtime", Value::Map{{"since", format_time(clock->since)},
                                    {"seconds", seconds_in(clock->elapsed)},
                                    {"running", clock->running},
                                    {"over_budget", clock->budget && clock->elapsed > *clock->budget}});
  }
  return json;
}

void print_steps(const Situation& situation, const PhasePlan& phase, PhaseState state) {
  Table steps;
  const StepPlan* running = nullptr;
  for (const StepPlan& step : phase.steps) {
    for (report::Row& row : step_rows(situation, step)) steps.rows.push_back(std::move(row));
    if (running == nullptr && any_unit(situation.state.step(step.id()), [](const Unit& unit) { return unit.open; }))
      running = &step;
  }
  if (steps.rows.empty()) return;
  print_line("\n" + title_of(phase.phase), Style::strong);
  print_table(steps, 2);
  if (running == nullptr || state != PhaseState::running) return;
  print_line();
  const bool undoing = situation.state.run.mode == RunMode::rollback;
  for (const report::Row& row :
       live_rows(situation, *running, situation.state.step(running->id()).timed_from, undoing)) {
    for (const report::Cell& cell : row) print(cell.text, cell.style);
    print_line();
  }
}

void print_status(const Situation& situation, const Overview& overview, bool all_steps) {
  const Runbook& runbook = situation.plan.runbook();
  print_line((situation.state.migration.rehearsal ? "rehearsal of " : "") + runbook.name +
                 (runbook.title.empty() ? "" : ": " + runbook.title),
             Style::strong);
  Table phases{{"phase", "state", "owner", "title"}};
  for (const PhasePlan& phase : situation.plan.phases()) {
    const PhaseState state = overview.standings[phases.rows.size()].state;
    phases.rows.push_back({phase.id(), cell_of(state), phase.phase.owner.empty() ? "-" : phase.phase.owner,
                           phase.phase.title.empty() ? phase.phase.name : phase.phase.title});
  }
  print_table(phases, 2);
  std::size_t index = 0;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const PhaseState state = overview.standings[index++].state;
    if (all_steps || (situation.state.phase(phase.id()).begun && state != PhaseState::passed))
      print_steps(situation, phase, state);
  }
  print_line();
  if (!situation.state.excluded.empty())
    print_wrapped("excluded: " + excluded_hosts(situation.state), 0, Style::warning);
  if (const auto clock = downtime(situation)) {
    const report::Cell told = cell_of(*clock);
    print_wrapped("downtime: " + told.text, 0, told.style);
  }
  for (const DueItem& item : outstanding(situation)) {
    print_wrapped(fmt::format("{}: {} {} from {}, due {}", item.late ? "late" : "due", item.phase, item.id, item.layer,
                              format_time(item.due)),
                  0, item.late ? Style::bad : Style::faint);
  }
}

// Describing what blocks is this command's job done, so it exits 0.
Exit describe_only(const Invocation& invocation, const Value& json, const std::vector<Obstacle>& obstacles) {
  if (invocation.json) {
    print_json(with_obstacles(json, obstacles).set("exit", 0));
  } else {
    print_obstacles(obstacles, Stream::out);
  }
  return Exit::ok;
}

Exit status(const Invocation& invocation) {
  Session session(invocation, Session::Access::read);
  for (Seq shown = -1;; pause_for(std::chrono::seconds(1))) {
    // In this order, a run that has just ended is never taken for one that was killed.
    const bool run_alive = session.run_alive();
    session.ledger().refresh();
    const bool redraws = invocation.has("--watch") && on_terminal() && !invocation.json;
    if (redraws || std::exchange(shown, session.state().seq) != session.state().seq || !run_alive) {
      const Situation situation = session.situation();
      const Overview overview = report::overview_of(situation, run_alive);
      if (redraws) clear_screen();
      if (!invocation.json) print_status(situation, overview, invocation.has("--steps"));
      describe_only(invocation, invocation.json ? status_json(situation, overview) : Value(), overview.obstacles);
      show_live({});
    }
    // A person keeps watching until Ctrl-C; a script gets its answer when the run has ended.
    if (!redraws && (!invocation.has("--watch") || !run_alive)) return Exit::ok;
  }
}

Value approvals_json(const GateResult& gate) {
  Value::List all;
  for (const ApprovalResult& approval : gate.approvals) {
    Value::List given;
    for (const auto& one : approval.given) {
      given.emplace_back(Value::Map{
          {"person", one.act.by.person}, {"signed", !one.act.by.signature.empty()}, {"time", format_time(one.time)}});
    }
    all.emplace_back(Value::Map{{"by", approval.rule->by},
                                {"count", approval.rule->count},
                                {"independent", approval.rule->independent},
                                {"given", given}});
  }
  return all;
}

void print_approvals(const GateResult& gate) {
  for (const ApprovalResult& approval : gate.approvals) {
    Names people;
    for (const auto& given : approval.given) people.push_back(describe_signer(given.act.by));
    print_wrapped(fmt::format("{}approval by {}: {} of {}{}{}", approval.rule->independent ? "independent " : "",
                              approval.rule->by, approval.given.size(), approval.rule->count,
                              people.empty() ? "" : ", ", join(people, ", ")),
                  2);
  }
}

// A gate that has passed is shown as it was recorded, whatever has aged since.
Exit gate(const Invocation& invocation) {
  const Session session(invocation, Session::Access::read);
  const Situation situation = session.situation();
  const PhasePlan& phase = session.phase(invocation.text("phase"));
  const PhaseRecord& record = situation.state.phase(phase.id());
  const Standing standing = standing_of(situation, phase, review_edits(situation), session.run_alive());
  const GateResult live = record.passed ? GateResult{} : judge_gate(situation, phase);
  const GateDecision decision = record.passed ? GateDecision(record.pass.act) : summarize(live);
  const StepPlan* ahead = record.passed ? nullptr : first_incomplete(situation, phase);
  const std::string step_hash = ahead != nullptr && ahead->step.irreversible ? step_digest(situation, *ahead) : "";
  if (!invocation.json) {
    print(title_of(phase.phase) + "  ", Style::strong);
    print_line(word(standing.state) + (record.passed ? " at " + format_time(record.pass.time) : ""),
               cell_of(standing.state).style);
    print_criteria(decision.criteria, true);
    print_approvals(live);
    if (record.passed && !decision.approved_by.empty())
      print_wrapped("approved by " + join(decision.approved_by, ", "), 2);
    print_line("  digest " + decision.digest);
    if (!step_hash.empty()) print_line(fmt::format("  digest of step {}: {}", ahead->id(), step_hash));
  }
  Value json = Value::Map{{"phase", phase.id()},
                          {"state", word(standing.state)},
                          {"digest", decision.digest},
                          {"definition", decision.definition},
                          {"criteria", criteria_json(decision.criteria)},
                          {"approvals", approvals_json(live)},
                          {"approved_by", Value::list_of(decision.approved_by)}};
  if (!step_hash.empty()) json.set("step_digest", step_hash);
  return describe_only(invocation, json, standing.obstacles);
}

}  // namespace

std::vector<Command> status_commands() {
  return {
      {"status",
       "Show where each phase stands, and what to run next",
       {{"--steps", "", "List the steps of every phase"},
        {"--watch", "", "Keep showing it; in a pipe, until the run has ended"}},
       {"migrate status", "migrate status --watch"},
       status},
      {"gate",
       "Show each criterion, measured beside required, and the digest to approve",
       {{"phase", "PHASE", "The phase's id or name", true}},
       {"migrate gate phase2"},
       gate},
  };
}

}  // namespace migrate::cli
