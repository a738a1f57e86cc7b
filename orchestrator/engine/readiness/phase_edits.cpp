#include "orchestrator/engine/readiness/phase_edits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "orchestrator/engine/plan/addresses.hpp"
#include "orchestrator/engine/plan/definition.hpp"

namespace migrate::engine {
namespace {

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

bool has_changed(const StepRecord& record) { return any_host(record, &HostStateMachine::changed); }

// An edit keeps a finished change with its metrics, so the reads that used those metrics stay good too.
bool outlasts_an_edit(const HostProgress& progress) {
  return !has_result(progress) || (progress.changed() && progress.state() == HostState::ok && !progress.is_open());
}

bool outlasts_an_edit(const StepRecord& record, const std::string& item) {
  return std::ranges::all_of(row_of(record, item), [](const HostProgress& one) { return outlasts_an_edit(one); });
}

// Not a script, whose output an edit may have read in another way.
bool outlasts_an_edit(const StepRecord& record, const StepPlan& step, const Texts& old) {
  return step.kind != nullptr && has_same_action(old, step.definition.fields) && has_changed(record) &&
         !any_host(record, [](const HostProgress& progress) { return !outlasts_an_edit(progress); });
}

class PhaseReviewer {
 public:
  PhaseReviewer(const Situation& situation, const PhasePlan& phase, const Moves& moves)
      : plan_(situation.plan),
        state_(situation.state),
        phase_(phase),
        moves_(moves),
        record_(state_.phase(phase.id())),
        edits_{&phase} {}

  PhaseEdits review() {
    if (moves_.changes_in.contains(phase_.id())) edits_.changes = moves_.changes_in.at(phase_.id());
    if (!record_.begun()) {
      // What the moves did to it matters only once there are results in it.
      if (!std::ranges::any_of(phase_.steps, [&](const StepPlan& step) { return has_results(step); })) return {&phase_};
      for (const StepPlan& step : phase_.steps) review_returning(step);
    } else if (record_.definition != plan_.definition_of(phase_) || moves_.any() || !moves_.hosts.readdressed.empty()) {
      review_definition();
    }
    edits_.needs_amend = edits_.needs_amend || (record_.passed() && !edits_.changes.empty());
    return std::move(edits_);
  }

 private:
  void note(const std::string& where, Change change, bool needs_amend) {
    change.what = change.what.empty() ? where : fmt::format("{}: {}", where, change.what);
    edits_.changes.push_back(std::move(change));
    edits_.needs_amend = edits_.needs_amend || needs_amend;
  }

  bool has_results(const StepPlan& step) const { return any_host(state_.step(step.id()), has_result); }

  void review_definition() {
    const PhaseDefinition& before = record_.definition;
    for (const Change& change : differences(before.fields, phase_.phase.definition)) note(phase_.id(), change, true);
    Names kept;
    for (const StepDefinition& old : before.steps) {
      const auto step = std::ranges::find(phase_.steps, old.id, &StepPlan::id);
      if (step == phase_.steps.end()) {
        review_removed(old);
      } else {
        review_kept(old.fields, *step, has_succeeded(state_.step(old.id)));
        kept.push_back(old.id);
      }
    }
    review_added_and_order(kept);
  }

  void review_removed(const StepDefinition& old) {
    const StepRecord& record = state_.step(old.id);
    const bool begun =
        any_host(record, [](const HostProgress& progress) { return progress.changed() || progress.is_open(); });
    note("step " + old.id, {"", in_words(old), ""}, interpret(old).has_safeguard || begun || has_succeeded(record));
    edits_.reset.push_back(old.id);
  }

  // A step that comes from another phase, or back after its removal, keeps its changes and nothing else.
  void review_returning(const StepPlan& step) {
    if (!has_results(step)) return;
    const StepRecord& record = state_.step(step.id());
    note("step " + step.id(), {"phase", recorded_step(state_, step.id()) != nullptr ? record.phase : "", phase_.id()},
         false);
    review_kept(record.definitions.back(), step, !step.reads() && has_succeeded(record), true);
  }

  void review_kept(const Texts& old, const StepPlan& step, bool succeeded, bool is_stale = false) {
    const std::string where = "step " + step.id();
    for (const Change& change : differences(old, step.definition.fields)) {
      const FieldRole role = role_of(change.what);
      note(where, change, succeeded || (role == FieldRole::safeguard && !change.before.empty()));
      // Adding or removing a host does not affect what the others measured, unless they ran together.
      is_stale = is_stale ||
                 (role != FieldRole::items && role != FieldRole::pace && (role != FieldRole::hosts || step.together()));
      if (change.what == "expect" && !step.reads()) edits_.rejudged.push_back(step.id());
    }
    StepPart part{step.id(), readdressed_among(step.selection->hosts, succeeded)};
    if (moves_.items.contains(step.id())) part.items = moves_.items.at(step.id()).edited;
    const bool borrows_one =
        !moves_.hosts.readdressed.empty() && !readdressed_among(plan_.parameter_hosts(step), succeeded).empty();
    is_stale = is_stale || borrows_one || (step.together() && !part.hosts.empty());

    if (!step.reads()) {
      const StepRecord& record = state_.step(step.id());
      std::erase_if(part.items, [&](const std::string& item) { return outlasts_an_edit(record, item); });
      is_stale = is_stale && !outlasts_an_edit(record, step, old);
    }
    const bool any_part = !part.hosts.empty() || !part.items.empty();
    const bool is_a_word = step.manual() != nullptr || old.contains("manual");
    if ((is_a_word && !is_same_work(old, step.definition.fields)) ||
        (step.reads() && (is_stale || any_part) && has_changed(state_.step(step.id())))) {
      edits_.discarded.push_back(step.id());
    } else if (is_stale) {
      edits_.reset.push_back(step.id());
    } else if (any_part) {
      edits_.reset_parts.push_back(std::move(part));
    }
  }

  Names readdressed_among(const Names& hosts, bool needs_amend) {
    if (moves_.hosts.readdressed.empty()) return {};
    Names found;
    for (const auto& host : hosts) {
      if (!moves_.hosts.readdressed.contains(host)) continue;
      found.push_back(host);
      edits_.needs_amend = edits_.needs_amend || needs_amend;
      if (!noted_.insert(host).second) continue;
      note("address of " + host, {"", moves_.known_addresses.at(host), address_of(*plan_.inventory().find(host))},
           false);
    }
    return found;
  }

  void review_added_and_order(const Names& kept) {
    Names order;
    bool any_succeeded = false;
    for (const StepPlan& step : phase_.steps) {
      if (!has(kept, step.id())) {
        note("step " + step.id(), {"", "", in_words(step.definition)}, false);
        review_returning(step);
      } else {
        order.push_back(step.id());
        any_succeeded = any_succeeded || has_succeeded(state_.step(step.id()));
      }
    }
    if (order != kept) note(phase_.id(), {"order of steps", join(kept, ", "), join(order, ", ")}, any_succeeded);
  }

  const Plan& plan_;
  const State& state_;
  const PhasePlan& phase_;
  const Moves& moves_;
  const PhaseRecord& record_;
  PhaseEdits edits_;
  std::set<std::string> noted_;  // hosts
};

}  // namespace

PhaseEdits review_phase(const Situation& situation, const PhasePlan& phase, const Moves& moves) {
  return PhaseReviewer(situation, phase, moves).review();
}

}  // namespace migrate::engine
