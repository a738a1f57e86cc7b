#include "orchestrator/engine/decisions/authority.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "state/event.hpp"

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
           "migrate owners");
  }
  return matching.empty() ? "" : matching.front();
}

}  // namespace

void refuse(std::string message, std::string next) {
  throw Failure(Exit::blocked, std::move(message), std::move(next));
}

void Desk::catch_up() const {
  const Review review = review_edits(situation());
  if (review.needs_amend()) throw Failure(amendment_needed(review));
  // The run keeps the files as it read them, and would pass a gate that knows nothing of an edit recorded now.
  if (caller_.beside_a_run && !review.phases.empty()) {
    refuse(fmt::format("{} has been edited while a run is under way; wait for that run to end",
                       review.phases.front().phase->id()),
           "migrate status --watch");
  }
  record_edits(plan_, journal_, review);
}

Decision Desk::owner_of(const Names& layers, const std::string& to) const {
  const Roster& roster = state().roster;
  const Names allowed = people_of(roster, layers);
  const std::string person = person_behind(roster, allowed, caller_);
  if (person.empty()) {
    const std::string who = caller_.as.empty() ? "the login " + caller_.login : caller_.as;
    const std::string whose = layers.empty() || layers.front().empty() ? "" : " of " + join(layers, " or ");
    refuse(fmt::format("{} may not {}: that takes an owner on record{} ({})", who, to, whose,
                       allowed.empty() ? "nobody is assigned" : join(allowed, ", ")),
           "migrate owners");
  }
  const Identity& identity = roster.people.at(person);
  if (identity.key.empty() && identity.login != caller_.login) {
    refuse(fmt::format("{} has no key, so only the login {} can act as them, and this is {}", person, identity.login,
                       caller_.login),
           "migrate owners");
  }
  if (identity.key.empty() && roster.signatures_required) {
    refuse(fmt::format("this migration requires signatures, and {0} has no key; add it as people.{0}.key", person),
           "migrate amend --reason WHY");
  }
  return {person, caller_.login, caller_.reason, caller_.files, identity.key};
}

Decision Desk::any_owner(const std::string& to) const {
  Names layers;
  for (const auto& [layer, people] : state().roster.layers) layers.push_back(layer);
  return owner_of(layers, to);
}

void Desk::record(Draft decision) const {
  if (!decision_in(decision.record)->key.empty()) caller_.sign(decision);
  journal_.record(std::move(decision));
}

std::string statement_of(const MigrationOpened& migration, const Draft& decision) {
  Record unsigned_record = decision.record;
  Decision& by = *decision_in(unsigned_record);
  by.signature.clear();
  const Value content = to_value(unsigned_record);
  return fmt::format(
      "migrate decision 1\nmigration: {} {}\naction: {}\nphase: {}\nstep: {}\ndigest: {}\nperson: {}\nhead: "
      "{}\ncontent: {}\n",
      migration.name, migration.id, type_of(decision.record), decision.phase, decision.step, content["digest"].text(),
      by.person, by.head, sha256(to_json(content)));
}

}  // namespace migrate::engine
