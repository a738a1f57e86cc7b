#include "orchestrator/report/figures.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/gate/samples.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/report/narrate.hpp"
#include "orchestrator/report/overview.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::report {
namespace {

using namespace engine;

std::optional<Span> actual_span(const Situation& situation, const PhasePlan& phase, PhaseState state) {
  const PhaseRecord& record = situation.state.phase(phase.id());
  std::optional<Span> span;
  const auto reach = [&](Time time) {
    if (time != Time{}) span = span ? Span{std::min(span->start, time), std::max(span->end, time)} : Span{time, time};
  };
  for (const StepPlan& step : phase.steps) {
    const StepRecord& done = situation.state.step(step.id());
    if (done.began == Time{}) continue;
    reach(done.began);
    reach(done.ended);
  }
  if (record.passed()) reach(record.sign_off.pass.time);
  if (state == PhaseState::running) reach(situation.now);
  return span;
}

struct Estimate {
  Duration total{0};
  bool partial = false;
};

Estimate estimate_of(const Situation& situation, const PhasePlan& phase) {
  Estimate estimate;
  for (const StepPlan& step : phase.steps) {
    estimate.total += estimate_for_all_items(situation, step).value_or(Duration{0});
    estimate.partial = estimate.partial || !step.step.estimate;
  }
  return estimate;
}

std::string describe_plan(const Window& window, const Estimate& estimate) {
  Names lines;
  if (window.start) lines.push_back("from " + format_time(*window.start));
  if (window.end) lines.push_back("until " + format_time(*window.end));
  if (estimate.total > Duration{0})
    lines.push_back(format_duration(estimate.total) + (estimate.partial ? " or more" : ""));
  return lines.empty() ? "no estimate" : join(lines, "\n");
}

bool is_baseline(const Plan& plan, const StepPlan& step) {
  for (const PhasePlan& phase : plan.phases()) {
    for (const Criterion& criterion : phase.criteria()) {
      const auto* test = std::get_if<Comparison>(&criterion.test);
      if (test != nullptr && test->baseline && test->baseline->source.step == step.id()) return true;
    }
  }
  return false;
}

// One series for each item, and for each host that launched a run of its own.
void add_series(Plot& plot, const Samples& samples, const std::string& name, bool baseline) {
  std::map<std::string, std::map<std::uint64_t, double>> lines;
  for (const Sample& sample : samples) {
    const auto* rate = std::get_if<double>(&sample.value);
    const auto bytes = parse_integer(sample.subject.substr(0, sample.subject.find(' ')));
    if (rate == nullptr || !bytes || *bytes <= 0) continue;
    std::string label = name;
    for (const std::string& part : {sample.item, sample.host, std::string(sample.stale ? "stale" : "")})
      label += part.empty() ? "" : ", " + part;
    lines[label][static_cast<std::uint64_t>(*bytes)] = *rate;
  }
  for (const auto& [label, points] : lines) plot.series.push_back({label, baseline, {points.begin(), points.end()}});
}

}  // namespace

Timeline timeline_of(const Situation& situation, const std::vector<PhaseStatus>& statuses) {
  Timeline timeline{{{"Phase", "State", "Planned", "Began", "Ended", "Took"}}};
  std::map<const PhasePlan*, Time> ends;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const PhaseState state = statuses.at(timeline.bars.size()).state;
    const Window window = phase.phase.window.value_or(Window{});
    const Estimate estimate = estimate_of(situation, phase);
    const auto actual = actual_span(situation, phase, state);

    // Without a window, the estimate counts from when the phase began, or else from when it could begin.
    Time start = situation.now;
    for (const PhasePlan* earlier : phase.before) start = std::max(start, ends.at(earlier));
    for (const PhasePlan* earlier : phase.waits_for) start = std::max(start, ends.at(earlier));
    start = window.start.value_or(actual ? actual->start : start);
    const Span planned{std::min(start, window.end.value_or(start)), window.end.value_or(start + estimate.total)};
    ends[&phase] = state == PhaseState::passed ? situation.now : planned.end;

    const bool late = actual && window.end && actual->end > *window.end;
    const Cell status = cell_of(state);
    timeline.table.rows.push_back(
        {phase.id() + (phase.phase.name.empty() ? "" : " " + phase.phase.name), status, describe_plan(window, estimate),
         actual ? format_time(actual->start) : "",
         actual && state == PhaseState::passed ? format_time(actual->end) : "",
         Cell(actual ? format_duration(actual->end - actual->start) + (late ? ", past its window" : "") : "",
              late ? Style::bad : Style::plain)});
    timeline.bars.push_back(
        {planned.end > planned.start ? std::optional(planned) : std::nullopt, actual, status.style});
  }
  return timeline;
}

Grid grid_of(const Situation& situation, const PhasePlan& phase) {
  using Fate = std::vector<std::optional<HostState>>;  // by step
  Grid grid{{{"Hosts", "Count"}}};
  std::map<std::string, Fate> fates;
  for (const StepPlan& step : phase.steps) {
    for (const auto& [state, hosts] : StepView(situation, step).hosts_by_state()) {
      for (const auto& host : hosts) {
        fates.try_emplace(step.manual() == nullptr ? host : "(by hand)", phase.steps.size())
            .first->second[grid.table.header.size() - 2] = state;
      }
    }
    grid.table.header.push_back(without_wave(step.id()));
  }
  std::map<Fate, Names> alike;
  for (const auto& [host, fate] : fates) alike[fate].push_back(host);
  std::map<std::pair<bool, std::string>, Row> rows;
  for (const auto& [fate, hosts] : alike) {
    const bool bad = std::ranges::any_of(fate, [](const auto& state) { return state && is_bad(*state); });
    Row& row = rows[{!bad, hosts.front()}];
    row = {Cell(fold_nodes(hosts), bad ? Style::bad : Style::plain), std::to_string(hosts.size())};
    for (const auto& state : fate) row.push_back(state ? Cell(name_of(*state), style_of(*state)) : Cell(""));
  }
  for (auto& [order, row] : rows) grid.table.rows.push_back(std::move(row));
  return grid;
}

Table troubles_of(const Situation& situation, const PhasePlan& phase) {
  constexpr std::size_t kShown = 12;
  Table table{{"Step", "Outcome", "Hosts", "Why"}};
  for (const StepPlan& step : phase.steps) {
    const StepView view(situation, step);
    std::map<std::pair<std::string, std::string>, std::set<std::string>> troubles;  // "warning" sorts last
    for (const Item& item : view.items()) {
      for (const auto& host : view.hosts_of(item)) {
        const HostProgress& progress = view.progress(host, item.key);
        const HostState state = view.state_of(progress, item);
        const std::string& reason = reason_of(view.record(), progress);
        if (is_bad(state) && !reason.empty()) troubles[{name_of(state), reason}].insert(host);
      }
    }
    for (const steps::Finding& finding : view.findings()) {
      if (finding.severity != steps::Severity::note)
        troubles[{name_of(finding.severity), finding.message}].insert(finding.host);
    }
    std::size_t shown = 0;
    for (auto& [what, hosts] : troubles) {
      if (++shown > kShown) break;
      hosts.erase("");
      table.rows.push_back({step.id(), Cell(what.first, what.first == "warning" ? Style::warning : Style::bad),
                            fold_nodes({hosts.begin(), hosts.end()}), what.second});
    }
    if (troubles.size() > kShown) {
      table.rows.push_back({step.id(), "", "",
                            fmt::format("and {} more: migrate audit --step {}", troubles.size() - kShown, step.id())});
    }
  }
  return table;
}

bool measures_bandwidth(const StepPlan& step) { return step.kind != nullptr && step.kind->name == "nccl.bandwidth"; }

std::optional<Plot> bandwidth_plot(const Situation& situation) {
  Plot plot;
  for (const PhasePlan& phase : situation.plan.phases()) {
    for (const StepPlan& step : phase.steps) {
      if (!measures_bandwidth(step)) continue;
      const bool baseline = is_baseline(situation.plan, step);
      const std::string name = fmt::format("{} ({}{})", step.id(), phase.id(), baseline ? ", the baseline" : "");
      const std::size_t before = plot.series.size();
      add_series(plot, samples_of(situation, {step.id(), "sweep"}, Purpose::baseline), name, baseline);
      // A run that was too slow is the one that people most want to see.
      if (plot.series.size() == before) {
        add_series(plot, samples_of(situation, {step.id(), "sweep"}, Purpose::undoing), name + ", does not count",
                   baseline);
      }
    }
  }
  return plot.series.empty() ? std::nullopt : std::optional(plot);
}

std::vector<BurnInPlot> burn_in_plots(const State& state, const StepPlan& step) {
  if (step.kind == nullptr || step.kind->name != "gpu.burn_in") return {};
  const StepRecord& record = state.step(step.id());
  std::set<int> outcomes;
  for (const auto& [item, by_host] : record.by_item) {
    for (const HostProgress& progress : by_host) {
      if (progress.outcome != kNone && progress.state() != HostState::pending) outcomes.insert(progress.outcome);
    }
  }
  std::vector<BurnInPlot> plots;
  for (const int outcome : outcomes) {
    BurnInPlot plot;
    for (const steps::Measurement& measurement : record.outcomes.at(outcome).measurements) {
      if (measurement.metric != "trace") continue;
      if (auto points = steps::burn_in::read_points(text_of(measurement.value)))
        plot.traces.push_back({measurement.subject, std::move(*points)});
    }
    if (!plot.traces.empty()) plots.push_back(std::move(plot));
  }
  return plots;
}

}  // namespace migrate::report
