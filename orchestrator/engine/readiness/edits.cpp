#include "orchestrator/engine/readiness/edits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/plan/definition.hpp"

namespace migrate::engine {
namespace {

std::string value_in(const Texts& texts, const std::string& key) {
  const auto found = texts.find(key);
  return found == texts.end() ? "" : found->second;
}

std::vector<Change> differences(const Texts& before, const Texts& after) {
  std::vector<Change> changes;
  for (const auto& [key, value] : before) {
    if (!after.contains(key) || after.at(key) != value) changes.push_back({key, value, value_in(after, key)});
  }
  for (const auto& [key, value] : after) {
    if (!before.contains(key)) changes.push_back({key, "", value});
  }
  return changes;
}

// A change whose outcome is still open may have succeeded.
bool has_succeeded(const StepRecord& record) {
  return any_host(record, [](const HostProgress& progress) {
    return progress.state() == HostState::ok ||
           (progress.changed() && (progress.state() == HostState::running || progress.state() == HostState::unknown));
  });
}

std::string in_words(const StepDefinition& step) {
  Names parts;
  for (const auto& [key, value] : step.fields) parts.push_back(fmt::format("{}: {}", key, value));
  return join(parts, "\n");
}

class PhaseReviewer {
 public:
  PhaseReviewer(const Situation& situation, const PhasePlan& phase, const Texts& renames)
      : state_(situation.state),
        phase_(phase),
        renames_(renames),
        before_(state_.phase(phase.id()).definition),
        edits_{&phase, situation.plan.definition_of(phase)} {}

  PhaseEdits review() {
    if (before_ == edits_.definition) return std::move(edits_);
    for (const Change& change : differences(before_.fields, edits_.definition.fields)) note(phase_.id(), change, true);
    for (const Change& change : differences(before_.addresses, edits_.definition.addresses)) {
      moved_.emplace(change.what, change);
    }
    Names kept;
    for (const StepDefinition& old : before_.steps) {
      const std::string id = renames_.contains(old.id) ? renames_.at(old.id) : old.id;
      const auto step = std::ranges::find(phase_.steps, id, &StepPlan::id);
      if (step == phase_.steps.end()) {
        review_removed(old);
      } else {
        review_kept(old, *step);
        kept.push_back(id);
      }
    }
    review_added_and_order(kept);
    edits_.needs_amend = edits_.needs_amend || (state_.phase(phase_.id()).passed() && !edits_.changes.empty());
    return std::move(edits_);
  }

 private:
  void note(const std::string& where, Change change, bool needs_amend) {
    change.what = change.what.empty() ? where : fmt::format("{}: {}", where, change.what);
    edits_.changes.push_back(std::move(change));
    edits_.needs_amend = edits_.needs_amend || needs_amend;
  }

  void review_removed(const StepDefinition& old) {
    const StepRecord& record = state_.step(old.id);
    const bool begun =
        any_host(record, [](const HostProgress& progress) { return progress.changed() || progress.is_open(); });
    note("step " + old.id, {"", in_words(old), ""}, interpret(old).has_safeguard || begun || has_succeeded(record));
    edits_.reset.push_back(old.id);
  }

  void review_kept(const StepDefinition& old, const StepPlan& step) {
    const std::string where = "step " + step.id();
    const StepRecord& record = state_.step(old.id);
    const bool succeeded = has_succeeded(record);
    if (old.id != step.id()) note(where, {"id", old.id, step.id()}, true);
    bool reset = false;
    for (const Change& change : differences(old.fields, step.definition.fields)) {
      note(where, change, succeeded || (role_of(change.what) == FieldRole::safeguard && !change.before.empty()));
      // Adding or removing a host or an item does not affect what the others measured, unless they ran together.
      reset = reset || role_of(change.what) != FieldRole::membership || step.together();
    }
    const std::string selected = interpret(old).selected_hosts;
    for (const auto& host : moved_.empty() ? Names{} : step.selection->hosts) {
      const auto moved = moved_.find(host);
      if (moved == moved_.end() || !was_selected(selected, host)) continue;
      if (noted_.insert(host).second)
        note("address of " + host, {"", moved->second.before, moved->second.after}, false);
      edits_.needs_amend = edits_.needs_amend || succeeded;
      reset = reset || state_.progress(record, host, step.items.front().key).state() == HostState::ok;
    }
    if (reset) edits_.reset.push_back(step.id());
  }

  bool was_selected(const std::string& node_set, const std::string& host) {
    const auto [found, is_new] = selections_.try_emplace(node_set);
    if (const auto hosts = is_new ? expand_nodes(found->first) : Result<Names>(Error{})) {
      found->second.insert(hosts->begin(), hosts->end());
    }
    return found->second.contains(host);
  }

  void review_added_and_order(const Names& kept) {
    Names order;
    bool any_succeeded = false;
    for (const StepPlan& step : phase_.steps) {
      if (!has(kept, step.id())) {
        note("step " + step.id(), {"", "", in_words(step.definition)}, false);
      } else {
        order.push_back(step.id());
        any_succeeded = any_succeeded || has_succeeded(state_.step(step.id()));
      }
    }
    if (order != kept) note(phase_.id(), {"order of steps", join(kept, ", "), join(order, ", ")}, any_succeeded);
  }

  const State& state_;
  const PhasePlan& phase_;
  const Texts& renames_;
  const PhaseDefinition& before_;
  PhaseEdits edits_;
  std::map<std::string, Change> moved_;  // by host: its change of address
  std::set<std::string> noted_;
  std::map<std::string, std::set<std::string>> selections_;  // expanded, by node set
};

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

std::string briefly(const std::string& value) {
  constexpr std::size_t kLongest = 60;
  if (value.empty()) return "nothing";
  const std::string line = value.substr(0, std::min(value.find('\n'), kLongest));
  return printable(line) + (line.size() < trim(value).size() ? "..." : "");
}

// The phases whose gates rest on the step's result.
std::vector<const PhasePlan*> gates_that_use(const StepPlan& step) {
  Names affected{step.id()};  // and the reads and `when`s that use its metrics
  std::vector<const PhasePlan*> phases{&step.phase};
  append(phases, step.phase.after);
  std::vector<const PhasePlan*> gates;
  for (const PhasePlan* phase : phases) {
    const auto is_affected = [&](const std::string& id) { return has(affected, id); };
    bool rests_on_it = phase == &step.phase || !step.reads();
    for (const StepPlan& other : phase->steps) {
      if (!(other.reads() || other.step.when) || std::ranges::none_of(other.sources, is_affected)) continue;
      affected.push_back(other.id());
      rests_on_it = true;
    }
    if (rests_on_it || std::ranges::any_of(phase->judged, is_affected, &MetricName::step)) gates.push_back(phase);
  }
  return gates;
}

std::vector<const StepPlan*> edited_reads(const Plan& plan, const PhaseEdits& edits) {
  std::vector<const StepPlan*> reads;
  for (const auto& id : edits.reset) {
    if (const StepPlan* step = plan.find_step(id); step != nullptr && step->reads()) reads.push_back(step);
  }
  return reads;
}

}  // namespace

bool Review::needs_amend() const {
  return !roster_changes.empty() || !dropped_phases.empty() || std::ranges::any_of(phases, &PhaseEdits::needs_amend);
}

std::vector<Change> Review::changes() const {
  std::vector<Change> all = roster_changes;
  for (const auto& id : dropped_phases) all.push_back({"phase " + id, "begun", ""});
  for (const PhaseEdits& edits : phases) {
    for (const Change& change : edits.changes) {
      if (std::ranges::find(all, change.what, &Change::what) == all.end()) all.push_back(change);
    }
  }
  return all;
}

Review review_edits(const Situation& situation, const Texts& renames) {
  Review review{situation.plan.roster()};
  review_roster(situation.plan, situation.state.roster, review);
  for (const auto& [id, record] : situation.state.phases) {
    if (record.begun() && situation.plan.find_phase(id) == nullptr) review.dropped_phases.push_back(id);
  }
  for (const PhasePlan& phase : situation.plan.phases()) {
    if (!situation.state.phase(phase.id()).begun()) continue;
    PhaseEdits edits = PhaseReviewer(situation, phase, renames).review();
    if (!edits.changes.empty()) review.phases.push_back(std::move(edits));
  }
  return review;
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
  for (const PhaseEdits& edits : review.phases) {
    recorder.record({edits.phase->id(), "",
                     PhaseDefined{digest_of(edits.definition), edits.definition, edits.changes, edits.reset}});
    reopen(recorder, *edits.phase, "its definition was amended");
    for (const StepPlan* step : edited_reads(plan, edits))
      reopen_gates_that_use(recorder, *step, fmt::format("step {} was amended", step->id()));
  }
}

Names gates_reopened_by(const Situation& situation, const Review& review) {
  std::vector<const PhasePlan*> touched;
  for (const PhaseEdits& edits : review.phases) {
    touched.push_back(edits.phase);
    for (const StepPlan* step : edited_reads(situation.plan, edits)) append(touched, gates_that_use(*step));
  }
  Names reopened;
  for (const PhasePlan& phase : situation.plan.phases()) {
    if (has(touched, &phase) && situation.state.phase(phase.id()).passed()) reopened.push_back(phase.id());
  }
  return reopened;
}

void begin_phase(const Plan& plan, Recorder& recorder, const PhasePlan& phase) {
  if (recorder.state().phase(phase.id()).begun()) return;
  const PhaseDefinition definition = plan.definition_of(phase);
  recorder.record({phase.id(), "", PhaseDefined{digest_of(definition), definition}});
}

void reopen(Recorder& recorder, const PhasePlan& phase, const std::string& reason) {
  if (recorder.state().phase(phase.id()).passed()) recorder.record({phase.id(), "", GateReopened{reason}});
}

void reopen_gates_that_use(Recorder& recorder, const StepPlan& step, const std::string& reason) {
  for (const PhasePlan* phase : gates_that_use(step)) reopen(recorder, *phase, reason);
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
