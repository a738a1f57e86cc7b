#pragma once

#include <optional>
#include <variant>

#include "orchestrator/engine/log/events.hpp"

// The state machine of one step on one host, for one item. docs/states.md draws it.
namespace migrate::engine {

// How the step last ended.
enum class StepResult {
  none,  // it has not run, or its result was discarded
  ok,
  skipped,
  failed,
  unreachable,      // provably never started
  unknown,          // it may have run
  resolved_ok,      // by a person, so it measured nothing
  resolved_failed,  // likewise
  left_over,        // a rollback voided its result, but did not undo it
  in_doubt,         // the change was made under another name or address, which may be this machine's
};

// What the step may have left on the host. Every value but `none` means that a rollback has something to undo.
enum class Footprint { none, changed, undo_failed, undo_unreachable, undo_unknown };

// Whether the controller can see an open attempt's commands. Without contact, they may be running or have ended.
enum class Contact { kept, lost };

namespace stage {

// No attempt is open, and none is due.
struct Idle {
  StepResult result = StepResult::none;
  Footprint footprint = Footprint::none;
  bool operator==(const Idle&) const = default;
};

// An attempt did not succeed, and the step's `retry` allows another.
struct RetryDue {
  enum class After { failed, unreachable, unknown };
  After after = After::failed;
  Footprint footprint = Footprint::none;
  bool operator==(const RetryDue&) const = default;
};

struct Running {
  Seq attempt = 0;
  Contact contact = Contact::kept;
  Footprint footprint = Footprint::none;
  bool voided = false;  // a rollback has ended since it started, so its result will not count
  bool operator==(const Running&) const = default;
};

// The change stays in place until the undo has succeeded.
struct Undoing {
  Seq attempt = 0;
  Contact contact = Contact::kept;
  StepResult result = StepResult::none;  // of the step itself
  bool operator==(const Undoing&) const = default;
};

struct Undone {
  bool was_resolved = false;  // its result came from `resolve`, so it has no metrics
  bool operator==(const Undone&) const = default;
};

}  // namespace stage

using HostStage = std::variant<stage::Idle, stage::RetryDue, stage::Running, stage::Undoing, stage::Undone>;

// How an attempt at the step ended on this host.
struct AttemptEnding {
  HostState state = HostState::ok;  // ok, failed, unreachable or unknown
  Effect effect = Effect::change;
  bool changed_before = false;  // by an earlier attempt
  bool retry_allowed = false;
};

class HostStateMachine {
 public:
  HostStateMachine() = default;
  explicit HostStateMachine(HostStage stage) : stage_(stage) {}

  const HostStage& stage() const { return stage_; }

  HostState state() const;       // as `status` shows it; never `excluded`, which is a matter of the host
  HostState undo_state() const;  // of the last undo of a change that is still in place; `pending` if there was none
  std::optional<Seq> open_attempt() const;
  bool is_open() const { return open_attempt().has_value(); }
  bool changed() const;  // a change may have run, and has not been undone
  bool resolved() const;
  bool will_retry() const { return std::holds_alternative<stage::RetryDue>(stage_); }
  bool is_left_over() const;
  bool is_in_doubt() const { return result() == StepResult::in_doubt; }

  // The life of an attempt. An undo needs a change in place, and only one attempt is open at a time.
  void start(Seq attempt);
  void start_undo(Seq attempt);
  void note_change();  // a change is about to be sent, or was done by hand
  void lose_contact();
  void regain_contact();
  void end(const AttemptEnding& ending);
  void end_undo(HostState state);
  void give_up();  // closes the attempt without waiting for its result

  // Results that no attempt gives. While an attempt at the step is open, they leave it to that.
  void skip();
  void miss_expectation();
  void attest();
  void doubt();
  bool resolve(Resolution outcome,
               Effect effect);  // false, with no change, unless it is failed, unreachable or unknown
  void discard_result();        // for `redo`, an edit, or measuring again

  // A rollback has ended. What it has not undone is left over, and all else is pending.
  void roll_back();

 private:
  StepResult result() const;
  Footprint footprint() const;
  void set_result(StepResult result);
  void set_contact(Contact contact);

  HostStage stage_;
};

inline bool is_done(HostState state) { return state == HostState::ok || state == HostState::skipped; }
inline bool is_bad(HostState state) {
  return state == HostState::failed || state == HostState::unknown || state == HostState::unreachable;
}

}  // namespace migrate::engine
