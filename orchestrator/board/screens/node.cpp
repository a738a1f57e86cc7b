#include "orchestrator/board/screens/node.hpp"

#include <fmt/core.h>

#include <ranges>

#include "base/text.hpp"
#include "orchestrator/board/screens/node_colours.hpp"
#include "orchestrator/board/screens/nodes.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/report/narrate.hpp"
#include "steps/common/host_names.hpp"

namespace migrate::board {
namespace {

using namespace engine;
using report::Cell;
using report::Style;

constexpr std::size_t kMostValues = 200;

// What one step has to say of a node. It may have run there, or only have spoken of it from another host.
struct StepOnNode {
  std::optional<HostState> state;
  Seq last_news = 0;
  std::vector<Cell> findings;
  std::vector<std::pair<std::string, Markup>> values;
};

bool is_about(const steps::Measurement& measurement, const std::string& host) {
  return measurement.host == host || measurement.subject.substr(0, measurement.subject.find_first_of("/> ")) == host;
}

void add_outcome(StepOnNode& found, const Outcome& outcome, const std::string& host, bool ran_there,
                 const std::string& item) {
  const std::string prefix = item.empty() || item == host ? "" : "(" + shortened(item, 60) + ") ";
  for (const steps::Finding& finding : outcome.findings) {
    if (finding.host != host && !(finding.host.empty() && ran_there)) continue;
    const Style style = finding.severity == steps::Severity::error     ? Style::bad
                        : finding.severity == steps::Severity::warning ? Style::warning
                                                                       : Style::plain;
    found.findings.emplace_back(name_of(finding.severity) + ": " + prefix + describe(finding), style);
  }
  for (const steps::Measurement& measurement : outcome.measurements) {
    if (found.values.size() == kMostValues) return;
    if (!is_about(measurement, host) && (outcome.together || !ran_there)) continue;
    const std::string subject = measurement.subject.substr(measurement.subject.starts_with('/') ? 1 : 0);
    found.values.emplace_back(std::string(trim(prefix + subject + " " + measurement.metric)),
                              shortened(describe_value({measurement}), 200));
  }
}

StepOnNode step_on_node(const View& view, const StepPlan& step, const std::string& host) {
  const StepView results(view.situation, step);
  StepOnNode found;
  for (const Item& item : results.items()) {
    const HostProgress& own = results.progress(host, item.key);
    if (has_result(own) || own.outcome != kNone) {
      const HostState state = results.state_of(own, item);
      found.state = worse_of(found.state.value_or(state), state);
      found.last_news = std::max({found.last_news, own.started, own.ended});
      if (const std::string& reason = reason_of(results.record(), own); !reason.empty() && is_bad(state))
        found.findings.emplace_back(reason, Style::bad);
      add_outcome(found, outcome_of(results.record(), own), host, true, item.key);
      continue;
    }
    std::set<int> seen;
    for (const HostProgress& other : row_of(results.record(), item.key)) {
      if (other.state() != HostState::pending && seen.insert(other.outcome).second)
        add_outcome(found, outcome_of(results.record(), other), host, false, item.key);
    }
  }
  return found;
}

Markup list_of(const std::vector<Cell>& lines) {
  constexpr std::size_t kShown = 30;
  Markup items;
  for (const Cell& line : std::span(lines).first(std::min(lines.size(), kShown))) items += element("li", line);
  if (lines.size() > kShown) items += element("li", fmt::format("and {} more", lines.size() - kShown));
  return items.empty() ? items : element("ul.obstacles", items);
}

// The page asks for the output once it is unfolded, and again when the address changes.
Markup folded_step(const StepPlan& step, const std::string& host, const StepOnNode& found) {
  const std::string address =
      "output?" + query_text({{"step", step.id()}, {"host", host}, {"after", std::to_string(found.last_news)}});
  const bool is_trouble = found.state && is_bad(*found.state);
  Attributes attributes{{"data-key", step.id() + (is_trouble ? " in trouble" : "")}};
  if (is_trouble) attributes.emplace_back("open", "");
  const Cell state = found.state ? Cell(name_of(*found.state), report::style_of(*found.state)) : Cell("ran elsewhere");
  const Markup values =
      found.values.empty() ? "" : element("details", element("summary", "What it measured") + facts(found.values));
  return element("details.group", attributes,
                 element("summary", element("b", step.id()) + " " + badge(state) + " " + step.step.title) + values +
                     element("div", {{"data-load", address}}, {}));
}

void add_missed_criteria(std::vector<Cell>& findings, const View& view, const PhasePlan& phase,
                         const std::string& host) {
  if (view.state().phase(phase.id()).passed() || first_incomplete(view.situation, phase) != nullptr) return;
  for (const CriterionResult& result : judge_gate(view.situation, phase).criteria) {
    for (const Judgement& judgement : result.judgements) {
      if (judgement.sample.host != host || judgement.verdict == Verdict::pass) continue;
      findings.emplace_back(fmt::format("criterion {}, {}: {}", result.criterion->id, name_of(judgement.verdict),
                                        describe(fold({judgement}).front())),
                            report::style_of(judgement.verdict));
    }
  }
}

Markup exclusion_of(const View& view, const std::string& host) {
  const auto since = view.state().excluded.find(host);
  if (since == view.state().excluded.end()) return {};
  const auto event = std::ranges::find(view.history.decisions, since->second, &Event::seq);
  return event == view.history.decisions.end() ? "in an earlier round" : report::narrate(*event);
}

}  // namespace

Markup node_screen(const View& view, const Fields& query) {
  const std::string name(trim(query["host"]));
  const Host* host = view.plan().inventory().find(name);
  if (host == nullptr) {
    return element("h1", "No such node") +
           element("p", fmt::format("The inventory has no host '{}'. ", name) + link_to("nodes", {}, "See them all"));
  }
  std::vector<Cell> findings;
  Markup phases;
  for (const PhasePlan& phase : std::views::reverse(view.plan().phases())) {
    if (!view.state().phase(phase.id()).begun()) continue;
    add_missed_criteria(findings, view, phase, name);
    Markup steps;
    for (const StepPlan& step : phase.steps) {
      const StepOnNode found = step.manual() == nullptr ? step_on_node(view, step, name) : StepOnNode{};
      if (found.state == HostState::skipped) continue;
      if (found.state || !found.findings.empty() || !found.values.empty()) steps += folded_step(step, name, found);
      for (const Cell& finding : found.findings) findings.emplace_back(step.id() + ": " + finding.text, finding.style);
    }
    if (!steps.empty()) phases += element("h3", gate_link(phase.id()) + " " + phase.phase.title) + steps;
  }
  std::ranges::stable_sort(findings, std::greater<>(), &Cell::style);
  const NodeColour colour = colours_by_state(view, {name}, nullptr).by_host.front();
  const std::string rack = steps::text_variable(*host, rack_variable(view.plan())).value_or("");
  return element("h1", name + " " + element("span.badge.node." + colour.css_class, colour.words)) +
         facts({{"Rack", rack.empty() ? Markup() : link_to("nodes", {{"rack", rack}}, rack)},
                {"Excluded", exclusion_of(view, name)},
                {"Audit log", link_to("log", {{"host", name}, {"show", "results"}}, "Its events")}}) +
         section("Findings", list_of(findings), "None.") +
         section("Steps and output", phases, "No step has reached it.");
}

}  // namespace migrate::board
