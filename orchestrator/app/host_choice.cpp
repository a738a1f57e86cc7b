#include "orchestrator/app/host_choice.hpp"

#include "orchestrator/app/load.hpp"

namespace migrate::app {

std::set<std::string> hosts_of_steps(const engine::Plan& plan) {
  std::set<const engine::Selection*> selections;
  for (const engine::PhasePlan& phase : plan.phases()) {
    for (const engine::StepPlan& step : phase.steps) {
      if (step.selection != nullptr) selections.insert(step.selection);
    }
  }
  std::set<std::string> hosts;
  for (const engine::Selection* selection : selections) hosts.insert(selection->hosts.begin(), selection->hosts.end());
  return hosts;
}

Names chosen_hosts(const Workspace& workspace, const std::optional<std::string>& selector) {
  const Inventory& inventory = workspace.plan().inventory();
  if (selector) return select_hosts(inventory, *selector);
  std::set<std::string> hosts = hosts_of_steps(workspace.plan());
  if (const auto all = inventory.select("all")) {
    for (const Host* host : *all) hosts.insert(host->name);
  }
  for (const auto& [host, since] : workspace.state().excluded) hosts.erase(host);
  return {hosts.begin(), hosts.end()};
}

}  // namespace migrate::app
