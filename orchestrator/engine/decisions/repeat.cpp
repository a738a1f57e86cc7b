#include "orchestrator/engine/decisions/repeat.hpp"

#include <fmt/core.h>

#include "base/pattern.hpp"
#include "orchestrator/engine/readiness/item_standing.hpp"
#include "orchestrator/engine/readiness/status.hpp"

namespace migrate::engine {
namespace {

void require_new_label(const State& state, const std::string& label) {
  static const Pattern plain(R"(\A[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}\z)");
  if (!plain.found_in(label)) {
    throw Failure(Exit::usage,
                  fmt::format("'{}' cannot label a round; use up to 64 letters, digits, '.', '_' and '-'", label),
                  advice::status());
  }
  if (label == kFirstRound || std::ranges::find(state.rounds, label, &Round::label) != state.rounds.end()) {
    refuse(
        fmt::format("there has been a round called {}. The hosts keep their claims by label, so choose another", label),
        {advice::status()});
  }
}

// By the record, not the files: those may say already what the next round is to do.
void require_round_over(const Situation& situation) {
  const State& state = situation.state;
  const auto unfinished = [](const std::string& id) {
    refuse(fmt::format("{} has neither passed nor been rolled back, so the runbook cannot begin anew", id),
           {advice::status()});
  };
  if (std::ranges::none_of(state.phases, [](const auto& phase) { return phase.second.begun(); })) {
    refuse("no phase has been run in this round, so there is nothing to repeat", {advice::status()});
  }
  for (const auto& [id, record] : state.phases) {
    if (record.rolling_back() || (record.begun() && !record.passed() && !record.rolled_back())) unfinished(id);
  }
  const auto is_rolled_back = [&](const PhasePlan* phase) { return state.phase(phase->id()).rolled_back(); };
  std::set<const PhasePlan*> closed;  // that this round will not pass
  const auto is_closed = [&](const PhasePlan* phase) { return closed.contains(phase); };
  for (const PhasePlan& phase : situation.plan.phases()) {
    if (!state.phase(phase.id()).passed()) {
      const bool is_cut_off =
          std::ranges::any_of(phase.before, is_closed) || std::ranges::any_of(phase.waits_for, is_closed);
      const bool is_new = !state.roster.phase_owners.contains(phase.id());
      if (!is_rolled_back(&phase) && !is_cut_off && !is_new) unfinished(phase.id());
      closed.insert(&phase);
    }
    std::vector<Obstacle> left =
        is_rolled_back(&phase) ? undos_left(situation, phase) : unfinished_item_rollbacks(situation, phase);
    if (!left.empty())
      refuse("a new round would forget what is left to undo: " + left.front().message, left.front().next);
  }
  for (const auto& [id, attempt] : state.attempts) {
    refuse(fmt::format("step {} may still be running", attempt.step),
           {advice::abort(), advice::resolve(attempt.step, attempt.start.hosts)});
  }
}

}  // namespace

void repeat(const Authority& authority, const std::string& label, const std::string& head) {
  require_new_label(authority.state(), label);
  require_round_over(authority.situation());
  const Decision by = authority.any_owner("begin the runbook anew");
  Names phases;
  for (const auto& [id, record] : authority.state().phases) phases.push_back(id);
  require_seniority_over(authority.state(), by.person, phases);
  authority.record({"", "", Repeated{label, head, by}});
}

}  // namespace migrate::engine
