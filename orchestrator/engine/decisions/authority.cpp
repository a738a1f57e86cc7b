#include "orchestrator/engine/decisions/authority.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/plan/definition.hpp"

namespace migrate::engine {
namespace {

Names people_of(const Roster& roster, const Names& layers) {
  Names people;
  for (const auto& [name, identity] : roster.people) {
    if (std::ranges::any_of(layers, [&, &name = name](const auto& layer) { return owns(roster, name, layer); })) {
      people.push_back(name);
    }
  }
  return people;
}

std::string person_behind(const Roster& roster, const Names& allowed, const Caller& caller) {
  if (!caller.as.empty()) return !has(allowed, caller.as) ? "" : caller.as;
  Names matching = allowed;
  std::erase_if(matching, [&](const auto& name) { return roster.people.at(name).login != caller.login; });
  if (matching.size() > 1) {
    refuse(fmt::format("the login {} stands for {}; say who you are with --as NAME", caller.login,
                       join(matching, " and ")),
           {advice::owners()});
  }
  return matching.empty() ? "" : matching.front();
}

}  // namespace

void refuse(std::string message, std::vector<Advice> next, Cause cause) {
  throw Failure(std::vector{Obstacle{Exit::blocked, std::move(message), std::move(next), cause}});
}

void refuse_if_any(std::vector<Obstacle> obstacles) {
  if (!obstacles.empty()) throw Failure(std::move(obstacles));
}

Review Authority::review(const Identities& identities) const {
  Review review = review_edits(situation(), identities);
  review.leave_out(caller_.busy);
  return review;
}

void Authority::record_free_edits() const {
  const Review review = this->review();
  refuse_if_any(amendment_needed(review));
  // The run keeps the files as it read them, and would pass a gate that knows nothing of an edit recorded now.
  if (caller_.beside_a_run && (!review.phases.empty() || review.moves.any())) {
    refuse(fmt::format("{} has been edited while a run is under way; wait for that run to end",
                       review.phases.empty() ? "the runbook" : review.phases.front().phase->id()),
           {advice::watch_status()});
  }
  record_edits(plan_, recorder_, review);
}

Decision Authority::owner_of(const Names& layers, const std::string& to) const {
  const Roster& roster = state().roster;
  const Names allowed = people_of(roster, layers);
  const std::string person = person_behind(roster, allowed, caller_);
  if (person.empty()) {
    const std::string who = caller_.as.empty() ? "the login " + caller_.login : caller_.as;
    const std::string whose = layers.empty() || layers.front().empty() ? "" : " of " + join(layers, " or ");
    refuse(fmt::format("{} may not {}: that takes an owner on record{} ({})", who, to, whose,
                       allowed.empty() ? "nobody is assigned" : join(allowed, ", ")),
           {advice::owners()});
  }
  const Identity& identity = roster.people.at(person);
  if (identity.key.empty() && identity.login != caller_.login) {
    refuse(fmt::format("{} has no key, so only the login {} can act as them, and this is {}", person, identity.login,
                       caller_.login),
           {advice::owners()});
  }
  if (identity.key.empty() && roster.signatures_required) {
    refuse(fmt::format("this migration requires signatures, and {0} has no key; add it as people.{0}.key", person),
           {advice::amend()});
  }
  return {person, caller_.login, caller_.reason, caller_.files, identity.key};
}

Decision Authority::any_owner(const std::string& to) const {
  Names layers;
  for (const auto& [layer, people] : state().roster.layers) layers.push_back(layer);
  return owner_of(layers, to);
}

void Authority::record(EventDraft decision) const {
  const Decision* by = decision_in(decision.payload);
  MIGRATE_ASSERT(by != nullptr);
  if (!by->key.empty()) caller_.sign(decision);
  MIGRATE_ASSERT(by->key.empty() == by->signature.empty());
  recorder_.record(std::move(decision));
}

void require_seniority(const State& state, const std::string& person, const std::string& layer, Seq recorded) {
  if (owns(state.roster, person, layer) || state.owner_since.at(person) <= recorded) return;
  refuse(fmt::format("{} became an owner after this was put on record, so it takes an owner of {} or an earlier owner",
                     person, layer),
         {advice::owners()});
}

void require_seniority_over(const State& state, const std::string& person, const Names& phases) {
  for (const auto& id : phases) {
    const PhaseRecord& record = state.phase(id);
    if (record.begun()) require_seniority(state, person, owner_in(record.definition), record.first_defined);
  }
}

}  // namespace migrate::engine
