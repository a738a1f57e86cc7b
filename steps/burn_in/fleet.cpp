#include "steps/burn_in/fleet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "steps/burn_in/heat.hpp"
#include "steps/burn_in/trace.hpp"

namespace migrate::steps::burn_in {
namespace {

constexpr std::size_t kFewestToCompare = 3;
constexpr std::size_t kMostTraces = 11;
constexpr int kPointsInTrace = 48;

std::string basis_of(const Node& node, const Params& params) {
  return fmt::format("{} on {}", params.text("tool"), node.record.gpus.front().model);
}

double speed_of(const Node& node) {
  std::vector<double> speeds;
  speeds.reserve(node.speeds.size());
  for (const Speed& speed : node.speeds) speeds.push_back(speed.value);
  return median(std::move(speeds));
}

// A controller that was lost while it started the nodes leaves some to start much later.
void judge_overlap(const Nodes& nodes, const Params& params, Done& done) {
  const Duration slack = std::max<Duration>(params.duration("duration") / 10, std::chrono::minutes(10));
  const auto [first, last] = std::ranges::minmax(nodes, {}, &Node::began);
  if (last->began - first->began <= slack) return;
  HostReport(done, "").error(
      fmt::format("the nodes were not under load together: {} began {} after {}", last->name(),
                  format_duration(duration_of(seconds_in(last->began - first->began))), first->name()),
      "Run the step again. Only all nodes at once test the power and the cooling.");
}

// A job runs at the pace of its slowest GPU, so that one is judged.
void judge_speeds(const Nodes& nodes, const Context& context, Done& done, std::vector<Suspect>& suspects) {
  const Params& params = context.params;
  const std::string unit(tool_of(params).unit);
  std::map<std::string, std::vector<double>> speeds;  // by basis
  for (const Node* node : nodes) speeds[basis_of(*node, params)].push_back(speed_of(*node));
  for (const Measurement& earlier : context.standing == nullptr ? std::vector<Measurement>{} : *context.standing) {
    const auto* speed = std::get_if<double>(&earlier.value);
    if (earlier.metric == "speed" && speed != nullptr) speeds[earlier.basis].push_back(*speed);
  }
  std::map<std::string, double> medians;
  for (const auto& [basis, values] : speeds) medians[basis] = median(values);
  for (const Node* node : nodes) {
    HostReport report(done, node->name());
    const std::string basis = basis_of(*node, params);
    done.measurements.push_back({"speed", node->name(), speed_of(*node), unit, node->name(), basis});
    if (speeds.at(basis).size() < kFewestToCompare)
      report.warning("too few nodes are alike for their median to show a slow one",
                     "Compare `speed` with the vendor's figure.");
    const Speed slowest = std::ranges::min(node->speeds, {}, &Speed::value);
    const double usual = medians.at(basis);
    if (slowest.value >= usual * (1 - params.number("tolerance") / 100)) continue;
    const auto& gpus = node->record.gpus;
    const GpuRecord& gpu = gpus[std::min(slowest.gpu.value_or(0), gpus.size() - 1)];
    // Throttling has been named as the cause, and its remedy may be the rack's.
    const auto explains_it = [&](const GpuRecord& one) {
      return (!slowest.gpu || &one == &gpu) && one.slowed_percent() > params.number("max_throttled");
    };
    if (std::ranges::any_of(gpus, explains_it)) continue;
    report.error(
        fmt::format(
            "{} is a straggler: {:.0f} {}, {:.0f}% below the fleet's median of {:.0f}, at {:.0f} MHz and {:.0f} W",
            slowest.gpu ? gpu.label() : "the node", slowest.value, unit, 100 * (1 - slowest.value / usual), usual,
            gpu.sustained(&Slice::clock), gpu.sustained(&Slice::power)),
        "Check its power limit and its clock settings. " + quarantine_advice(node->name()));
    suspects.push_back({node, &gpu});
  }
}

// The median of the GPUs at evenly spaced times. Each GPU gives the slice that covers the time, or else its last.
Trace trace_of(std::string name, const std::vector<const GpuRecord*>& gpus, double seconds) {
  Trace trace{std::move(name)};
  for (int point = 1; point <= kPointsInTrace; ++point) {
    const double at = seconds * point / kPointsInTrace;
    const auto middle = [&](double Slice::* field) {
      std::vector<double> values;
      values.reserve(gpus.size());
      for (const GpuRecord* gpu : gpus) {
        const auto covers = [&](const Slice& slice) { return slice.at >= at; };
        values.push_back(*std::find_if(gpu->slices.begin(), gpu->slices.end() - 1, covers).*field);
      }
      return median(std::move(values));
    };
    trace.points.push_back({at, middle(&Slice::temperature), middle(&Slice::clock), middle(&Slice::power)});
  }
  return trace;
}

std::vector<const GpuRecord*> gpus_of(const Nodes& nodes) {
  std::vector<const GpuRecord*> gpus;
  for (const Node* node : nodes)
    for (const GpuRecord& gpu : node->record.gpus) gpus.push_back(&gpu);
  return gpus;
}

void draw(const Nodes& nodes, const Standouts& standouts, bool catching_up, Done& done) {
  const auto all = gpus_of(nodes);
  double seconds = 1;
  for (const GpuRecord* gpu : all) seconds = std::max(seconds, gpu->slices.back().at);
  std::vector<Trace> traces{trace_of(
      "median of " + (nodes.size() == 1 ? nodes.front()->name() : count_of(nodes.size(), "node")), all, seconds)};
  const auto add = [&](const std::string& name, const std::vector<const GpuRecord*>& gpus) {
    if (traces.size() < kMostTraces && std::ranges::count(traces, name, &Trace::name) == 0)
      traces.push_back(trace_of(name, gpus, seconds));
  };
  for (const auto& [rack, its] : standouts.hot_racks) add("rack " + rack, gpus_of(its));
  for (const auto& [node, gpu] : standouts.gpus) add(fmt::format("{} GPU {}", node->name(), gpu->index), {gpu});
  for (const Trace& trace : traces) done.measurements.push_back({"trace", trace.name, text_of(trace.points)});
  // A late node's plot must not take the place of the fleet's.
  done.artifacts.push_back({catching_up ? "plot-" + nodes.front()->name() + ".svg" : "plot.svg", svg_of(traces)});
}

}  // namespace

void judge_fleet(const std::vector<Node>& loaded, const Context& context, Done& done) {
  Nodes nodes;
  for (const Node& node : loaded) {
    nodes.push_back(&node);
    HostReport report(done, node.name());
    report.measure("clock", node.sustained(&Slice::clock));
    report.measure("power", node.sustained(&Slice::power));
  }
  if (nodes.empty()) return;
  const bool catching_up = context.standing != nullptr && !context.standing->empty();
  if (catching_up) {
    HostReport(done, "").note(fmt::format("{} caught up while the others were idle, which does not test the cooling",
                                          count_of(nodes.size(), "node")));
  }
  judge_overlap(nodes, context.params, done);
  Standouts standouts = judge_heat(nodes, context.params, done);
  judge_speeds(nodes, context, done, standouts.gpus);
  draw(nodes, standouts, catching_up, done);
}

}  // namespace migrate::steps::burn_in
