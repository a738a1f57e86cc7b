#include "orchestrator/cli/ledger.hpp"

#include <fmt/core.h>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/cli/system.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/replay/snapshot.hpp"

namespace migrate::cli {
namespace {

// Below this many events, replaying and checking the whole chain takes too little time to be worth saving.
constexpr engine::Seq kEventsPerSnapshot = 2000;

}  // namespace

engine::Entry decode_event(const state::Event& event) {
  auto entry = engine::decode(event.body);
  if (entry && entry->seq == event.seq) return std::move(*entry);
  throw state::StoreError(fmt::format("event {} of the audit log cannot be read: {}", event.seq,
                                      entry ? "it names another place in the log" : entry.error().message),
                          engine::is_from_newer_version(event.body) ? "migrate --version" : state::kInspectDamage);
}

Ledger::Ledger(std::string folder, bool may_write, Inspector inspector, engine::Lane lane)
    : folder_(std::move(folder)),
      inspector_(std::move(inspector)),
      journal_(state_, os_login(), [this](const std::string& hash) { return evidence(hash); }, lane) {
  if (may_write) store_ = state::Store::create_or_open(folder_ + "/state.db");
  refresh();
}

void Ledger::load_snapshot() {
  const auto bytes = store_->cache(kSnapshotKey);
  auto snapshot = bytes ? engine::read_snapshot(*bytes) : std::nullopt;
  const auto event = snapshot ? store_->event(snapshot->state.seq) : std::nullopt;
  if (!event || event->hash != snapshot->hash) return;
  head_ = {event->seq, event->hash};
  state_ = std::move(snapshot->state);
  snapshot_at_ = head_.seq;
}

bool Ledger::refresh() {
  if (!store_) store_ = state::Store::open_existing(folder_ + "/state.db");
  if (!store_) return false;
  const engine::Seq before = head_.seq;
  if (before == 0) load_snapshot();
  if (before > 0 && store_->head() == head_) return false;
  store_->follow(head_, [&](const state::Event& event) {
    const engine::Entry entry = decode_event(event);
    if (inspector_) inspector_(state_, entry);
    try {
      state_.apply(entry);
    } catch (const std::out_of_range&) {
      throw state::StoreError(fmt::format("event {} of the audit log speaks of an attempt that is not open", event.seq),
                              state::kInspectDamage);
    }
    head_ = {event.seq, event.hash};
  });
  return head_.seq != before;
}

engine::Journal& Ledger::begin() {
  if (!transaction_) {
    transaction_.emplace(*store_);
    refresh();
  }
  journal_.set_time(now());
  return journal_;
}

std::vector<engine::Entry> Ledger::commit() {
  engine::Journal::Unwritten unwritten = journal_.take();
  for (const auto& [hash, bytes] : unwritten.evidence) transaction_->put_evidence(hash, bytes);
  for (const engine::Entry& entry : unwritten.entries) head_ = transaction_->append(engine::encode(entry));
  transaction_->commit();
  transaction_.reset();
  return std::move(unwritten.entries);
}

engine::State& Ledger::scratch_state() {
  scratch_ = true;
  return state_;
}

void Ledger::save_snapshot() {
  if (scratch_ || state_.seq - snapshot_at_ < kEventsPerSnapshot) return;
  try {
    state::Store::Transaction transaction(*store_);
    transaction.put_cache(kSnapshotKey, engine::write_snapshot(state_, head_.hash));
    transaction.commit();
    snapshot_at_ = state_.seq;
  } catch (const state::StoreError&) {
    return;  // the log alone is enough
  }
}

std::string Ledger::evidence(const std::string& hash) const {
  if (hash.empty()) return "";
  auto bytes = store_->evidence(hash);
  if (!bytes || sha256(*bytes) != hash) {
    throw state::StoreError(fmt::format("evidence {} was {}", hash, bytes ? "altered" : "removed"),
                            state::kInspectDamage);
  }
  return std::move(*bytes);
}

void Ledger::each_entry(const std::function<void(const engine::Entry&)>& visit, std::string_view containing) const {
  if (!store_) return;
  store_->follow({}, [&](const state::Event& event) {
    if (event.seq <= head_.seq && contains(event.body, containing)) visit(decode_event(event));
  });
}

}  // namespace migrate::cli
