#include "orchestrator/engine/decisions/amend.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/sha256.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/plan/definition.hpp"
#include "orchestrator/engine/run/rollback_scope.hpp"

namespace migrate::engine {
namespace {

// A step that only got a new id would otherwise make its change a second time.
void check_steps(const Situation& after, const Moves& moves) {
  for (const auto& [seq, attempt] : after.state.attempts) {
    if (after.plan.find_step(attempt.step) != nullptr) continue;
    refuse(fmt::format("step {} has left the runbook, but may still be running", attempt.step), {advice::abort()});
  }
  if (!moves.lookalikes.empty()) throw Failure(std::vector{looks_renamed(moves.lookalikes)});
}

// A step that is split in two would make its change again on the hosts that the new half takes.
void check_splits(const Situation& after, const Review& review) {
  for (const PhaseEdits& edits : review.phases) {
    for (const StepPlan& fresh : edits.phase->steps) {
      if (fresh.reads() || recorded_step(after.state, fresh.id()) != nullptr) continue;
      for (const StepPlan& old : edits.phase->steps) {
        const StepDefinition* recorded = recorded_step(after.state, old.id());
        if (recorded == nullptr || !is_same_work(recorded->fields, fresh.definition.fields) ||
            value_in(recorded->fields, kSelectedHosts) == old.selection->folded) {
          continue;
        }
        Names taken = changed_hosts(after.state, old.id());
        std::erase_if(taken, [&](const auto& host) {
          return has(old.selection->hosts, host) || !has(fresh.selection->hosts, host);
        });
        if (taken.empty()) continue;
        refuse(
            fmt::format("step {0} takes {1} from {2}, and would make its change there again. Leave those hosts to {2}. "
                        "If it is meant to run again, amend their removal before you add {0}",
                        fresh.id(), fold_nodes(taken), old.id()),
            {advice::preview_amendment()});
      }
    }
  }
}

// A map that is edited beyond recognition counts as a new item, so its change would run a second time.
void check_items(const Moves& moves) {
  for (const auto& [step, edits] : moves.items) {
    if (edits.lost.empty()) continue;
    refuse(
        fmt::format("step {} has run for the item {}, which would now count as a new item and run again. If it has a "
                    "new `name`, say so with --rename OLD=NEW; if it is really gone, amend its removal first",
                    step, edits.lost.front()),
        {advice::preview_amendment()});
  }
}

// A host keeps its claims under the name that it had, so a run could not attach under another.
void check_hosts(const State& state, const Moves& moves) {
  for (const auto& [seq, attempt] : state.attempts) {
    for (const auto& host : attempt.start.hosts) {
      if (attempt.start.effect == Effect::read || !moves.names.hosts.contains(host)) continue;
      refuse(fmt::format("step {} may still be running on {}. Give the host that name back until the step has ended",
                         attempt.step, host),
             {advice::status()});
    }
  }
}

// Nothing would show that the phase is the same one under other names.
void check_rejections(const State& state, const Moves& moves, const std::string& amender) {
  for (const auto& id : moves.dropped_phases) {
    for (const auto& [name, rejection] : state.phase(id).sign_off.rejections) {
      const std::string person = present_name(state.roster, rejection.given.act.by);
      if (person.empty() || person == amender) continue;
      refuse(fmt::format("{0} has rejected {1}, which has left the runbook. If it has a new id, say so with --rename "
                         "{1}=NEW. Otherwise {0} must approve it first, or make this amendment",
                         person, id),
             {advice::preview_amendment()});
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
  Names before_moves = review.moves.dropped_phases;
  for (const auto& [from, to] : review.moves.names.phases) before_moves.push_back(from);
  require_seniority_over(state, person, before_moves);
  Names edited;
  for (const PhaseEdits& edits : review.phases) edited.push_back(edits.phase->id());
  require_seniority_over(review.after_moves(authority.situation()).state, person, edited);
}

}  // namespace

void amend(const Authority& authority, const Identities& identities) {
  const Review review = authority.review(identities);
  const Moves& moves = review.moves;
  const std::vector<Change> changes = review.changes();
  if (changes.empty()) return;
  const Decision by = authority.any_owner("amend the migration");
  check_seniority(authority, review, by.person);
  check_steps(review.after_moves(authority.situation()), moves);
  check_splits(review.after_moves(authority.situation()), review);
  check_items(moves);
  check_hosts(authority.state(), moves);
  check_rejections(authority.state(), moves, by.person);
  std::string record = to_json(to_value(RosterRecorded{review.roster})) + to_json(to_value(moves.names));
  for (const PhaseEdits& edits : review.phases) record += digest_of(authority.plan().definition_of(*edits.phase));
  authority.record({"", "", Amended{sha256(record), changes, moves.renamed_steps, moves.dropped_phases, by}});
  record_edits(authority.plan(), authority.recorder(), review);
}

}  // namespace migrate::engine
