#include <fmt/core.h>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/cli/session.hpp"
#include "orchestrator/cli/system.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/run/attempt_outcome.hpp"
#include "orchestrator/engine/run/engine.hpp"

namespace migrate::cli {
namespace {

constexpr std::size_t kLargestAttachment = std::size_t{64} << 20;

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
    caller.files.push_back({printable(path.substr(path.rfind('/') + 1)), sha256(bytes)});
  }
  return caller;
}

}  // namespace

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

std::vector<Argument> with_decision_arguments(std::vector<Argument> own, bool needs_reason) {
  own.push_back({"--reason", "TEXT", "Why; it goes in the audit log", needs_reason});
  own.push_back({"--file", "FILE", "Attach a record, such as a vendor's report", false, true});
  own.push_back({"--as", "NAME", "The person who decides (default: the one with your login)"});
  own.push_back({"--key", "FILE", "Their private key (default: the SSH agent)"});
  return own;
}

}  // namespace migrate::cli
