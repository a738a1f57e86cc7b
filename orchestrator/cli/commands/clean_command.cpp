#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/cli/answer.hpp"
#include "orchestrator/cli/console.hpp"
#include "orchestrator/cli/host_choice.hpp"
#include "orchestrator/engine/log/advice.hpp"

namespace migrate::cli {
namespace {

// Until then the claims are what keeps a change from running twice.
void require_migration_over(const Session& session) {
  const engine::State& state = session.state();
  const auto is_rolled_back = [&](const engine::PhasePlan* phase) { return state.phase(phase->id()).rolled_back; };
  for (const engine::PhasePlan& phase : session.plan().phases()) {
    const engine::PhaseRecord& record = state.phase(phase.id());
    const bool never_reached = !record.begun && std::ranges::any_of(phase.before, is_rolled_back);
    if (!record.rolling_back && (record.passed || record.rolled_back || never_reached)) continue;
    throw Failure(
        Exit::blocked,
        fmt::format("{} has neither passed nor been rolled back, so the hosts' claims are still needed", phase.id()),
        "migrate status");
  }
}

Exit run_clean(const Invocation& invocation) {
  Session session(invocation, Session::Access::run);
  require_migration_over(session);
  const std::vector<std::string> hosts = chosen_hosts(session);
  session.ledger().begin().record({"", "", engine::Noted{"clean", "removing the claims from " + fold_nodes(hosts)}});
  session.ledger().commit();

  std::vector<std::string> cleaned;
  std::map<std::string, std::vector<std::string>> failures;  // by reason
  int removed = 0;
  std::size_t answers = 0;
  remote::Fleet fleet(session.plan().inventory(), session.fleet_options({}));
  for (const std::string& host : hosts) {
    fleet.clean(host, [&, host](const Result<int>& claims) {
      ++answers;
      (claims ? cleaned : failures[claims.error().message]).push_back(host);
      removed += claims ? *claims : 0;
    });
  }
  while (answers < hosts.size()) {
    fleet.wait(std::chrono::minutes(1));
    if (fleet.interrupted()) throw Failure(Exit::interrupted, "interrupted", "migrate clean");
  }

  std::vector<Obstacle> obstacles;
  obstacles.reserve(failures.size());
  for (const auto& [reason, failed] : failures) {
    obstacles.push_back({Exit::failed, fmt::format("{} was not cleaned: {}", fold_nodes(failed), reason),
                         "migrate clean --hosts " + engine::hosts_word(failed)});
  }
  if (!invocation.json) {
    print_line(fmt::format("Removed {} from {}", count_of(static_cast<std::size_t>(removed), "claim"),
                           count_of(cleaned.size(), "host")));
  }
  return answer(invocation, Value::Map{{"cleaned", fold_nodes(cleaned)}, {"removed", removed}}, obstacles);
}

}  // namespace

Command clean_command() {
  return {.name = "clean",
          .summary = "Remove this migration's claims and output from the hosts' spools, once it is over",
          .arguments = {{"--hosts", "SELECTOR", "Only these hosts; excluded hosts are cleaned only when named"}},
          .examples = {"migrate clean", "migrate clean --hosts gpu"},
          .run = run_clean};
}

}  // namespace migrate::cli
