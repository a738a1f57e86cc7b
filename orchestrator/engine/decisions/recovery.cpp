#include "orchestrator/engine/decisions/recovery.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/decisions/items.hpp"
#include "orchestrator/engine/plan/definition.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/engine/readiness/item_standing.hpp"
#include "orchestrator/engine/readiness/other_waves.hpp"
#include "orchestrator/engine/readiness/side_by_side.hpp"
#include "orchestrator/engine/run/rollback_scope.hpp"

namespace migrate::engine {
namespace {

// The hosts on which `test` is true for `only`, or for any item when that is empty.
template <typename Test>
Names hosts_where(const State& state, const StepPlan& step, const std::string& only, Names hosts, Test test) {
  std::set<std::string_view> found;
  for (const auto& [item, row] : state.step(step.id()).by_item) {
    if (!only.empty() && item != only) continue;
    for (const std::size_t index : row.indexes()) {
      if (test(row[index])) found.insert(state.hosts[index]);
    }
  }
  std::erase_if(hosts, [&](const std::string& host) { return !found.contains(host); });
  return hosts;
}

std::string for_item(const std::string& item) { return item.empty() ? "" : " for " + item; }

// Resolving gives up a host's open attempt. The other hosts of that attempt must not lose their outcomes with it.
void release_from_shared_attempts(const Authority& authority, const StepPlan& step, const Names& hosts,
                                  const std::string& item) {
  std::vector<HostsReleased> releases;
  for (const auto& [id, attempt] : authority.state().attempts) {
    if (attempt.step != step.id() || attempt.start.effect == Effect::read) continue;
    if (!item.empty() && attempt.start.item != item) continue;
    Names theirs = attempt.start.hosts;
    std::erase_if(theirs, [&](const std::string& host) { return !has(hosts, host); });
    if (!theirs.empty() && theirs.size() < attempt.start.hosts.size()) releases.push_back({id, theirs});
  }
  for (HostsReleased& release : releases) authority.recorder().record({step.phase.id(), step.id(), std::move(release)});
}

// Rule 10. A rollback goes on while other edits wait for an amendment, but not while a name in the files stands for
// something else than on record: an undo would go to the wrong change, or the wrong machine.
void settle_names(const Authority& authority) {
  const Review review = authority.review();
  const Moves& moves = review.moves;
  if (!review.needs_amend()) {
    if (moves.any()) record_edits(authority.plan(), authority.recorder(), review);
  } else if (!moves.changes.empty() || !moves.lookalikes.empty() || !moves.names.steps.empty() ||
             !moves.names.items.empty()) {
    refuse(
        "names or addresses in the files no longer stand for what has been changed, so an undo could go astray. Put "
        "them back, or amend first:" +
            lines_below(abridged(describe(review.changes()), 6)),
        {advice::preview_amendment(), advice::amend()}, Cause::amendment_due);
  }
}

// An undo may be mended without an amendment. One that was edited together with its step belongs to another change.
void require_own_undos(const Situation& situation, const PhasePlan& phase) {
  for (const ChangeToUndo& change : changes_to_undo(situation, phase)) {
    const StepDefinition* recorded = recorded_step(situation.state, change.step);
    if (!change.can_be_undone() || recorded == nullptr) continue;
    const Texts& now = change.plan->definition.fields;
    if (is_same_work(recorded->fields, now) || value_in(recorded->fields, "undo") == value_in(now, "undo")) continue;
    if (!recorded->fields.contains("undo") || !review_edits(situation).needs_amend()) continue;
    refuse(
        fmt::format("step {} and its undo have both been edited since it ran, so that undo may be for another change. "
                    "Put the step back, or amend first",
                    change.step),
        {advice::preview_amendment(), advice::amend()}, Cause::amendment_due);
  }
}

void require_item_to_roll_back(const Situation& situation, const PhasePlan& phase, const std::string& item) {
  require_item(situation, item_steps_from(phase), item);
  const PhaseRecord& record = situation.state.phase(phase.id());
  if (!record.begun())
    refuse(fmt::format("{} has not begun, so there is nothing to roll back", phase.id()), {advice::status()});
  if (record.rolling_back())
    refuse(fmt::format("the rollback of all of {} has not ended", phase.id()), {advice::status()});
  // The other items' commands are not ended, so they keep their phase's locks.
  const std::vector<const PhasePlan*> phases = begun_phases_from(situation.state, phase);
  for (const auto& [id, attempt] : situation.state.attempts) {
    const PhasePlan* holder = situation.plan.find_phase(attempt.phase);
    const auto is_rival = [&](const PhasePlan* other) { return other != holder && share_a_lock(*other, *holder); };
    if (attempt.start.item == item || !has(phases, holder)) continue;
    const auto rival = std::ranges::find_if(phases, is_rival);
    if (rival != phases.end()) refuse_if_any(locks_in_use(situation, {*rival}));
  }
}

}  // namespace

const PhasePlan& current_phase(const Situation& situation) {
  const PhasePlan* last = situation.plan.find_phase(situation.state.last_phase);
  if (last != nullptr && !situation.state.phase(last->id()).passed()) return *last;
  for (const PhasePlan& phase : situation.plan.phases()) {
    if (!situation.state.phase(phase.id()).passed()) return phase;
  }
  return situation.plan.phases().back();
}

void resolve(const Authority& authority, const StepPlan& step, const Names& hosts, Resolution outcome,
             const std::string& item) {
  authority.record_free_edits();
  const Decision by = authority.owner_of({step.phase.phase.owner}, "resolve " + step.id());
  const Names unsettled = hosts_where(authority.state(), step, item, hosts, [](const HostProgress& progress) {
    return progress.is_open() || is_bad(progress.state());
  });
  if (unsettled.empty()) {
    refuse(fmt::format("step {} is not failed, unknown, unreachable or running on {}{}, so there is nothing to resolve",
                       step.id(), fold_nodes(hosts), for_item(item)),
           {advice::status()});
  }
  if (step.reads() && outcome == Resolution::ok) {
    const bool some_remain = !is_every_host(authority.state(), step, unsettled);
    std::vector<Advice> next{advice::run(step.phase.id())};
    if (some_remain) next.push_back(decided_in(authority.situation(), step.phase, advice::exclude(unsettled)));
    refuse(fmt::format("step {} only measures, and nobody's word can stand in for that. Run it again{}", step.id(),
                       some_remain ? ", or leave the hosts out" : ""),
           next);
  }
  release_from_shared_attempts(authority, step, unsettled, item);
  authority.record({step.phase.id(), step.id(), Resolved{unsettled, outcome, step.step.effect, by, item}});
}

void redo(const Authority& authority, const StepPlan& step, const std::optional<Names>& hosts,
          const std::string& item) {
  authority.record_free_edits();
  const Decision by = authority.owner_of({step.phase.phase.owner}, "redo " + step.id());
  if (!step.reads()) require_nothing_rests_on(authority.situation(), step, item);
  // A `once` step may have been on several hosts, and an older result must not stand in for the new one.
  const Names named =
      hosts.value_or(step.step.once ? authority.state().hosts : StepView(authority.situation(), step).hosts());
  if (const Names open = hosts_where(authority.state(), step, item, named,
                                     [](const HostProgress& progress) { return progress.is_open(); });
      !open.empty()) {
    refuse(fmt::format("step {} may still be running on {}", step.id(), fold_nodes(open)),
           {advice::run(step.phase.id()), advice::abort()});
  }
  const Names ended = hosts_where(authority.state(), step, item, named, [](const HostProgress& progress) {
    return is_done(progress.state()) || is_bad(progress.state());
  });
  if (ended.empty()) {
    refuse(fmt::format("step {} has no result on {}{} to redo", step.id(), fold_nodes(named), for_item(item)),
           {advice::run(step.phase.id())});
  }
  authority.record({step.phase.id(), step.id(), Redone{ended, step.step.effect, by, item}});
  reopen_gates_that_use(authority.recorder(), step, fmt::format("step {} is to be redone", step.id()));
}

void exclude(const Authority& authority, const PhasePlan& phase, const Names& hosts) {
  authority.record_free_edits();
  const Decision by = authority.owner_of({phase.phase.owner}, "exclude hosts during " + phase.id());
  Names fresh = hosts;
  std::erase_if(fresh, [&](const std::string& host) {
    return host == kLocalHost || is_excluded_for(authority.situation(), phase, host);
  });
  if (fresh.empty())
    refuse(fmt::format("{} is excluded already, or is the controller", fold_nodes(hosts)), {advice::status()});
  authority.record({phase.id(), "", Excluded{fresh, by}});
  record_addresses(authority.plan(), authority.recorder());
}

void include(const Authority& authority, const PhasePlan& phase, const Names& hosts) {
  authority.record_free_edits();
  const Decision by = authority.owner_of({phase.phase.owner}, "include hosts during " + phase.id());
  const auto excluded = authority.state().excluded;
  Names back = hosts;
  std::erase_if(back, [&](const std::string& host) { return !excluded.contains(host); });
  if (back.empty()) refuse(fmt::format("{} is not excluded", fold_nodes(hosts)), {advice::status()});
  authority.record({phase.id(), "", Included{back, by}});

  const std::string reason = fmt::format("{} came back", fold_nodes(back));
  const std::set<std::string> returned(back.begin(), back.end());
  for (const PhasePlan& each : authority.plan().phases()) {
    for (const StepPlan& step : each.steps) {
      const auto missed_it = [&](const std::string& host) {
        return returned.contains(host) && excluded.at(host) < authority.state().step(step.id()).last_result;
      };
      if (step.step.effect != Effect::change &&
          std::ranges::any_of(authority.plan().parameter_hosts(step), missed_it)) {
        authority.recorder().record({each.id(), "", Remeasured{{step.id()}, reason}});
      }
      if (!StepView(authority.situation(), step).complete()) reopen(authority.recorder(), each, reason);
    }
    // A gate that passed without them has not judged what they measured before they left.
    const auto measured_them = [&](const MetricName& name) {
      return std::ranges::any_of(authority.plan().step(name.step).selection->hosts, [&](const std::string& host) {
        return returned.contains(host) && excluded.at(host) < authority.state().phase(each.id()).sign_off.pass.seq;
      });
    };
    if (std::ranges::any_of(each.judged, measured_them)) reopen(authority.recorder(), each, reason);
  }
}

// Anyone who can run can stop: in an emergency, nobody should have to look for a key.
void request_abort(const Authority& authority, const PhasePlan* only) {
  const State& state = authority.state();
  const std::string& phase = only != nullptr          ? only->id()
                             : state.runs.size() == 1 ? state.runs.begin()->first
                                                      : state.last_phase;
  authority.record(
      {phase, "", AbortRequested{{"", authority.caller().login, authority.caller().reason}, only != nullptr}});
}

void begin_rollback(const Authority& authority, const PhasePlan& phase, const std::string& item) {
  settle_names(authority);
  if (!item.empty()) require_item_to_roll_back(authority.situation(), phase, item);
  const Names phases = phases_rolled_back_with(phase);
  if (std::ranges::none_of(phases, [&](const auto& id) { return authority.state().phase(id).begun(); })) {
    refuse(fmt::format("{} has not begun, so there is nothing to roll back", phase.id()), {advice::status()});
  }
  const Decision by = authority.any_owner("roll back " + phase.id());
  require_seniority_over(authority.state(), by.person,
                         authority.state().phase(phase.id()).begun() ? Names{phase.id()} : phases);
  for (const ChangeToUndo& change : changes_to_undo(authority.situation(), phase, item)) {
    if (change.plan != nullptr || recorded_step(authority.state(), change.step) == nullptr) continue;
    refuse(
        fmt::format(
            "step {} has changed hosts, but has left the runbook, so it cannot be undone in its turn. Put it back, or "
            "amend that edit first",
            change.step),
        {advice::preview_amendment()});
  }
  require_own_undos(authority.situation(), phase);
  refuse_if_any(points_of_no_return(authority.situation(), phase, item));
  refuse_if_any(undos_beneath_other_waves(authority.situation(), phase, item));
  refuse_if_any(locks_in_use(authority.situation(), begun_phases_from(authority.state(), phase)));
  authority.record({phase.id(), "", RollbackStarted{phases, by, item}});
}

}  // namespace migrate::engine
