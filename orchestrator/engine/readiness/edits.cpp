#include "orchestrator/engine/readiness/edits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/plan/downtime.hpp"
#include "orchestrator/engine/readiness/rejudge.hpp"

namespace migrate::engine {
namespace {

// Naming an owner for a layer that had none needs no amendment. Altering an assignment does.
void review_roster(const Plan& plan, const Roster& before, Review& review) {
  const Roster& after = review.roster;
  const auto note = [&](std::string what, std::string from, std::string to) {
    review.roster_changes.push_back({std::move(what), std::move(from), std::move(to)});
  };
  for (const auto& [layer, people] : before.layers) {
    const Names now = after.layers.contains(layer) ? after.layers.at(layer) : Names{};
    if (now == people) continue;
    note("owners of " + layer, join(people, ", "), join(now, ", "));
    review.disputed_layers.push_back(layer);
  }
  for (const auto& [name, identity] : before.people) {
    const auto now = after.people.find(name);
    if (now == after.people.end() || now->second == identity) continue;
    if (identity.login != now->second.login) note("login of " + name, identity.login, now->second.login);
    if (identity.key != now->second.key) note("key of " + name, identity.key, now->second.key);
    for (const auto& [layer, people] : before.layers) {
      if (owns(before, name, layer)) review.disputed_layers.push_back(layer);
    }
  }
  for (const auto& [id, layer] : before.phase_owners) {
    const PhasePlan* phase = plan.find_phase(id);
    if (phase == nullptr || phase->phase.owner == layer) continue;
    note("owner of " + id, layer, phase->phase.owner);
    review.disputed_layers.push_back(layer);
  }
  if (before.signatures_required && !after.signatures_required) {
    note("signatures", "required", "optional");
    for (const auto& [layer, people] : before.layers) review.disputed_layers.push_back(layer);
  }
}

// Taking its author off the record is the one way round a rejection, so the amendment must show that.
void note_lapsing_rejections(const State& state, Review& review) {
  if (review.roster_changes.empty()) return;
  for (const auto& [id, phase] : state.phases) {
    for (const auto& [person, rejection] : phase.sign_off.rejections) {
      const Decision& by = rejection.given.act.by;
      if (present_name(state.roster, by).empty() || !present_name(review.roster, by).empty()) continue;
      review.roster_changes.push_back(
          {fmt::format("rejection of {} by {}", id, person), by.reason, "lapses, since they own nothing now"});
    }
  }
}

std::string briefly(const std::string& value) {
  constexpr std::size_t kLongest = 60;
  if (value.empty()) return "nothing";
  const std::string line = value.substr(0, std::min(value.find('\n'), kLongest));
  return printable(line) + (line.size() < trim(value).size() ? "..." : "");
}

// The phases whose gates rest on the step's result.
std::vector<const PhasePlan*> gates_that_use(const StepPlan& step) {
  Names affected{step.id()};  // and the reads and `when`s that use its metrics
  std::vector<const PhasePlan*> gates;
  for (const PhasePlan* phase : step.phase.and_after()) {
    const auto is_affected = [&](const std::string& id) { return has(affected, id); };
    bool rests_on_it = phase == &step.phase || !step.reads();
    for (const StepPlan& other : phase->steps) {
      const bool takes_its_list = other.list_source() && is_affected(other.list_source()->step);
      const bool takes_a_value = (other.reads() || other.step.when) && std::ranges::any_of(other.sources, is_affected);
      if (!takes_its_list && !takes_a_value) continue;
      affected.push_back(other.id());
      rests_on_it = true;
    }
    if (rests_on_it || std::ranges::any_of(phase->judged, is_affected, &MetricName::step)) gates.push_back(phase);
  }
  return gates;
}

std::vector<const StepPlan*> edited_reads(const Plan& plan, const PhaseEdits& edits) {
  std::vector<const StepPlan*> reads;
  Names ids = edits.reset;
  append(ids, edits.discarded);
  for (const StepPart& part : edits.reset_parts) ids.push_back(part.step);
  for (const auto& id : ids) {
    if (const StepPlan* step = plan.find_step(id); step != nullptr && step->reads()) reads.push_back(step);
  }
  return reads;
}

}  // namespace

bool Review::needs_amend() const {
  return !roster_changes.empty() || !moves.dropped_phases.empty() || !moves.changes.empty() ||
         !moves.lookalikes.empty() || std::ranges::any_of(phases, &PhaseEdits::needs_amend);
}

std::vector<Change> Review::changes() const {
  std::vector<Change> all = roster_changes;
  std::set<std::string> said;
  const auto add = [&](const std::vector<Change>& more) {
    for (const Change& change : more) {
      if (said.insert(change.what).second) all.push_back(change);
    }
  };
  for (const auto& id : moves.dropped_phases) all.push_back({"phase " + id, "begun", ""});
  add(moves.changes);
  for (const PhaseEdits& edits : phases) add(edits.changes);
  for (const auto& [old_id, new_id] : moves.lookalikes) add({{"step " + new_id, "", "what " + old_id + " has done"}});
  return all;
}

void Review::leave_out(const Names& busy_phases) {
  std::erase_if(phases, [&](const PhaseEdits& edits) { return has(busy_phases, edits.phase->id()); });
}

Review review_edits(const Situation& situation, const Identities& identities) {
  Review review{.roster = situation.plan.roster(), .moves = find_moves(situation, identities)};
  review_roster(situation.plan, situation.state.roster, review);
  note_lapsing_rejections(situation.state, review);
  for (const PhasePlan& phase : situation.plan.phases()) {
    PhaseEdits edits = review_phase(review.after_moves(situation), phase, review.moves);
    if (edits.changes.empty()) continue;
    if (is_frozen(situation, phase)) {
      review.frozen.push_back(phase.id());
    } else {
      review.phases.push_back(std::move(edits));
    }
  }
  return review;
}

Obstacle looks_renamed(const std::vector<Lookalike>& lookalikes) {
  Names pairs;
  Texts renames;
  for (const auto& [old_id, new_id] : lookalikes) {
    pairs.push_back(fmt::format("step {} looks like {} under a new id", new_id, old_id));
    renames[old_id] = new_id;
  }
  return {Exit::blocked,
          join(pairs, ", ") + ", and would make its change again. Keep its results with --rename; `redo` runs it again",
          {advice::amend_renaming(renames)},
          Cause::looks_renamed};
}

std::vector<Obstacle> amendment_needed(const Review& review) {
  if (!review.needs_amend()) return {};
  return {{Exit::blocked,
           "the files differ from what is on record, and an owner on record must amend it:" +
               lines_below(abridged(describe(review.changes()), 6)),
           {advice::preview_amendment(), advice::amend()},
           Cause::amendment_due}};
}

void record_edits(const Plan& plan, Recorder& recorder, const Review& review) {
  if (review.roster != recorder.state().roster) recorder.record({"", "", RosterRecorded{review.roster}});
  record_moves(recorder, review.moves.names);
  for (const PhaseEdits& edits : review.phases) {
    const PhaseDefinition& definition = plan.definition_of(*edits.phase);
    recorder.record({edits.phase->id(), "",
                     PhaseDefined{digest_of(definition), definition, edits.changes, edits.reset, edits.reset_parts,
                                  edits.discarded}});
    reopen(recorder, *edits.phase, "its definition was amended");
    for (const StepPlan* step : edited_reads(plan, edits))
      reopen_gates_that_use(recorder, *step, fmt::format("step {} was amended", step->id()));
    for (const auto& id : edits.rejudged) judge_expectations_again(plan, recorder, plan.step(id));
  }
  record_addresses(plan, recorder, review.moves);
}

Names gates_reopened_by(const Situation& situation, const Review& review) {
  std::vector<const PhasePlan*> touched;
  for (const PhaseEdits& edits : review.phases) {
    touched.push_back(edits.phase);
    for (const StepPlan* step : edited_reads(situation.plan, edits)) append(touched, gates_that_use(*step));
  }
  Names reopened;
  const State& state = review.after_moves(situation).state;
  for (const PhasePlan& phase : situation.plan.phases()) {
    if (has(touched, &phase) && state.phase(phase.id()).passed()) reopened.push_back(phase.id());
  }
  return reopened;
}

void record_addresses(const Plan& plan, Recorder& recorder, const Moves& moves) {
  Texts addresses = addresses_to_record({plan, recorder.state(), recorder.now()}, moves.known_addresses, moves.hosts);
  if (!addresses.empty()) recorder.record({"", "", HostsRecorded{std::move(addresses)}});
}

void begin_phase(const Plan& plan, Recorder& recorder, const PhasePlan& phase) {
  if (recorder.state().phase(phase.id()).begun()) return;
  const PhaseDefinition& definition = plan.definition_of(phase);
  recorder.record({phase.id(), "", PhaseDefined{digest_of(definition), definition}});
  record_addresses(plan, recorder);
}

void reopen(Recorder& recorder, const PhasePlan& phase, const std::string& reason) {
  if (recorder.state().phase(phase.id()).passed()) recorder.record({phase.id(), "", GateReopened{reason}});
}

void reopen_gates_that_use(Recorder& recorder, const StepPlan& step, const std::string& reason) {
  for (const PhasePlan* phase : gates_that_use(step)) reopen(recorder, *phase, reason);
}

void reopen_for_repeat(const Plan& plan, Recorder& recorder, const StepPlan& step, const std::string& reason) {
  const bool catches_up = step.phase.phase.automatic && step.step.effect != Effect::change;
  const auto has_gone_ahead = [&](const PhasePlan* phase) {
    return !phase->phase.automatic && has_got_going({plan, recorder.state(), recorder.now()}, *phase);
  };
  for (const PhasePlan* phase : gates_that_use(step)) {
    if (catches_up && (has_gone_ahead(phase) || std::ranges::any_of(phase->after, has_gone_ahead))) continue;
    reopen(recorder, *phase, reason);
  }
}

std::string describe(const Change& change) {
  return fmt::format("{}: {} -> {}", change.what, briefly(change.before), briefly(change.after));
}

Names describe(const std::vector<Change>& changes) {
  Names lines;
  for (const Change& change : changes) lines.push_back(describe(change));
  return lines;
}

}  // namespace migrate::engine
