#include "orchestrator/report/worksheet.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/readiness/edits.hpp"

namespace migrate::report {
namespace {

using namespace engine;

Verdict verdict_of(const Situation& situation, const PhasePlan& phase, const Criterion& criterion) {
  const PhaseRecord& record = situation.state.phase(phase.id());
  const auto& recorded = record.sign_off.pass.act.criteria;
  const auto found = std::ranges::find(recorded, criterion.id, &JudgedCriterion::id);
  return record.passed() && found != recorded.end() ? found->verdict
                                                    : judge_criterion(situation, phase, criterion).verdict;
}

void add_attestations(const Situation& situation, const PhasePlan& phase, Responsibility& entry) {
  const auto add = [&](const std::string& id, bool given) {
    (given ? entry.attested : entry.outstanding).push_back(phase.id() + " " + id);
  };
  for (const StepPlan& step : phase.steps) {
    if (step.manual() == nullptr || step.manual()->by != entry.layer.name) continue;
    const StepView view(situation, step);
    if (view.common_state() != HostState::skipped) add(step.id(), view.complete());
  }
  for (const Criterion& criterion : phase.criteria()) {
    const auto* wanted = std::get_if<Attestation>(&criterion.test);
    if (wanted == nullptr || wanted->by != entry.layer.name) continue;
    const Verdict verdict = verdict_of(situation, phase, criterion);
    if (verdict != Verdict::not_applicable) add(criterion.id, verdict == Verdict::pass);
  }
}

Names gaps_in(const Layer& layer, const Runbook& runbook, const Review& review) {
  Names gaps;
  if (layer.people.empty()) gaps.emplace_back("no owner");
  if (has(review.disputed_layers, layer.name)) gaps.emplace_back("differs from the record until amended");
  if (layer.people.empty()) return gaps;
  if (!layer.provider.empty() && layer.escalation.empty()) gaps.emplace_back("no escalation contact at the provider");
  if (!layer.returns.empty() && layer.receiver.empty()) gaps.emplace_back("nobody receives its record");
  const auto receiver = std::ranges::find(runbook.owners, layer.receiver, &Layer::name);
  if (receiver != runbook.owners.end() && receiver->people.empty())
    gaps.push_back(fmt::format("its record goes to {}, which has no owner", layer.receiver));
  return gaps;
}

Cell people_of(const Responsibility& entry) {
  return entry.unowned() ? Cell("nobody", Style::bad) : Cell(join(entry.layer.people, ", "));
}

Cell gaps_of(const Responsibility& entry) {
  return {join(entry.gaps, "; "), entry.unowned() ? Style::bad : Style::warning};
}

std::string attested_by(const Responsibility& entry) {
  const std::size_t all = entry.attested.size() + entry.outstanding.size();
  return all == 0 ? "none asked" : fmt::format("{} of {}", entry.attested.size(), all);
}

}  // namespace

std::vector<Responsibility> worksheet(const Situation& situation) {
  const Runbook& runbook = situation.plan.runbook();
  const Review review = review_edits(situation);
  std::vector<Responsibility> entries;
  for (const PhasePlan& phase : situation.plan.phases()) {
    if (phase.phase.owner.empty())
      entries.push_back({.phases = {phase.id()}, .gaps = {phase.id() + " names no owner"}});
  }
  for (const Layer& layer : runbook.owners) {
    Responsibility entry{.layer = layer, .gaps = gaps_in(layer, runbook, review)};
    for (const PhasePlan& phase : situation.plan.phases()) {
      if (phase.names_layer(layer.name)) entry.phases.push_back(phase.id());
      add_attestations(situation, phase, entry);
    }
    entries.push_back(std::move(entry));
  }
  std::vector<Responsibility> ordered;
  for (const int rank : {0, 1, 2}) {
    for (const Responsibility& entry : entries) {
      if ((entry.unowned() ? 0 : entry.gaps.empty() ? 2 : 1) == rank) ordered.push_back(entry);
    }
  }
  return ordered;
}

Table full_table(const std::vector<Responsibility>& worksheet) {
  Table table{{"Layer", "Title", "Gaps", "Owner", "In the cloud", "Scope", "Provider", "Escalation", "Returns",
               "Receiver", "Phases", "Attested"}};
  for (const Responsibility& entry : worksheet) {
    const Layer& layer = entry.layer;
    table.rows.push_back({layer.name, layer.title, gaps_of(entry), people_of(entry), layer.cloud_owner, layer.scope,
                          layer.provider, layer.escalation, layer.returns, layer.receiver, join(entry.phases, ", "),
                          attested_by(entry)});
  }
  return table;
}

Table brief_table(const std::vector<Responsibility>& worksheet) {
  Table table{{"Layer", "Owner", "In the cloud", "Phases", "Attested", "Gaps"}};
  for (const Responsibility& entry : worksheet) {
    table.rows.push_back({entry.layer.name, people_of(entry), entry.layer.cloud_owner, join(entry.phases, ", "),
                          attested_by(entry), gaps_of(entry)});
  }
  return table;
}

Table duties_table(const std::vector<Responsibility>& worksheet) {
  Table table{{"Layer", "Scope", "Provider, escalation", "Returns", "To"}};
  const auto lines = [](const std::string& first, const std::string& second) {
    return std::string(trim(first + "\n" + second));
  };
  for (const Responsibility& entry : worksheet) {
    const Layer& layer = entry.layer;
    if ((layer.title + layer.scope + layer.provider + layer.escalation + layer.returns + layer.receiver).empty())
      continue;
    table.rows.push_back({layer.name, lines(layer.title, layer.scope), lines(layer.provider, layer.escalation),
                          layer.returns, layer.receiver});
  }
  return table;
}

Value to_value(const std::vector<Responsibility>& worksheet) {
  Value::List all;
  for (const Responsibility& entry : worksheet) {
    const Layer& layer = entry.layer;
    all.emplace_back(Value::Map{{"layer", layer.name},
                                {"title", layer.title},
                                {"people", Value::list_of(layer.people)},
                                {"cloud_owner", layer.cloud_owner},
                                {"scope", layer.scope},
                                {"provider", layer.provider},
                                {"escalation", layer.escalation},
                                {"returns", layer.returns},
                                {"receiver", layer.receiver},
                                {"phases", Value::list_of(entry.phases)},
                                {"attested", Value::list_of(entry.attested)},
                                {"outstanding", Value::list_of(entry.outstanding)},
                                {"gaps", Value::list_of(entry.gaps)}});
  }
  return all;
}

}  // namespace migrate::report
