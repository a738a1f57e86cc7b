#include "orchestrator/board/screens/node_verdicts.hpp"

#include "inventory/node_set.hpp"

namespace migrate::board {
namespace {

using namespace engine;

// Of "gpu[01-02]/mlx5_0, gpu07 (speech)".
Names hosts_among(const std::string& subjects) {
  Names hosts;
  for (const std::string_view subject : split_outside_brackets(subjects, " ")) {
    for (const std::string_view nodes : split_outside_brackets(subject.substr(0, subject.find('/')), ",")) {
      if (const auto named = expand_nodes(nodes)) append(hosts, *named);
    }
  }
  return hosts;
}

}  // namespace

std::vector<NodeVerdict> node_verdicts(const View& view, const PhasePlan& phase) {
  std::vector<NodeVerdict> verdicts;
  // Until every step has ended, a value that is missing may only be yet to come.
  const bool may_be_to_come = first_incomplete(view.situation, phase) != nullptr;
  const auto add = [&](const GateDecision& gate, bool by_check) {
    for (const JudgedCriterion& criterion : gate.criteria) {
      for (const JudgedValue& value : criterion.values) {
        const Verdict verdict = value.verdict;
        if (verdict == Verdict::pass || verdict == Verdict::stale || (verdict == Verdict::missing && may_be_to_come))
          continue;
        verdicts.push_back({hosts_among(value.subjects), criterion.id, &value, by_check});
      }
    }
  };
  add(view.gate_of(phase), false);
  if (const FailedCheck* check = view.index.failed_check(phase.id())) add(check->gate, true);
  return verdicts;
}

}  // namespace migrate::board
