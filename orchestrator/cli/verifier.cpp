#include "orchestrator/cli/verifier.hpp"

#include <fmt/core.h>

#include "base/sha256.hpp"
#include "orchestrator/cli/ledger.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/replay/snapshot.hpp"

namespace migrate::cli {

using namespace engine;

std::vector<std::string> evidence_named_in(const Entry& entry) {
  Names hashes;
  std::vector<Attachment> files;
  if (const auto* started = std::get_if<CommandStarted>(&entry.record)) hashes = {started->script};
  if (const auto* ended = std::get_if<CommandEnded>(&entry.record)) hashes = {ended->out, ended->err};
  if (const auto* ended = std::get_if<AttemptEnded>(&entry.record)) files = ended->artifacts;
  if (const Decision* by = decision_in(entry.record)) files = by->files;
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

std::vector<std::string> Verifier::check(const state::Event& event) {
  Names faults;
  if (const auto fault = state::chain_fault(last_, event)) faults.push_back(*fault);
  last_ = {event.seq, event.hash};
  const auto entry = decode(event.body);
  if (!entry && faults.empty())
    faults.push_back(fmt::format("event {} cannot be read: {}", event.seq, entry.error().message));
  if (entry) check_entry(*entry, faults);
  heads_.insert(event.hash);
  sound_ = sound_ && faults.empty();
  if (sound_ && last_ == cache_head_ && write_snapshot(state_, event.hash) != cache_) {
    faults.push_back(fmt::format("the cached state is not what events 1 to {} amount to", event.seq));
  }
  return faults;
}

void Verifier::check_entry(const Entry& entry, std::vector<std::string>& faults) {
  for (const auto& hash : evidence_named_in(entry)) {
    if (!evidence_.insert(hash).second) continue;
    const auto bytes = store_.evidence(hash);
    if (bytes && sha256(*bytes) == hash) continue;
    faults.push_back(fmt::format("evidence {} of event {} was {}", hash, last_.seq, bytes ? "altered" : "removed"));
  }
  const Decision* by = decision_in(entry.record);
  const bool is_signed = by != nullptr && !by->signature.empty();
  signatures_ += is_signed ? 1 : 0;
  if (const auto fault = signature_check_.fault_in(state_, entry)) {
    faults.push_back(fmt::format("event {} is not genuine: {}", last_.seq, *fault));
  } else if (is_signed && !heads_.contains(by->head)) {
    faults.push_back(fmt::format("the log before event {} was rewritten: {} signed a head that it no longer has",
                                 last_.seq, by->person));
  }
  try {
    state_.apply(entry);
  } catch (const std::out_of_range&) {
    if (sound_ && faults.empty())
      faults.push_back(fmt::format("event {} speaks of an attempt that is not open", last_.seq));
  }
}

}  // namespace migrate::cli
