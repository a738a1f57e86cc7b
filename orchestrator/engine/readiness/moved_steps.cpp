#include "orchestrator/engine/readiness/moved_steps.hpp"

#include <fmt/core.h>

#include <set>

#include "orchestrator/engine/plan/definition.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::engine {
namespace {

using Homes = std::map<std::string, Names>;  // of a phase's steps: those that each of today's phases has

// With the digests of their actions.
Texts steps_known_in(const PhaseRecord& record) {
  Texts steps;
  for (const StepDefinition& step : record.definition.steps) steps[step.id] = digest_of_action(step.fields);
  if (record.begun()) return steps;
  const auto add = [&](const Texts& more) { steps.insert(more.begin(), more.end()); };
  for (const auto& [person, rejection] : record.sign_off.rejections) add(rejection.given.act.steps);
  for (const auto& [id, given] : record.sign_off.attestations) add(given.act.steps);
  return steps;
}

// Under its id, unless that has passed to other work in a phase that was there before. Else under another id, if it
// is the only step with that action and has no record of its own.
const StepPlan* find_again(const Situation& situation, const std::string& phase, const std::string& id,
                           const std::string& action) {
  const State& state = situation.state;
  if (const StepPlan* step = situation.plan.find_step(id)) {
    const std::string& home = step->phase.id();
    const bool is_new_phase = !state.roster.phase_owners.contains(home) && !state.phase(home).begun();
    // The new phase may be that other one, renamed.
    const bool is_anothers = recorded_step(state, id) != nullptr && state.step(id).phase != phase;
    const auto has_action = [&](const StepPlan& one) { return action == digest_of_action(one.definition.fields); };
    if (home == phase || has_action(*step)) return step;
    // Its work has stayed where it was, under another id.
    if (const PhasePlan* same = situation.plan.find_phase(phase)) {
      const auto twin = std::ranges::find_if(same->steps, has_action);
      if (twin != same->steps.end()) return &*twin;
    }
    if (is_new_phase && !is_anothers) return step;
  }
  std::vector<const StepPlan*> alike;
  for (const PhasePlan& each : situation.plan.phases()) {
    for (const StepPlan& step : each.steps) {
      if (digest_of_action(step.definition.fields) == action) alike.push_back(&step);
    }
  }
  const bool is_unrecorded =
      alike.size() == 1 && alike[0]->kind == nullptr && recorded_step(state, alike[0]->id()) == nullptr;
  return is_unrecorded && !state.phase(phase).begun() ? alike[0] : nullptr;
}

Homes homes_of_steps(const Situation& situation, const std::string& phase, const PhaseRecord& record) {
  Homes homes;
  for (const auto& [id, action] : steps_known_in(record)) {
    if (const StepPlan* step = find_again(situation, phase, id, action)) homes[step->phase.id()].push_back(id);
  }
  return homes;
}

bool is_rejection_of(const PhaseRecord& record, const Names& steps) {
  return std::ranges::any_of(record.sign_off.rejections, [&](const auto& rejection) {
    const auto names_it = [&](const std::string& step) { return rejection.second.given.act.steps.contains(step); };
    return record.begun() || std::ranges::any_of(steps, names_it);
  });
}

class PhaseMatcher {
 public:
  PhaseMatcher(const Situation& situation, const Texts& renamed) : situation_(situation), moves_{renamed} {
    for (const auto& [id, record] : situation.state.phases) {
      if (!record.begun() && record.sign_off.rejections.empty() && record.sign_off.attestations.empty()) continue;
      const auto& homes = homes_[id] = homes_of_steps(situation, id, record);
      const bool in_place = situation.plan.find_phase(id) != nullptr && (homes.empty() || homes.contains(id));
      if (in_place && !renamed.contains(id)) taken_.insert(id);
    }
    stay_ = taken_;
    for (const auto& [from, to] : renamed) taken_.insert(to);
  }

  PhaseMoves match() {
    for (const auto& [id, homes] : homes_) {
      if (!stay_.contains(id) && !moves_.renamed.contains(id)) find_heir(id, homes);
    }
    for (const auto& [id, homes] : homes_) {
      const std::string name = stay_.contains(id) ? id : value_in(moves_.renamed, id);
      const PhaseRecord& record = situation_.state.phase(id);
      const std::size_t heirs_before = moves_.rejections.size();
      for (const auto& [home, steps] : homes) {
        if (home != name && is_rejection_of(record, steps)) moves_.rejections.push_back({id, home, steps});
      }
      if (!name.empty()) continue;
      if (moves_.rejections.size() > heirs_before) {
        moves_.renamed[id] = "";
      } else if (record.begun() || is_newly_without_rejected(id)) {
        moves_.dropped.push_back(id);
      }
    }
    return std::move(moves_);
  }

 private:
  void find_heir(const std::string& id, const Homes& homes) {
    std::string heir;
    for (const auto& [home, steps] : homes) {
      if (!taken_.contains(home) && (heir.empty() || steps.size() > homes.at(heir).size())) heir = home;
    }
    if (heir.empty()) return;
    moves_.renamed[id] = heir;
    taken_.insert(heir);
  }

  // The roster on record lists the phases that the files had when it was written.
  bool is_newly_without_rejected(const std::string& id) const {
    const State& state = situation_.state;
    return !state.phase(id).sign_off.rejections.empty() && state.roster.phase_owners.contains(id);
  }

  const Situation& situation_;
  PhaseMoves moves_;
  std::map<std::string, Homes> homes_;  // of each phase that has something on record
  std::set<std::string> stay_;          // those that keep their ids
  std::set<std::string> taken_;         // today's ids that have a record
};

bool has_changed_any(const State& state, const StepRecord& record, const Names& hosts) {
  return std::ranges::any_of(record.by_item, [&](const auto& item) {
    return std::ranges::any_of(hosts,
                               [&](const auto& host) { return state.progress(record, host, item.first).changed(); });
  });
}

// Whether `step` would do what the step on record as `old_id` has done, and no longer does.
bool takes_over_work(const Situation& situation, const std::string& old_id, const StepPlan& step) {
  const State& state = situation.state;
  const StepRecord& old = state.step(old_id);
  const Texts& done = old.definitions.back();
  const Texts& now = step.definition.fields;
  if (wave_of(old_id) != step.phase.phase.wave && situation.plan.find_phase(old.phase) != nullptr &&
      !wave_of(old_id).empty() && !step.phase.phase.wave.empty()) {
    return false;  // its twin in another wave
  }
  const StepDefinition* before = recorded_step(state, step.id());
  if (before != nullptr && is_same_work(before->fields, now)) return false;
  const bool is_removed = situation.plan.find_step(old_id) == nullptr;
  if (is_removed && before == nullptr) {
    const bool just_removed = recorded_step(state, old_id) != nullptr;
    if (done == now || (just_removed && old.phase == step.phase.id() && has_same_action(done, now))) return true;
  }
  // A phase that has not begun may always have had a twin of the step.
  const bool is_known_to_be_new = state.phase(step.phase.id()).begun();
  return is_known_to_be_new && is_same_work(done, now) &&
         (recorded_step(state, old_id) != nullptr || has_changed_any(state, old, step.selection->hosts));
}

}  // namespace

PhaseMoves find_phase_moves(const Situation& situation, const Texts& renamed) {
  return PhaseMatcher(situation, renamed).match();
}

std::string unused_id(const State& state, const std::string& step) {
  std::string id = step + ".removed";
  for (int number = 2; state.steps.contains(id); ++number) id = fmt::format("{}.removed{}", step, number);
  return id;
}

Texts find_reused_ids(const Situation& situation) {
  Texts moves;
  for (const PhasePlan& phase : situation.plan.phases()) {
    for (const StepPlan& step : phase.steps) {
      if (has_taken_over_id(situation.state, step)) moves[step.id()] = unused_id(situation.state, step.id());
    }
  }
  return moves;
}

std::vector<Lookalike> find_lookalikes(const Situation& situation, const Texts& renamed_steps) {
  std::set<std::string> spoken_for;
  for (const auto& [from, to] : renamed_steps) spoken_for.insert(to);
  const std::set<std::string> renamed = spoken_for;
  std::vector<Lookalike> lookalikes;
  for (const auto& [id, record] : situation.state.steps) {
    const StepPlan* same_id = situation.plan.find_step(id);
    if (record.definitions.empty() || renamed.contains(id)) continue;
    if (same_id != nullptr && is_same_work(record.definitions.back(), same_id->definition.fields)) continue;
    if (!any_host(record, &HostStateMachine::changed)) continue;
    for (const PhasePlan& phase : situation.plan.phases()) {
      const auto heir = std::ranges::find_if(phase.steps, [&, &id = id](const StepPlan& step) {
        return step.id() != id && !step.reads() && !spoken_for.contains(step.id()) &&
               takes_over_work(situation, id, step);
      });
      if (heir == phase.steps.end()) continue;
      lookalikes.push_back({id, heir->id()});
      spoken_for.insert(heir->id());
      break;
    }
  }
  return lookalikes;
}

}  // namespace migrate::engine
