#include "orchestrator/cli/terminal/phase_view.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/json_views.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/report/item_table.hpp"
#include "orchestrator/report/narrate.hpp"

namespace migrate::cli {

using namespace engine;

std::string title_of(const Phase& phase) {
  return phase.id + (phase.name.empty() ? "" : " (" + phase.name + ")") +
         (phase.title.empty() ? "" : ": " + phase.title);
}

std::vector<report::Row> step_rows(const Situation& situation, const StepPlan& step) {
  std::vector<report::Row> rows;
  for (const auto& [state, hosts] : app::node_sets(situation, step)) {
    rows.push_back({rows.empty() ? step.id() : "",
                    {name_of(state), report::style_of(state)},
                    step.manual() == nullptr ? hosts : "by hand: " + step.manual()->by});
  }
  return rows;
}

void print_items(const Situation& situation, const StepPlan& step, std::size_t id_width) {
  const bool did_nothing = step.step.group && report::was_skipped_whole(situation, step);
  const auto standings = did_nothing ? std::vector<ItemStanding>{} : standings_of(situation, step);
  print(fmt::format("  {:{}}  ", step.group_id(), id_width));
  if (standings.empty()) print(StepView(situation, step).complete() ? "skipped" : "no items yet", Style::faint);
  for (const report::Cell& cell : report::item_counts(standings)) print(cell.text, cell.style);
  print_line();
  if (!standings.empty()) print_table({{}, report::item_rows(standings)}, 4);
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
        fmt::format("{}: {}{}", name_of(severity), line->second.empty() ? "" : fold_nodes(line->second) + ": ", text),
        4, severity == steps::Severity::warning ? Style::warning : Style::faint);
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
                          {name_of(criterion.verdict), report::style_of(criterion.verdict)},
                          criterion.measured.empty() ? "-" : criterion.measured,
                          std::string(trim(criterion.required))});
  }
  print_table(table, 2);
  for (const JudgedCriterion& criterion : criteria) {
    // What blocks is told with the obstacles; what only warns would otherwise go unsaid.
    if (!details && !is_met(criterion.verdict)) continue;
    Table subjects;
    for (const JudgedValue& value : criterion.values) {
      const bool worth_a_line = value.verdict != Verdict::pass || (details && !value.note.empty());
      if (!worth_a_line || subjects.rows.size() == kShown) continue;
      subjects.rows.push_back(
          {{name_of(value.verdict), report::style_of(value.verdict)}, value.subjects, value.value, value.note});
    }
    if (subjects.rows.empty()) continue;
    print_line("  " + criterion.id + ":");
    print_table(subjects, 4);
  }
}

void print_notice(const Obstacle& notice) {
  print_wrapped(notice.message + ":", 0, Style::warning);
  for (const Advice& advice : notice.next) print_line("  " + command_line(advice));
}

void print_kept_changes(const std::vector<KeptChange>& kept) {
  for (const KeptChange& change : kept) print_notice(notice_of(change));
}

}  // namespace migrate::cli
