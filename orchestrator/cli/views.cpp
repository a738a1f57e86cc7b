#include "orchestrator/cli/views.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/report/narrate.hpp"

namespace migrate::cli {
namespace {

using namespace engine;

std::vector<std::pair<HostState, std::string>> node_sets(const Situation& situation, const StepPlan& step) {
  const StepView view(situation, step);
  if (const auto state = view.common_state()) return {{*state, step.selection->folded}};
  std::vector<std::pair<HostState, std::string>> sets;
  for (const auto& [state, hosts] : view.hosts_by_state()) sets.emplace_back(state, fold_nodes(hosts));
  return sets;
}

}  // namespace

std::string title_of(const Phase& phase) {
  return phase.id + (phase.name.empty() ? "" : " (" + phase.name + ")") +
         (phase.title.empty() ? "" : ": " + phase.title);
}

std::vector<report::Row> step_rows(const Situation& situation, const StepPlan& step) {
  std::vector<report::Row> rows;
  for (const auto& [state, hosts] : node_sets(situation, step)) {
    rows.push_back({rows.empty() ? step.id() : "",
                    {word(state), report::style_of(state)},
                    step.manual() == nullptr ? hosts : "by hand: " + step.manual()->by});
  }
  return rows;
}

Value phase_json(const Situation& situation, const PhasePlan& phase, PhaseState state) {
  Value::List steps;
  for (const StepPlan& step : phase.steps) {
    Value::Map hosts;
    for (const auto& [host_state, set] : node_sets(situation, step)) hosts.emplace_back(word(host_state), set);
    steps.emplace_back(Value::Map{{"id", step.id()}, {"hosts", hosts}});
  }
  return Value::Map{{"id", phase.id()},           {"name", phase.phase.name}, {"title", phase.phase.title},
                    {"owner", phase.phase.owner}, {"state", word(state)},     {"steps", steps}};
}

void print_findings(const Situation& situation, const StepPlan& step) {
  constexpr std::size_t kShown = 12;
  std::map<std::pair<steps::Severity, std::string>, Names> lines;
  for (const steps::Finding& finding : StepView(situation, step).findings()) {
    if (finding.severity == steps::Severity::error) continue;
    Names& hosts = lines[{finding.severity, describe(finding)}];
    if (!finding.host.empty()) hosts.push_back(finding.host);
  }
  std::size_t shown = 0;
  for (auto line = lines.rbegin(); line != lines.rend() && shown < kShown; ++line, ++shown) {
    const auto& [severity, text] = line->first;
    print_wrapped(
        fmt::format("{}: {}{}", word(severity), line->second.empty() ? "" : fold_nodes(line->second) + ": ", text), 4,
        severity == steps::Severity::warning ? Style::warning : Style::faint);
  }
  if (lines.size() > kShown)
    print_wrapped(fmt::format("and {} more: migrate audit --step {}", lines.size() - kShown, step.id()), 4);
}

void print_criteria(const std::vector<JudgedCriterion>& criteria, bool details) {
  constexpr std::size_t kShown = 20;
  if (criteria.empty()) return;
  Table table{{"criterion", "verdict", "measured", "required"}};
  for (const JudgedCriterion& criterion : criteria) {
    table.rows.push_back({criterion.id,
                          {word(criterion.verdict), report::style_of(criterion.verdict)},
                          criterion.measured.empty() ? "-" : criterion.measured,
                          std::string(trim(criterion.required))});
  }
  print_table(table, 2);
  for (const JudgedCriterion& criterion : criteria) {
    // What blocks is told with the obstacles; what only warns would otherwise go unsaid.
    if (!details && !holds(criterion.verdict)) continue;
    Table subjects;
    for (const JudgedValue& value : criterion.values) {
      const bool worth_a_line = value.verdict != Verdict::pass || (details && !value.note.empty());
      if (!worth_a_line || subjects.rows.size() == kShown) continue;
      subjects.rows.push_back(
          {{word(value.verdict), report::style_of(value.verdict)}, value.subjects, value.value, value.note});
    }
    if (subjects.rows.empty()) continue;
    print_line("  " + criterion.id + ":");
    print_table(subjects, 4);
  }
}

Value criteria_json(const std::vector<JudgedCriterion>& criteria) {
  Value::List all;
  for (const JudgedCriterion& criterion : criteria) {
    Value::List values;
    for (const JudgedValue& value : criterion.values) {
      values.emplace_back(Value::Map{{"subjects", value.subjects},
                                     {"value", value.value},
                                     {"verdict", word(value.verdict)},
                                     {"note", value.note}});
    }
    all.emplace_back(Value::Map{{"id", criterion.id},
                                {"verdict", word(criterion.verdict)},
                                {"measured", criterion.measured},
                                {"required", criterion.required},
                                {"values", values}});
  }
  return all;
}

}  // namespace migrate::cli
