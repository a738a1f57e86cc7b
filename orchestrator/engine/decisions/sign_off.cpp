#include <fmt/core.h>

#include <algorithm>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/decisions/decisions.hpp"
#include "orchestrator/engine/log/advice.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"
#include "state/event.hpp"

namespace migrate::engine {
namespace {

void require_open_gate(const Desk& desk, const PhasePlan& phase) {
  if (desk.state().phase(phase.id()).passed) {
    refuse(
        fmt::format("the gate of {} has passed, and stands until `amend`, `redo` or `rollback` reopens it", phase.id()),
        "migrate status");
  }
}

[[noreturn]] void refuse_for(const std::string& message, std::vector<Obstacle> obstacles, const PhasePlan& phase) {
  for (Obstacle& obstacle : obstacles) obstacle.exit = Exit::blocked;
  obstacles.insert(obstacles.begin(), {Exit::blocked, message, obstacles.empty() ? run_again(phase.id()) : ""});
  throw Failure(obstacles);
}

// Refuses unless the phase may run and has come as far as `step`, or to its gate when that is null.
void require_reached(const Desk& desk, const PhasePlan& phase, const StepPlan* step, const std::string& what) {
  const Situation situation = desk.situation();
  if (const auto blocked = blockers(situation, phase, review_edits(situation)); !blocked.empty()) {
    refuse_for(fmt::format("it is too early to {}", what), blocked, phase);
  }
  if (step != nullptr && StepView(situation, *step).complete()) {
    refuse(fmt::format("step {} has already ended", step->id()), run_again(phase.id()));
  }
  if (const StepPlan* behind = first_incomplete(situation, phase); behind != step) {
    refuse_for(fmt::format("it is too early to {}: step {} has not ended", what, behind->id()),
               desk.state().phase(phase.id()).begun ? step_obstacles(situation, *behind) : std::vector<Obstacle>{},
               phase);
  }
  put_on_record(desk.plan(), desk.journal(), phase);
}

void attest_step(const Desk& desk, const StepPlan& step) {
  const ManualAction& manual = *step.manual();
  const Decision by = desk.owner_of({manual.by}, "attest " + step.id());
  require_reached(desk, step.phase, &step, "attest " + step.id());
  const Secrets none;
  Inputs inputs(desk.situation(), none);
  if (step.step.when) {
    const auto wanted = inputs.holds(*step.step.when, std::string(kLocalHost), {});
    if (!wanted || !*wanted) {
      refuse(wanted ? fmt::format("step {} is skipped: its `when` is false", step.id()) : wanted.error().message,
             run_again(step.phase.id()));
    }
  }
  if (step.step.irreversible && !is_approved(desk.situation(), step)) {
    refuse(
        fmt::format("step {} cannot be undone, and needs the approval of {} first", step.id(), step.phase.phase.owner),
        fmt::format("migrate approve {} --step {} --reason WHY", step.phase.id(), step.id()));
  }
  desk.record({step.phase.id(), step.id(),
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
                "migrate gate " + phase.id());
}

Names approving_layers(const PhasePlan& phase) {
  Names layers;
  for (const ApprovalRule& rule : phase.approval_rules()) {
    if (!has(layers, rule.by)) layers.push_back(rule.by);
  }
  return layers;
}

// Whoever the phase names has a say in stopping it.
Names interested_layers(const Desk& desk, const PhasePlan& phase) {
  Names layers;
  for (const Layer& layer : desk.plan().runbook().owners) {
    if (phase.names_layer(layer.name)) layers.push_back(layer.name);
  }
  return layers;
}

void require_digest(const PhasePlan& phase, const std::string& reviewed, const std::string& digest) {
  constexpr std::size_t kShortest = 8;
  if (reviewed.empty() || (reviewed.size() >= kShortest && digest.starts_with(reviewed))) return;
  refuse(fmt::format("the digest is {}, not {}: the definition, hosts or evidence are not what you reviewed", digest,
                     reviewed),
         "migrate gate " + phase.id());
}

// Why this person's approval would count toward none of the rules, if so.
std::optional<std::string> why_worthless(const Desk& desk, const PhasePlan& phase, const GateResult& gate,
                                         const Decision& by) {
  std::optional<std::string> why;
  for (const ApprovalResult& approval : gate.approvals) {
    if (!owns(desk.state().roster, by.person, approval.rule->by)) continue;
    const auto twin =
        std::ranges::find_if(approval.given, [&](const auto& given) { return same_person(given.act.by, by); });
    if (approval.rule->independent && ran_steps(desk.state(), phase, by)) {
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
Decision approver(const Desk& desk, const PhasePlan& phase, const Names& layers, const std::string& to) {
  const auto& rejections = desk.state().phase(phase.id()).rejections;
  if (!rejections.empty()) {
    Decision by = desk.owner_of(interested_layers(desk, phase), to);
    if (rejections.contains(by.person)) return by;
  }
  return desk.owner_of(layers.empty() ? Names{phase.phase.owner} : layers, to);
}

}  // namespace

void attest(const Desk& desk, const PhasePlan& phase, const std::string& id) {
  const StepPlan* step = desk.plan().find_step(id);
  const bool is_manual = step != nullptr && &step->phase == &phase && step->manual() != nullptr;
  const Criterion* criterion = is_manual ? nullptr : &criterion_named(phase, id, true);
  desk.catch_up();
  require_open_gate(desk, phase);
  if (is_manual) return attest_step(desk, *step);
  const auto* wanted = std::get_if<Attestation>(&criterion->test);
  if (wanted == nullptr) {
    refuse(fmt::format("criterion {} is measured, and nobody's word can stand in for that", id),
           "migrate gate " + phase.id());
  }
  desk.record({phase.id(), "",
               Attested{id, wanted->by, wanted->statement, sha256(criterion->definition), Effect::read,
                        desk.owner_of({wanted->by}, "attest " + id)}});
}

void approve(const Desk& desk, const PhasePlan& phase, const StepPlan* step, const std::string& digest) {
  if (step != nullptr && (&step->phase != &phase || !step->step.irreversible)) {
    throw Failure(Exit::usage, fmt::format("{} is not an irreversible step of {}", step->id(), phase.id()),
                  "migrate plan " + phase.id());
  }
  desk.catch_up();
  require_open_gate(desk, phase);
  const std::string what = step == nullptr ? "approve " + phase.id() : "approve step " + step->id();
  const Decision by = approver(desk, phase, step == nullptr ? approving_layers(phase) : Names{}, what);
  const bool withdraws = desk.state().phase(phase.id()).rejections.contains(by.person);
  require_reached(desk, phase, step, what);
  if (step != nullptr) {
    const std::string actual = step_digest(desk.situation(), *step);
    require_digest(phase, digest, actual);
    return desk.record({phase.id(), step->id(), Approved{actual, by}});
  }
  const GateResult gate = judge_gate(desk.situation(), phase);
  require_digest(phase, digest, gate.digest);
  // Meeting any of these would alter the evidence, and so lapse the approval.
  GateResult unmet = gate;
  std::erase_if(unmet.criteria, [](const CriterionResult& result) {
    return result.waiting && std::holds_alternative<Comparison>(result.criterion->test);
  });
  if (const auto obstacles = criterion_obstacles(desk.situation(), phase, unmet); !obstacles.empty() && !withdraws) {
    refuse_for(fmt::format("it is too early to {}: not every criterion holds", what), obstacles, phase);
  }
  if (const auto why = why_worthless(desk, phase, gate, by); why && !withdraws)
    refuse(*why, "migrate gate " + phase.id());
  desk.record({phase.id(), "", Approved{gate.digest, by}});
}

void reject(const Desk& desk, const PhasePlan& phase) {
  desk.catch_up();
  require_open_gate(desk, phase);
  const Decision by = desk.owner_of(interested_layers(desk, phase), "reject " + phase.id());
  desk.record({phase.id(), "", Rejected{judge_gate(desk.situation(), phase).digest, by}});
}

void waive(const Desk& desk, const PhasePlan& phase, const std::string& id, const std::optional<Names>& hosts) {
  const Criterion& criterion = criterion_named(phase, id, false);
  desk.catch_up();
  require_open_gate(desk, phase);
  const Decision by = desk.owner_of({phase.phase.owner}, "waive " + id);
  const std::string show_gate = "migrate gate " + phase.id();
  if (!criterion.waivable) refuse(fmt::format("criterion {} has `waivable: false`", id), show_gate);
  if (const auto* wanted = std::get_if<Attestation>(&criterion.test)) {
    refuse(fmt::format("criterion {} is the word of {}, which nobody can waive", id, wanted->by),
           fmt::format("migrate attest {} {} --reason WHAT", phase.id(), id));
  }
  for (const MetricName& name : metrics_in(criterion)) {
    if (StepView(desk.situation(), desk.plan().step(name.step)).complete()) continue;
    refuse(fmt::format("a waiver covers only failures that were seen, and step {} has not ended", name.step),
           run_again(phase.id()));
  }
  Waived waived{id, sha256(criterion.definition), {}, by};
  const GateResult gate = judge_gate(desk.situation(), phase);
  for (const CriterionResult& result : gate.criteria) {
    for (const Judgement& judgement : result.judgements) {
      const bool named = !hosts || std::ranges::find(*hosts, judgement.sample.host) != hosts->end();
      if (result.criterion != &criterion || holds(judgement.verdict) || !named) continue;
      waived.values.push_back(
          {judgement.sample.subject, judgement.verdict, text_of(judgement.sample.value), judgement.shortfall});
    }
  }
  if (waived.values.empty()) {
    refuse(fmt::format("criterion {} has no failure to waive{}", id, hosts ? " on " + fold_nodes(*hosts) : ""),
           show_gate);
  }
  desk.record({phase.id(), "", std::move(waived)});
}

}  // namespace migrate::engine
