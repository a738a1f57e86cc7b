#include "orchestrator/engine/gate/gate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/gate/references.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/plan/guards.hpp"

namespace migrate::engine {
namespace {

OrMissing<bool> applies(const Situation& situation, const Criterion& criterion, const std::string& host,
                        const Item& item) {
  static const Secrets none;
  return criterion.when ? References(situation, none).evaluate(*criterion.when, host, item) : OrMissing<bool>(true);
}

// A decision counts only while whoever made it is still on record as that layer's owner, with that key or login.
bool still_stands(const Roster& roster, const Decision& by, const std::string& layer) {
  if (!owns(roster, by.person, layer) || (roster.signatures_required && by.signature.empty())) return false;
  const Identity& identity = roster.people.at(by.person);
  return identity.key == by.key && (!by.key.empty() || identity.login == by.login);
}

// A waiver is its owner's word on what one definition of a step measured.
bool still_stands(const Situation& situation, const PhasePlan& phase, const Dated<Waived>& waiver,
                  const Criterion& criterion) {
  const auto is_edited = [&](const MetricName& name) { return situation.state.step(name.step).last_edit > waiver.seq; };
  return waiver.act.digest == sha256(criterion.definition) && !is_decision_stale(situation, phase, waiver.seq) &&
         still_stands(situation.state.roster, waiver.act.by, phase.phase.owner) &&
         std::ranges::none_of(metrics_in(criterion), is_edited);
}

void apply_waivers(const Situation& situation, const PhasePlan& phase, CriterionResult& result) {
  for (const auto& waiver : situation.state.phase(phase.id()).sign_off.waivers) {
    if (waiver.act.id != result.criterion->id || !still_stands(situation, phase, waiver, *result.criterion)) continue;
    std::map<std::string, const WaivedValue*> by_subject;
    for (const WaivedValue& value : waiver.act.values) by_subject.emplace(value.subject, &value);
    result.decisions.push_back(waiver.seq);
    for (Judgement& judgement : result.judgements) {
      const auto found = by_subject.find(judgement.sample.subject);
      if (is_met(judgement.verdict) || found == by_subject.end() || !covers(*found->second, judgement)) continue;
      judgement.verdict = Verdict::waived;
      judgement.note = fmt::format("{}; waived by {}: {}", judgement.note, waiver.act.by.person, waiver.act.by.reason);
      judgement.old_enough_at.reset();
    }
  }
}

// A rehearsal leaves most changes out, and cannot judge what they would have measured.
bool left_out_of_rehearsal(const Situation& situation, const Comparison& comparison) {
  const auto was_left_out = [&](const MetricName& name) {
    return samples_of(situation, name).empty() &&
           StepView(situation, situation.plan.step(name.step)).hosts_by_state().contains(HostState::skipped);
  };
  return situation.state.migration.rehearsal && std::ranges::any_of(metrics_in(comparison), was_left_out);
}

void judge_comparison(const Situation& situation, const PhasePlan& phase, const Comparison& comparison,
                      CriterionResult& result) {
  const auto& name = std::get<MetricName>(comparison.value);
  result.required = fmt::format("{} {}", name.text(), describe_requirement(comparison));
  const Samples samples = samples_of(situation, name);
  if (!left_out_of_rehearsal(situation, comparison))
    result.judgements = judge_samples(situation, *result.criterion, samples);
  if (result.judgements.empty()) {
    result.verdict = Verdict::not_applicable;
    return;
  }
  apply_waivers(situation, phase, result);
  result.verdict = overall(result.judgements);
  result.measured = describe_values(samples);
  result.waiting = !is_met(result.verdict) && std::ranges::all_of(result.judgements, [](const Judgement& judgement) {
    return is_met(judgement.verdict) || judgement.old_enough_at;
  });
}

void judge_attestation(const Situation& situation, const PhasePlan& phase, const Attestation& wanted,
                       CriterionResult& result) {
  result.required = fmt::format("{} attests: {}", wanted.by, wanted.statement);
  const auto needed = applies(situation, *result.criterion, "", {});
  if (situation.state.migration.rehearsal || (needed && !*needed)) {
    result.verdict = Verdict::not_applicable;
    return;
  }
  if (!needed) {
    result.judgements = {{{}, Verdict::missing, needed.error().message}};
    return;
  }
  result.waiting = true;
  const auto& attestations = situation.state.phase(phase.id()).sign_off.attestations;
  if (const auto found = attestations.find(result.criterion->id); found != attestations.end()) {
    const Dated<Attested>& given = found->second;
    result.measured = fmt::format("{}, {}", describe_signer(given.act.by), format_time(given.time));
    const bool current = given.act.digest == sha256(result.criterion->definition) &&
                         !is_decision_stale(situation, phase, given.seq) &&
                         still_stands(situation.state.roster, given.act.by, wanted.by);
    result.verdict = current ? Verdict::pass : Verdict::stale;
    result.waiting = !current;
    if (current) result.decisions.push_back(given.seq);
  }
  if (result.waiting && result.criterion->warn_only) {
    result.verdict = Verdict::warn;
    result.waiting = false;
  }
}

std::string results_of(const State& state, const std::string& step) {
  const StepRecord& record = state.step(step);
  return fmt::format("step {} {} {}\n", step, record.last_result, record.last_time.time_since_epoch().count());
}

// Where phases run side by side, an exclusion lapses only the approvals that rest on its host.
Seq last_exclusion_for(const Situation& situation, const PhasePlan& phase) {
  if (!situation.plan.runbook().concurrent) return situation.state.last_exclusion;
  Seq last = 0;
  for (const auto& [host, seq] : situation.state.last_exclusion_of) {
    if (situation.plan.hosts_used_by(phase).contains(host)) last = std::max(last, seq);
  }
  return last;
}

std::string found_items(const Situation& situation, const StepPlan& step) {
  std::string text;
  if (!step.list_source()) return text;
  const ItemList items = listed_items(situation.plan, situation.state, step);
  for (const Item& item : *items) text += fmt::format("item {} {}\n", item.since, item.key);
  return text;
}

// Which items there are can change without any result of the phase changing.
std::string items_in(const Situation& situation, const StepPlan& step) {
  std::string text = found_items(situation, step);
  for (const auto& item : left_items(situation.state, step)) text += fmt::format("left {}\n", item);
  for (const StepPlan* sieve : step.sieves) text += results_of(situation.state, sieve->id());
  return text;
}

// A digest names results by their place and time in the log. The hash chain fixes what they say.
std::string digest_preamble(const Situation& situation, const PhasePlan& phase, const std::string& definition) {
  const State& state = situation.state;
  return fmt::format("{} {} {}\nexclusions {}\nvoid {}\n", situation.plan.runbook().name, phase.id(), definition,
                     last_exclusion_for(situation, phase), state.phase(phase.id()).last_rollback);
}

ApprovalResult count_approvals(const State& state, const PhasePlan& phase, const ApprovalRule& rule,
                               const std::string& digest) {
  ApprovalResult result{&rule};
  for (const auto& approval : state.phase(phase.id()).sign_off.approvals) {
    const Decision& by = approval.act.by;
    const bool counts =
        approval.step.empty() && approval.act.digest == digest && still_stands(state.roster, by, rule.by) &&
        !(rule.independent && ran_steps(state, phase, by)) &&
        std::ranges::none_of(result.given, [&](const auto& other) { return same_person(other.act.by, by); });
    if (counts) result.given.push_back(approval);
  }
  return result;
}

}  // namespace

std::vector<Judgement> judge_samples(const Situation& situation, const Criterion& criterion, const Samples& samples,
                                     const std::string& host, const Item& item) {
  const auto needed = applies(situation, criterion, host, item);
  if (!needed) return {{{}, Verdict::missing, needed.error().message}};
  if (!*needed) return {};
  const auto& comparison = std::get<Comparison>(criterion.test);
  const Samples baseline =
      comparison.baseline ? samples_of(situation, comparison.baseline->source, Purpose::baseline) : Samples{};
  auto judgements = compare(comparison, samples, baseline, situation.now);
  for (Judgement& judgement : judgements) {
    if (criterion.warn_only && judgement.verdict == Verdict::fail) judgement.verdict = Verdict::warn;
  }
  return judgements;
}

CriterionResult judge_criterion(const Situation& situation, const PhasePlan& phase, const Criterion& criterion) {
  CriterionResult result{&criterion};
  std::visit(Overloaded{[&](const Comparison& test) { judge_comparison(situation, phase, test, result); },
                        [&](const Attestation& test) { judge_attestation(situation, phase, test, result); }},
             criterion.test);
  return result;
}

GateResult judge_gate(const Situation& situation, const PhasePlan& phase) {
  GateResult gate;
  gate.definition = digest_of(situation.plan.definition_of(phase));
  std::string evidence = digest_preamble(situation, phase, gate.definition);
  for (const StepPlan& step : phase.steps)
    evidence += results_of(situation.state, step.id()) + items_in(situation, step);
  for (const MetricName& name : phase.judged) evidence += results_of(situation.state, name.step);
  for (const Criterion& criterion : phase.criteria()) {
    const CriterionResult& result = gate.criteria.emplace_back(judge_criterion(situation, phase, criterion));
    for (const Seq seq : result.decisions) evidence += fmt::format("decision {}\n", seq);
  }
  gate.digest = sha256(evidence);
  if (situation.state.migration.rehearsal) return gate;
  for (const ApprovalRule& rule : phase.approval_rules()) {
    gate.approvals.push_back(count_approvals(situation.state, phase, rule, gate.digest));
  }
  return gate;
}

JudgedCriterion summarize(const CriterionResult& result) {
  return {result.criterion->id, result.verdict, result.measured, result.required, fold(result.judgements)};
}

GateDecision summarize(const GateResult& gate) {
  GateDecision decision{gate.definition, gate.digest};
  for (const CriterionResult& result : gate.criteria) decision.criteria.push_back(summarize(result));
  for (const ApprovalResult& approval : gate.approvals) {
    for (const auto& given : approval.given) {
      if (has(decision.approvals, given.seq)) continue;
      decision.approvals.push_back(given.seq);
      decision.approved_by.push_back(describe_signer(given.act.by));
    }
  }
  return decision;
}

std::string step_digest(const Situation& situation, const StepPlan& step) {
  std::string evidence = digest_preamble(situation, step.phase, digest_of(situation.plan.definition_of(step.phase)));
  for (const PhasePlan* earlier : step.phase.before) {
    evidence += fmt::format("gate {}\n", situation.state.phase(earlier->id()).sign_off.pass.seq);
  }
  const Names guards = guards_of(step);
  for (const StepPlan& earlier : step.phase.steps) {
    if (&earlier == step.peers.front()) break;
    if (!has(guards, earlier.id())) evidence += results_of(situation.state, earlier.id());
  }
  evidence += found_items(situation, step);
  return sha256(evidence + fmt::format("start {} {}\n", step.id(), situation.state.step(step.id()).last_redo));
}

bool is_approved(const Situation& situation, const StepPlan& step) {
  const std::string digest = step_digest(situation, step);
  return std::ranges::any_of(situation.state.phase(step.phase.id()).sign_off.approvals,
                             [&](const Dated<Approved>& approval) {
                               return approval.step == step.id() && approval.act.digest == digest &&
                                      still_stands(situation.state.roster, approval.act.by, step.phase.phase.owner);
                             });
}

bool ran_steps(const State& state, const PhasePlan& phase, const Decision& who) {
  const auto identity = state.roster.people.find(who.person);
  const auto is_among = [&](const Runners& runners) {
    return runners.people.contains(who.person) || runners.keys.contains(who.key) ||
           runners.logins.contains(who.login) ||
           (identity != state.roster.people.end() && runners.logins.contains(identity->second.login));
  };
  return is_among(state.phase(phase.id()).sign_off.run_by) ||
         std::ranges::any_of(phase.steps, [&](const StepPlan& step) { return is_among(state.step(step.id()).run_by); });
}

bool same_person(const Decision& one, const Decision& other) {
  if (one.person == other.person) return true;
  // Without a key, a login is all that tells people apart.
  return one.key.empty() || other.key.empty() ? one.login == other.login : one.key == other.key;
}

bool owns(const Roster& roster, const std::string& person, const std::string& layer) {
  const auto found = roster.layers.find(layer);
  return found != roster.layers.end() && has(found->second, person);
}

std::string describe_signer(const Decision& decision) {
  return fmt::format("{} ({})", decision.person.empty() ? decision.login : decision.person,
                     decision.signature.empty() ? "unsigned" : "signed");
}

}  // namespace migrate::engine
