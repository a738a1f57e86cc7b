#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/app/withholding.hpp"
#include "orchestrator/engine/replay/recorder.hpp"
#include "state/store.hpp"

namespace migrate::app {

// A migration's audit log: the events in its store, and the state that they amount to. It knows nothing of the runbook.
class EventLog {
 public:
  // Called with each event that another process wrote, before it is applied.
  using Inspector = std::function<void(const engine::State& before, const engine::Event& event)>;

  enum class Replay { from_snapshot, whole };

  // `folder` holds state.db. A log that may not write creates nothing, and is empty where there is no store.
  EventLog(std::string folder, bool may_write, Inspector inspector = {}, engine::Lane lane = engine::Lane::live,
           Replay replay = Replay::from_snapshot);
  ~EventLog();
  EventLog(const EventLog&) = delete;
  EventLog& operator=(const EventLog&) = delete;

  const std::string& folder() const { return folder_; }
  const engine::State& state() const;
  const state::Head& head() const { return head_; }
  const state::Store* store() const { return store_ ? &*store_ : nullptr; }

  bool refresh();  // true when other processes had written something

  // Takes the write lock and catches up with the log, unless a write is open already. What is then recorded is
  // decided on the true state, and is on disk once commit() has returned it.
  engine::Recorder& begin();
  engine::Recorder& recorder();
  std::vector<engine::Event> commit();
  bool writing() const { return transaction_.has_value(); }

  // From now on the state and the recorder are a copy's. Of its events, only the run's bounds and its verdicts are
  // stored as they are; the attempts become one document. Gives that copy.
  engine::State& begin_check();

  // For an `exec`: alters the state in memory only. No snapshot is saved afterwards.
  engine::State& scratch_state();

  // For a `check` or an `exec` that cannot mask every secret: what is committed from now on holds no output.
  void withhold_output() { withheld_.emplace(); }

  // Saves the state as a cache, if the log has grown enough for that to pay.
  void save_snapshot();

  std::string evidence(const std::string& hash) const;  // checked against its hash

  // Reads the log again from its start. With `containing`, only the events whose JSON holds that text are decoded.
  void each_event(const std::function<void(const engine::Event&)>& visit, std::string_view containing = {}) const;

 private:
  struct Check;

  void load_snapshot();
  std::vector<engine::Event> store(engine::Recorder::Uncommitted uncommitted);
  void condense(engine::Recorder::Uncommitted of_check);

  std::string folder_;
  Inspector inspector_;
  Replay replay_;
  std::optional<state::Store> store_;
  state::Head head_;
  engine::State state_;
  engine::Recorder recorder_;
  std::optional<state::Store::Transaction> transaction_;
  engine::Seq snapshot_at_ = 0;
  bool scratch_ = false;
  std::unique_ptr<Check> check_;
  std::optional<WithheldOutput> withheld_;
};

inline constexpr const char* kSnapshotKey = "state";

// Throws a StoreError that names the event when it cannot be read.
engine::Event decode_event(const state::StoredEvent& stored);

}  // namespace migrate::app
