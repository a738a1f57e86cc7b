#include "orchestrator/report/awaited.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/engine/readiness/start_check.hpp"

namespace migrate::report {
namespace {

using namespace engine;
using Act = Awaited::Act;

class PhaseWaits {
 public:
  PhaseWaits(const Situation& situation, const Roster& roster, const PhasePlan& phase, const PhaseStatus& status)
      : situation_(situation), roster_(roster), phase_(phase), status_(status) {}

  std::vector<Awaited> find() {
    add_steps();
    add_criteria();
    add_rejections();
    add_approvals();
    return std::move(found_);
  }

 private:
  Names people_of(const std::string& layer) const {
    const auto found = roster_.layers.find(layer);
    return found == roster_.layers.end() ? Names{} : found->second;
  }

  bool is_held_by(Cause cause) const {
    return std::ranges::find(status_.obstacles, cause, &Obstacle::cause) != status_.obstacles.end();
  }

  bool is_advised(const Advice& wanted) const {
    const auto is_it = [&](const Advice& advice) { return command_line(advice) == command_line(wanted); };
    return std::ranges::any_of(status_.obstacles,
                               [&](const Obstacle& obstacle) { return std::ranges::any_of(obstacle.next, is_it); });
  }

  void add(Act act, const std::string& id, const std::string& layer, std::string_view what, bool holds_up = true) {
    found_.push_back({act, &phase_, id, layer, people_of(layer), std::string(trim(what)), holds_up});
  }

  void add_steps() {
    for (const StepPlan& step : phase_.steps) {
      if (step.manual() != nullptr && is_advised(advice::attest(phase_.id(), step.id())))
        add(Act::attest, step.id(), step.manual()->by, step.manual()->instructions);
      if (step.step.irreversible && is_advised(advice::approve(phase_.id(), step.id()))) {
        add(Act::approve, step.id(), phase_.phase.owner,
            fmt::format("Step {} cannot be undone. {}", step.id(), step.step.title));
      }
    }
  }

  void add_criteria() {
    for (const Criterion& criterion : phase_.criteria()) {
      const auto* wanted = std::get_if<Attestation>(&criterion.test);
      if (wanted == nullptr) continue;
      const CriterionResult result = judge_criterion(situation_, phase_, criterion);
      if (!result.waiting && result.verdict != Verdict::warn) continue;
      add(Act::attest, criterion.id, wanted->by, wanted->statement,
          is_advised(advice::attest(phase_.id(), criterion.id)));
    }
  }

  void add_rejections() {
    for (const auto& [person, rejection] : standing_rejections(situation_.state, phase_)) {
      found_.push_back({Act::approve,
                        &phase_,
                        "",
                        "",
                        {person},
                        fmt::format("{} rejected it: {}", person, rejection->given.act.by.reason)});
    }
  }

  void add_approvals() {
    const bool only_approvals_are_left = is_held_by(Cause::awaits_approval) && !is_held_by(Cause::criterion_missed) &&
                                         !is_held_by(Cause::awaits_attestation) &&
                                         first_incomplete(situation_, phase_) == nullptr;
    if (!only_approvals_are_left) return;
    for (const ApprovalResult& approval : judge_gate(situation_, phase_).approvals) {
      if (approval.complete()) continue;
      const ApprovalRule& rule = *approval.rule;
      add(Act::approve, "", rule.by, fmt::format("The gate needs {}; {} given", describe(rule), approval.given.size()));
      std::erase_if(found_.back().people, [&](const std::string& person) { return !would_count(approval, person); });
    }
  }

  bool would_count(const ApprovalResult& approval, const std::string& person) const {
    const Identity& identity = roster_.people.at(person);
    const Decision who{.person = person, .login = identity.login, .key = identity.key};
    return !(approval.rule->independent && ran_steps(situation_.state, phase_, who)) &&
           std::ranges::none_of(approval.given, [&](const auto& given) { return same_person(given.act.by, who); });
  }

  const Situation& situation_;
  const Roster& roster_;
  const PhasePlan& phase_;
  const PhaseStatus& status_;
  std::vector<Awaited> found_;
};

}  // namespace

std::vector<Awaited> awaited_decisions(const Situation& situation, const std::vector<PhaseStatus>& statuses) {
  const Roster roster = situation.plan.roster();
  std::vector<Awaited> all;
  std::size_t index = 0;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const PhaseStatus& status = statuses.at(index++);
    if (status.state != PhaseState::passed) append(all, PhaseWaits(situation, roster, phase, status).find());
  }
  return all;
}

}  // namespace migrate::report
