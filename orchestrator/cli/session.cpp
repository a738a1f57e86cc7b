#include "orchestrator/cli/session.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "base/text.hpp"
#include "orchestrator/cli/console.hpp"
#include "orchestrator/cli/diagnostic_log.hpp"
#include "orchestrator/cli/load.hpp"
#include "orchestrator/cli/system.hpp"
#include "orchestrator/engine/log/advice.hpp"

namespace migrate::cli {
namespace {

using Access = Session::Access;

void make_folder(const std::string& path) {
  if (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return;
  throw state::StoreError(
      fmt::format("the state cannot be written: {}: {}. Nothing was started", path, std::strerror(errno)),
      "ls -ld " + shell_quote(path.substr(0, path.rfind('/'))));
}

std::string prepared_folder(const Invocation& invocation, Access access) {
  std::string folder = state_folder(invocation);
  if (access == Access::read) return folder;
  make_folder(invocation.folder + "/.migrate");
  make_folder(folder);
  keep_diagnostic_log(folder + "/migrate.log");
  return folder;
}

std::optional<state::RunLock> take_lock(const std::string& folder, Access access) {
  if (access != Access::run && access != Access::aside) return std::nullopt;
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return std::optional<state::RunLock>(
      std::in_place, folder + "/lock",
      fmt::format("{} on {} (pid {}) since {}", os_login(), host.data(), getpid(), format_time(now())));
}

// Whoever acts on the log first makes sure that its decisions are genuine.
Ledger::Inspector inspector_for(Access access, SignatureCheck& signatures) {
  if (access == Access::read) return {};
  return [&signatures](const engine::State& before, const engine::Entry& entry) {
    if (const auto fault = signatures.fault_in(before, entry)) {
      throw state::StoreError(fmt::format("event {} of the audit log is not genuine: {}", entry.seq, *fault),
                              state::kInspectDamage);
    }
  };
}

}  // namespace

std::string state_folder(const Invocation& invocation) {
  return (invocation.folder == "." ? "" : invocation.folder + "/") +
         (invocation.rehearsal ? ".migrate/rehearsal" : ".migrate");
}

std::string store_path(const Invocation& invocation) { return state_folder(invocation) + "/state.db"; }

Session::Session(const Invocation& invocation, Access access) : Session(invocation, access, load(invocation)) {}

Session::Session(const Invocation& invocation, Access access, Migration migration)
    : invocation_(invocation),
      plan_(std::move(migration)),
      folder_(prepared_folder(invocation, access)),
      lock_(take_lock(folder_, access)),
      ledger_(folder_, access != Access::read, inspector_for(access, signatures_),
              access == Access::aside ? engine::Lane::aside : engine::Lane::live) {
  if (access != Access::read && state().seq == 0) {
    engine::Journal& journal = ledger_.begin();
    if (state().seq == 0) {
      journal.record(
          {"", "", engine::MigrationOpened{plan_.runbook().name, state::random_hex(16), invocation.rehearsal}});
    }
    ledger_.commit();
  }
  check_opening();
}

void Session::check_opening() {
  if (state().seq != 0 && state().migration.name != plan_.runbook().name) {
    print_warning(
        fmt::format("this log was opened as '{}', and the hosts keep its claims under that name. Set `name` back: "
                    "should the log be lost, changes would otherwise run again",
                    state().migration.name));
  }
  if (state().seq == 0 || state().migration.rehearsal == invocation_.rehearsal) return;
  throw Failure(Exit::blocked,
                fmt::format("{}/state.db holds {}; move it away", folder_,
                            invocation_.rehearsal ? "a live migration, not a rehearsal"
                                                  : "a rehearsal, whose results never satisfy a live gate"),
                fmt::format("mv {0} {0}.misplaced", shell_quote(folder_ + "/state.db")));
}

const engine::PhasePlan& Session::phase(const std::string& id_or_name) const {
  return *plan_.find_phase(find_phase(plan_.runbook(), id_or_name).id);
}

const engine::StepPlan& Session::step(const std::string& id) const {
  return plan_.step(find_step(plan_.runbook(), id).id);
}

bool Session::run_alive() const { return !lock_ && state::RunLock::holder(folder_ + "/lock").has_value(); }

remote::FleetOptions Session::fleet_options(const engine::Secrets& secrets) const {
  std::array<char, PATH_MAX> absolute{};
  // The name on record outlives an edit, or renaming the migration would hide its claims.
  const std::string& name = state().seq == 0 ? plan_.runbook().name : state().migration.name;
  remote::FleetOptions options{
      invocation_.rehearsal ? name + ".rehearsal" : name,
      realpath(invocation_.folder.c_str(), absolute.data()) == nullptr ? invocation_.folder : absolute.data(),
      plan_.runbook().ssh};
  for (const auto& [secret, value] : secrets) options.secrets.push_back(value);
  return options;
}

Obstacle what_follows(const Session& session) {
  for (const engine::PhasePlan& phase : session.plan().phases()) {
    if (!session.state().phase(phase.id()).passed) return {Exit::ok, "", engine::run_again(phase.id())};
  }
  return {Exit::ok, "every phase has passed", "migrate report"};
}

}  // namespace migrate::cli
