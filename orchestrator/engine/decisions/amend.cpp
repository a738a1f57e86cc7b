#include "orchestrator/engine/decisions/amend.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/json.hpp"
#include "base/sha256.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/plan/definition.hpp"

namespace migrate::engine {
namespace {

void check_renames(const Authority& authority, const Texts& renames) {
  std::set<std::string> targets;
  for (const auto& [from, to] : renames) {
    const auto require = [&, &from = from, &to = to](bool condition, const char* fault) {
      if (condition) return;
      throw Failure(Exit::usage, fmt::format("--rename {}={}: {}", from, to, fault), advice::preview_amendment());
    };
    require(recorded_step(authority.state(), from) != nullptr, "no step on record has the old id");
    require(authority.plan().find_step(from) == nullptr, "the runbook still has a step with the old id");
    require(authority.plan().find_step(to) != nullptr, "the runbook has no step with the new id");
    require(authority.state().step(to).by_item.empty() && targets.insert(to).second,
            "the new id already has results of its own");
  }
}

// A step that only got a new id would otherwise make its change a second time.
void check_removals(const Authority& authority, const Texts& renames) {
  for (const auto& [id, record] : authority.state().steps) {
    const StepDefinition* old = recorded_step(authority.state(), id);
    if (old == nullptr || renames.contains(id) || authority.plan().find_step(id) != nullptr) continue;
    if (any_host(record, [](const HostProgress& progress) { return progress.is_open(); })) {
      refuse(fmt::format("step {} has left the runbook, but may still be running", id), {advice::abort()});
    }
    if (!any_host(record, [](const HostProgress& progress) { return progress.changed(); })) continue;
    for (const PhasePlan& phase : authority.plan().phases()) {
      for (const StepPlan& step : phase.steps) {
        const bool renamed_to =
            std::ranges::any_of(renames, [&](const auto& pair) { return pair.second == step.id(); });
        const bool is_new = recorded_step(authority.state(), step.id()) == nullptr && !renamed_to;
        if (!is_new || !has_same_action(*old, step.definition) ||
            (phase.id() != record.phase && old->fields != step.definition.fields))
          continue;
        refuse(fmt::format("step {} looks like {} under a new id, and would make its change again. Keep its results "
                           "with --rename; `redo` runs it again",
                           step.id(), id),
               {advice::amend_renaming(id, step.id())}, Cause::looks_renamed);
      }
    }
  }
}

// An edited map counts as a new item, so its change would run a second time.
void check_items(const Authority& authority, const Review& review) {
  for (const PhaseEdits& edits : review.phases) {
    for (const StepPlan& step : edits.phase->steps) {
      const StepDefinition* old = recorded_step(authority.state(), step.id());
      const auto recorded = old == nullptr ? std::nullopt : interpret(*old).map_items;
      if (!recorded) continue;
      const Names& before = *recorded;
      const auto is_new = [&](const Item& item) { return !has(before, item.key); };
      if (std::ranges::none_of(step.items, is_new)) continue;
      for (const auto& [key, by_host] : authority.state().step(step.id()).by_item) {
        const bool gone = has(before, key) && std::ranges::find(step.items, key, &Item::key) == step.items.end();
        if (!gone || std::ranges::none_of(by_host, &HostStateMachine::changed)) continue;
        refuse(
            fmt::format(
                "step {} has run for the item {}, which would now count as a new item and run again. A map is known by "
                "its `name` where no other has it, else by all its text. Keep that as it was; if the item is really "
                "gone, amend its removal first",
                step.id(), key),
            {advice::preview_amendment()});
      }
    }
  }
}

void check_seniority(const Authority& authority, const Review& review, const std::string& person) {
  const State& state = authority.state();
  for (const auto& layer : review.disputed_layers) {
    Seq earliest = state.seq;
    for (const auto& owner : state.roster.layers.at(layer)) earliest = std::min(earliest, state.owner_since.at(owner));
    require_seniority(state, person, layer, earliest);
  }
  Names phases = review.dropped_phases;
  for (const PhaseEdits& edits : review.phases) phases.push_back(edits.phase->id());
  require_seniority_over(state, person, phases);
}

}  // namespace

void amend(const Authority& authority, const Texts& renames) {
  check_renames(authority, renames);
  const Review review = review_edits(authority.situation(), renames);
  const std::vector<Change> changes = review.changes();
  if (changes.empty()) return;
  const Decision by = authority.any_owner("amend the migration");
  check_seniority(authority, review, by.person);
  check_removals(authority, renames);
  check_items(authority, review);
  std::string record = to_json(to_value(RosterRecorded{review.roster}));
  for (const PhaseEdits& edits : review.phases) record += digest_of(edits.definition);
  authority.record({"", "", Amended{sha256(record), changes, renames, review.dropped_phases, by}});
  record_edits(authority.plan(), authority.recorder(), review);
}

}  // namespace migrate::engine
