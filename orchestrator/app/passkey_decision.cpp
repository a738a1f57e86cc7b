#include "orchestrator/app/passkey_decision.hpp"

#include <fmt/core.h>

#include "base/assert.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/app/secrets.hpp"
#include "orchestrator/engine/log/codec.hpp"

namespace migrate::app {
namespace {

using namespace engine;

bool is_passkey_for(const std::string& key, const std::string& relying_party) {
  return relying_party_of(key) == relying_party;
}

// A key that is only in the files counts for nothing: whoever holds it could otherwise put it on record themselves.
const Identity& passkey_holder(const Workspace& workspace, const PasskeyRequest& request) {
  const auto& on_record = workspace.state().roster.people;
  const auto found = on_record.find(request.person);
  if (found != on_record.end() && is_passkey_for(found->second.key, request.relying_party)) return found->second;
  const Roster written = workspace.plan().roster();
  const auto in_files = written.people.find(request.person);
  if (in_files != written.people.end() && is_passkey_for(in_files->second.key, request.relying_party)) {
    const bool needs_amend = review_edits(workspace.situation()).needs_amend();
    refuse(fmt::format("the passkey of {} is in the files, but not on record yet; {}", request.person,
                       needs_amend ? "an owner on record must amend the migration" : "the next run records it"),
           needs_amend ? std::vector{advice::amend()} : what_follows(workspace).next);
  }
  if (found == on_record.end() && in_files == written.people.end())
    refuse(fmt::format("{} owns nothing in this migration", request.person), {advice::owners()});
  const auto elsewhere = found == on_record.end() ? std::nullopt : relying_party_of(found->second.key);
  if (elsewhere) {
    refuse(
        fmt::format("the passkey of {} was made for a board at {}, and works only there", request.person, *elsewhere),
        {});
  }
  refuse(fmt::format("{} has no passkey on record; create one under Passkeys", request.person), {});
}

// The login is the person's own on record. That of the board's process is not theirs, and would make them one person
// with whoever runs the steps from that account.
Caller caller_for(const Workspace& workspace, const PasskeyRequest& request) {
  if (trim(request.reason).empty()) throw Failure(std::vector{Obstacle{Exit::usage, "say why, for the audit log"}});
  return {passkey_holder(workspace, request).login, request.person, request.reason, request.files};
}

// A signature is good for the person's next decision only. So it cannot be used twice, nor be held back and undo what
// they have said since.
void require_no_decision_since(const EventLog& log, const std::string& person, Seq seq) {
  if (log.state().last_decision <= seq) return;
  log.store()->scan(seq, [&](const state::StoredEvent& stored) {
    if (!contains(stored.body, R"("signature":)")) return;
    const Event event = decode_event(stored);
    if (const Decision* by = decision_in(event.payload); by != nullptr && by->person == person) {
      refuse(fmt::format("this signature is spent: {} has made a decision since, in event {}", person, event.seq), {});
    }
  });
}

// An attestation has no digest of the evidence, so it would otherwise outlive the work that it speaks of.
void require_same_work(const Situation& situation, const std::string& phase_id, Seq seen) {
  const std::vector<Round>& rounds = situation.state.rounds;
  const PhasePlan* phase = situation.plan.find_phase(phase_id);
  MIGRATE_ASSERT(phase != nullptr);
  if (is_decision_stale(situation, *phase, seen) || situation.state.phase(phase_id).last_rollback > seen ||
      (!rounds.empty() && rounds.back().began > seen)) {
    refuse(
        fmt::format("work of {} was redone or rolled back while you were signing, so nothing was recorded", phase_id),
        {advice::gate(phase_id)});
  }
}

}  // namespace

ProposedDecision propose(const Workspace& workspace, const PasskeyRequest& request, const Decide& decision) {
  ProposedDecision proposed{{workspace.log().head()}};
  Caller caller = caller_for(workspace, request);
  note_runs(workspace, caller);
  caller.sign = [&](EventDraft& draft) {
    Decision& by = *decision_in(draft.payload);
    by.head = proposed.proposal.head.hash;
    by.signature = "to come";
    proposed.proposal.statement = statement_of(workspace.state().migration, draft);
    proposed.decision = draft;
  };
  try_out(workspace, caller, decision);
  MIGRATE_ASSERT(!proposed.proposal.statement.empty());
  return proposed;
}

PasskeySignature authenticate(const Workspace& workspace, const PasskeyRequest& request, Proposal proposal,
                              const Assertion& assertion) {
  const std::string& key = passkey_holder(workspace, request).key;
  auto armoured = passkey_signature(assertion, key, request.origin, kSignatureNamespace);
  if (!armoured) refuse(armoured.error().message, {});
  if (!verifies(proposal.statement, key, *armoured))
    refuse(fmt::format("that is not the passkey on record for {}, or it signed something else", request.person), {});
  const auto seen = workspace.log().store()->event(proposal.head.seq);
  if (!seen || seen->hash != proposal.head.hash || !contains(proposal.statement, "\nhead: " + seen->hash + "\n"))
    refuse("the statement is not about this audit log", {advice::verify_log()});
  require_no_decision_since(workspace.log(), request.person, proposal.head.seq);
  return {std::move(proposal), key, std::move(*armoured)};
}

std::vector<Event> decide_with_passkey(Workspace& workspace, const PasskeyRequest& request,
                                       std::vector<std::string> contents, const PasskeySignature& signature,
                                       const std::string& action, const std::string& phase, const Decide& decision) {
  const Secrets secrets = read_secrets(workspace.plan().runbook());
  // Masking it would alter what was signed.
  if (const auto name = secret_in(request.reason, secrets))
    throw Failure(std::vector{Obstacle{Exit::usage, fmt::format("the reason holds the secret {}", *name)}});
  MIGRATE_ASSERT(contents.size() == request.files.size());
  for (std::size_t index = 0; index < contents.size(); ++index) {
    MIGRATE_ASSERT(sha256(contents[index]) == request.files[index].evidence);
    check_attachment(request.files[index].name, contents[index], secrets);
  }
  const Proposal& proposal = signature.proposal;
  // These are asked again inside the write lock, where nothing can come in between.
  const Decide guarded = [&](const Authority& authority) {
    if (passkey_holder(workspace, request).key != signature.key)
      refuse(fmt::format("the key of {} was changed while you were signing", request.person), {advice::owners()});
    require_no_decision_since(workspace.log(), request.person, proposal.head.seq);
    require_same_work(authority.situation(), phase, proposal.head.seq);
    decision(authority);
  };
  return record_decision(workspace, caller_for(workspace, request),
                         {proposal.head.hash, proposal.statement, signature.armoured}, std::move(contents), action,
                         phase, guarded);
}

}  // namespace migrate::app
