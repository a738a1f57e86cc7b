#include "orchestrator/app/decide.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/app/secrets.hpp"
#include "orchestrator/engine/decisions/work_under_way.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/run/attempt_outcome.hpp"
#include "orchestrator/engine/run/refusal.hpp"

namespace migrate::app {
namespace {

using namespace engine;

// Rule 1.
template <typename Try>
auto with_refusal_on_record(Workspace& workspace, const std::string& action, const std::string& phase, Try attempt) {
  try {
    return attempt();
  } catch (const Failure& failure) {
    if (gravest(failure.obstacles()) != Exit::blocked && failure.obstacles().front().cause != Cause::work_under_way)
      throw;
    record_refusal(workspace.log().begin(), phase, action, failure.obstacles());
    workspace.log().commit();
    throw;
  }
}

// Finds what must be signed. Signing may wait for a passphrase, and doing that inside the write lock would stall a run.
SignedStatement try_and_sign(const Workspace& workspace, const SigningKey& key, Caller caller, const Decide& decision) {
  SignedStatement result{workspace.log().head().hash};
  caller.sign = [&](EventDraft& draft) {
    Decision& by = *decision_in(draft.payload);
    by.head = result.head;
    result.statement = statement_of(workspace.state().migration, draft);
    by.signature = result.signature = sign(result.statement, by, key);
  };
  if (try_out(workspace, caller, decision) && !key.file.empty() && result.signature.empty()) {
    throw Failure(Exit::blocked, "--key was given, but you have no key on record; add it under `people`",
                  advice::owners());
  }
  return result;
}

}  // namespace

void check_attachment(const std::string& name, std::string_view bytes, const Secrets& secrets) {
  const auto refuse_it = [&](const std::string& why) {
    throw Failure(Exit::usage, fmt::format("{} {}", name, why), advice::command("ls -l " + shell_quote(name)));
  };
  if (bytes.empty()) refuse_it("is empty, so it records nothing");
  if (const auto secret = secret_in(bytes, secrets)) {
    refuse_it(fmt::format("holds the secret {}, which would be stored with it; attach a copy without it", *secret));
  }
}

void note_runs(const Workspace& workspace, Caller& caller) {
  caller.beside_a_run = workspace.locks().migration_is_taken_whole();
  caller.busy = workspace.locks().busy_phases();
}

bool try_out(const Workspace& workspace, const Caller& caller, const Decide& decision) {
  State trial_state = workspace.state();
  Recorder trial(trial_state, caller.login, [&](const std::string& hash) { return workspace.log().evidence(hash); });
  trial.set_time(now());
  decision(Authority(workspace.plan(), trial, caller));
  refuse_to_disturb(workspace.situation(), caller.busy, trial.take().events);
  return trial_state.seq > workspace.state().seq;
}

std::vector<Event> decide(Workspace& workspace, const DecisionRequest& request, const std::string& action,
                          const std::string& phase, const Decide& decision) {
  const std::string reason = request.reason.value_or("");
  if (!is_utf8(reason + request.person) || (request.reason && trim(reason).empty())) {
    throw Failure(Exit::usage, "--reason must say why, in UTF-8 text", advice::command("migrate --help"));
  }
  const Secrets secrets = read_secrets(workspace.plan().runbook());
  Caller caller{os_login(), request.person, scrub(reason, secrets)};
  std::vector<std::string> attachments;
  for (const auto& path : request.attachments) {
    const std::string& bytes = attachments.emplace_back(read_file(path, kLargestAttachment));
    check_attachment(path, bytes, secrets);
    caller.files.push_back({printable(file_name(path)), sha256(bytes)});
  }
  note_runs(workspace, caller);
  const SignedStatement prepared = with_refusal_on_record(
      workspace, action, phase, [&] { return try_and_sign(workspace, request.key, caller, decision); });
  return record_decision(workspace, std::move(caller), prepared, std::move(attachments), action, phase, decision);
}

std::vector<Event> record_decision(Workspace& workspace, Caller caller, const SignedStatement& prepared,
                                   std::vector<std::string> attachments, const std::string& action,
                                   const std::string& phase, const Decide& decision) {
  caller.sign = [&](EventDraft& draft) {
    Decision& by = *decision_in(draft.payload);
    by.head = prepared.head;
    by.signature = prepared.signature;
    if (statement_of(workspace.state().migration, draft) != prepared.statement) {
      refuse("the migration moved on while you were signing, so nothing was recorded", {advice::status()});
    }
  };
  Recorder& recorder = workspace.log().begin();
  note_runs(workspace, caller);
  // What has happened meanwhile may refuse it, and then no part of it must be on record.
  with_refusal_on_record(workspace, action, phase, [&] { return try_out(workspace, caller, decision); });
  decision(Authority(workspace.plan(), recorder, caller));
  for (std::string& bytes : attachments) recorder.keep_evidence(std::move(bytes));
  return workspace.log().commit();
}

Decision sign_for_run(Workspace& workspace, const DecisionRequest& request, const PhasePlan& phase, bool retry_failed) {
  Decision by;
  if (request.person.empty()) return by;
  decide(workspace, request, "run", phase.id(), [&](const Authority& authority) {
    authority.record_free_edits();
    EventDraft start{phase.id(), "",
                     RunStarted{RunMode::run, retry_failed, authority.any_owner("sign for a run"),
                                workspace.plan().runbook().concurrent}};
    if (decision_in(start.payload)->key.empty()) return;
    authority.caller().sign(start);
    by = *decision_in(start.payload);
  });
  return by;
}

}  // namespace migrate::app
