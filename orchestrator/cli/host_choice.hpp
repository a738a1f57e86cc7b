#pragma once

#include <set>
#include <string>
#include <vector>

#include "orchestrator/cli/load.hpp"
#include "orchestrator/cli/session.hpp"

namespace migrate::cli {

inline std::set<std::string> hosts_of_steps(const engine::Plan& plan, bool only_with_sudo) {
  std::set<const engine::Selection*> selections;
  for (const engine::PhasePlan& phase : plan.phases()) {
    for (const engine::StepPlan& step : phase.steps) {
      if (step.selection != nullptr && (step.step.sudo || !only_with_sudo)) selections.insert(step.selection);
    }
  }
  std::set<std::string> hosts;
  for (const engine::Selection* selection : selections) hosts.insert(selection->hosts.begin(), selection->hosts.end());
  return hosts;
}

// Those named by --hosts; else the whole inventory, with `local` if a step uses it, less the excluded.
inline std::vector<std::string> chosen_hosts(const Session& session) {
  const Inventory& inventory = session.plan().inventory();
  if (session.invocation().has("--hosts")) return select_hosts(inventory, session.invocation().text("--hosts"));
  std::set<std::string> hosts = hosts_of_steps(session.plan(), false);
  if (const auto all = inventory.select("all")) {
    for (const Host* host : *all) hosts.insert(host->name);
  }
  for (const auto& [host, since] : session.state().excluded) hosts.erase(host);
  return {hosts.begin(), hosts.end()};
}

}  // namespace migrate::cli
