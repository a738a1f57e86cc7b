// Every transition of both machines in docs/states.md, from every stage that allows it.
#include <gtest/gtest.h>

#include <functional>

#include "base/assert.hpp"
#include "orchestrator/engine/replay/invariants.hpp"

namespace migrate::engine {
namespace {

using namespace stage;
using Host = HostStateMachine;
using R = StepResult;
using F = Footprint;
using After = RetryDue::After;
using Transition = std::function<void(Host&)>;

constexpr Seq kAttempt = 7;
constexpr std::nullopt_t kForbidden = std::nullopt;

const Transition kStart = [](Host& host) { host.start(kAttempt); };
const Transition kStartUndo = [](Host& host) { host.start_undo(kAttempt); };

Transition end(HostState state, Effect effect = Effect::change, bool retry = false, bool changed_before = false) {
  return [=](Host& host) { host.end({state, effect, changed_before, retry}); };
}
Transition end_undo(HostState state) {
  return [=](Host& host) { host.end_undo(state); };
}
Transition resolve(Resolution outcome) {
  return [=](Host& host) { host.resolve(outcome, Effect::change); };
}

const Running kReading{kAttempt};
const Running kChanging{kAttempt, Contact::kept, F::changed};
const Running kOutOfContact{kAttempt, Contact::lost, F::changed};
const Running kVoided{kAttempt, Contact::lost, F::changed, true};
const Undoing kUndoing{kAttempt, Contact::kept, R::ok};
const Idle kChanged{R::ok, F::changed};
const Idle kFailed{R::failed, F::changed};
const Idle kLeftOver{R::left_over, F::changed};

struct HostRow {
  const char* what;
  HostStage from;
  Transition transition;
  std::optional<HostStage> to;
};

TEST(HostStates, EachTransitionLeadsWhereTheTableSays) {
  const std::vector<HostRow> table{
      {"a first start", Idle{}, kStart, kReading},
      {"a retry", RetryDue{After::failed, F::changed}, kStart, kChanging},
      {"a start after an undo", Undone{true}, kStart, kReading},
      {"a start keeps a failed undo", Idle{R::none, F::undo_failed}, kStart,
       Running{kAttempt, Contact::kept, F::undo_failed}},
      {"two attempts at once", kChanging, kStart, kForbidden},
      {"a start during an undo", kUndoing, kStart, kForbidden},

      {"a change is sent", kReading, &Host::note_change, kChanging},
      {"a change by hand", Idle{R::ok}, &Host::note_change, kChanged},
      {"contact is lost", kChanging, &Host::lose_contact, kOutOfContact},
      {"contact is regained", kOutOfContact, &Host::regain_contact, kChanging},
      {"an undo loses contact", kUndoing, &Host::lose_contact, Undoing{kAttempt, Contact::lost, R::ok}},
      {"no attempt to attach to", kChanged, &Host::regain_contact, kForbidden},

      {"a read succeeds", kReading, end(HostState::ok, Effect::read), Idle{R::ok}},
      {"a change that had nothing to do", kReading, end(HostState::ok), kChanged},
      {"success needs no retry", kChanging, end(HostState::ok, Effect::change, true), kChanged},
      {"a change fails", kChanging, end(HostState::failed), kFailed},
      {"it fails before its change", kReading, end(HostState::failed), Idle{R::failed}},
      {"it fails with a retry left", kChanging, end(HostState::failed, Effect::change, true),
       RetryDue{After::failed, F::changed}},
      {"it never reached the host", kChanging, end(HostState::unreachable), Idle{R::unreachable}},
      {"nor did its repeat", kChanging, end(HostState::unreachable, Effect::change, false, true),
       Idle{R::unreachable, F::changed}},
      {"an unknown change is not retried", kChanging, end(HostState::unknown, Effect::change, true),
       Idle{R::unknown, F::changed}},
      {"an unknown idempotent step is", kChanging, end(HostState::unknown, Effect::idempotent, true),
       RetryDue{After::unknown, F::changed}},
      {"no attempt to end", kChanged, end(HostState::ok), kForbidden},
      {"no attempt ends as skipped", kChanging, end(HostState::skipped), kForbidden},

      {"an undo starts", kChanged, kStartUndo, kUndoing},
      {"an undo cancels a retry", RetryDue{After::failed, F::changed}, kStartUndo,
       Undoing{kAttempt, Contact::kept, R::failed}},
      {"nothing to undo", Idle{R::ok}, kStartUndo, kForbidden},
      {"undone twice", Undone{}, kStartUndo, kForbidden},
      {"an undo during its change", kChanging, kStartUndo, kForbidden},
      {"an undo succeeds", kUndoing, end_undo(HostState::ok), Undone{}},
      {"of a resolved change", Undoing{kAttempt, Contact::kept, R::resolved_ok}, end_undo(HostState::ok), Undone{true}},
      {"an undo fails", kUndoing, end_undo(HostState::failed), Idle{R::ok, F::undo_failed}},
      {"an undo is unreachable", kUndoing, end_undo(HostState::unreachable), Idle{R::ok, F::undo_unreachable}},
      {"an undo is lost", kUndoing, end_undo(HostState::unknown), Idle{R::ok, F::undo_unknown}},
      {"no undo to end", kChanging, end_undo(HostState::ok), kForbidden},

      {"giving up", kOutOfContact, &Host::give_up, Idle{R::unknown, F::changed}},
      {"giving up after a rollback", kVoided, &Host::give_up, kLeftOver},
      {"giving up an undo", kUndoing, &Host::give_up, Idle{R::ok, F::undo_unknown}},
      {"nothing to give up", kFailed, &Host::give_up, kForbidden},

      {"a skip", Idle{}, &Host::skip, Idle{R::skipped}},
      {"a skip keeps a change", kFailed, &Host::skip, Idle{R::skipped, F::changed}},
      {"a missed expectation", kChanged, &Host::miss_expectation, kFailed},
      {"an attestation", Undone{}, &Host::attest, Idle{R::ok}},
      {"an open attempt speaks for itself", kChanging, &Host::attest, kChanging},
      {"a redo keeps the change", kChanged, &Host::discard_result, Idle{R::none, F::changed}},
      {"a redo cancels a retry", RetryDue{}, &Host::discard_result, Idle{}},

      {"resolved as ok", Idle{R::unreachable}, resolve(Resolution::ok), Idle{R::resolved_ok, F::changed}},
      {"resolved as failed", Idle{R::unknown, F::changed}, resolve(Resolution::failed),
       Idle{R::resolved_failed, F::changed}},
      {"resolved to retry", kFailed, resolve(Resolution::retry), Idle{R::none, F::changed}},
      {"undone by hand", Idle{R::left_over, F::undo_failed}, resolve(Resolution::retry), Idle{}},
      {"a leftover is kept", kLeftOver, resolve(Resolution::ok), Idle{R::resolved_ok, F::changed}},
      {"nothing to resolve", kChanged, resolve(Resolution::failed), kChanged},
      {"it must be given up first", kOutOfContact, resolve(Resolution::ok), kForbidden},

      {"a rollback voids a read", Idle{R::ok}, &Host::roll_back, Idle{}},
      {"and leaves a change over", kChanged, &Host::roll_back, kLeftOver},
      {"and a failed undo", Idle{R::ok, F::undo_failed}, &Host::roll_back, Idle{R::left_over, F::undo_failed}},
      {"and a retry", RetryDue{After::failed, F::changed}, &Host::roll_back, kLeftOver},
      {"and an open change", kChanging, &Host::roll_back, kVoided},
      {"and an open undo", kUndoing, &Host::roll_back, Undoing{kAttempt, Contact::kept, R::left_over}},
      {"what is undone stays so", Undone{}, &Host::roll_back, Undone{}},
  };
  for (const HostRow& row : table) {
    Host host(row.from);
    if (row.to) {
      row.transition(host);
    } else {
      EXPECT_THROW(row.transition(host), BrokenInvariant) << row.what;
    }
    EXPECT_TRUE(host.stage() == row.to.value_or(row.from)) << row.what;
  }
}

TEST(HostStates, EachStageIsShownAsOneState) {
  using S = HostState;
  const std::vector<std::tuple<HostStage, S, S>> table{
      {Idle{}, S::pending, S::pending},
      {kChanged, S::ok, S::pending},
      {Idle{R::resolved_ok}, S::ok, S::pending},
      {Idle{R::skipped}, S::skipped, S::pending},
      {Idle{R::resolved_failed, F::undo_unreachable}, S::failed, S::unreachable},
      {Idle{R::left_over, F::undo_failed}, S::unknown, S::failed},
      {Idle{R::unknown, F::undo_unknown}, S::unknown, S::unknown},
      {RetryDue{After::unreachable}, S::unreachable, S::pending},
      {kChanging, S::running, S::pending},
      {kOutOfContact, S::unknown, S::pending},
      {kUndoing, S::ok, S::running},
      {Undoing{kAttempt, Contact::lost, R::ok}, S::ok, S::unknown},
      {Undone{}, S::undone, S::pending},
  };
  for (std::size_t row = 0; row < table.size(); ++row) {
    const auto& [stage, state, undo_state] = table[row];
    EXPECT_EQ(Host(stage).state(), state) << "row " << row;
    EXPECT_EQ(Host(stage).undo_state(), undo_state) << "row " << row;
  }
}

TEST(PhaseStates, EachTransitionLeadsWhereTheTableSays) {
  using Phase = PhaseStateMachine;
  using enum PhaseStage;
  constexpr auto kRun = run_unfinished;
  constexpr auto kBack = rolling_back;
  constexpr auto kUnbegun = rolling_back_unbegun;
  static constexpr std::array kFrom{not_begun, open, kRun, passed, kBack, kUnbegun, rolled_back};
  struct Row {
    const char* what;
    std::function<void(Phase&)> transition;
    std::array<std::optional<PhaseStage>, kFrom.size()> to;
  };
  const auto end_run = [](Exit exit) { return [=](Phase& phase) { phase.end_run(exit); }; };
  const std::vector<Row> table{
      {"define", &Phase::define, {open, open, kRun, passed, kBack, kBack, rolled_back}},
      {"start_run", &Phase::start_run, {kForbidden, kRun, kRun, passed, kBack, kForbidden, kRun}},
      {"end_run", end_run(Exit::failed), {not_begun, open, open, passed, kBack, kUnbegun, rolled_back}},
      {"Ctrl-C", end_run(Exit::interrupted), {not_begun, open, kRun, passed, kBack, kUnbegun, rolled_back}},
      {"abort", &Phase::abort, {not_begun, open, open, passed, kBack, kUnbegun, rolled_back}},
      {"pass", &Phase::pass, {kForbidden, passed, passed, passed, kForbidden, kForbidden, passed}},
      {"reopen", &Phase::reopen, {not_begun, open, kRun, open, kBack, kUnbegun, rolled_back}},
      {"start_rollback", &Phase::start_rollback, {kUnbegun, kBack, kBack, kBack, kBack, kUnbegun, kBack}},
      {"end_rollback",
       &Phase::end_rollback,
       {not_begun, rolled_back, rolled_back, rolled_back, rolled_back, not_begun, rolled_back}},
  };
  for (const Row& row : table) {
    for (std::size_t column = 0; column < kFrom.size(); ++column) {
      Phase phase(kFrom.at(column));
      if (row.to.at(column)) {
        row.transition(phase);
      } else {
        EXPECT_THROW(row.transition(phase), BrokenInvariant) << row.what << ", column " << column;
      }
      EXPECT_EQ(phase.stage(), row.to.at(column).value_or(kFrom.at(column))) << row.what << ", column " << column;
    }
  }
}

TEST(Invariants, AnAttemptAndItsHostsMustAgree) {
  State state;
  state.apply({{"p1", "mount", AttemptStarted{.hosts = {"h1"}}}, 1});
  check_invariants(state);

  State without_attempt = state;
  without_attempt.attempts.clear();
  EXPECT_THROW(check_invariants(without_attempt), BrokenInvariant);

  State without_host = state;
  without_host.steps.clear();
  EXPECT_THROW(check_invariants(without_host), BrokenInvariant);

  State change_not_noted = state;
  change_not_noted.attempts.at(1).changing = true;
  EXPECT_THROW(check_invariants(change_not_noted), BrokenInvariant);
}

TEST(Invariants, AnEventThatCannotFollowIsRejected) {
  State state;
  EXPECT_THROW(state.apply({{"p1", "mount", AttemptResumed{5}}, 1}), BrokenInvariant);
  EXPECT_THROW(state.apply({{"p1", "", GatePassed{}}, 1}), BrokenInvariant);
}

}  // namespace
}  // namespace migrate::engine
