#include "orchestrator/app/sweep_hosts.hpp"

#include <fmt/core.h>

#include <set>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/secrets.hpp"

namespace migrate::app {
namespace {

using ClaimsByHost = std::map<std::string, std::vector<remote::Claim>>;

ClaimsByHost awaited_claims(const engine::State& state) {
  ClaimsByHost claims;
  for (const auto& [id, attempt] : state.attempts) {
    for (const auto& [key, command] : attempt.running) claims[command.claim.host].push_back(command.claim);
  }
  return claims;
}

// Handshakes take turns, so the hosts that are known to be running something come first.
Names hosts_by_urgency(const Workspace& workspace, const ClaimsByHost& awaited) {
  const Inventory& inventory = workspace.plan().inventory();
  Names hosts;
  std::set<std::string> listed;
  const auto add = [&](const std::string& host) {
    if (inventory.find(host) != nullptr && listed.insert(host).second) hosts.push_back(host);
  };
  for (const auto& [host, claims] : awaited) add(host);
  for (const std::string& host : workspace.state().hosts) add(host);
  add(std::string(kLocalHost));
  if (const auto all = inventory.select("all")) {
    for (const Host* host : *all) add(host->name);
  }
  return hosts;
}

}  // namespace

SweepResult sweep_hosts(const Workspace& workspace) {
  remote::FleetOptions options = workspace.fleet_options(read_secrets(workspace.plan().runbook()));
  options.ssh.reconnect_timeout = options.ssh.connect_timeout;
  remote::Fleet fleet(workspace.plan().inventory(), std::move(options));
  SweepResult result;
  std::map<std::string, Names> hosts_by_survivor;
  ClaimsByHost awaited = awaited_claims(workspace.state());
  std::size_t unanswered = 0;
  for (const std::string& host : hosts_by_urgency(workspace, awaited)) {
    ++unanswered;
    fleet.sweep(host, awaited[host], [&, host](const Result<remote::Sweeping>& sweeping) {
      --unanswered;
      if (!sweeping) return result.unasked.push_back(host);
      if (!sweeping->ended.empty()) result.ended_on.push_back(host);
      for (const std::string& survivor : sweeping->survivors) hosts_by_survivor[survivor].push_back(host);
    });
  }
  while (unanswered > 0) {
    fleet.wait(std::chrono::minutes(1));
    if (fleet.interrupted()) throw Failure(Exit::interrupted, "interrupted; commands may still run", advice::abort());
  }
  for (const auto& [survivor, hosts] : hosts_by_survivor) {
    result.survivors.push_back(
        {Exit::unknown, fmt::format("{}: {}", fold_nodes(hosts), survivor), {advice::abort()}, Cause::outcome_unknown});
  }
  return result;
}

}  // namespace migrate::app
