#include "orchestrator/engine/run/item_lane.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/engine/readiness/item_standing.hpp"

namespace migrate::engine {

namespace {

using Outlook = Program::Outlook;

// When the item's changes that are in place were started; 0 when it has none.
struct Changes {
  Seq first = 0;
  Seq last = 0;
};

Changes changes_of(const State& state, const std::vector<const StepPlan*>& steps, const std::string& item) {
  Changes changes;
  for (const StepPlan* step : steps) {
    for (const HostProgress& progress : row_of(state.step(step->id()), item)) {
      if (!progress.changed() || progress.is_left_over()) continue;
      changes.first = changes.first == 0 ? progress.started : std::min(changes.first, progress.started);
      changes.last = std::max(changes.last, progress.started);
    }
  }
  return changes;
}

}  // namespace

ItemLane::ItemLane(const RunContext& run, GroupSteps& group, const Item& item)
    : run_(run), group_(group), item_(item) {}

void ItemLane::note_ended(const AttemptPlace& ended) {
  if (runner_) runner_->note_ended(ended);
  if (undoer_) undoer_->note_ended(ended);
}

std::optional<ItemLane::Ending> ItemLane::advance() {
  while (true) {
    const Progress progress = has_failed(state(), member(), item_.key) ? go_back() : go_forward();
    if (!progress) return std::nullopt;
    if (const auto* ending = std::get_if<Ending>(&*progress)) return *ending;
  }
}

bool ItemLane::is_open() const {
  return std::ranges::any_of(group_.only_looks ? group_.steps : member().undone_together, [&](const StepPlan* step) {
    const HostRow& row = row_of(state().step(step->id()), item_.key);
    return std::ranges::any_of(row.indexes(), [&](std::size_t index) {
      return row[index].is_open() && !state().excluded.contains(state().hosts[index]);
    });
  });
}

bool ItemLane::is_excluded() const { return member().host_items != nullptr && state().excluded.contains(item_.key); }

bool ItemLane::lacks_hosts() const {
  return !is_excluded() && !item_.is_placeholder() && std::ranges::any_of(group_.steps, [&](const StepPlan* step) {
    return (step->step.item_hosts || !state().excluded.empty()) &&
           StepView(run_.situation(), *step, item_).too_few_hosts();
  });
}

ItemLane::Progress ItemLane::go_forward() {
  // An item that cannot get through is not begun: a job would be stopped for nothing.
  if (next_ == 0 && !runner_ && !group_.only_looks && !is_busy() && !is_open() && lacks_hosts() &&
      !any_result(state(), group_.steps, item_.key, &HostStateMachine::changed)) {
    return Ending::failed;
  }
  for (; next_ < group_.steps.size(); ++next_, runner_.reset()) {
    const StepPlan& step = *group_.steps[next_];
    const auto is_complete = [&] { return is_excluded() || StepView(run_.situation(), step, item_).complete(); };
    if (!runner_ && is_complete()) continue;
    StepInputs& inputs = group_.inputs.try_emplace(&step, run_, step).first->second;
    inputs.references.set_time(run_.recorder.now());
    if (!runner_)
      runner_.emplace(run_, StepView(run_.situation(), step, item_), inputs, run_.attempts.places_for(item_.key));
    if (runner_->advance() == Outlook::more_to_start) return std::nullopt;
    if (!group_.only_looks && !is_complete()) return stop_at(step);
  }
  return is_busy() ? Progress() : Ending::done;
}

ItemLane::Progress ItemLane::stop_at(const StepPlan& step) {
  if (is_busy()) return std::nullopt;
  if (is_open()) return Ending::in_doubt;
  if (member().undoes_failures()) {
    if (const auto failure = failure_in(step)) {
      record_failure(*failure);
      return Turned{};
    }
  }
  const auto& refusal = runner_->refusal();
  const bool is_its_own = !refusal || refusal->cause == Cause::missing_input || refusal->cause == Cause::too_few_hosts;
  return is_its_own && !run_.files_edited ? Ending::failed : Ending::held;
}

// Nothing when the item has not failed, or when a person must first say what became of it.
std::optional<std::string> ItemLane::failure_in(const StepPlan& step) const {
  const auto is_unknown = [](const HostProgress& progress) {
    return progress.is_open() || progress.state() == HostState::unknown;
  };
  if (item_.is_placeholder() || any_result(state(), group_.steps, item_.key, is_unknown)) return std::nullopt;
  if ((step.reads() && had_passed(step)) || is_built_on()) return std::nullopt;
  const StepView view(run_.situation(), step, item_);
  const auto any_is = [&](HostState wanted) {
    return std::ranges::any_of(view.hosts(),
                               [&](const std::string& host) { return view.state_of(host, item_) == wanted; });
  };
  const auto& refusal = runner_->refusal();
  const bool lacks_input = refusal && refusal->cause == Cause::missing_input;
  if (!any_is(HostState::failed)) {
    // What was only held back goes on later, and what has changed nothing is simply tried again.
    const bool held =
        run_.files_edited || (refusal && !lacks_input) || (!step.reads() && !may_change(run_.situation(), step));
    if (held || !any_result(state(), group_.steps, item_.key, &HostStateMachine::changed)) return std::nullopt;
    if (lacks_input) return refusal->message;
    if (!any_is(HostState::unreachable)) return std::nullopt;
  }
  return describe_trouble(view);
}

// It is only measured again, so the item's changes have been proved once and may be in use.
bool ItemLane::had_passed(const StepPlan& read) const {
  const std::vector before(group_.steps.begin(), std::ranges::find(group_.steps, &read));
  const Seq changed = changes_of(state(), before, item_.key).last;
  const auto has_passed_since = [&](const HostProgress& progress) { return progress.succeeded > changed; };
  return changes_of(state(), group_.steps, item_.key).last != 0 &&
         any_result(state(), {&read}, item_.key, has_passed_since);
}

// Later changes would have to be undone first, and that takes a `rollback`.
bool ItemLane::is_built_on() const {
  const Seq began = changes_of(state(), group_.steps, item_.key).first;
  return began != 0 && std::ranges::any_of(steps_after(member()), [&](const StepPlan* later) {
           if (!later->step.for_each) return state().step(later->id()).last_change > began;
           return changes_of(state(), {later}, item_.key).last > (later->can_undo() ? 0 : began);
         });
}

void ItemLane::record_failure(const std::string& reason) {
  ItemFailed failed{ids_of(member().undone_together), item_.key, printable(reason)};
  for (const StepPlan* step : member().undone_together) {
    const auto has_ended_well = [](const HostProgress& progress) {
      return progress.changed() && progress.state() == HostState::ok;
    };
    if (step->step.effect == Effect::change && !step->can_undo() &&
        any_result(state(), {step}, item_.key, has_ended_well)) {
      failed.lasting.push_back(step->id());
    }
  }
  runner_.reset();
  run_.recorder.record({member().phase.id(), member().group_id(), std::move(failed)});
}

ItemLane::Progress ItemLane::go_back() {
  static const Texts nothing_stuck;
  if (group_.only_looks) return Ending::done;
  if (!undoer_) {
    if (is_busy()) return std::nullopt;
    // The earlier group has taken it through again, and those changes are not the ones to undo.
    if (!has_failed(state(), *member().undone_together.front(), item_.key)) return start_afresh();
    undoer_.emplace(run_, member().undone_together, item_.key, nothing_stuck);
  }
  if (undoer_->advance() == Outlook::more_to_start) return std::nullopt;
  undoer_.reset();
  if (is_open()) return Ending::in_doubt;

  // Promise 3: it has changed something, so it starts afresh only when a person asks.
  const auto has_changed = [](const HostProgress& progress) {
    return progress.changed() || progress.state() == HostState::undone;
  };
  const bool may_retry = run_.retry_failed || !any_result(state(), group_.steps, item_.key, has_changed);
  if (!may_retry || member().undoes_earlier() || run_.files_edited || lacks_hosts() ||
      setback_of(state(), member(), item_.key)->failed > run_.started ||
      has_undo_due(state(), group_.steps, item_.key) ||
      any_result(state(), group_.steps, item_.key, &HostStateMachine::is_open)) {
    return Ending::failed;
  }
  return start_afresh();
}

ItemLane::Progress ItemLane::start_afresh() {
  run_.recorder.record({member().phase.id(), member().group_id(), ItemRetried{ids_of(group_.steps), item_.key}});
  next_ = 0;
  return Turned{};
}

}  // namespace migrate::engine
