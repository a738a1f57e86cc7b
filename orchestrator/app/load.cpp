#include "orchestrator/app/load.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace migrate::app {
namespace {

std::vector<Obstacle> obstacles_of(const Diagnostics& diagnostics, const Advice& next) {
  std::vector<Obstacle> obstacles;
  for (const Diagnostic& diagnostic : diagnostics.errors()) {
    obstacles.push_back({Exit::usage, std::string(trim(render(diagnostic))), {next}});
  }
  return obstacles;
}

}  // namespace

InvalidFiles::InvalidFiles(const Diagnostics& diagnostics, const Advice& next)
    : Failure(obstacles_of(diagnostics, next)) {}

Migration load_files(const std::string& folder) {
  if (!path_exists(folder + "/migration.yaml")) {
    throw Failure(Exit::usage,
                  fmt::format("there is no migration.yaml in {}; name the migration's folder with -C, or start one",
                              folder == "." ? "this folder" : folder),
                  advice::command("migrate init"));
  }
  Diagnostics diagnostics;
  auto migration = load_migration(folder, diagnostics);
  if (!migration) throw InvalidFiles(diagnostics, advice::validate());
  return std::move(*migration);
}

const Phase& find_phase(const Runbook& runbook, const std::string& id_or_name) {
  std::vector<std::string> names;
  for (const Phase& phase : runbook.phases) {
    if (phase.id == id_or_name || (!phase.name.empty() && phase.name == id_or_name)) return phase;
    names.push_back(phase.id);
    if (!phase.name.empty()) names.push_back(phase.name);
  }
  throw Failure(Exit::usage, fmt::format("there is no phase '{}'.{}", id_or_name, did_you_mean(id_or_name, names)),
                advice::status());
}

const Step& find_step(const Runbook& runbook, const std::string& id) {
  std::vector<std::string> ids;
  for (const Phase& phase : runbook.phases) {
    for (const Step& step : phase.steps) {
      if (step.id == id) return step;
      ids.push_back(step.id);
    }
  }
  throw Failure(Exit::usage, fmt::format("there is no step '{}'.{}", id, did_you_mean(id, ids)), advice::plan());
}

std::vector<std::string> select_hosts(const Inventory& inventory, const std::string& selector) {
  const auto hosts = inventory.select(selector);
  if (!hosts) throw Failure(Exit::usage, hosts.error().message, advice::nodes("all"));
  return names_of(*hosts);
}

}  // namespace migrate::app
