#include <algorithm>
#include <utility>

#include "orchestrator/engine/replay/apply.hpp"

namespace migrate::engine {
namespace {

using How = remote::Finished::How;

// Hosts mostly end alike, so a look at the last few finds nearly all repeats.
template <typename T>
int intern(std::vector<T>& pool, T value) {
  constexpr std::size_t kLookBack = 8;
  for (std::size_t index = pool.size(); index > 0 && pool.size() - index < kLookBack; --index) {
    if (pool[index - 1] == value) return static_cast<int>(index - 1);
  }
  pool.push_back(std::move(value));
  return static_cast<int>(pool.size() - 1);
}

void make_pending(Unit& unit) {
  unit.state = HostState::pending;
  unit.will_retry = unit.resolved = false;
  unit.reason = -1;
}

CommandEnded given_up(const CommandStarted& intent) {
  return {.attempt = intent.attempt,
          .host = intent.claim.host,
          .key = intent.key,
          .round = intent.round,
          .effect = intent.effect,
          .how = How::lost,
          .reason = "it was given up before it ended"};
}

// A command that was given up may have run, and a kind's undo must hear of it.
PastAttempt as_past(const OpenAttempt& attempt) {
  PastAttempt past{attempt.start.hosts, attempt.start.item, attempt.ended};
  for (const auto& [id, intent] : attempt.running) past.commands.push_back(given_up(intent));
  return past;
}

class StepApplier {
 public:
  StepApplier(State& state, const Entry& entry) : state_(state), entry_(entry) {}

  void operator()(const PhaseDefined& defined) {
    for (const auto& id : defined.reset) forget_results(id, /*keep_changes=*/true);
  }

  void operator()(const AttemptStarted& start) {
    OpenAttempt attempt{entry_.phase, entry_.step, start, start.hosts, entry_.time};
    StepRecord& step = touch(entry_.step);
    step.phase = entry_.phase;
    if (step.began == Time{} && !start.undo) step.began = entry_.time;
    if (std::exchange(step.timed_run, state_.run.started) != state_.run.started) step.timed_from = entry_.time;
    if (start.repeat) step.last_repeat = entry_.seq;
    for (const auto& host : start.hosts) {
      Unit& unit = unit_of(step, host, start.item);
      if (unit.changed) attempt.changed_before.push_back(host);
      unit.open = true;
      unit.started = entry_.seq;
      unit.tries = start.tries;
      unit.will_retry = false;
      unit.reason = -1;
      (start.undo ? unit.undo : unit.state) = HostState::running;
      if (!start.undo) unit.voided = unit.resolved = false;
    }

    state_.attempts.emplace(entry_.seq, std::move(attempt));
  }

  void operator()(const AttemptResumed& resumed) {
    OpenAttempt& attempt = state_.attempts.at(resumed.attempt);
    attempt.out_of_reach = false;
    mark(attempt, HostState::running, "");
  }

  void operator()(const CommandStarted& command) {
    OpenAttempt& attempt = state_.attempts.at(command.attempt);
    attempt.running.insert_or_assign(command_id(command.claim.host, command.key), command);
    if (command.effect == Effect::read || attempt.start.undo) return;
    StepRecord& step = state_.steps[attempt.step];
    note_change(step);
    if (attempt.start.repeat) step.last_repeat = entry_.seq;
    if (std::exchange(attempt.changing, true)) return;
    for (const auto& host : attempt.start.hosts) unit_of(step, host, attempt.start.item).changed = true;
  }

  void operator()(const CommandEnded& command) {
    OpenAttempt& attempt = state_.attempts.at(command.attempt);
    attempt.running.erase(command_id(command.host, command.key));
    attempt.ended.push_back(command);
  }

  void operator()(const ContactLost& lost) {
    OpenAttempt& attempt = state_.attempts.at(lost.attempt);
    attempt.out_of_reach = true;
    const bool alone = attempt.start.hosts == Names{lost.host};
    mark(attempt, HostState::unknown, alone ? lost.reason : "contact with " + lost.host + " was lost: " + lost.reason);
  }

  void operator()(const HostsReleased& released) {
    OpenAttempt& attempt = state_.attempts.at(released.attempt);
    OpenAttempt theirs = attempt;
    theirs.start.hosts = released.hosts;
    give_up(state_.steps[attempt.step], theirs);
    std::erase_if(attempt.start.hosts, [&](const std::string& host) { return has(released.hosts, host); });
    for (const auto& [id, intent] : theirs.running) {
      if (!has(released.hosts, intent.claim.host)) continue;
      attempt.ended.push_back(given_up(intent));
      attempt.running.erase(id);
    }
  }

  void operator()(const AttemptEnded& ended) {
    const OpenAttempt attempt = take_attempt(ended.attempt);
    StepRecord& step = touch(attempt.step);
    close(step, attempt);
    const AttemptStarted& start = attempt.start;
    if (!start.undo) step.ended = entry_.time;
    if (!start.undo && step.timed_run == state_.run.started && ended.outcomes.at(0).state == HostState::ok) {
      step.longest_run = std::max(step.longest_run, entry_.time - step.timed_from);
    }
    const int outcome =
        start.undo ? -1 : intern(step.outcomes, {start.inputs, ended.measurements, ended.findings, start.together});
    for (const HostsEnded& group : ended.outcomes) {
      for (const auto& host : group.hosts) {
        Unit& unit = unit_of(step, host, start.item);
        unit.ended = entry_.seq;
        unit.reason = group.reason.empty() ? -1 : intern(step.reasons, group.reason);
        if (start.undo) {
          end_undo(step, unit, host, start.item, group.state);
          continue;
        }
        const bool was_changed = has(attempt.changed_before, host);
        // A host that was never reached still holds what the attempt before left, which an undo will want.
        if (group.state != HostState::unreachable || !was_changed) unit.outcome = outcome;
        if (group.state == HostState::unreachable) unit.changed = was_changed;
        if (group.state == HostState::ok && start.effect != Effect::read) unit.changed = true;
        unit.state = group.state;
        unit.undo = HostState::pending;
        unit.measured = ended.measured;
        unit.will_retry = ended.will_retry && group.state != HostState::ok &&
                          (group.state != HostState::unknown || start.effect != Effect::change);
        if (attempt.superseded) void_result(step, unit);
      }
    }
  }

  void operator()(const Skipped& skipped) { settle(skipped.hosts, skipped.item, HostState::skipped, skipped.reason); }

  void operator()(const ExpectationMissed& missed) {
    settle(missed.hosts, missed.item, HostState::failed, missed.reason);
  }

  void operator()(const Remeasured& remeasured) {
    for (const auto& id : remeasured.steps) forget_results(id, /*keep_changes=*/false);
  }

  void operator()(const Attested& attested) {
    if (entry_.step.empty()) return;
    settle({kManualHost}, "", HostState::ok, "");
    StepRecord& step = state_.steps[entry_.step];
    Unit& unit = unit_of(step, kManualHost, "");
    unit.measured = step.began = step.ended = entry_.time;
    if (attested.effect != Effect::read) {
      if (std::exchange(unit.changed, true)) step.last_repeat = entry_.seq;
      note_change(step);
    }
  }

  void operator()(const Resolved& resolved) {
    StepRecord& step = touch(entry_.step);
    each_unit(step, resolved.hosts, [&](Unit& unit) {
      if (unit.open) give_up(step, take_attempt(unit.started));
      const bool unsettled =
          unit.state == HostState::failed || unit.state == HostState::unknown || unit.state == HostState::unreachable;
      if (!unsettled) return;
      if (resolved.outcome == Resolution::retry && unit.voided) unit.changed = false;  // cleared up by hand
      make_pending(unit);
      unit.undo = HostState::pending;
      unit.started = unit.ended = entry_.seq;
      if (resolved.outcome == Resolution::retry) return;
      unit.resolved = true;
      unit.voided = false;
      unit.state = resolved.outcome == Resolution::ok ? HostState::ok : HostState::failed;
      unit.reason = intern(step.reasons, "resolved by " + resolved.by.person + ": " + resolved.by.reason);
      if (resolved.outcome == Resolution::ok && resolved.effect != Effect::read) unit.changed = true;
    });
    if (resolved.effect != Effect::read) note_change(step);
  }

  void operator()(const Redone& redone) {
    StepRecord& step = touch(entry_.step);
    each_unit(step, redone.hosts, make_pending);
    if (redone.effect != Effect::read) step.last_redo = entry_.seq;
  }

  void operator()(const Amended& amended) {
    for (const auto& [from, to] : amended.renames) {
      if (auto moved = state_.steps.extract(from)) state_.steps.insert_or_assign(to, std::move(moved.mapped()));
      for (auto& [id, attempt] : state_.attempts) attempt.step = attempt.step == from ? to : attempt.step;
    }
  }

  void operator()(const RollbackEnded& rollback) {
    for (const auto& id : rollback.steps) {
      StepRecord& step = touch(id);
      step.began = {};
      for (auto& [item, units] : step.units) {
        for (Unit& unit : units) void_result(step, unit);
      }
    }
  }

  void operator()(const auto& /*of no concern to steps*/) {}

 private:
  static constexpr const char* kManualHost = "local";

  StepRecord& touch(const std::string& id) {
    StepRecord& step = state_.steps[id];
    step.last_result = entry_.seq;
    step.last_time = entry_.time;
    return step;
  }

  Unit& unit_of(StepRecord& step, const std::string& host, const std::string& item) {
    const auto [found, is_new] = state_.host_index.try_emplace(host, state_.hosts.size());
    if (is_new) state_.hosts.push_back(host);
    std::vector<Unit>& units = step.units[item];
    if (units.size() <= found->second) units.resize(found->second + 1);
    return units[found->second];
  }

  template <typename Visit>
  void each_unit(StepRecord& step, const Names& hosts, Visit visit) {
    for (auto& [item, units] : step.units) {
      for (const auto& host : hosts) visit(unit_of(step, host, item));
    }
  }

  void note_change(StepRecord& step) const {
    if (step.first_change == 0) step.first_change = entry_.seq;
    step.last_change = entry_.seq;
  }

  void mark(const OpenAttempt& attempt, HostState state, const std::string& reason) {
    StepRecord& step = state_.steps[attempt.step];
    for (const auto& host : attempt.start.hosts) {
      Unit& unit = unit_of(step, host, attempt.start.item);
      (attempt.start.undo ? unit.undo : unit.state) = state;
      unit.reason = reason.empty() ? -1 : intern(step.reasons, reason);
    }
  }

  void settle(const Names& hosts, const std::string& item, HostState state, const std::string& reason) {
    StepRecord& step = touch(entry_.step);
    step.phase = entry_.phase;
    step.ended = entry_.time;
    for (const auto& host : hosts) {
      Unit& unit = unit_of(step, host, item);
      make_pending(unit);
      unit.state = state;
      unit.voided = false;
      unit.started = unit.ended = entry_.seq;
      unit.reason = reason.empty() ? -1 : intern(step.reasons, reason);
    }
  }

  // A host refuses a change when it holds a foreign claim of that number or higher. A number skipped here, for an
  // attempt that changed nothing, would let a restored log step over the claim of the history that it has lost.
  void use_up_numbers(StepRecord& step, const OpenAttempt& attempt) {
    const AttemptStarted& start = attempt.start;
    std::map<std::string, int> foreign_by_claimant;
    const auto note = [&](const std::string& host, Effect effect, int foreign) {
      if (host.empty() || (start.effect == Effect::change && effect != Effect::change)) return;
      const std::string& claimant = claimant_for(attempt, host);
      if (!has(start.hosts, claimant)) return;
      int& highest = foreign_by_claimant[claimant];
      highest = std::max(highest, foreign);
    };
    for (const auto& [id, intent] : attempt.running) note(intent.claim.host, intent.effect, 0);
    for (const CommandEnded& command : attempt.ended) {
      if (command.how != How::not_started) note(command.host, command.effect, command.foreign_attempt);
    }
    for (const auto& [host, foreign] : foreign_by_claimant) {
      Unit& unit = unit_of(step, host, start.item);
      unit.number = std::max(unit.number + 1, foreign);
    }
  }

  OpenAttempt take_attempt(Seq id) {
    OpenAttempt attempt = std::move(state_.attempts.at(id));
    state_.attempts.erase(id);
    return attempt;
  }

  void close(StepRecord& step, const OpenAttempt& attempt) {
    for (const auto& host : attempt.start.hosts) unit_of(step, host, attempt.start.item).open = false;
    use_up_numbers(step, attempt);
    // What was said while a change was being repeated is outlived by it, too.
    if (attempt.start.repeat && attempt.changing) step.last_repeat = entry_.seq;
    if (attempt.start.keep_results) step.kept.push_back(as_past(attempt));
  }

  // Closes an attempt without its result, which leaves all its hosts unknown.
  void give_up(StepRecord& step, const OpenAttempt& attempt) {
    close(step, attempt);
    mark(attempt, HostState::unknown, "its attempt was given up before it ended");
    if (attempt.start.undo) return;
    const int outcome = intern(step.outcomes, {attempt.start.inputs, {}, {}, attempt.start.together});
    for (const auto& host : attempt.start.hosts) unit_of(step, host, attempt.start.item).outcome = outcome;
  }

  static void end_undo(StepRecord& step, Unit& unit, const std::string& host, const std::string& item,
                       HostState result) {
    unit.undo = result == HostState::ok ? HostState::pending : result;
    if (result != HostState::ok) return;
    unit.state = HostState::undone;
    unit.changed = false;
    for (PastAttempt& past : step.kept) {
      if (past.item == item) std::erase(past.hosts, host);
    }
    std::erase_if(step.kept, [](const PastAttempt& past) { return past.hosts.empty(); });
  }

  void void_result(StepRecord& step, Unit& unit) {
    if (unit.open) state_.attempts.at(unit.started).superseded = true;
    if (unit.changed) {
      unit.state = HostState::unknown;
      unit.will_retry = unit.resolved = false;
      if (unit.undo == HostState::pending && !unit.open) {
        unit.reason = intern(step.reasons, std::string("a rollback did not undo it"));
      }
    } else if (unit.state != HostState::undone && !unit.open) {
      make_pending(unit);
    }
    unit.voided = true;
  }

  void forget_results(const std::string& id, bool keep_changes) {
    for (auto& [item, units] : touch(id).units) {
      for (Unit& unit : units) {
        if (unit.open) {
          OpenAttempt& attempt = state_.attempts.at(unit.started);
          attempt.superseded = attempt.superseded || attempt.start.effect == Effect::read;
        } else if (!keep_changes || !unit.changed || unit.state == HostState::skipped) {
          make_pending(unit);
        }
      }
    }
  }

  State& state_;
  const Entry& entry_;
};

}  // namespace

void apply_to_steps(State& state, const Entry& entry) { std::visit(StepApplier(state, entry), entry.record); }

}  // namespace migrate::engine
