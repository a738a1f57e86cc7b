#include "orchestrator/app/inventory_review.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "inventory/connection_settings.hpp"
#include "inventory/load.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/load.hpp"

namespace migrate::app {
namespace {

// Not those that an item might name: they are often the whole inventory, with its switches.
std::set<std::string> hosts_surely_used(const engine::Plan& plan) {
  std::set<std::string> hosts;
  for (const engine::PhasePlan& phase : plan.phases()) {
    for (const engine::StepPlan& step : phase.steps) {
      const auto* selection = step.step.item_hosts ? step.host_items : step.selection;
      if (selection != nullptr) hosts.insert(selection->hosts.begin(), selection->hosts.end());
    }
  }
  return hosts;
}

// The other commands have no use for the notes, so a loaded migration does not carry them.
std::vector<Diagnostic> notes_on_files(const Runbook& runbook) {
  Diagnostics diagnostics;
  std::vector<Diagnostic> notes;
  if (!runbook.inventory.empty()) load_inventory(runbook.inventory, runbook.inventory_place, diagnostics, &notes);
  return notes;
}

}  // namespace

InventoryReview review_inventory(const engine::Plan& plan) {
  std::vector<const Host*> hosts{plan.inventory().find(kLocalHost)};
  if (const auto others = plan.inventory().select("all")) append(hosts, *others);
  const std::set<std::string> used = hosts_surely_used(plan);
  std::map<UnhonouredSetting, Names> hosts_by_setting;
  for (const Host* host : hosts) {
    for (UnhonouredSetting setting : unhonoured_settings(*host)) {
      setting.prevents_connecting = setting.prevents_connecting && used.contains(host->name);
      hosts_by_setting[setting].push_back(host->name);
    }
  }

  InventoryReview review;
  for (const Diagnostic& note : notes_on_files(plan.runbook())) review.warnings.push_back(in_one_line(note));
  for (const auto& [setting, names] : hosts_by_setting) {
    const std::string message = fmt::format("{}: {}: {}", plan.runbook().inventory, fold_nodes(names), setting.message);
    if (setting.prevents_connecting) {
      review.faults.push_back({Exit::usage, message, {advice::validate()}});
    } else {
      review.warnings.push_back(message);
    }
  }
  return review;
}

}  // namespace migrate::app
