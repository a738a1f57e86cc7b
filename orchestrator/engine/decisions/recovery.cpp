#include <fmt/core.h>

#include <algorithm>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/decisions/decisions.hpp"
#include "orchestrator/engine/log/advice.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/run/rollback.hpp"
#include "state/event.hpp"

namespace migrate::engine {
namespace {

// The hosts on which any item's unit passes `test`.
template <typename Test>
Names hosts_where(const State& state, const StepPlan& step, Names hosts, Test test) {
  const StepRecord& record = state.step(step.id());
  std::erase_if(hosts, [&](const std::string& host) {
    return std::ranges::none_of(record.units,
                                [&](const auto& item) { return test(state.unit(record, host, item.first)); });
  });
  return hosts;
}

// Resolving gives up a host's open attempt. The other hosts of that attempt must not lose their outcomes with it.
void release_from_shared_attempts(const Desk& desk, const StepPlan& step, const Names& hosts) {
  std::vector<HostsReleased> releases;
  for (const auto& [id, attempt] : desk.state().attempts) {
    if (attempt.step != step.id() || attempt.start.effect == Effect::read) continue;
    Names theirs = attempt.start.hosts;
    std::erase_if(theirs, [&](const std::string& host) { return !has(hosts, host); });
    if (!theirs.empty() && theirs.size() < attempt.start.hosts.size()) releases.push_back({id, theirs});
  }
  for (HostsReleased& release : releases) desk.journal().record({step.phase.id(), step.id(), std::move(release)});
}

const StepDefinition* recorded_step(const State& state, const std::string& id) {
  for (const auto& [phase, record] : state.phases) {
    const auto found = std::ranges::find(record.definition.steps, id, &StepDefinition::id);
    if (found != record.definition.steps.end()) return &*found;
  }
  return nullptr;
}

void check_renames(const Desk& desk, const Texts& renames) {
  std::set<std::string> targets;
  for (const auto& [from, to] : renames) {
    const char* fault = recorded_step(desk.state(), from) == nullptr ? "no step on record has the old id"
                        : desk.plan().find_step(from) != nullptr     ? "the runbook still has a step with the old id"
                        : desk.plan().find_step(to) == nullptr       ? "the runbook has no step with the new id"
                        : !desk.state().step(to).units.empty() || !targets.insert(to).second
                            ? "the new id already has results of its own"
                            : nullptr;
    if (fault != nullptr)
      throw Failure(Exit::usage, fmt::format("--rename {}={}: {}", from, to, fault), "migrate amend --dry-run");
  }
}

bool does_the_same(const StepDefinition& one, const StepDefinition& other) {
  return std::ranges::any_of(Names{"run", "script", "uses", "manual"}, [&](const std::string& key) {
    return one.fields.contains(key) && other.fields.contains(key) && one.fields.at(key) == other.fields.at(key);
  });
}

// A step that only got a new id would otherwise make its change a second time.
void check_removals(const Desk& desk, const Texts& renames) {
  for (const auto& [id, record] : desk.state().steps) {
    const StepDefinition* old = recorded_step(desk.state(), id);
    if (old == nullptr || renames.contains(id) || desk.plan().find_step(id) != nullptr) continue;
    if (any_unit(record, [](const Unit& unit) { return unit.open; })) {
      refuse(fmt::format("step {} has left the runbook, but may still be running", id), "migrate abort --reason WHY");
    }
    if (!any_unit(record, [](const Unit& unit) { return unit.changed; })) continue;
    for (const PhasePlan& phase : desk.plan().phases()) {
      for (const StepPlan& step : phase.steps) {
        const bool renamed_to =
            std::ranges::any_of(renames, [&](const auto& pair) { return pair.second == step.id(); });
        const bool is_new = recorded_step(desk.state(), step.id()) == nullptr && !renamed_to;
        if (!is_new || !does_the_same(*old, step.definition) ||
            (phase.id() != record.phase && old->fields != step.definition.fields))
          continue;
        refuse(fmt::format("step {} looks like {} under a new id, and would make its change again. Keep its results "
                           "with --rename; `redo` runs it again",
                           step.id(), id),
               fmt::format("migrate amend --rename {}={} --reason WHY", id, step.id()));
      }
    }
  }
}

// Anyone can add a layer and own it. That must give them no power over what others had on record before.
void require_standing(const State& state, const std::string& person, const std::string& layer, Seq recorded) {
  if (owns(state.roster, person, layer) || state.owner_since.at(person) <= recorded) return;
  refuse(fmt::format("{} became an owner after this was put on record, so it takes an owner of {} or an earlier owner",
                     person, layer),
         "migrate owners");
}

void require_standing_over(const State& state, const std::string& person, const Names& phases) {
  for (const auto& id : phases) {
    const PhaseRecord& record = state.phase(id);
    if (record.begun) require_standing(state, person, record.definition.fields.at("owner"), record.first_defined);
  }
}

// A map that is edited becomes another item, whose change would run although it has.
void check_items(const Desk& desk, const Review& review) {
  for (const PhaseEdits& edits : review.phases) {
    for (const StepPlan& step : edits.phase->steps) {
      const StepDefinition* old = recorded_step(desk.state(), step.id());
      if (old == nullptr || !old->fields.contains(kItemKeys)) continue;
      const auto before = split(old->fields.at(kItemKeys), '\n');
      const auto is_new = [&](const Item& item) { return !has(before, item.key); };
      if (std::ranges::none_of(step.items, is_new)) continue;
      for (const auto& [key, units] : desk.state().step(step.id()).units) {
        const bool gone = has(before, key) && std::ranges::find(step.items, key, &Item::key) == step.items.end();
        if (!gone || std::ranges::none_of(units, &Unit::changed)) continue;
        refuse(
            fmt::format(
                "step {} has run for the item {}, which would now count as a new item and run again. A map is known by "
                "its `name` where no other has it, else by all its text. Keep that as it was; if the item is really "
                "gone, amend its removal first",
                step.id(), key),
            "migrate amend --dry-run");
      }
    }
  }
}

void check_standing(const Desk& desk, const Review& review, const std::string& person) {
  const State& state = desk.state();
  for (const auto& layer : review.disputed_layers) {
    Seq earliest = state.seq;
    for (const auto& owner : state.roster.layers.at(layer)) earliest = std::min(earliest, state.owner_since.at(owner));
    require_standing(state, person, layer, earliest);
  }
  Names phases = review.dropped_phases;
  for (const PhaseEdits& edits : review.phases) phases.push_back(edits.phase->id());
  require_standing_over(state, person, phases);
}

}  // namespace

const PhasePlan& current_phase(const Situation& situation) {
  const PhasePlan* last = situation.plan.find_phase(situation.state.last_phase);
  if (last != nullptr && !situation.state.phase(last->id()).passed) return *last;
  for (const PhasePlan& phase : situation.plan.phases()) {
    if (!situation.state.phase(phase.id()).passed) return phase;
  }
  return situation.plan.phases().back();
}

void resolve(const Desk& desk, const StepPlan& step, const Names& hosts, Resolution outcome) {
  desk.catch_up();
  const Decision by = desk.owner_of({step.phase.phase.owner}, "resolve " + step.id());
  const Names unsettled =
      hosts_where(desk.state(), step, hosts, [](const Unit& unit) { return unit.open || is_bad(unit.state); });
  if (unsettled.empty()) {
    refuse(fmt::format("step {} is not failed, unknown, unreachable or running on {}, so there is nothing to resolve",
                       step.id(), fold_nodes(hosts)),
           "migrate status");
  }
  if (step.reads() && outcome == Resolution::ok) {
    refuse(fmt::format(
               "step {} only measures, and nobody's word can stand in for that. Run it again, or leave the hosts out",
               step.id()),
           fmt::format("migrate run {}\nmigrate exclude {} --reason WHY", step.phase.id(), hosts_word(unsettled)));
  }
  release_from_shared_attempts(desk, step, unsettled);
  desk.record({step.phase.id(), step.id(), Resolved{unsettled, outcome, step.step.effect, by}});
}

void redo(const Desk& desk, const StepPlan& step, const std::optional<Names>& hosts) {
  desk.catch_up();
  const Decision by = desk.owner_of({step.phase.phase.owner}, "redo " + step.id());
  // A `once` step may have been on several hosts, and an older result must not stand in for the new one.
  const Names named = hosts.value_or(step.step.once ? desk.state().hosts : StepView(desk.situation(), step).hosts());
  if (const Names open = hosts_where(desk.state(), step, named, [](const Unit& unit) { return unit.open; });
      !open.empty()) {
    refuse(fmt::format("step {} may still be running on {}", step.id(), fold_nodes(open)),
           fmt::format("migrate run {}\nmigrate abort --reason WHY", step.phase.id()));
  }
  const Names ended = hosts_where(desk.state(), step, named,
                                  [](const Unit& unit) { return is_done(unit.state) || is_bad(unit.state); });
  if (ended.empty()) {
    refuse(fmt::format("step {} has no result on {} to redo", step.id(), fold_nodes(named)),
           run_again(step.phase.id()));
  }
  desk.record({step.phase.id(), step.id(), Redone{ended, step.step.effect, by}});
  reopen_judges_of(desk.journal(), step, fmt::format("step {} is to be redone", step.id()));
}

void exclude(const Desk& desk, const PhasePlan& phase, const Names& hosts) {
  desk.catch_up();
  const Decision by = desk.owner_of({phase.phase.owner}, "exclude hosts during " + phase.id());
  Names fresh = hosts;
  std::erase_if(fresh, [&](const std::string& host) {
    return host == kLocalHost || is_excluded_for(desk.situation(), phase, host);
  });
  if (fresh.empty())
    refuse(fmt::format("{} is excluded already, or is the controller", fold_nodes(hosts)), "migrate status");
  desk.record({phase.id(), "", Excluded{fresh, by}});
}

void include(const Desk& desk, const PhasePlan& phase, const Names& hosts) {
  desk.catch_up();
  const Decision by = desk.owner_of({phase.phase.owner}, "include hosts during " + phase.id());
  const auto excluded = desk.state().excluded;
  Names back = hosts;
  std::erase_if(back, [&](const std::string& host) { return !excluded.contains(host); });
  if (back.empty()) refuse(fmt::format("{} is not excluded", fold_nodes(hosts)), "migrate status");
  desk.record({phase.id(), "", Included{back, by}});

  const std::string reason = fmt::format("{} came back", fold_nodes(back));
  const std::set<std::string> returned(back.begin(), back.end());
  for (const PhasePlan& each : desk.plan().phases()) {
    for (const StepPlan& step : each.steps) {
      const auto missed_it = [&](const std::string& host) {
        return returned.contains(host) && excluded.at(host) < desk.state().step(step.id()).last_result;
      };
      if (step.step.effect != Effect::change && std::ranges::any_of(desk.plan().parameter_hosts(step), missed_it)) {
        desk.journal().record({each.id(), "", Remeasured{{step.id()}, reason}});
      }
      if (!StepView(desk.situation(), step).complete()) reopen(desk.journal(), each, reason);
    }
    // A gate that passed without them has not judged what they measured before they left.
    const auto measured_them = [&](const MetricName& name) {
      return std::ranges::any_of(desk.plan().step(name.step).selection->hosts, [&](const std::string& host) {
        return returned.contains(host) && excluded.at(host) < desk.state().phase(each.id()).pass.seq;
      });
    };
    if (std::ranges::any_of(each.judged, measured_them)) reopen(desk.journal(), each, reason);
  }
}

void amend(const Desk& desk, const Texts& renames) {
  check_renames(desk, renames);
  const Review review = review_edits(desk.situation(), renames);
  const std::vector<Change> changes = review.changes();
  if (changes.empty()) return;
  const Decision by = desk.any_owner("amend the migration");
  check_standing(desk, review, by.person);
  check_removals(desk, renames);
  check_items(desk, review);
  std::string record = to_json(to_value(RosterRecorded{review.roster}));
  for (const PhaseEdits& edits : review.phases) record += digest_of(edits.definition);
  desk.record({"", "", Amended{sha256(record), changes, renames, review.dropped_phases, by}});
  record_edits(desk.plan(), desk.journal(), review);
}

// Anyone who can run can stop: in an emergency, nobody should have to look for a key.
void request_abort(const Desk& desk) {
  desk.record({desk.state().run.started == 0 ? desk.state().last_phase : desk.state().run.phase, "",
               AbortRequested{{"", desk.caller().login, desk.caller().reason}}});
}

void begin_rollback(const Desk& desk, const PhasePlan& phase) {
  const Names phases = phases_rolled_back_with(phase);
  if (std::ranges::none_of(phases, [&](const auto& id) { return desk.state().phase(id).begun; })) {
    refuse(fmt::format("{} has not begun, so there is nothing to roll back", phase.id()), "migrate status");
  }
  const Decision by = desk.any_owner("roll back " + phase.id());
  require_standing_over(desk.state(), by.person, desk.state().phase(phase.id()).begun ? Names{phase.id()} : phases);
  for (const Undoing& undoing : changes_to_undo(desk.situation(), phase)) {
    if (undoing.plan != nullptr || recorded_step(desk.state(), undoing.step) == nullptr) continue;
    refuse(
        fmt::format(
            "step {} has changed hosts, but has left the runbook, so it cannot be undone in its turn. Put it back, or "
            "amend that edit first",
            undoing.step),
        "migrate amend --dry-run");
  }
  if (auto crossed = points_of_no_return(desk.situation(), phase); !crossed.empty()) throw Failure(std::move(crossed));
  desk.record({phase.id(), "", RollbackStarted{phases, by}});
}

}  // namespace migrate::engine
