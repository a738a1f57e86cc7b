#include <fmt/core.h>

#include "inventory/node_set.hpp"
#include "orchestrator/app/json_views.hpp"
#include "orchestrator/app/quarantine/catching_up.hpp"
#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/cli/quarantine_arguments.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

struct Decided {
  Names hosts;
  std::vector<Event> events;
  std::vector<Errand> errands;
  std::vector<Obstacle> outcome;
};

Texts without_causes(const Names& hosts) {
  Texts causes;
  for (const auto& host : hosts) causes[host];
  return causes;
}

Obstacle outlook(const Invocation& invocation, const Workspace& workspace, Standing standing, const Names& hosts) {
  const std::string nodes = fold_nodes(hosts);
  const bool is_slurm = scheduler_name_of(workspace.plan(), hosts.front()) == "slurm";
  const char* closed = is_slurm ? "drained" : "cordoned";
  std::vector<Advice> next = what_follows(workspace).next;
  switch (standing) {
    case Standing::proven:
      return {Exit::ok, fmt::format("{} has caught up", nodes), next};
    case Standing::opened_in_turn:
      return {Exit::ok,
              fmt::format("{} stays {} until its checks have passed; the runbook's `ready` step then {} it", nodes,
                          closed, is_slurm ? "resumes" : "uncordons"),
              next};
    case Standing::cannot_be_proven:
      return {Exit::blocked,
              fmt::format("no step tests {} by itself, so it stays {}; {} once you have", nodes, closed,
                          is_slurm ? "resume it with scontrol" : "uncordon it with kubectl"),
              next};
    case Standing::still_to_prove:
      break;
  }
  next.push_back(same_again(invocation, "reinstate", hosts));
  return {Exit::waiting,
          fmt::format("{} stays {} until it has caught up; run its phases, then reinstate it again", nodes, closed),
          next};
}

Decided decide_return(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::run);
  Decided decided{quarantine_hosts(invocation, workspace)};
  const PhasePlan& phase = including_phase(invocation, workspace);
  const auto exclusions = last_exclusions(workspace.log(), decided.hosts);
  const SchedulerChoice choice = scheduler_choice(invocation);
  const auto errands_to = [&](NodeAction action, const Names& hosts) {
    return scheduler_errands(workspace.situation(), choice, action, without_causes(hosts));
  };
  // This refuses, while nothing is on record, if the scheduler cannot be found.
  errands_to(NodeAction::resume, decided.hosts);
  decided.events = decide(workspace, decision_request(invocation), "reinstate", phase.id(),
                          [&](const Authority& authority) { bring_back(authority, phase, exclusions); });
  std::map<Standing, Names> standings;
  for (const auto& host : decided.hosts) standings[standing_of(workspace.situation(), host)].push_back(host);
  for (const auto& [standing, hosts] : standings) {
    if (standing == Standing::proven) append(decided.errands, errands_to(NodeAction::resume, hosts));
    if (standing == Standing::opened_in_turn) append(decided.errands, errands_to(NodeAction::hand_over, hosts));
    if (!choice.none) decided.outcome.push_back(outlook(invocation, workspace, standing, hosts));
  }
  if (choice.none) decided.outcome = {what_follows(workspace)};
  return decided;
}

Exit reinstate(const Invocation& invocation) {
  const Decided decided = decide_return(invocation);
  if (!invocation.json) print_decisions(decided.events);
  const Obstacle unchanged{
      Exit::failed,
      fmt::format("{} is included, but may still be quarantined in its scheduler", fold_nodes(decided.hosts)),
      {same_again(invocation, "reinstate", decided.hosts)}};
  const NodeStates states = run_in_scheduler(migration_folder(invocation), print_warning, decided.errands, unchanged);
  return answer(invocation,
                Value::Map{{"events", events_json(decided.events)}, {"slurm", show_node_states(invocation, states)}},
                decided.outcome);
}

}  // namespace

Command reinstate_command() {
  return {"reinstate",
          "Bring repaired nodes back from quarantine; they take jobs once they have passed their checks again",
          quarantine_arguments(),
          {"migrate reinstate gpu007 --reason 'baseboard replaced'"},
          reinstate};
}

}  // namespace migrate::cli
