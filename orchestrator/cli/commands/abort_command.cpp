#include <fmt/core.h>

#include "inventory/node_set.hpp"
#include "orchestrator/app/sweep_hosts.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/cli/terminal/progress_view.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

// For a run that neither ends nor writes to the log, once the hosts have been swept.
constexpr Duration kPatienceWithRun = std::chrono::seconds(30);

// `only` is null for all phases.
void record_request(const Invocation& invocation, Workspace& workspace, const PhasePlan* only) {
  decide(workspace, decision_request(invocation), "abort", "",
         [&](const Authority& authority) { request_abort(authority, only); });
}

// A live run records the end of its own commands when it sees the request in the log. False if it does not answer.
bool await_run(const Invocation& invocation, Workspace& workspace, const PhasePlan* only) {
  const Locks& locks = workspace.locks();
  const auto latest_run = [&] {
    return only == nullptr ? workspace.state().last_run : workspace.state().run_of(only->id()).started;
  };
  const auto is_alive = [&] {
    return only == nullptr ? locks.migration_is_in_use() : has(workspace.phases_in_use(), only->id());
  };
  if (is_alive() && !invocation.json) print_line("waiting for the run to stop its commands");
  show_live({});
  const std::string path = locks.path_of(only == nullptr || locks.migration_is_taken_whole() ? "" : only->id());
  Time last_sign = now();
  for (Seq asked = latest_run(); is_alive(); pause_for(std::chrono::milliseconds(50))) {
    if (state::RunLock::holder_is_suspended(path) || now() - last_sign > kPatienceWithRun) return false;
    if (workspace.log().refresh()) last_sign = now();
    // Another run may have started just as the request came.
    if (const Seq current = latest_run(); current != 0 && std::exchange(asked, current) != current)
      record_request(invocation, workspace, only);
  }
  return true;
}

// With no run to attach to them, the log's open commands count as ended only on hosts that have said so.
std::vector<Obstacle> beside_a_silent_run(const Workspace& workspace, const SweepResult& sweep) {
  std::vector<Obstacle> outcome;
  Names in_doubt;
  for (const auto& [id, attempt] : workspace.state().attempts) {
    for (const auto& [key, command] : attempt.running) {
      if (has(sweep.unasked, command.claim.host)) in_doubt.push_back(command.claim.host);
    }
  }
  if (!in_doubt.empty()) {
    outcome.push_back({Exit::unknown,
                       fmt::format("commands may still run on {}, which is out of reach", fold_nodes(in_doubt)),
                       {advice::abort()}});
  }
  outcome.push_back(
      {Exit::ok,
       fmt::format("the run of {} is suspended or stuck, so the hosts were told directly. It starts no more "
                   "steps; continue it or kill it to free the lock",
                   state::RunLock::holder(workspace.locks().path_of("")).value_or("another process")),
       {advice::status()}});
  return outcome;
}

Exit report(const Invocation& invocation, const SweepResult& sweep, std::vector<Obstacle> outcome) {
  if (!invocation.json && !sweep.ended_on.empty()) print_line("Ended commands on " + fold_nodes(sweep.ended_on));
  outcome.insert(outcome.begin(), sweep.survivors.begin(), sweep.survivors.end());
  if (gravest(outcome) == Exit::ok) {
    const std::string unasked =
        fmt::format(" on the hosts that answered; {} could not be asked", fold_nodes(sweep.unasked));
    outcome.push_back(
        {Exit::ok, "nothing is running any more" + (sweep.unasked.empty() ? "" : unasked), {advice::status()}});
  }
  return answer(invocation,
                Value::Map{{"ended_on", fold_nodes(sweep.ended_on)}, {"unasked", fold_nodes(sweep.unasked)}}, outcome);
}

// The hosts are not swept, since that would end the other phases' commands too.
Exit abort_phase(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::decide);
  std::vector<Obstacle> outcome;
  for (const PhasePlan* phase : workspace.waves_of(invocation.text("phase"))) {
    const auto may_be_running = [&](const auto& run) {
      return run.first == phase->id() || run.second.mode == RunMode::rollback;
    };
    if (workspace.locks().migration_is_taken_whole() && std::ranges::none_of(workspace.state().runs, may_be_running))
      workspace.take_lock();
    record_request(invocation, workspace, phase);
  }
  for (const PhasePlan* phase : workspace.waves_of(invocation.text("phase"))) {
    if (!await_run(invocation, workspace, phase)) {
      throw Failure(Exit::unknown,
                    fmt::format("the run of {} is suspended or stuck, so its commands may go on. Kill it and abort "
                                "again, or abort everything",
                                phase->id()),
                    advice::abort());
    }
    workspace.take_lock();
    append(outcome, drive_with_progress(invocation, workspace, {RunMode::abort, phase->id()}).outcome);
  }
  if (outcome.empty())
    outcome.push_back(
        {Exit::ok, fmt::format("nothing of {} is running any more", invocation.text("phase")), {advice::status()}});
  return answer(invocation, Value::Map{{"phase", invocation.text("phase")}}, outcome);
}

Exit abort_run(const Invocation& invocation) {
  if (invocation.has("phase")) return abort_phase(invocation);
  const auto sweep_unrecorded = [&] { return sweep_hosts(open_workspace(invocation, Access::read)); };
  // A process that was stopped in the middle of a write keeps the request waiting, but must not keep the hosts waiting.
  SweepResult sweep =
      state::RunLock::holder_is_suspended(Locks(migration_folder(invocation).state_folder()).path_of(""))
          ? sweep_unrecorded()
          : SweepResult();
  try {
    Workspace workspace = open_workspace(invocation, Access::decide);
    record_request(invocation, workspace, nullptr);
    const Names ended_before = std::exchange(sweep, sweep_hosts(workspace)).ended_on;
    append(sweep.ended_on, ended_before);
    if (!await_run(invocation, workspace, nullptr))
      return report(invocation, sweep, beside_a_silent_run(workspace, sweep));
  } catch (const state::StoreError& error) {
    return report(
        invocation, sweep_unrecorded(),
        {{Exit::state,
          fmt::format("the hosts were told to end their commands, but that is not on record: {}", error.what()),
          {advice::abort()}}});
  }
  Workspace workspace = open_workspace(invocation, Access::whole);
  return report(invocation, sweep, drive_with_progress(invocation, workspace, {RunMode::abort}).outcome);
}

}  // namespace

Command abort_command() {
  return {"abort",
          "End the commands that are running; the phase can be resumed",
          {{"phase", "PHASE", "Only those of this phase (default: all)"},
           {"--reason", "TEXT", "Why; it goes in the audit log", true}},
          {"migrate abort --reason 'wrong storage server'", "migrate abort seed --reason 'the link is needed'"},
          abort_run};
}

}  // namespace migrate::cli
