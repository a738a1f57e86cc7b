#include "orchestrator/engine/replay/apply_steps.hpp"

#include <algorithm>
#include <utility>

#include "base/assert.hpp"
#include "base/json.hpp"
#include "orchestrator/engine/replay/item_spans.hpp"

namespace migrate::engine {
namespace {

using How = remote::Finished::How;

// The index of `value` in `pool`, which gains it unless it is among the last few. Neighbouring hosts mostly end alike.
template <typename T>
int intern(std::vector<T>& pool, T value) {
  constexpr std::size_t kLookBack = 8;
  for (std::size_t index = pool.size(); index > 0 && pool.size() - index < kLookBack; --index) {
    if (pool[index - 1] == value) return static_cast<int>(index - 1);
  }
  pool.push_back(std::move(value));
  return static_cast<int>(pool.size() - 1);
}

void set_reason(StepRecord& step, HostProgress& progress, const std::string& reason) {
  progress.reason = reason.empty() ? kNone : intern(step.reasons, reason);
}

void discard_result(HostProgress& progress) {
  progress.discard_result();
  progress.reason = kNone;
}

int latest_definition(const StepRecord& step) { return static_cast<int>(step.definitions.size()) - 1; }

CommandEnded given_up(const CommandStarted& intent) {
  return {.attempt = intent.attempt,
          .host = intent.claim.host,
          .key = intent.key,
          .round = intent.round,
          .effect = intent.effect,
          .how = How::lost,
          .reason = "it was given up before it ended"};
}

// A command that was given up may have run, so a kind's undo is shown those too.
PastAttempt as_past(const OpenAttempt& attempt) {
  PastAttempt past{attempt.start.hosts, attempt.start.item, attempt.ended};
  for (const auto& [id, intent] : attempt.running) past.commands.push_back(given_up(intent));
  return past;
}

void drop_undone_attempts(StepRecord& step, const std::string& host, const std::string& item) {
  for (PastAttempt& past : step.not_undone) {
    if (past.item == item) std::erase(past.hosts, host);
  }
  std::erase_if(step.not_undone, [](const PastAttempt& past) { return past.hosts.empty(); });
}

void outdate_lists(StepRecord& step) {
  for (auto& [metric, list] : step.lists) list.outdated = true;
}

std::vector<Item> items_in(const ItemsListed& listed, const FoundList& before, Seq now) {
  std::map<std::string_view, const Item*> earlier;
  if (before.items) {
    for (const Item& item : *before.items) earlier.emplace(item.key, &item);
  }
  std::vector<Item> items;
  items.reserve(listed.items.size());
  for (const auto& [key, json] : listed.items) {
    Result<Value> value = parse_json(json);
    MIGRATE_ASSERT(value && !value->is_null() && !key.empty());
    const auto same = earlier.find(key);
    const Seq since = same != earlier.end() && same->second->value == *value ? same->second->since : now;
    items.push_back({key, std::move(*value), since});
  }
  return items;
}

// Finds the hosts that an event concerns, calls their transitions, and keeps the marks that decide staleness.
class StepApplier {
 public:
  StepApplier(State& state, const Event& event) : state_(state), event_(event) {}

  void operator()(const PhaseDefined& defined) {
    for (const StepDefinition& definition : defined.definition.steps) {
      StepRecord& step = state_.steps[definition.id];
      step.phase = event_.phase;
      if (step.definitions.empty() || step.definitions.back() != definition.fields) {
        step.definitions.push_back(definition.fields);
      }
    }
    for (auto& [id, attempt] : state_.attempts) attempt.phase = state_.step(attempt.step).phase;
    for (const auto& id : defined.reset) discard_results(id, Discard::all_but_changes).last_edit = event_.seq;
    for (const auto& id : defined.discarded) discard_results(id, Discard::even_running_changes).last_edit = event_.seq;
    for (const StepPart& part : defined.reset_parts) discard_part(part);
  }

  void operator()(const Remeasured& remeasured) {
    for (const auto& id : remeasured.steps) {
      if (remeasured.hosts.empty()) {
        discard_results(id, Discard::all);
      } else {
        for_each_result(altered_step(id), remeasured.hosts, "", discard_result);
      }
    }
  }

  void operator()(const AttemptStarted& start) {
    MIGRATE_ASSERT(!start.hosts.empty());
    OpenAttempt attempt{event_.phase, event_.step, start, start.hosts, event_.time};
    StepRecord& step = altered_step(event_.step);
    step.phase = event_.phase;
    if (step.began == Time{} && !start.undo) step.began = event_.time;
    if (std::exchange(step.timed_run, run()) != run()) step.timed_from = event_.time;
    if (start.repeat) step.last_repeat = event_.seq;
    for (const auto& host : start.hosts) {
      HostProgress& progress = progress_of(step, host, start.item);
      if (progress.changed()) attempt.changed_before.push_back(host);
      start.undo ? progress.start_undo(event_.seq) : progress.start(event_.seq);
      progress.started = event_.seq;
      progress.tries = start.tries;
      if (!start.undo) progress.definition = latest_definition(step);
      progress.reason = kNone;
    }
    state_.attempts.emplace(event_.seq, std::move(attempt));
  }

  void operator()(const AttemptResumed& resumed) {
    OpenAttempt& attempt = open_attempt(resumed.attempt);
    attempt.out_of_reach = false;
    move_hosts(attempt, &HostProgress::regain_contact, "");
  }

  void operator()(const CommandStarted& command) {
    OpenAttempt& attempt = open_attempt(command.attempt);
    attempt.running.insert_or_assign(command_id(command.claim.host, command.key), command);
    state_.boots[state_.index_of(command.claim.host)] = command.identity.boot;
    if (command.effect == Effect::read || attempt.start.undo) return;
    StepRecord& step = state_.steps[attempt.step];
    mark_change(step);
    if (attempt.start.repeat) step.last_repeat = event_.seq;
    if (std::exchange(attempt.changing, true)) return;
    for (const auto& host : attempt.start.hosts) progress_of(step, host, attempt.start.item).note_change();
    open_span(step, attempt.start.item, event_.time);
  }

  void operator()(const CommandEnded& command) {
    OpenAttempt& attempt = open_attempt(command.attempt);
    attempt.running.erase(command_id(command.host, command.key));
    attempt.ended.push_back(command);
  }

  void operator()(const ContactLost& lost) {
    OpenAttempt& attempt = open_attempt(lost.attempt);
    attempt.out_of_reach = true;
    const bool alone = attempt.start.hosts == Names{lost.host};
    move_hosts(attempt, &HostProgress::lose_contact,
               alone ? lost.reason : "contact with " + lost.host + " was lost: " + lost.reason);
  }

  void operator()(const HostsReleased& released) {
    OpenAttempt& attempt = open_attempt(released.attempt);
    OpenAttempt their_share = attempt;
    their_share.start.hosts = released.hosts;
    give_up(their_share);
    std::erase_if(attempt.start.hosts, [&](const std::string& host) { return has(released.hosts, host); });
    for (const auto& [id, intent] : their_share.running) {
      if (!has(released.hosts, intent.claim.host)) continue;
      attempt.ended.push_back(given_up(intent));
      attempt.running.erase(id);
    }
    if (attempt.start.hosts.empty()) state_.attempts.erase(released.attempt);
  }

  void operator()(const AttemptEnded& ended) {
    const OpenAttempt attempt = take_attempt(ended.attempt);
    StepRecord& step = altered_step(attempt.step);
    close(step, attempt);
    attempt.start.undo ? end_undo(step, attempt, ended) : end_step(step, attempt, ended);
    note_when_stopped(step, attempt.start.item, ended.measurements);
    note_if_done(step, attempt.start.item);
    close_span_if_undone(step, attempt.start.item, event_.time);
  }

  void operator()(const Skipped& skipped) {
    give_result(skipped.hosts, skipped.item, &HostProgress::skip, skipped.reason);
  }

  void operator()(const ExpectationMissed& missed) {
    give_result(missed.hosts, missed.item, &HostProgress::miss_expectation, missed.reason);
  }

  void operator()(const Attested& attested) {
    if (event_.step.empty()) return;
    give_result({kManualHost}, "", &HostProgress::attest, "");
    StepRecord& step = state_.steps[event_.step];
    HostProgress& progress = progress_of(step, kManualHost, "");
    progress.measured = step.began = step.ended = event_.time;
    if (attested.effect == Effect::read) return;
    if (progress.changed()) step.last_repeat = event_.seq;
    progress.note_change();
    mark_change(step);
  }

  void operator()(const Resolved& resolved) {
    StepRecord& step = altered_step(event_.step);
    for_each_result(step, resolved.hosts, resolved.item, [&](HostProgress& progress) {
      if (const auto id = progress.open_attempt()) give_up(take_attempt(*id));
      if (!progress.resolve(resolved.outcome, resolved.effect)) return;
      progress.started = progress.ended = event_.seq;
      if (progress.definition == kNone) progress.definition = latest_definition(step);
      set_reason(step, progress,
                 progress.resolved() ? "resolved by " + resolved.by.person + ": " + resolved.by.reason : "");
    });
    // What a person has undone is no later undo's concern.
    for (PastAttempt& past : step.not_undone) {
      std::erase_if(past.hosts, [&](const std::string& host) {
        return has(resolved.hosts, host) && !state_.progress(step, host, past.item).changed();
      });
    }
    std::erase_if(step.not_undone, [](const PastAttempt& past) { return past.hosts.empty(); });
    if (resolved.effect != Effect::read) mark_change(step);
    for (const auto& [item, row] : step.by_item) close_span_if_undone(step, item, event_.time);
  }

  void operator()(const Redone& redone) {
    StepRecord& step = altered_step(event_.step);
    for_each_result(step, redone.hosts, redone.item, discard_result);
    outdate_lists(step);
    if (redone.effect != Effect::read) step.last_redo = event_.seq;
  }

  void operator()(const ItemsListed& listed) {
    FoundList& list = state_.steps[event_.step].lists[listed.metric];
    list = {event_.seq, false, std::make_shared<const std::vector<Item>>(items_in(listed, list, event_.seq))};
  }

  void operator()(const ItemFailed& failed) {
    for (const auto& id : failed.steps) {
      StepRecord& step = altered_step(id);
      step.setbacks[failed.item] = {event_.seq, failed.reason, failed.lasting};
      void_item(step, failed.item);
    }
  }

  void operator()(const ItemLeft& left) { leave(left.steps, left.item, ""); }

  void operator()(const LeftBehind& left) { leave(left.steps, left.item, left.by.person); }

  void operator()(const ItemRetried& retried) {
    for (const auto& id : retried.steps) start_afresh(id, retried.item);
  }

  void operator()(const Restarted& restarted) {
    for (const auto& id : restarted.steps) {
      if (start_afresh(id, restarted.item)) state_.steps[id].last_redo = event_.seq;
    }
  }

  void operator()(const RollbackEnded& rollback) {
    for (const auto& id : rollback.steps) {
      StepRecord& step = altered_step(id);
      if (!rollback.item.empty()) {
        void_item(step, rollback.item);
        continue;
      }
      step.setbacks.clear();
      step.began = {};
      step.run_by = {};
      for (const auto& [item, by_host] : step.by_item) void_item(step, item);
    }
  }

  void operator()(const auto& /*of no concern to steps*/) {}

 private:
  using Transition = void (HostStateMachine::*)();
  enum class Discard { all, all_but_changes, even_running_changes };
  static constexpr const char* kManualHost = "local";

  // The step's record, marked as altered by this event.
  StepRecord& altered_step(const std::string& id) {
    StepRecord& step = state_.steps[id];
    step.last_result = event_.seq;
    step.last_time = event_.time;
    return step;
  }

  Seq run() const { return state_.run_of(event_.phase).started; }

  void leave(const Names& steps, const std::string& item, const std::string& person) {
    for (const auto& id : steps) {
      Setback& setback = altered_step(id).setbacks[item];
      setback.left = event_.seq;
      setback.left_by = person;
    }
  }

  // Whether a change of the step is still in place, and so will be repeated.
  bool start_afresh(const std::string& id, const std::string& item) {
    StepRecord& step = altered_step(id);
    step.setbacks.erase(item);
    const auto row = step.by_item.find(item);
    if (row == step.by_item.end()) return false;
    std::ranges::for_each(row->second, discard_result);
    return std::ranges::any_of(row->second, &HostStateMachine::changed);
  }

  void void_item(StepRecord& step, const std::string& item) {
    const auto row = step.by_item.find(item);
    if (row == step.by_item.end()) return;
    for (HostProgress& progress : row->second) void_result(step, progress);
    void_span(step, item, event_.time);
  }

  void mark_change(StepRecord& step) const {
    if (step.first_change == 0) step.first_change = event_.seq;
    step.last_change = event_.seq;
  }

  HostProgress& progress_of(StepRecord& step, const std::string& host, const std::string& item) {
    return state_.progress_to_alter(step, host, item);
  }

  // Of every item, unless `only` names one.
  template <typename Visit>
  void for_each_result(StepRecord& step, const Names& hosts, const std::string& only, Visit visit) {
    std::set<std::size_t> wanted;
    for (const auto& host : hosts) wanted.insert(state_.index_of(host));
    for (auto& [item, row] : step.by_item) {
      if (!only.empty() && item != only) continue;
      for (auto index = wanted.lower_bound(row.first); index != wanted.end() && row.covers(*index); ++index) {
        visit(row.to_alter(*index));
      }
    }
  }

  OpenAttempt& open_attempt(Seq id) {
    const auto attempt = state_.attempts.find(id);
    MIGRATE_ASSERT(attempt != state_.attempts.end());
    return attempt->second;
  }

  OpenAttempt take_attempt(Seq id) {
    OpenAttempt attempt = std::move(open_attempt(id));
    state_.attempts.erase(id);
    return attempt;
  }

  void move_hosts(const OpenAttempt& attempt, Transition transition, const std::string& reason) {
    StepRecord& step = state_.steps[attempt.step];
    for (const auto& host : attempt.start.hosts) {
      HostProgress& progress = progress_of(step, host, attempt.start.item);
      (progress.*transition)();
      set_reason(step, progress, reason);
    }
  }

  // For a result that no attempt gave.
  void give_result(const Names& hosts, const std::string& item, Transition transition, const std::string& reason) {
    StepRecord& step = altered_step(event_.step);
    step.phase = event_.phase;
    step.ended = event_.time;
    for (const auto& host : hosts) {
      HostProgress& progress = progress_of(step, host, item);
      (progress.*transition)();
      progress.started = progress.ended = event_.seq;
      set_reason(step, progress, reason);
    }
  }

  // Raises the claim number only on hosts where a change may have run. A host refuses a change whose number another
  // log has used or passed. If numbers were skipped, a log restored from a backup could jump past the claim of a
  // change that it has forgotten, and run that change again.
  void use_up_claim_numbers(StepRecord& step, const OpenAttempt& attempt) {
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
      HostProgress& progress = progress_of(step, host, start.item);
      progress.claim_number = std::max(progress.claim_number + 1, foreign);
    }
  }

  void close(StepRecord& step, const OpenAttempt& attempt) {
    use_up_claim_numbers(step, attempt);
    // An attestation made while the change was being repeated is stale too.
    if (attempt.start.repeat && attempt.changing) step.last_repeat = event_.seq;
    if (attempt.start.keep_results) step.not_undone.push_back(as_past(attempt));
  }

  void end_step(StepRecord& step, const OpenAttempt& attempt, const AttemptEnded& ended) {
    const AttemptStarted& start = attempt.start;
    MIGRATE_ASSERT(!ended.outcomes.empty());
    step.ended = event_.time;
    if (step.timed_run == run() && ended.outcomes.front().state == HostState::ok) {
      step.longest_run = std::max(step.longest_run, event_.time - step.timed_from);
    }
    const int outcome =
        intern(step.outcomes, {start.inputs, ended.measurements, ended.findings, start.together, start.item_value});
    for (const HostsEnded& group : ended.outcomes) {
      for (const auto& host : group.hosts) {
        HostProgress& progress = progress_of(step, host, start.item);
        const bool changed_before = has(attempt.changed_before, host);
        progress.end({group.state, start.effect, changed_before, ended.will_retry});
        progress.ended = event_.seq;
        if (group.state == HostState::ok) progress.succeeded = event_.seq;
        progress.measured = ended.measured;
        set_reason(step, progress, group.reason);
        // A host that was not reached keeps the earlier attempt's outcome, because the undo needs that.
        if (group.state != HostState::unreachable || !changed_before) progress.outcome = outcome;
        if (attempt.voided) void_result(step, progress);
      }
    }
  }

  void end_undo(StepRecord& step, const OpenAttempt& attempt, const AttemptEnded& ended) {
    for (const HostsEnded& group : ended.outcomes) {
      for (const auto& host : group.hosts) {
        HostProgress& progress = progress_of(step, host, attempt.start.item);
        progress.end_undo(group.state);
        progress.ended = event_.seq;
        set_reason(step, progress, group.reason);
        if (group.state == HostState::ok) drop_undone_attempts(step, host, attempt.start.item);
      }
    }
  }

  // Closes an attempt without its result, which leaves all its hosts unknown.
  void give_up(const OpenAttempt& attempt) {
    StepRecord& step = state_.steps[attempt.step];
    close(step, attempt);
    move_hosts(attempt, &HostProgress::give_up, "its attempt was given up before it ended");
    if (attempt.start.undo) return;
    const int outcome =
        intern(step.outcomes, {attempt.start.inputs, {}, {}, attempt.start.together, attempt.start.item_value});
    for (const auto& host : attempt.start.hosts) progress_of(step, host, attempt.start.item).outcome = outcome;
  }

  void void_result(StepRecord& step, HostProgress& progress) {
    progress.roll_back();
    if (const auto id = progress.open_attempt()) {
      open_attempt(*id).voided = true;
    } else if (progress.state() == HostState::pending) {
      progress.reason = kNone;
    } else if (progress.changed() && progress.undo_state() == HostState::pending) {
      set_reason(step, progress, "a rollback did not undo it");  // a failed undo has left its own reason
    }
  }

  void discard(HostProgress& progress, Discard which) {
    if (const auto open = progress.open_attempt()) {
      OpenAttempt& attempt = open_attempt(*open);
      attempt.voided = attempt.voided || attempt.start.effect == Effect::read || which == Discard::even_running_changes;
      return;
    }
    const bool may_have_changed =
        progress.is_in_doubt() || (progress.changed() && progress.state() != HostState::skipped);
    if (which != Discard::all_but_changes || !may_have_changed) discard_result(progress);
  }

  StepRecord& discard_results(const std::string& id, Discard which) {
    StepRecord& step = altered_step(id);
    if (which != Discard::all) outdate_lists(step);
    for (auto& [item, by_host] : step.by_item) {
      for (HostProgress& progress : by_host) discard(progress, which);
    }
    return step;
  }

  void discard_part(const StepPart& part) {
    StepRecord& step = altered_step(part.step);
    for_each_result(step, part.hosts, "", [&](HostProgress& progress) { discard(progress, Discard::all_but_changes); });
    for (const auto& item : part.items) {
      for (HostProgress& progress : step.by_item[item]) discard(progress, Discard::all_but_changes);
    }
  }

  State& state_;
  const Event& event_;
};

}  // namespace

void apply_to_steps(State& state, const Event& event) { std::visit(StepApplier(state, event), event.payload); }

}  // namespace migrate::engine
