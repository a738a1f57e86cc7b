#include "orchestrator/cli/load.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "orchestrator/cli/console.hpp"

namespace migrate::cli {

Migration load(const Invocation& invocation) {
  if (access((invocation.folder + "/migration.yaml").c_str(), F_OK) != 0) {
    throw Failure(Exit::usage,
                  fmt::format("there is no migration.yaml in {}; name the migration's folder with -C, or start one",
                              invocation.folder == "." ? "this folder" : invocation.folder),
                  "migrate init");
  }
  Diagnostics diagnostics;
  auto migration = load_migration(invocation.folder, diagnostics);
  if (!migration) reject_files(invocation, diagnostics, "migrate validate");
  return std::move(*migration);
}

void reject_files(const Invocation& invocation, const Diagnostics& diagnostics, const std::string& next) {
  std::vector<Obstacle> obstacles;
  for (const Diagnostic& diagnostic : diagnostics.errors()) {
    const std::string text(trim(render(diagnostic)));
    if (invocation.json) {
      obstacles.push_back({Exit::usage, text, next});
    } else {
      std::fputs((printable(text) + "\n").c_str(), stderr);
    }
  }
  if (obstacles.empty()) {
    obstacles.push_back(
        {Exit::usage, count_of(diagnostics.errors().size(), "error") + "; nothing was run or written", next});
  }
  throw Failure(obstacles);
}

const Phase& find_phase(const Runbook& runbook, const std::string& id_or_name) {
  std::vector<std::string> names;
  for (const Phase& phase : runbook.phases) {
    if (phase.id == id_or_name || (!phase.name.empty() && phase.name == id_or_name)) return phase;
    names.push_back(phase.id);
    if (!phase.name.empty()) names.push_back(phase.name);
  }
  throw Failure(Exit::usage, fmt::format("there is no phase '{}'.{}", id_or_name, did_you_mean(id_or_name, names)),
                "migrate status");
}

const Step& find_step(const Runbook& runbook, const std::string& id) {
  std::vector<std::string> ids;
  for (const Phase& phase : runbook.phases) {
    for (const Step& step : phase.steps) {
      if (step.id == id) return step;
      ids.push_back(step.id);
    }
  }
  throw Failure(Exit::usage, fmt::format("there is no step '{}'.{}", id, did_you_mean(id, ids)), "migrate plan");
}

std::vector<std::string> select_hosts(const Inventory& inventory, const std::string& selector) {
  const auto hosts = inventory.select(selector);
  if (!hosts) throw Failure(Exit::usage, hosts.error().message, "migrate nodes all");
  return names_of(*hosts);
}

}  // namespace migrate::cli
