#pragma once

#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/gate/compare.hpp"

namespace migrate::engine {

struct CriterionResult {
  const Criterion* criterion = nullptr;
  Verdict verdict = Verdict::missing;
  bool waiting = false;  // for an attestation or a `min_age`, and for nothing else
  std::string measured;
  std::string required;
  std::vector<Judgement> judgements;
  std::vector<Seq> decisions;  // the attestation or the waivers that count
};

struct ApprovalResult {
  const ApprovalRule* rule = nullptr;
  std::vector<Dated<Approved>> given;  // those that count

  bool complete() const { return given.size() >= static_cast<std::size_t>(rule->count); }
};

struct GateResult {
  std::vector<CriterionResult> criteria;
  std::vector<ApprovalResult> approvals;
  std::string definition;  // digest of the phase's definition
  std::string digest;      // of that, its hosts and its evidence: what an approval is given to
};

// The criteria and approvals as they stand now. Whether the steps are complete is a question for readiness/.
GateResult judge_gate(const Situation& situation, const PhasePlan& phase);

CriterionResult judge_criterion(const Situation& situation, const PhasePlan& phase, const Criterion& criterion);

// Judges `samples` by a criterion's comparison, severity and `when`; empty when it does not apply.
std::vector<Judgement> judge_samples(const Situation& situation, const Criterion& criterion, const Samples& samples,
                                     const std::string& host = {}, const Item& item = {});

JudgedCriterion summarize(const CriterionResult& result);
GateDecision summarize(const GateResult& gate);

// What `approve PHASE --step ID` is given to: the definition, the hosts, and the evidence before that step, or
// before its group.
std::string step_digest(const Situation& situation, const StepPlan& step);
bool is_approved(const Situation& situation, const StepPlan& step);

bool ran_steps(const State& state, const PhasePlan& phase, const Decision& who);
bool same_person(const Decision& one, const Decision& other);
bool owns(const Roster& roster, const std::string& person, const std::string& layer);
std::string describe_signer(const Decision& decision);  // "ana (signed)"

}  // namespace migrate::engine
