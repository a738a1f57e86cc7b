#include "orchestrator/app/event_log.hpp"

#include <fmt/core.h>

#include "base/assert.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/app/check_output.hpp"
#include "orchestrator/app/diagnostic_log.hpp"
#include "orchestrator/app/system.hpp"
#include "orchestrator/app/verifier.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/replay/snapshot.hpp"

namespace migrate::app {
namespace {

// Below this many events, replaying and checking the whole chain takes too little time to be worth saving.
constexpr engine::Seq kEventsPerSnapshot = 2000;
// Checks come for years, and must not leave `status` slower than on their first day.
constexpr engine::Seq kEventsPerSnapshotAfterCheck = 200;
constexpr Duration kNotableWait = std::chrono::milliseconds(100);

class Stopwatch {
 public:
  Duration elapsed() const { return std::chrono::floor<Duration>(std::chrono::steady_clock::now() - began_); }
  std::string text() const { return fmt::format("{} ms", elapsed().count()); }

 private:
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

// "2 command.ended, 2 attempt.ended"
std::string count_by_type(const std::vector<engine::Event>& events) {
  std::vector<std::pair<std::string_view, std::size_t>> counts;
  for (const engine::Event& event : events) {
    const std::string_view type = type_of(event.payload);
    const auto counted = std::ranges::find(counts, type, [](const auto& count) { return count.first; });
    ++(counted == counts.end() ? counts.emplace_back(type, 0) : *counted).second;
  }
  Names parts;
  for (const auto& [type, count] : counts) parts.push_back(fmt::format("{} {}", count, type));
  return join(parts, ", ");
}

}  // namespace

struct EventLog::Check {
  explicit Check(const EventLog& log)
      : state(log.state_),
        recorder(
            state, os_login(), [&log](const std::string& hash) { return log.evidence(hash); }, engine::Lane::ad_hoc) {}

  engine::State state;
  engine::Recorder recorder;
  CheckOutputWriter output;
};

engine::Event decode_event(const state::StoredEvent& stored) {
  auto event = engine::decode(stored.body);
  if (event && event->seq == stored.seq) return std::move(*event);
  throw state::StoreError(fmt::format("event {} of the audit log cannot be read: {}", stored.seq,
                                      event ? "it names another place in the log" : event.error().message),
                          engine::is_from_newer_version(stored.body) ? "migrate --version" : state::kInspectDamage);
}

EventLog::EventLog(std::string folder, bool may_write, Inspector inspector, engine::Lane lane, Replay replay)
    : folder_(std::move(folder)),
      inspector_(std::move(inspector)),
      replay_(replay),
      recorder_(state_, os_login(), [this](const std::string& hash) { return evidence(hash); }, lane) {
  if (may_write) store_ = state::Store::create_or_open(folder_ + "/state.db");
  refresh();
}

EventLog::~EventLog() = default;

const engine::State& EventLog::state() const { return check_ ? check_->state : state_; }

engine::Recorder& EventLog::recorder() { return check_ ? check_->recorder : recorder_; }

void EventLog::load_snapshot() {
  const auto bytes = store_->cache(kSnapshotKey);
  auto snapshot = bytes ? engine::read_snapshot(*bytes) : std::nullopt;
  const auto stored = snapshot ? store_->event(snapshot->state.seq) : std::nullopt;
  if (!stored || stored->hash != snapshot->hash) return;
  head_ = {stored->seq, stored->hash};
  state_ = std::move(snapshot->state);
  snapshot_at_ = head_.seq;
}

bool EventLog::refresh() {
  if (!store_) store_ = state::Store::open_existing(folder_ + "/state.db");
  if (!store_) return false;
  const engine::Seq before = head_.seq;
  const Stopwatch reading;
  if (before == 0 && replay_ == Replay::from_snapshot) load_snapshot();
  if (before > 0 && store_->head() == head_) return false;
  store_->follow(head_, [&](const state::StoredEvent& stored) {
    const engine::Event event = decode_event(stored);
    if (inspector_) inspector_(state_, event);
    try {
      state_.apply(event);
    } catch (const BrokenInvariant& broken) {
      throw state::StoreError(
          fmt::format("event {} of the audit log cannot follow those before it ({})", stored.seq, broken.what()),
          state::kInspectDamage);
    }
    head_ = {stored.seq, stored.hash};
  });
  if (head_.seq == before) return false;
  if (check_) {
    // All that a check needs to hear from others is that it has been aborted, or that another run has begun.
    check_->state.aborts = state_.aborts;
    check_->state.last_run = state_.last_run;
    check_->state.seq = std::max(check_->state.seq, state_.seq);
  }
  log_detail(fmt::format("log: read events {} to {} in {}{}", before + 1, head_.seq, reading.text(),
                         before < snapshot_at_ ? fmt::format(", up to {} from the snapshot", snapshot_at_) : ""));
  return true;
}

engine::Recorder& EventLog::begin() {
  MIGRATE_ASSERT(store_.has_value());
  if (!transaction_) {
    const Stopwatch waiting;
    transaction_.emplace(*store_);
    if (waiting.elapsed() >= kNotableWait) log_milestone("log: waited " + waiting.text() + " for another writer");
    refresh();
  }
  recorder_.set_time(now());
  recorder().set_time(recorder_.now());
  return recorder();
}

std::vector<engine::Event> EventLog::commit() {
  MIGRATE_ASSERT(writing());
  engine::Recorder::Uncommitted uncommitted = recorder().take();
  if (!withheld_ && !check_) return store(std::move(uncommitted));
  std::vector<engine::Event> whole_events = uncommitted.events;
  if (withheld_) withheld_->take_from(uncommitted);
  if (check_) {
    condense(std::move(uncommitted));
  } else {
    store(std::move(uncommitted));
  }
  return whole_events;
}

void EventLog::condense(engine::Recorder::Uncommitted of_check) {
  using namespace engine;
  Recorder::Uncommitted kept;
  const auto keep = [&](Event event) {
    event.seq = state_.seq + 1;
    state_.apply(kept.events.emplace_back(std::move(event)));
  };
  const auto keep_evidence = [&](const Event& during, const std::string& step, std::string bytes) {
    const std::string hash = sha256(bytes);
    kept.evidence[hash] = std::move(bytes);
    keep({{during.phase, step, CheckOutput{hash}}, 0, during.time, during.actor, during.lane});
  };
  for (const Event& event : of_check.events) {
    // Each piece of evidence is named by an event when it is new.
    for (const auto& hash : evidence_named_in(event)) {
      auto piece = of_check.evidence.extract(hash);
      if (piece && !store_->evidence(hash)) keep_evidence(event, event.step, std::move(piece.mapped()));
    }
    for (Event& of_failure : check_->output.note(event, state_.seq + 1)) keep(std::move(of_failure));
    if (std::holds_alternative<RunEnded>(event.payload)) {
      if (std::string document = check_->output.document(); !document.empty())
        keep_evidence(event, "", std::move(document));
    }
    if (event.step.empty()) keep(event);
  }
  store(std::move(kept));
}

std::vector<engine::Event> EventLog::store(engine::Recorder::Uncommitted uncommitted) {
  const Stopwatch committing;
  for (const auto& [hash, bytes] : uncommitted.evidence) transaction_->put_evidence(hash, bytes);
  for (const engine::Event& event : uncommitted.events) {
    MIGRATE_ASSERT(event.seq == head_.seq + 1);
    head_ = transaction_->append(engine::encode(event));
  }
  transaction_->commit();
  transaction_.reset();
  MIGRATE_ASSERT(head_.seq == state_.seq);
  if (!uncommitted.events.empty()) {
    log_detail(fmt::format("log: committed events {} to {} in {}: {}", uncommitted.events.front().seq, head_.seq,
                           committing.text(), count_by_type(uncommitted.events)));
  }
  return std::move(uncommitted.events);
}

engine::State& EventLog::begin_check() {
  check_ = std::make_unique<Check>(*this);
  return check_->state;
}

engine::State& EventLog::scratch_state() {
  scratch_ = true;
  return state_;
}

void EventLog::save_snapshot() {
  if (scratch_ || state_.seq - snapshot_at_ < (check_ ? kEventsPerSnapshotAfterCheck : kEventsPerSnapshot)) return;
  try {
    state::Store::Transaction transaction(*store_);
    transaction.put_cache(kSnapshotKey, engine::write_snapshot(state_, head_.hash));
    transaction.commit();
    snapshot_at_ = state_.seq;
  } catch (const state::StoreError&) {
    return;  // the log alone is enough
  }
}

std::string EventLog::evidence(const std::string& hash) const {
  if (hash.empty()) return "";
  if (const std::string* output = withheld_ ? withheld_->behind(hash) : nullptr) return *output;
  auto bytes = store_->evidence(hash);
  if (!bytes || sha256(*bytes) != hash) {
    throw state::StoreError(fmt::format("evidence {} was {}", hash, bytes ? "altered" : "removed"),
                            state::kInspectDamage);
  }
  return std::move(*bytes);
}

void EventLog::each_event(const std::function<void(const engine::Event&)>& visit, std::string_view containing) const {
  if (!store_) return;
  store_->follow({}, [&](const state::StoredEvent& stored) {
    if (stored.seq <= head_.seq && contains(stored.body, containing)) visit(decode_event(stored));
  });
}

}  // namespace migrate::app
