#include "orchestrator/engine/replay/host_state.hpp"

#include "base/assert.hpp"
#include "base/result.hpp"

namespace migrate::engine {
namespace {

using namespace stage;

HostState shown_as(StepResult result) {
  switch (result) {
    case StepResult::none:
      return HostState::pending;
    case StepResult::ok:
    case StepResult::resolved_ok:
      return HostState::ok;
    case StepResult::skipped:
      return HostState::skipped;
    case StepResult::failed:
    case StepResult::resolved_failed:
      return HostState::failed;
    case StepResult::unreachable:
      return HostState::unreachable;
    case StepResult::unknown:
    case StepResult::left_over:
    case StepResult::in_doubt:
      break;
  }
  return HostState::unknown;
}

HostState shown_as(Contact contact) { return contact == Contact::kept ? HostState::running : HostState::unknown; }

// Picks by the way in which an attempt did not succeed.
template <typename T>
T by_failure(HostState state, T failed, T unreachable, T unknown) {
  MIGRATE_ASSERT(is_bad(state));
  return state == HostState::failed ? failed : state == HostState::unreachable ? unreachable : unknown;
}

StepResult result_before(RetryDue::After after) {
  if (after == RetryDue::After::failed) return StepResult::failed;
  return after == RetryDue::After::unreachable ? StepResult::unreachable : StepResult::unknown;
}

Footprint changed_if(bool changed) { return changed ? Footprint::changed : Footprint::none; }

}  // namespace

StepResult HostStateMachine::result() const {
  if (const auto* idle = std::get_if<Idle>(&stage_)) return idle->result;
  if (const auto* retry = std::get_if<RetryDue>(&stage_)) return result_before(retry->after);
  if (const auto* undoing = std::get_if<Undoing>(&stage_)) return undoing->result;
  return StepResult::none;
}

Footprint HostStateMachine::footprint() const {
  return std::visit(
      Overloaded{[](const Undoing&) { return Footprint::changed; }, [](const Undone&) { return Footprint::none; },
                 [](const auto& other) { return other.footprint; }},
      stage_);
}

HostState HostStateMachine::state() const {
  if (const auto* running = std::get_if<Running>(&stage_)) return shown_as(running->contact);
  return std::holds_alternative<Undone>(stage_) ? HostState::undone : shown_as(result());
}

HostState HostStateMachine::undo_state() const {
  if (const auto* undoing = std::get_if<Undoing>(&stage_)) return shown_as(undoing->contact);
  switch (footprint()) {
    case Footprint::undo_failed:
      return HostState::failed;
    case Footprint::undo_unreachable:
      return HostState::unreachable;
    case Footprint::undo_unknown:
      return HostState::unknown;
    case Footprint::none:
    case Footprint::changed:
      break;
  }
  return HostState::pending;
}

std::optional<Seq> HostStateMachine::open_attempt() const {
  if (const auto* running = std::get_if<Running>(&stage_)) return running->attempt;
  if (const auto* undoing = std::get_if<Undoing>(&stage_)) return undoing->attempt;
  return std::nullopt;
}

bool HostStateMachine::changed() const { return footprint() != Footprint::none; }

bool HostStateMachine::resolved() const {
  if (const auto* undone = std::get_if<Undone>(&stage_)) return undone->was_resolved;
  return result() == StepResult::resolved_ok || result() == StepResult::resolved_failed;
}

bool HostStateMachine::is_left_over() const {
  if (const auto* running = std::get_if<Running>(&stage_)) return running->voided && running->contact == Contact::lost;
  return result() == StepResult::left_over;
}

void HostStateMachine::start(Seq attempt) {
  MIGRATE_ASSERT(!is_open());
  stage_ = Running{.attempt = attempt, .footprint = footprint()};
}

void HostStateMachine::start_undo(Seq attempt) {
  MIGRATE_ASSERT(!is_open() && changed());
  stage_ = Undoing{.attempt = attempt, .result = result()};
}

void HostStateMachine::note_change() {
  if (changed()) return;
  if (auto* running = std::get_if<Running>(&stage_)) {
    running->footprint = Footprint::changed;
  } else {
    stage_ = Idle{result(), Footprint::changed};
  }
}

void HostStateMachine::set_contact(Contact contact) {
  MIGRATE_ASSERT(is_open());
  if (auto* running = std::get_if<Running>(&stage_)) running->contact = contact;
  if (auto* undoing = std::get_if<Undoing>(&stage_)) undoing->contact = contact;
}

void HostStateMachine::lose_contact() { set_contact(Contact::lost); }

void HostStateMachine::regain_contact() { set_contact(Contact::kept); }

void HostStateMachine::end(const AttemptEnding& ending) {
  MIGRATE_ASSERT(std::holds_alternative<Running>(stage_));
  if (ending.state == HostState::ok) {
    stage_ = Idle{StepResult::ok, changed_if(changed() || ending.effect != Effect::read)};
    return;
  }
  // An attempt that never reached the host changed nothing there, though its intent is on record.
  const Footprint footprint = changed_if(ending.state == HostState::unreachable ? ending.changed_before : changed());
  using After = RetryDue::After;
  const After after = by_failure(ending.state, After::failed, After::unreachable, After::unknown);
  // Promise 3: a change that may have succeeded is never retried unasked.
  if (ending.retry_allowed && !(after == After::unknown && ending.effect == Effect::change)) {
    stage_ = RetryDue{after, footprint};
  } else {
    stage_ = Idle{result_before(after), footprint};
  }
}

void HostStateMachine::end_undo(HostState state) {
  MIGRATE_ASSERT(std::holds_alternative<Undoing>(stage_));
  if (state == HostState::ok) {
    stage_ = Undone{.was_resolved = resolved()};
  } else {
    stage_ =
        Idle{result(), by_failure(state, Footprint::undo_failed, Footprint::undo_unreachable, Footprint::undo_unknown)};
  }
}

void HostStateMachine::give_up() {
  MIGRATE_ASSERT(is_open());
  if (const auto* running = std::get_if<Running>(&stage_)) {
    stage_ = Idle{running->voided ? StepResult::left_over : StepResult::unknown, running->footprint};
  } else {
    end_undo(HostState::unknown);
  }
}

void HostStateMachine::set_result(StepResult result) {
  if (auto* undoing = std::get_if<Undoing>(&stage_)) {
    undoing->result = result;
  } else if (!is_open()) {
    stage_ = Idle{result, footprint()};
  }
}

void HostStateMachine::skip() { set_result(StepResult::skipped); }

void HostStateMachine::miss_expectation() { set_result(StepResult::failed); }

void HostStateMachine::attest() { set_result(StepResult::ok); }

void HostStateMachine::doubt() { set_result(StepResult::in_doubt); }

void HostStateMachine::discard_result() { set_result(StepResult::none); }

bool HostStateMachine::resolve(Resolution outcome, Effect effect) {
  MIGRATE_ASSERT(!is_open());
  if (!is_bad(state())) return false;
  switch (outcome) {
    case Resolution::ok:
      stage_ = Idle{StepResult::resolved_ok, changed_if(changed() || effect != Effect::read)};
      break;
    case Resolution::failed:
      stage_ = Idle{StepResult::resolved_failed, changed_if(changed())};
      break;
    case Resolution::retry:
      // After a rollback, `retry` says that the person has undone the change by hand.
      stage_ = Idle{StepResult::none, changed_if(changed() && !is_left_over())};
      break;
  }
  return true;
}

void HostStateMachine::roll_back() {
  if (auto* running = std::get_if<Running>(&stage_)) {
    running->voided = true;
    if (changed()) running->contact = Contact::lost;
  } else if (!std::holds_alternative<Undone>(stage_) && !is_in_doubt()) {
    set_result(changed() ? StepResult::left_over : StepResult::none);
  }
}

}  // namespace migrate::engine
