#include "orchestrator/app/workspace.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "base/files.hpp"
#include "base/text.hpp"
#include "orchestrator/app/diagnostic_log.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/app/system.hpp"
#include "orchestrator/engine/plan/downtime.hpp"
#include "state/sharing.hpp"

namespace migrate::app {
namespace {

using Access = Workspace::Access;

void make_folder(const std::string& path) {
  if (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return state::share_like_its_folder(path);
  throw state::StoreError(
      fmt::format("the state cannot be written: {}: {}. Nothing was started", path, std::strerror(errno)),
      "ls -ld " + shell_quote(folder_of(absolute_path(path))));
}

// Gives the state's folder, which it makes if anything is to be written.
std::string prepared_folder(const MigrationFolder& folder, Access access) {
  std::string state_folder = folder.state_folder();
  if (access == Access::read) return state_folder;
  make_folder(folder.path + "/.migrate");
  make_folder(state_folder);
  keep_diagnostic_log(state_folder + "/migrate.log");
  return state_folder;
}

// Whoever acts on the log first makes sure that its decisions are genuine.
EventLog::Inspector inspector_for(Access access, SignatureCheck& signatures) {
  if (access == Access::read) return {};
  return [&signatures](const engine::State& before, const engine::Event& event) {
    if (const auto fault = signatures.fault_in(before, event)) {
      throw state::StoreError(fmt::format("event {} of the audit log is not genuine: {}", event.seq, *fault),
                              state::kInspectDamage);
    }
  };
}

}  // namespace

Workspace::Workspace(const MigrationFolder& folder, Access access, Warn warn)
    : Workspace(folder, access, std::move(warn), load_files(folder.path)) {}

Workspace::Workspace(MigrationFolder folder, Access access, Warn warn, Migration migration)
    : folder_(std::move(folder)),
      warn_(std::move(warn)),
      plan_(std::make_unique<engine::Plan>(std::move(migration))),
      locks_(prepared_folder(folder_, access)),
      log_(locked_folder(access), access != Access::read, inspector_for(access, signatures_),
           access == Access::ad_hoc ? engine::Lane::ad_hoc : engine::Lane::live) {
  if (access != Access::read) {
    for (const std::string& name : names_in_folder(log_.folder()))
      state::share_like_its_folder(log_.folder() + "/" + name);
    if (state().seq == 0) open_new_log();
  }
  check_opening();
}

Workspace::Workspace(MigrationFolder folder, Warn warn, Migration migration, EventLog::Inspector witness)
    : folder_(std::move(folder)),
      warn_(std::move(warn)),
      plan_(std::make_unique<engine::Plan>(std::move(migration))),
      locks_(folder_.state_folder()),
      log_(folder_.state_folder(), false, std::move(witness), engine::Lane::live, EventLog::Replay::whole) {
  check_opening();
}

Workspace::~Workspace() = default;

std::string Workspace::locked_folder(Access access) {
  if (access == Access::whole) locks_.take_migration(Locks::Mode::exclusive);
  if (access == Access::run || access == Access::ad_hoc) take_lock();
  return folder_.state_folder();
}

void Workspace::take_lock() {
  locks_.take_migration(plan().runbook().concurrent ? Locks::Mode::shared : Locks::Mode::exclusive);
}

void Workspace::replace_files(Migration migration) { plan_ = std::make_unique<engine::Plan>(std::move(migration)); }

void Workspace::open_new_log() {
  engine::Recorder& recorder = log_.begin();
  // Another process may have got there first.
  if (state().seq == 0) {
    recorder.record({"", "", engine::MigrationOpened{plan().runbook().name, state::random_hex(16), folder_.rehearsal}});
  }
  log_.commit();
}

void Workspace::check_opening() const {
  if (state().seq != 0 && state().migration.name != plan().runbook().name) {
    warn(
        fmt::format("this log was opened as '{}', and the hosts keep its claims under that name. Set `name` back: "
                    "should the log be lost, changes would otherwise run again",
                    state().migration.name));
  }
  if (state().seq == 0 || state().migration.rehearsal == folder_.rehearsal) return;
  throw Failure(Exit::blocked,
                fmt::format("{} holds {}; move it away", folder_.store_path(),
                            folder_.rehearsal ? "a live migration, not a rehearsal"
                                              : "a rehearsal, whose results never satisfy a live gate"),
                advice::command(fmt::format("mv {0} {0}.misplaced", shell_quote(folder_.store_path()))));
}

const engine::PhasePlan& Workspace::phase(const std::string& id_or_name) const {
  return *plan().find_phase(find_phase(plan().runbook(), id_or_name).id);
}

const engine::StepPlan& Workspace::step(const std::string& id) const {
  const std::vector<const engine::StepPlan*> steps = step_or_group(id);
  if (steps.size() == 1) return *steps.front();
  throw Failure(Exit::usage, fmt::format("{} is a group; name one of its steps: {}", id, join(ids_of(steps), ", ")),
                advice::plan());
}

std::vector<const engine::PhasePlan*> Workspace::waves_of(const std::string& id_or_name) const {
  std::vector<const engine::PhasePlan*> waves;
  for (const Phase* phase : find_waves(plan().runbook(), id_or_name)) waves.push_back(plan().find_phase(phase->id));
  return waves;
}

std::vector<const engine::StepPlan*> Workspace::step_or_group(const std::string& id) const {
  const std::string found = find_step_or_group(plan().runbook(), id);
  const engine::StepPlan* group = plan().find_group(found);
  return group != nullptr ? group->peers : std::vector{&plan().step(found)};
}

Names Workspace::phases_in_use() const {
  if (!locks_.migration_is_taken_whole()) return locks_.busy_phases();
  Names all;
  for (const engine::PhasePlan& phase : plan().phases()) all.push_back(phase.id());
  return all;
}

remote::FleetOptions Workspace::fleet_options(const engine::Secrets& secrets) const {
  std::array<char, PATH_MAX> absolute{};
  // The name on record outlives an edit, or renaming the migration would hide its claims.
  const std::string& name = state().seq == 0 ? plan().runbook().name : state().migration.name;
  remote::FleetOptions options{
      folder_.rehearsal ? name + ".rehearsal" : name,
      realpath(folder_.path.c_str(), absolute.data()) == nullptr ? folder_.path : absolute.data(),
      plan().runbook().ssh};
  options.log_id = state().migration.id;
  for (const auto& [secret, value] : secrets) options.secrets.push_back(value);
  return options;
}

Obstacle what_follows(const Workspace& workspace) {
  const Names busy = workspace.locks().busy_phases();
  const auto is_busy = [&](const engine::PhasePlan* phase) { return has(busy, phase->id()); };
  std::vector<const engine::PhasePlan*> open;
  for (const engine::PhasePlan& phase : workspace.plan().phases()) {
    if (!workspace.state().phase(phase.id()).passed() && !is_busy(&phase) &&
        std::ranges::none_of(phase.before, is_busy))
      open.push_back(&phase);
  }
  const auto clocks = engine::downtimes(workspace.situation());
  std::ranges::stable_partition(open,
                                [&](const engine::PhasePlan* phase) { return engine::ends_downtime(clocks, *phase); });
  if (!open.empty()) return {Exit::ok, "", {advice::run(open.front()->id())}};
  if (!busy.empty()) return {Exit::ok, "", {advice::watch_status()}};
  return {Exit::ok, "every phase has passed", {advice::report()}};
}

}  // namespace migrate::app
