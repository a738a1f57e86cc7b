#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/replay/recorder.hpp"
#include "state/store.hpp"

namespace migrate::cli {

// A migration's store, and the state that its log amounts to. It knows nothing of the runbook.
class Ledger {
 public:
  // Called with each entry that another process wrote, before it is applied.
  using Inspector = std::function<void(const engine::State& before, const engine::Entry& entry)>;

  // `folder` holds state.db. A ledger that may not write creates nothing, and is empty where there is no store.
  Ledger(std::string folder, bool may_write, Inspector inspector = {}, engine::Lane lane = engine::Lane::live);
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  const std::string& folder() const { return folder_; }
  const engine::State& state() const { return state_; }
  const state::Head& head() const { return head_; }
  const state::Store* store() const { return store_ ? &*store_ : nullptr; }

  bool refresh();  // true when other processes had written something

  // Takes the write lock and catches up with the log, unless a write is open already. What is then recorded in the
  // journal is checked against the true state, and is on disk once commit() has returned it.
  engine::Journal& begin();
  engine::Journal& journal() { return journal_; }
  std::vector<engine::Entry> commit();
  bool writing() const { return transaction_.has_value(); }

  // For a `check`: alters the state in memory only. No snapshot is saved afterwards.
  engine::State& scratch_state();

  // Saves the state as a cache, if the log has grown enough for that to pay.
  void save_snapshot();

  std::string evidence(const std::string& hash) const;  // checked against its hash

  // Reads the log again from its start. With `containing`, only the events whose JSON holds that text are decoded.
  void each_entry(const std::function<void(const engine::Entry&)>& visit, std::string_view containing = {}) const;

 private:
  void load_snapshot();

  std::string folder_;
  Inspector inspector_;
  std::optional<state::Store> store_;
  state::Head head_;
  engine::State state_;
  engine::Journal journal_;
  std::optional<state::Store::Transaction> transaction_;
  engine::Seq snapshot_at_ = 0;
  bool scratch_ = false;
};

inline constexpr const char* kSnapshotKey = "state";

// Throws a StoreError that names the event when it cannot be read.
engine::Entry decode_event(const state::Event& event);

}  // namespace migrate::cli
