#include "orchestrator/engine/decisions/sign_off.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/gate/references.hpp"
#include "orchestrator/engine/plan/definition.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"
#include "orchestrator/engine/readiness/start_check.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::engine {
namespace {

void require_open_gate(const Authority& authority, const PhasePlan& phase) {
  if (authority.state().phase(phase.id()).passed()) {
    refuse(
        fmt::format("the gate of {} has passed, and stands until `amend`, `redo` or `rollback` reopens it", phase.id()),
        {advice::status()});
  }
}

[[noreturn]] void refuse_for(const std::string& message, std::vector<Obstacle> obstacles, const PhasePlan& phase) {
  for (Obstacle& obstacle : obstacles) obstacle.exit = Exit::blocked;
  Obstacle refusal{Exit::blocked, message};
  if (obstacles.empty()) refusal.next = {advice::run(phase.id())};
  obstacles.insert(obstacles.begin(), refusal);
  throw Failure(obstacles);
}

// Refuses unless the phase may run and has come as far as `step`, or to its gate when that is null.
void require_reached(const Authority& authority, const PhasePlan& phase, const StepPlan* step,
                     const std::string& what) {
  const Situation situation = authority.situation();
  if (const auto blocked = blockers(situation, phase, authority.review()); !blocked.empty()) {
    refuse_for(fmt::format("it is too early to {}", what), blocked, phase);
  }
  if (step != nullptr && StepView(situation, *step).complete()) {
    refuse(fmt::format("step {} has already ended", step->id()), {advice::run(phase.id())});
  }
  if (const StepPlan* behind = first_incomplete(situation, phase);
      step == nullptr ? behind != nullptr : !has(step->peers, behind)) {
    refuse_for(
        fmt::format("it is too early to {}: step {} has not ended", what, behind->id()),
        authority.state().phase(phase.id()).begun() ? step_obstacles(situation, *behind) : std::vector<Obstacle>{},
        phase);
  }
  begin_phase(authority.plan(), authority.recorder(), phase);
}

// A phase that has not begun has no definition on record, by which it could be known under another id.
Texts steps_to_know_by(const Authority& authority, const PhasePlan& phase) {
  Texts steps;
  if (authority.state().phase(phase.id()).begun()) return steps;
  for (const StepPlan& step : phase.steps) steps[step.id()] = digest_of_action(step.definition.fields);
  return steps;
}

void attest_step(const Authority& authority, const StepPlan& step) {
  const ManualAction& manual = *step.manual();
  const Decision by = authority.owner_of({manual.by}, "attest " + step.id());
  require_reached(authority, step.phase, &step, "attest " + step.id());
  const Secrets none;
  References references(authority.situation(), none);
  if (step.step.when) {
    const auto wanted = references.evaluate(*step.step.when, std::string(kLocalHost), {});
    if (!wanted || !*wanted) {
      refuse(wanted ? fmt::format("step {} is skipped: its `when` is false", step.id()) : wanted.error().message,
             {advice::run(step.phase.id())});
    }
  }
  if (const auto rejected = rejection_that_stops(authority.state(), step)) throw Failure(std::vector{*rejected});
  if (step.step.irreversible && !is_approved(authority.situation(), step)) {
    refuse(
        fmt::format("step {} cannot be undone, and needs the approval of {} first", step.id(), step.phase.phase.owner),
        {advice::approve(step.phase.id(), step.id())});
  }
  authority.record({step.phase.id(), step.id(),
                    Attested{step.id(), manual.by, manual.instructions, step.digest, step.step.effect, by}});
}

const Criterion& criterion_named(const PhasePlan& phase, const std::string& id, bool or_manual_step) {
  Names ids;
  for (const Criterion& criterion : phase.criteria()) {
    if (criterion.id == id) return criterion;
    ids.push_back(criterion.id);
  }
  for (const StepPlan& step : phase.steps) {
    if (or_manual_step && step.manual() != nullptr) ids.push_back(step.id());
  }
  throw Failure(Exit::usage,
                fmt::format("{} has no criterion{} '{}'.{}", phase.id(), or_manual_step ? " or manual step" : "", id,
                            did_you_mean(id, ids)),
                advice::gate(phase.id()));
}

Names approving_layers(const PhasePlan& phase) {
  Names layers;
  for (const ApprovalRule& rule : phase.approval_rules()) {
    if (!has(layers, rule.by)) layers.push_back(rule.by);
  }
  return layers;
}

// Every layer that the phase names may reject it.
Names interested_layers(const Authority& authority, const PhasePlan& phase) {
  Names layers;
  for (const Layer& layer : authority.plan().runbook().owners) {
    if (phase.names_layer(layer.name)) layers.push_back(layer.name);
  }
  return layers;
}

void require_digest(const PhasePlan& phase, const std::string& reviewed, const std::string& digest) {
  constexpr std::size_t kShortest = 8;
  if (reviewed.empty() || (reviewed.size() >= kShortest && digest.starts_with(reviewed))) return;
  refuse(fmt::format("the digest is {}, not {}: the definition, hosts or evidence are not what you reviewed", digest,
                     reviewed),
         {advice::gate(phase.id())});
}

// Why this person's approval would count toward none of the rules, if so.
std::optional<std::string> why_worthless(const Authority& authority, const PhasePlan& phase, const GateResult& gate,
                                         const Decision& by) {
  std::optional<std::string> why;
  for (const ApprovalResult& approval : gate.approvals) {
    if (!owns(authority.state().roster, by.person, approval.rule->by)) continue;
    const auto twin =
        std::ranges::find_if(approval.given, [&](const auto& given) { return same_person(given.act.by, by); });
    if (approval.rule->independent && ran_steps(authority.state(), phase, by)) {
      why = fmt::format("{} needs an independent approval, and {} or their login ran its steps", phase.id(), by.person);
    } else if (twin != approval.given.end() && twin->act.by.person == by.person) {
      why = fmt::format("{} has already approved this digest", by.person);
    } else if (twin != approval.given.end()) {
      why = fmt::format("{} has already approved with the same {}, and one person counts once", twin->act.by.person,
                        by.key.empty() || twin->act.by.key.empty() ? "login" : "key");
    } else {
      return std::nullopt;
    }
  }
  return why;
}

// Someone who has rejected may always take that back, whatever their approval otherwise counts for.
Decision approver(const Authority& authority, const PhasePlan& phase, const Names& layers, const std::string& to) {
  const Caller& caller = authority.caller();
  for (const auto& [person, rejection] : standing_rejections(authority.state(), phase)) {
    const bool is_caller =
        caller.as.empty() ? authority.state().roster.people.at(person).login == caller.login : caller.as == person;
    if (!is_caller) continue;
    // The rejection may have come with steps from another phase, and this one may name none of their layers.
    const Names interested = interested_layers(authority, phase);
    const auto is_theirs = [&, &person = person](const std::string& layer) {
      return owns(authority.state().roster, person, layer);
    };
    if (std::ranges::none_of(interested, is_theirs)) return authority.any_owner(to);
    if (Decision by = authority.owner_of(interested, to); by.person == person) return by;
  }
  return authority.owner_of(layers.empty() ? Names{phase.phase.owner} : layers, to);
}

}  // namespace

void attest(const Authority& authority, const PhasePlan& phase, const std::string& id) {
  const StepPlan* step = authority.plan().find_step(id);
  if (step == nullptr) step = authority.plan().find_step(in_wave(id, phase.phase.wave));
  const bool is_manual = step != nullptr && &step->phase == &phase && step->manual() != nullptr;
  const Criterion* criterion = is_manual ? nullptr : &criterion_named(phase, id, true);
  authority.record_free_edits();
  require_open_gate(authority, phase);
  if (is_manual) return attest_step(authority, *step);
  const auto* wanted = std::get_if<Attestation>(&criterion->test);
  if (wanted == nullptr) {
    refuse(fmt::format("criterion {} is measured, and nobody's word can stand in for that", id),
           {advice::gate(phase.id())});
  }
  authority.record({phase.id(), "",
                    Attested{id, wanted->by, wanted->statement, sha256(criterion->definition), Effect::read,
                             authority.owner_of({wanted->by}, "attest " + id), steps_to_know_by(authority, phase)}});
}

void approve(const Authority& authority, const PhasePlan& phase, const StepPlan* step, const std::string& digest) {
  if (step != nullptr && (&step->phase != &phase || !step->step.irreversible)) {
    throw Failure(Exit::usage, fmt::format("{} is not an irreversible step of {}", step->id(), phase.id()),
                  advice::plan(phase.id()));
  }
  authority.record_free_edits();
  require_open_gate(authority, phase);
  const std::string what = step == nullptr ? "approve " + phase.id() : "approve step " + step->id();
  const Decision by = approver(authority, phase, step == nullptr ? approving_layers(phase) : Names{}, what);
  const bool withdraws = standing_rejections(authority.state(), phase).contains(by.person);
  // A rejection may be what keeps the phase from its gate.
  if (!withdraws || step != nullptr) require_reached(authority, phase, step, what);
  if (step != nullptr) {
    const std::string actual = step_digest(authority.situation(), *step);
    require_digest(phase, digest, actual);
    return authority.record({phase.id(), step->id(), Approved{actual, by}});
  }
  const GateResult gate = judge_gate(authority.situation(), phase);
  require_digest(phase, digest, gate.digest);
  // It is too early while a criterion is unmet, since meeting it would alter the evidence and lapse the approval.
  // One that only waits for `min_age` alters nothing.
  GateResult unmet = gate;
  std::erase_if(unmet.criteria, [](const CriterionResult& result) {
    return result.waiting && std::holds_alternative<Comparison>(result.criterion->test);
  });
  if (const auto obstacles = criterion_obstacles(authority.situation(), phase, unmet);
      !obstacles.empty() && !withdraws) {
    refuse_for(fmt::format("it is too early to {}: not every criterion holds", what), obstacles, phase);
  }
  if (const auto why = why_worthless(authority, phase, gate, by); why && !withdraws)
    refuse(*why, {advice::gate(phase.id())});
  authority.record({phase.id(), "", Approved{gate.digest, by}});
}

void reject(const Authority& authority, const PhasePlan& phase, const std::string& seen) {
  authority.record_free_edits();
  require_open_gate(authority, phase);
  const Decision by = authority.owner_of(interested_layers(authority, phase), "reject " + phase.id());
  // A run alters the digest faster than anyone can sign, and that is when a rejection matters most.
  const bool is_running = authority.caller().beside_a_run || has(authority.caller().busy, phase.id());
  const std::string digest = is_running && !seen.empty() ? seen : judge_gate(authority.situation(), phase).digest;
  require_digest(phase, seen, digest);
  authority.record({phase.id(), "", Rejected{digest, by, steps_to_know_by(authority, phase)}});
}

void waive(const Authority& authority, const PhasePlan& phase, const std::string& id,
           const std::optional<Names>& hosts) {
  const Criterion& criterion = criterion_named(phase, id, false);
  authority.record_free_edits();
  require_open_gate(authority, phase);
  const Decision by = authority.owner_of({phase.phase.owner}, "waive " + id);
  const std::vector<Advice> show_gate{advice::gate(phase.id())};
  if (!criterion.waivable) refuse(fmt::format("criterion {} has `waivable: false`", id), show_gate);
  if (const auto* wanted = std::get_if<Attestation>(&criterion.test)) {
    refuse(fmt::format("criterion {} is the word of {}, which nobody can waive", id, wanted->by),
           {advice::attest(phase.id(), id)});
  }
  for (const MetricName& name : metrics_in(criterion)) {
    if (StepView(authority.situation(), authority.plan().step(name.step)).complete()) continue;
    refuse(fmt::format("a waiver covers only failures that were seen, and step {} has not ended", name.step),
           {advice::run(phase.id())});
  }
  Waived waived{id, sha256(criterion.definition), {}, by};
  const GateResult gate = judge_gate(authority.situation(), phase);
  for (const CriterionResult& result : gate.criteria) {
    for (const Judgement& judgement : result.judgements) {
      const bool named = !hosts || has(*hosts, judgement.sample.host);
      if (result.criterion != &criterion || is_met(judgement.verdict) || !named) continue;
      waived.values.push_back(as_waived(judgement));
    }
  }
  if (waived.values.empty()) {
    refuse(fmt::format("criterion {} has no failure to waive{}", id, hosts ? " on " + fold_nodes(*hosts) : ""),
           show_gate);
  }
  authority.record({phase.id(), "", std::move(waived)});
}

}  // namespace migrate::engine
