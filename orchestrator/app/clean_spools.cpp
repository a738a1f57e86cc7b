#include "orchestrator/app/clean_spools.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/host_choice.hpp"
#include "orchestrator/app/secrets.hpp"

namespace migrate::app {
namespace {

// Until then the claims are what keeps a change from running twice.
void require_migration_over(const Workspace& workspace) {
  const engine::State& state = workspace.state();
  const auto is_rolled_back = [&](const engine::PhasePlan* phase) { return state.phase(phase->id()).rolled_back(); };
  for (const engine::PhasePlan& phase : workspace.plan().phases()) {
    const engine::PhaseRecord& record = state.phase(phase.id());
    const bool never_reached = !record.begun() && std::ranges::any_of(phase.before, is_rolled_back);
    if (!record.rolling_back() && (record.passed() || record.rolled_back() || never_reached)) continue;
    throw Failure(
        Exit::blocked,
        fmt::format("{} has neither passed nor been rolled back, so the hosts' claims are still needed", phase.id()),
        advice::status());
  }
}

}  // namespace

Cleaning clean_spools(Workspace& workspace, const std::optional<std::string>& selector) {
  require_migration_over(workspace);
  const std::vector<std::string> hosts = chosen_hosts(workspace, selector);
  workspace.log().begin().record({"", "", engine::Noted{"clean", "removing the claims from " + fold_nodes(hosts)}});
  workspace.log().commit();

  std::vector<std::string> cleaned;
  std::map<std::string, std::vector<std::string>> failures;  // by reason
  int removed = 0;
  std::size_t answers = 0;
  remote::Fleet fleet(workspace.plan().inventory(), workspace.fleet_options(read_secrets(workspace.plan().runbook())));
  for (const std::string& host : hosts) {
    fleet.clean(host, [&, host](const Result<int>& claims) {
      ++answers;
      (claims ? cleaned : failures[claims.error().message]).push_back(host);
      removed += claims ? *claims : 0;
    });
  }
  while (answers < hosts.size()) {
    fleet.wait(std::chrono::minutes(1));
    if (fleet.interrupted()) throw Failure(Exit::interrupted, "interrupted", advice::command("migrate clean"));
  }

  std::vector<Obstacle> obstacles;
  obstacles.reserve(failures.size());
  for (const auto& [reason, failed] : failures) {
    obstacles.push_back({Exit::failed,
                         fmt::format("{} was not cleaned: {}", fold_nodes(failed), reason),
                         {advice::command("migrate clean --hosts " + shell_quote(fold_nodes(failed)))}});
  }
  return {cleaned, removed, obstacles};
}

}  // namespace migrate::app
