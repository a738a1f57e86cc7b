#include "orchestrator/app/verifier.hpp"

#include <fmt/core.h>

#include "base/assert.hpp"
#include "base/sha256.hpp"
#include "orchestrator/app/event_log.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/replay/snapshot.hpp"

namespace migrate::app {

using namespace engine;

std::vector<std::string> evidence_named_in(const Event& event) {
  Names hashes;
  std::vector<Attachment> files;
  if (const auto* started = std::get_if<CommandStarted>(&event.payload)) hashes = {started->script};
  if (const auto* ended = std::get_if<CommandEnded>(&event.payload)) hashes = {ended->out, ended->err};
  if (const auto* output = std::get_if<CheckOutput>(&event.payload)) hashes = {output->evidence};
  if (const auto* ended = std::get_if<AttemptEnded>(&event.payload)) files = ended->artifacts;
  if (const Decision* by = decision_in(event.payload)) files = by->files;
  for (const Attachment& file : files) hashes.push_back(file.evidence);
  std::erase(hashes, "");
  return hashes;
}

Verifier::Verifier(const state::Store& store) : store_(store), heads_{last_.hash} {
  try {
    cache_ = store.cache(kSnapshotKey).value_or("");
  } catch (const state::StoreError&) {
    return;  // a cache that cannot be read misleads nobody
  }
  if (const auto snapshot = read_snapshot(cache_)) cache_head_ = {snapshot->state.seq, snapshot->hash};
}

Verifier::~Verifier() = default;

std::vector<std::string> Verifier::check(const state::StoredEvent& stored) {
  Names faults;
  if (const auto fault = state::chain_fault(last_, stored)) faults.push_back(*fault);
  last_ = {stored.seq, stored.hash};
  const auto event = decode(stored.body);
  if (!event && faults.empty())
    faults.push_back(fmt::format("event {} cannot be read: {}", stored.seq, event.error().message));
  if (event) check_event(*event, faults);
  heads_.insert(stored.hash);
  sound_ = sound_ && faults.empty();
  if (sound_ && last_ == cache_head_ && write_snapshot(state_, stored.hash) != cache_) {
    faults.push_back(fmt::format("the cached state is not what events 1 to {} amount to", stored.seq));
  }
  return faults;
}

void Verifier::check_event(const Event& event, std::vector<std::string>& faults) {
  for (const auto& hash : evidence_named_in(event)) {
    if (!evidence_.insert(hash).second) continue;
    const auto bytes = store_.evidence(hash);
    if (bytes && sha256(*bytes) == hash) continue;
    faults.push_back(fmt::format("evidence {} of event {} was {}", hash, last_.seq, bytes ? "altered" : "removed"));
  }
  const Decision* by = decision_in(event.payload);
  const bool is_signed = by != nullptr && !by->signature.empty();
  signatures_ += is_signed ? 1 : 0;
  if (const auto fault = signature_check_.fault_in(state_, event)) {
    faults.push_back(fmt::format("event {} is not genuine: {}", last_.seq, *fault));
  } else if (is_signed && !heads_.contains(by->head)) {
    faults.push_back(fmt::format("the log before event {} was rewritten: {} signed a head that it no longer has",
                                 last_.seq, by->person));
  }
  try {
    state_.apply(event);
  } catch (const BrokenInvariant& broken) {
    if (sound_ && faults.empty())
      faults.push_back(fmt::format("event {} cannot follow those before it ({})", last_.seq, broken.what()));
  }
}

}  // namespace migrate::app
