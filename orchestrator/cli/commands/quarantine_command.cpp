#include <fmt/core.h>

#include "inventory/node_set.hpp"
#include "orchestrator/app/json_views.hpp"
#include "orchestrator/app/quarantine/setting_aside.hpp"
#include "orchestrator/app/quarantine/tickets.hpp"
#include "orchestrator/app/secrets.hpp"
#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/cli/quarantine_arguments.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/engine/run/attempt_outcome.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

struct Prepared {
  Names hosts;
  std::string phase;
  std::string reason;
  Complaints complaints;
  std::vector<Errand> drains;
};

// All that can refuse does so here, before the scheduler is touched.
Prepared prepare(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::run);
  const PhasePlan& phase = excluding_phase(invocation, workspace);
  Prepared prepared{quarantine_hosts(invocation, workspace), phase.id()};
  decide(workspace, decision_request(invocation), "quarantine", phase.id(),
         [&](const Authority& authority) { confirm_owner(authority, phase, "quarantine hosts during " + phase.id()); });
  prepared.reason = scrub(invocation.text("--reason"), read_secrets(workspace.plan().runbook()));
  prepared.complaints = complaints_against(workspace, prepared.hosts);
  prepared.drains = scheduler_errands(workspace.situation(), scheduler_choice(invocation), NodeAction::drain,
                                      causes_of(prepared.complaints, prepared.reason));
  return prepared;
}

// Gives what to do next.
Obstacle record_decision(const Invocation& invocation, const Prepared& prepared, Value& json) {
  Workspace workspace = open_workspace(invocation, Access::run);
  const PhasePlan& phase = workspace.phase(prepared.phase);
  const auto events = decide(workspace, decision_request(invocation), "quarantine", phase.id(),
                             [&](const Authority& authority) { set_aside(authority, phase, prepared.hosts); });
  json.set("events", events_json(events));
  if (!invocation.json) print_decisions(events);
  for (const auto& line : consequences(workspace.situation())) print_warning(line);
  return {Exit::ok, "", what_follows(workspace).next};
}

// The drain comes first. A node that is excluded but still in service would get the resumed jobs, untested.
Exit quarantine(const Invocation& invocation) {
  const Prepared prepared = prepare(invocation);
  const MigrationFolder folder = migration_folder(invocation);
  const Obstacle not_drained{Exit::failed,
                             fmt::format("{} is not quarantined, and may still get jobs", fold_nodes(prepared.hosts)),
                             {same_again(invocation, "quarantine", prepared.hosts)}};
  Value json;
  json.set("slurm",
           show_node_states(invocation, run_in_scheduler(folder, print_warning, prepared.drains, not_drained)));
  const Obstacle next = record_decision(invocation, prepared, json);
  Value::Map tickets;
  for (const auto& [host, path] :
       write_tickets(folder, print_warning, prepared.complaints, prepared.reason, invocation.has("--sudo"))) {
    tickets.emplace_back(host, path);
    if (!invocation.json) print_line("wrote " + path);
  }
  return answer(invocation, json.set("tickets", std::move(tickets)), {next});
}

}  // namespace

Command quarantine_command() {
  return {"quarantine",
          "Close bad nodes to jobs with their cause, exclude them, and write a vendor's ticket for each",
          quarantine_arguments(),
          {"migrate quarantine 'gpu[007,019]' --reason 'failed the burn-in'"},
          quarantine};
}

}  // namespace migrate::cli
