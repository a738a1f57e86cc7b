#include "orchestrator/app/load.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::app {
namespace {

std::vector<Obstacle> obstacles_of(const Diagnostics& diagnostics, const Advice& next) {
  std::vector<Obstacle> obstacles;
  for (const Diagnostic& diagnostic : diagnostics.errors()) {
    obstacles.push_back({Exit::usage, std::string(trim(render(diagnostic))), {next}});
  }
  return obstacles;
}

void require_one_wave(const std::string& given, const Names& matches) {
  if (matches.size() == 1) return;
  throw Failure(Exit::usage, fmt::format("{} has waves; name one: {}", given, join(abridged(matches, 10), ", ")),
                advice::status());
}

}  // namespace

InvalidFiles::InvalidFiles(const Diagnostics& diagnostics, const Advice& next)
    : Failure(obstacles_of(diagnostics, next)) {}

std::string in_one_line(const Diagnostic& warning) {
  return fmt::format("{}:{}: {}. {}", warning.place.file->path, warning.place.line, warning.message, warning.hint);
}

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

std::vector<const Phase*> find_waves(const Runbook& runbook, const std::string& id_or_name) {
  Names names;
  std::vector<const Phase*> waves;
  for (const Phase& phase : runbook.phases) {
    Names own{phase.id, phase.name, without_wave(phase.id), without_wave(phase.name)};
    std::erase(own, "");
    if (has(own, id_or_name)) waves.push_back(&phase);
    append(names, own);
  }
  if (!waves.empty()) return waves;
  throw Failure(Exit::usage, fmt::format("there is no phase '{}'.{}", id_or_name, did_you_mean(id_or_name, names)),
                advice::status());
}

const Phase& find_phase(const Runbook& runbook, const std::string& id_or_name) {
  const std::vector<const Phase*> waves = find_waves(runbook, id_or_name);
  Names ids;
  for (const Phase* wave : waves) ids.push_back(wave->id);
  require_one_wave(id_or_name, ids);
  return *waves.front();
}

std::string find_step_or_group(const Runbook& runbook, const std::string& id) {
  Names ids;
  for (const Phase& phase : runbook.phases) {
    for (const Step& step : phase.steps) {
      if (step.group && !has(ids, step.group->id)) ids.push_back(step.group->id);
      if (!has(ids, step.id)) ids.push_back(step.id);
    }
  }
  Names matches = ids;
  std::erase_if(matches, [&](const std::string& other) { return other != id && without_wave(other) != id; });
  if (matches.empty()) {
    throw Failure(Exit::usage, fmt::format("there is no step '{}'.{}", id, did_you_mean(id, ids)), advice::plan());
  }
  require_one_wave(id, matches);
  return matches.front();
}

std::vector<std::string> select_hosts(const Inventory& inventory, const std::string& selector) {
  const auto hosts = inventory.select(selector);
  if (!hosts) throw Failure(Exit::usage, hosts.error().message, advice::nodes("all"));
  return names_of(*hosts);
}

}  // namespace migrate::app
