#include "steps/binding/migration.hpp"

#include <map>
#include <set>
#include <tuple>

#include "base/files.hpp"
#include "inventory/load.hpp"
#include "steps/binding/bind_steps.hpp"
#include "steps/binding/check_metrics.hpp"

namespace migrate {
namespace {

// The checks run in passes, and a person reads each file from the top.
void report_in_order(const Diagnostics& found, Diagnostics& diagnostics) {
  std::multimap<std::tuple<bool, std::string, int, int>, const Diagnostic*> ordered;
  for (const Diagnostic& error : found.errors()) {
    const Place& place = error.place;
    ordered.insert({{!place.file, place.file ? place.file->path : "", place.line, place.column}, &error});
  }
  // What is read once for each wave, or for each step of a group, is found wrong as often.
  std::set<std::pair<decltype(ordered)::key_type, std::string>> said;
  for (const auto& [position, error] : ordered) {
    if (said.emplace(position, error->message).second) diagnostics.error(error->place, error->message, error->hint);
  }
}

std::optional<Migration> load_and_check(const Source& source, Diagnostics& diagnostics) {
  std::optional<load::Draft> draft = load::load_runbook(source, diagnostics);
  if (!draft) return std::nullopt;
  const Runbook& runbook = draft->runbook;
  std::optional<Inventory> inventory;
  if (!runbook.inventory.empty()) {
    inventory = load_inventory(runbook.inventory, runbook.inventory_place, diagnostics);
  } else if (draft->inventory_read) {
    inventory.emplace();
  }
  steps::bind_steps(*draft, inventory ? &*inventory : nullptr, diagnostics);
  steps::check_metrics(*draft, diagnostics);
  if (!diagnostics.empty() || !inventory) return std::nullopt;
  return Migration{std::move(draft->runbook), std::move(*inventory)};
}

}  // namespace

std::optional<Migration> load_migration(const std::string& folder, Diagnostics& diagnostics) {
  const std::string prefix = folder.empty() || folder == "." ? "" : folder.ends_with('/') ? folder : folder + "/";
  const std::string path = prefix + "migration.yaml";
  const Result<Source> source = read_source(path);
  if (source) {
    Diagnostics found;
    std::optional<Migration> migration = load_and_check(*source, found);
    report_in_order(found, diagnostics);
    return migration;
  }
  std::string hint;
  if (!path_exists(path)) {
    hint = path_exists(prefix + "migration.yml") ? "Rename migration.yml to migration.yaml."
                                                 : "Name the migration's folder with -C, or start one: migrate init";
  }
  diagnostics.error({}, source.error().message, hint);
  return std::nullopt;
}

}  // namespace migrate
