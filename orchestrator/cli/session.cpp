#include "orchestrator/cli/session.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "orchestrator/cli/console.hpp"
#include "orchestrator/cli/diagnostic_log.hpp"
#include "orchestrator/cli/load.hpp"
#include "orchestrator/engine/codec.hpp"
#include "orchestrator/engine/conclude.hpp"
#include "orchestrator/engine/engine.hpp"
#include "runbooks/syntax/text.hpp"

namespace migrate::cli {
namespace {

using Access = Session::Access;

constexpr std::size_t kLargestAttachment = std::size_t{64} << 20;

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
                              "migrate audit verify\nmigrate audit recover");
    }
  };
}

Result<std::string> read_secret(const Secret& secret) {
  std::string value;
  if (secret.source == Secret::Source::file) {
    try {
      value = read_file(secret.location);
    } catch (const Failure& failure) {
      return Error{failure.what()};
    }
    while (value.ends_with('\n') || value.ends_with('\r')) value.pop_back();
  } else if (const char* set = std::getenv(secret.location.c_str())) {
    value = set;
  }
  if (!value.empty()) return value;
  return Error{secret.source == Secret::Source::env
                   ? fmt::format("the environment variable {} is not set", secret.location)
                   : secret.location + " is empty"};
}

engine::Caller caller_of(const Invocation& invocation, std::vector<std::string>& attachments) {
  engine::Caller caller{os_login(), invocation.text("--as"), invocation.text("--reason")};
  if (!is_utf8(caller.reason + caller.as) || (invocation.has("--reason") && trim(caller.reason).empty())) {
    throw Failure(Exit::usage, "--reason must say why, in UTF-8 text", "migrate --help");
  }
  for (const auto& path : invocation.all("--file")) {
    std::string& bytes = attachments.emplace_back(read_file(path));
    if (bytes.empty() || bytes.size() > kLargestAttachment) {
      throw Failure(Exit::usage,
                    fmt::format("{} is {}", path, bytes.empty() ? "empty, so it records nothing" : "over 64 MiB"),
                    "ls -l " + shell_quote(path));
    }
    caller.files.push_back({printable(path.substr(path.rfind('/') + 1)), state::sha256(bytes)});
  }
  return caller;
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

std::vector<engine::Entry> Session::decide(const std::string& action, const std::string& phase,
                                           const std::function<void(const engine::Desk&)>& decision) {
  std::vector<std::string> attachments;
  engine::Caller caller = caller_of(invocation_, attachments);
  caller.reason = engine::scrub(caller.reason, secrets());
  caller.beside_a_run = run_alive();
  const std::string head = ledger_.head().hash;
  std::string signed_statement;
  std::string signature;
  try {
    // Signing may wait for a passphrase, which must not stall a run that shares the store.
    engine::State trial_state = state();
    engine::Journal trial(trial_state, caller.login, [&](const std::string& hash) { return ledger_.evidence(hash); });
    trial.set_time(now());
    caller.sign = [&](engine::Draft& draft) {
      engine::Decision& by = *engine::decision_in(draft.record);
      by.head = head;
      signed_statement = engine::statement_of(state().migration, draft);
      by.signature = signature = sign(signed_statement, by, invocation_.text("--key"));
    };
    decision(engine::Desk(plan_, trial, caller));
    if (invocation_.has("--key") && signature.empty() && trial_state.seq > state().seq) {
      throw Failure(Exit::blocked, "--key was given, but you have no key on record; add it under `people`",
                    "migrate owners");
    }
  } catch (const Failure& failure) {
    if (gravest(failure.obstacles()) != Exit::blocked) throw;
    engine::record_refusal(ledger_.begin(), phase, action, failure.obstacles());
    ledger_.commit();
    throw;
  }
  caller.sign = [&](engine::Draft& draft) {
    engine::Decision& by = *engine::decision_in(draft.record);
    by.head = head;
    by.signature = signature;
    if (engine::statement_of(state().migration, draft) != signed_statement) {
      engine::refuse("the migration moved on while you were signing, so nothing was recorded", "migrate status");
    }
  };
  engine::Journal& journal = ledger_.begin();
  caller.beside_a_run = run_alive();
  decision(engine::Desk(plan_, journal, caller));
  for (std::string& bytes : attachments) journal.keep(std::move(bytes));
  return ledger_.commit();
}

engine::Secrets Session::secrets(const std::vector<const engine::StepPlan*>& needed) const {
  engine::Secrets values;
  for (const Secret& secret : plan_.runbook().secrets) {
    const auto value = read_secret(secret);
    if (value) values[secret.name] = *value;
    for (const engine::StepPlan* step : needed) {
      if (value || !engine::has(step->secrets, secret.name)) continue;
      throw Failure(Exit::blocked,
                    fmt::format("step {} needs the secret {}, but {}", step->id(), secret.name, value.error().message),
                    secret.source == Secret::Source::env ? fmt::format("read -rs {0} && export {0}", secret.location)
                                                         : "ls -l " + shell_quote(secret.location));
    }
  }
  return values;
}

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
    if (!session.state().phase(phase.id()).passed) return {Exit::ok, "", "migrate run " + phase.id()};
  }
  return {Exit::ok, "every phase has passed", "migrate report"};
}

std::vector<Argument> with_decision_arguments(std::vector<Argument> own, bool needs_reason) {
  own.push_back({"--reason", "TEXT", "Why; it goes in the audit log", needs_reason});
  own.push_back({"--file", "FILE", "Attach a record, such as a vendor's report", false, true});
  own.push_back({"--as", "NAME", "The person who decides (default: the one with your login)"});
  own.push_back({"--key", "FILE", "Their private key (default: the SSH agent)"});
  return own;
}

}  // namespace migrate::cli
