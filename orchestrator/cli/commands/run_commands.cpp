#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/cli/answer.hpp"
#include "orchestrator/cli/detach.hpp"
#include "orchestrator/cli/driver.hpp"
#include "orchestrator/cli/load.hpp"
#include "orchestrator/cli/system.hpp"
#include "orchestrator/cli/views.hpp"
#include "orchestrator/engine/decisions/decisions.hpp"
#include "orchestrator/engine/log/advice.hpp"
#include "orchestrator/engine/run/rollback.hpp"

namespace migrate::cli {
namespace {

using namespace engine;
using Access = Session::Access;
using LetGo = std::function<void(const std::string& log)>;
using ChoosePhases = std::vector<const PhasePlan*> (*)(const Session& session);

Value run_json(const Session& session, const PhasePlan& phase, const Driven& driven) {
  const Situation situation = session.situation();
  Value json = phase_json(situation, phase, standing_of(situation, phase, review_edits(situation), false).state);
  json.set("phase", phase.id());
  if (driven.gate) json.set("criteria", criteria_json(driven.gate->criteria));
  return json;
}

// With --as, the runner is named by their signature, so that others on a shared account stay independent.
Decision runner_of(Session& session, const PhasePlan& phase) {
  Decision by;
  if (!session.invocation().has("--as")) return by;
  session.decide("run", phase.id(), [&](const Desk& desk) {
    desk.catch_up();
    Draft start{phase.id(), "",
                RunStarted{RunMode::run, session.invocation().has("--retry-failed"), desk.any_owner("sign for a run")}};
    if (!std::get<RunStarted>(start.record).by.key.empty()) {
      desk.caller().sign(start);
      by = std::get<RunStarted>(start.record).by;
    }
  });
  return by;
}

Exit run_phases(const Invocation& invocation, ChoosePhases choose, const LetGo& let_go) {
  Migration migration = load(invocation);
  if (invocation.has("phase")) find_phase(migration.runbook, invocation.text("phase"));
  invocation.count("--fanout", 1);
  Session session(invocation, Access::run, std::move(migration));
  std::vector<Obstacle> outcome;
  Value json;
  for (const PhasePlan* phase : choose(session)) {
    const bool had_passed = session.state().phase(phase->id()).passed;
    const Driven driven = drive(session,
                                {RunMode::run, phase->id(), invocation.has("--retry-failed"),
                                 had_passed ? Decision{} : runner_of(session, *phase)},
                                [&] {
                                  if (let_go) let_go(session.ledger().folder() + "/run.log");
                                });
    outcome = driven.outcome;
    if (invocation.json) json = run_json(session, *phase, driven);
    if (!invocation.json && driven.gate) print_criteria(driven.gate->criteria, false);
    if (!outcome.empty()) break;
    if (!invocation.json)
      print_line(fmt::format("{} {}", phase->id(), had_passed ? "has already passed" : "passed"), Style::good);
  }
  if (outcome.empty()) outcome.push_back(what_follows(session));
  return answer(invocation, std::move(json), outcome);
}

Exit run_chosen(const Invocation& invocation, ChoosePhases choose) {
  if (!invocation.has("--detach")) return run_phases(invocation, choose, {});
  return run_detached(invocation, [&](const LetGo& let_go) { return run_phases(invocation, choose, let_go); });
}

Exit run(const Invocation& invocation) {
  if (invocation.has("phase") == invocation.has("--all")) {
    throw Failure(Exit::usage, "name one phase, or give --all", "migrate status");
  }
  return run_chosen(invocation, [](const Session& session) {
    if (session.invocation().has("phase")) return std::vector{&session.phase(session.invocation().text("phase"))};
    std::vector<const PhasePlan*> phases;
    for (const PhasePlan& phase : session.plan().phases()) phases.push_back(&phase);
    return phases;
  });
}

Exit resume(const Invocation& invocation) {
  return run_chosen(invocation, [](const Session& session) {
    const PhasePlan* last = session.plan().find_phase(session.state().last_phase);
    if (last != nullptr) return std::vector{last};
    throw Failure(Exit::blocked, "no phase has been run, so there is nothing to resume", what_follows(session).next);
  });
}

Exit show_rollback(const Invocation& invocation) {
  const Session session(invocation, Access::read);
  const PhasePlan& phase = session.phase(invocation.text("phase"));
  Table table{{"step", "hosts", "undo"}};
  Value::List steps;
  for (const Undoing& undoing : changes_to_undo(session.situation(), phase)) {
    const std::string hosts = fold_nodes(undoing.hosts);
    const std::string undo = !undoing.possible()       ? ""
                             : undoing.plan->step.undo ? std::string(trim(undoing.plan->step.undo->text))
                                                       : "that of " + undoing.plan->kind->name;
    table.rows.push_back(
        {undoing.step, hosts, undo.empty() ? report::Cell("none: the change stays", Style::warning) : undo});
    steps.emplace_back(Value::Map{{"id", undoing.step}, {"hosts", hosts}, {"undo", undo.empty() ? Value() : undo}});
  }
  const Names phases = phases_rolled_back_with(phase);
  if (!invocation.json) {
    print_line(fmt::format("A rollback would void {}{}", join(phases, ", "),
                           table.rows.empty() ? ", and has nothing to undo." : ", and take these in order:"));
    if (!table.rows.empty()) print_table(table, 2);
  }
  auto obstacles = points_of_no_return(session.situation(), phase);
  if (obstacles.empty())
    obstacles.push_back({Exit::ok, "", fmt::format("migrate rollback {} --reason WHY", phase.id())});
  return answer(invocation, Value::Map{{"phases", Value::list_of(phases)}, {"steps", steps}}, obstacles);
}

Exit rollback(const Invocation& invocation) {
  if (invocation.has("--dry-run")) return show_rollback(invocation);
  if (!invocation.has("--reason")) throw Failure(Exit::usage, "--reason is required", "migrate rollback --help");
  Session session(invocation, Access::run);
  const PhasePlan& phase = session.phase(invocation.text("phase"));
  session.decide("rollback", phase.id(), [&](const Desk& desk) { begin_rollback(desk, phase); });
  Driven driven = drive(session, {RunMode::rollback, phase.id(), invocation.has("--retry-failed")});
  if (gravest(driven.outcome) == Exit::ok) {
    if (!invocation.json)
      print_line(fmt::format("{} is rolled back; its results and decisions are void", phase.id()), Style::good);
    driven.outcome.push_back({Exit::ok, "", run_again(phase.id())});
  }
  return answer(invocation, run_json(session, phase, driven), driven.outcome);
}

// A live run stops its own commands; this waits for that, and then stops whatever is left.
Exit abort_run(const Invocation& invocation) {
  {
    Session session(invocation, Access::decide);
    session.decide("abort", "", request_abort);
    if (session.run_alive() && !invocation.json) print_line("waiting for the run to stop its commands");
    show_live({});
    for (Seq told = session.state().run.started; session.run_alive(); pause_for(std::chrono::milliseconds(50))) {
      session.ledger().refresh();
      // `run --all` may have gone on to its next phase just as the request came.
      const Seq current = session.state().run.started;
      if (current != 0 && std::exchange(told, current) != current) session.decide("abort", "", request_abort);
    }
  }
  Session session(invocation, Access::run);
  Driven driven = drive(session, {RunMode::abort});
  if (driven.outcome.empty()) driven.outcome.push_back({Exit::ok, "nothing is running any more", "migrate status"});
  return answer(invocation, {}, driven.outcome);
}

}  // namespace

std::vector<Command> run_commands() {
  const std::vector<Argument> options{
      fanout_argument(),
      {"--retry-failed", "", "Run failed changes again"},
      {"--detach", "", "Go on in the background once the run has started"},
      {"--as", "NAME", "Sign for the run, so that others on this account can approve it independently"},
      {"--key", "FILE", "Their private key (default: the SSH agent)"}};
  std::vector<Argument> run_options{{"phase", "PHASE", "The phase's id or name"},
                                    {"--all", "", "Every phase in turn, up to the first that does not pass"}};
  append(run_options, options);
  return {
      {"run",
       "Run a phase, or resume it, and judge its gate",
       run_options,
       {"migrate run phase2", "migrate run phase4 --retry-failed", "migrate run --all --rehearsal"},
       run},
      {"resume", "Continue the phase that was last run", options, {"migrate resume"}, resume},
      {"rollback",
       "Undo a phase and all after it, last step first",
       with_decision_arguments({{"phase", "PHASE", "The earliest phase to undo", true},
                                {"--dry-run", "", "Show what would be undone, and do nothing"},
                                {"--retry-failed", "", "Run failed or lost undos again"},
                                fanout_argument()},
                               false),
       {"migrate rollback phase3 --dry-run", "migrate rollback phase3 --reason 'the fabric is not stable'"},
       rollback},
      {"abort",
       "End the commands that are running; the phase can be resumed",
       {{"--reason", "TEXT", "Why; it goes in the audit log", true}},
       {"migrate abort --reason 'wrong storage server'"},
       abort_run},
  };
}

}  // namespace migrate::cli
