#include "orchestrator/board/screens/node_colours.hpp"

#include <fmt/core.h>

#include <cmath>
#include <unordered_map>

#include "base/text.hpp"
#include "orchestrator/engine/gate/quantities.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/report/html.hpp"

namespace migrate::board {
namespace {

using namespace engine;

constexpr std::size_t kBands = 5;

template <typename T>
using ByHost = std::unordered_map<std::string, T>;

// A failure stays on show while other steps of the node run or wait.
int gravity(HostState state) {
  static constexpr std::array kRising{HostState::skipped,     HostState::ok,      HostState::undone,
                                      HostState::pending,     HostState::running, HostState::excluded,
                                      HostState::unreachable, HostState::failed,  HostState::unknown};
  return static_cast<int>(std::ranges::find(kRising, state) - kRising.begin());
}

struct Standing {
  HostState state = HostState::skipped;
  std::string where;
};

void worsen(ByHost<Standing>& all, const std::string& host, HostState state, const std::string& where) {
  Standing& standing = all[host];
  if (gravity(state) > gravity(standing.state)) standing = {state, where};
}

// A node may also be an item, or be blamed by a step that runs elsewhere, as an all-reduce does.
void note_step(ByHost<Standing>& all, const Situation& situation, const StepPlan& step) {
  if (step.manual() != nullptr) return;
  const StepView view(situation, step);
  bool has_failed = false;
  for (const auto& [state, hosts] : view.hosts_by_state()) {
    for (const std::string& host : hosts) worsen(all, host, state, step.id());
    has_failed = has_failed || state == HostState::failed;
  }
  for (const steps::Finding& finding : has_failed ? view.findings() : std::vector<steps::Finding>{}) {
    if (finding.severity == steps::Severity::error) worsen(all, finding.host, HostState::failed, step.id());
  }
}

void note_missed_criteria(ByHost<Standing>& all, const Situation& situation, const PhasePlan& phase) {
  if (first_incomplete(situation, phase) != nullptr) return;
  for (const CriterionResult& result : judge_gate(situation, phase).criteria) {
    for (const Judgement& judgement : result.judgements) {
      if (judgement.verdict == Verdict::fail || judgement.verdict == Verdict::missing)
        worsen(all, judgement.sample.host, HostState::failed, "criterion " + result.criterion->id);
    }
  }
}

NodeColour colour_of(HostState state) {
  const std::string word = name_of(state);
  return {word, std::string(report::sign_of(word)), word, is_bad(state) || state == HostState::excluded};
}

NodeColour no_value() { return {"pending", "·", "no value"}; }

NodeColour band(std::size_t index, std::string words) {
  return {fmt::format("band{}", index), std::to_string(index + 1), std::move(words)};
}

void count(NodeColours& colours) {
  for (auto& [colour, nodes] : colours.legend)
    nodes = static_cast<std::size_t>(std::ranges::count(colours.by_host, colour.sign, &NodeColour::sign));
  std::erase_if(colours.legend, [](const auto& entry) { return entry.second == 0; });
}

// Nothing unless most values are numbers, in units that convert. A failed node often prints something else.
std::optional<NodeColours> in_bands(const Samples& samples, const Names& hosts) {
  ByHost<std::pair<double, const Sample*>> worst;
  std::string unit;
  std::size_t others = 0;
  for (const Sample& sample : samples) {
    const auto quantity = quantity_of(sample, unit);
    if (quantity && worst.empty()) unit = quantity->unit;
    const auto number = quantity ? convert(*quantity, unit) : quantity.error();
    if (!number && ++others > samples.size() / 2) return std::nullopt;
    if (!number) continue;
    auto& held = worst.try_emplace(sample.host, *number, &sample).first->second;
    if (sample.better == Better::higher ? *number < held.first : *number > held.first) held = {*number, &sample};
  }
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  for (const auto& [host, value] : worst) {
    least = std::min(least, value.first);
    most = std::max(most, value.first);
  }
  const double width = (most - least) / kBands;
  NodeColours colours;
  for (std::size_t index = 0; index < kBands && !worst.empty(); ++index) {
    const double from = least + width * static_cast<double>(index);
    const std::string range =
        width > 0 ? fmt::format("{:.4g} to {:.4g}", from, from + width) : fmt::format("{:.4g}", from);
    colours.legend.emplace_back(band(index, std::string(trim(range + " " + unit))), 0);
  }
  for (const std::string& host : hosts) {
    const auto found = worst.find(host);
    if (found == worst.end()) {
      colours.by_host.push_back(no_value());
      continue;
    }
    const auto index = width > 0 ? static_cast<std::size_t>((found->second.first - least) / width) : 0;
    colours.by_host.push_back(band(std::min(index, kBands - 1), describe_value(*found->second.second)));
  }
  return colours;
}

NodeColours by_commonness(const Samples& samples, const Names& hosts) {
  ByHost<Names> values;
  for (const Sample& sample : samples) {
    std::string text = shortened(describe_value(sample), 60);
    if (!has(values[sample.host], text)) values[sample.host].push_back(std::move(text));
  }
  std::map<std::string, std::size_t> counts;
  for (const auto& [host, texts] : values) ++counts[join(texts, ", ")];
  Names ranked;
  for (const auto& [text, nodes] : counts) ranked.push_back(text);
  std::ranges::stable_sort(ranked, std::greater<>(), [&](const std::string& text) { return counts.at(text); });
  const bool has_others = ranked.size() > kBands;
  ranked.resize(std::min(ranked.size(), has_others ? kBands - 1 : kBands));
  NodeColours colours;
  for (const std::string& text : ranked) colours.legend.emplace_back(band(colours.legend.size(), text), 0);
  if (has_others) colours.legend.emplace_back(band(kBands - 1, "other values"), 0);
  for (const std::string& host : hosts) {
    const std::string text = values.contains(host) ? join(values.at(host), ", ") : "";
    const auto index = static_cast<std::size_t>(std::ranges::find(ranked, text) - ranked.begin());
    colours.by_host.push_back(values.contains(host) ? band(index, text) : no_value());
  }
  return colours;
}

}  // namespace

NodeColours colours_by_state(const View& view, const Names& hosts, const PhasePlan* only) {
  ByHost<Standing> all;
  for (const PhasePlan& phase : view.plan().phases()) {
    const PhaseRecord& record = view.state().phase(phase.id());
    if (only == nullptr ? !record.begun() : only != &phase) continue;
    if (record.passed()) {
      for (const std::string& host : view.plan().hosts_used_by(phase)) worsen(all, host, HostState::ok, "");
      continue;
    }
    for (const StepPlan& step : phase.steps) note_step(all, view.situation, step);
    note_missed_criteria(all, view.situation, phase);
  }
  for (const auto& [host, since] : view.state().excluded) all[host] = {HostState::excluded};
  NodeColours colours;
  for (const std::string& host : hosts) {
    const auto found = all.find(host);
    const Standing standing = found == all.end() ? Standing{HostState::pending} : found->second;
    NodeColour& colour = colours.by_host.emplace_back(colour_of(standing.state));
    if (!standing.where.empty() && !is_done(standing.state)) colour.words += " in " + standing.where;
  }
  for (const Named<HostState>& state : kEnumNames<HostState>) colours.legend.emplace_back(colour_of(state.value), 0);
  count(colours);
  return colours;
}

NodeColours colours_by_metric(const View& view, const Names& hosts, const MetricName& metric) {
  // What a failed node measured is what people most want to see.
  Samples samples = samples_of(view.situation, metric, Purpose::undoing);
  const std::set<std::string> known(hosts.begin(), hosts.end());
  for (Sample& sample : samples) {
    const std::string named = sample.subject.substr(0, sample.subject.find_first_of("/> "));
    if (known.contains(named)) sample.host = named;
  }
  std::erase_if(samples, [&](const Sample& sample) {
    return !known.contains(sample.host) || trim(text_of(sample.value)).empty();
  });
  auto banded = in_bands(samples, hosts);
  NodeColours colours = banded ? std::move(*banded) : by_commonness(samples, hosts);
  colours.legend.emplace_back(no_value(), 0);
  count(colours);
  return colours;
}

}  // namespace migrate::board
