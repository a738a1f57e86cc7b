#include "steps/burn_in/heat.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/host_names.hpp"

namespace migrate::steps::burn_in {
namespace {

constexpr std::int64_t kPowerBrake = 0x80;
constexpr std::array<std::pair<std::int64_t, const char*>, 4> kReasons{{{0x8, "hardware slowdown"},
                                                                        {0x20, "software thermal slowdown"},
                                                                        {0x40, "hardware thermal slowdown"},
                                                                        {kPowerBrake, "power brake"}}};
constexpr const char* kCoolingRemedy =
    "Check the inlet temperature, the airflow or coolant flow, the blanking panels, and the cooling's capacity at full "
    "load. The nodes are not the cause, so replacing them will not help.";

// More than half of the values are at least this, so one hot node of two makes no hot rack.
double lower_median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2];
}

double temperature_of(const Node& node) { return node.sustained(&Slice::temperature); }

double temperature_of(const Nodes& nodes) {
  std::vector<double> values;
  for (const Node* node : nodes) values.push_back(temperature_of(*node));
  return lower_median(std::move(values));
}

double peak_of(const GpuRecord& gpu) {
  return std::ranges::max(gpu.slices, {}, &Slice::max_temperature).max_temperature;
}

std::int64_t reasons_of(const GpuRecord& gpu) {
  std::int64_t reasons = 0;
  for (const Slice& slice : gpu.slices) reasons |= slice.slowdown_reasons;
  return reasons;
}

// "after 42m under load, in 61% of samples (power brake): its clock fell from 1980 to 1110 MHz, at up to 91 C"
std::string describe_throttling(const GpuRecord& gpu) {
  Names reasons;
  for (const auto& [bit, words] : kReasons)
    if ((reasons_of(gpu) & bit) != 0) reasons.emplace_back(words);
  const auto [slowest, fastest] = std::ranges::minmax(gpu.slices, {}, &Slice::clock);
  const Slice* first = gpu.first_slowed();
  return fmt::format("{}, in {:.1f}% of samples ({}): its clock {} {:.0f} MHz, at up to {:.0f} C",
                     first == &gpu.slices.front()
                         ? "from the start"
                         : fmt::format("after {} under load", format_duration(duration_of(first->at))),
                     gpu.slowed_percent(), join(reasons, ", "),
                     slowest.clock < fastest.clock ? fmt::format("fell from {:.0f} to", fastest.clock) : "was",
                     slowest.clock, peak_of(gpu));
}

class HeatJudge {
 public:
  HeatJudge(const Nodes& nodes, const Params& params, Done& done) : nodes_(nodes), params_(params), done_(done) {
    for (const Node* node : nodes)
      racks_[text_variable(*node->host, params.text("rack_variable")).value_or("")].push_back(node);
  }

  Standouts judge() {
    find_hot_racks();
    learn_positions();
    for (const auto& [rack, nodes] : racks_) {
      const auto overheated = std::ranges::count_if(nodes, [&](const Node* node) {
        return std::ranges::any_of(node->record.gpus,
                                   [&](const GpuRecord& gpu) { return throttles(gpu) || is_over_limit(gpu); });
      });
      const bool most_overheat = overheated > 1 && 2 * overheated > std::ssize(nodes);
      const double usual = temperature_of(nodes);
      for (const Node* node : nodes) judge_node(*node, usual, most_overheat || standouts_.hot_racks.contains(rack));
    }
    return std::move(standouts_);
  }

 private:
  bool throttles(const GpuRecord& gpu) const { return gpu.slowed_percent() > params_.number("max_throttled"); }
  bool is_over_limit(const GpuRecord& gpu) const {
    return params_.has("max_temperature") && peak_of(gpu) > params_.number("max_temperature");
  }
  bool is_hot(double excess) const { return excess >= params_.number("hot_by"); }

  void find_hot_racks() {
    std::map<std::string, double> temperatures;
    for (const auto& [rack, nodes] : racks_)
      if (!rack.empty()) temperatures[rack] = temperature_of(nodes);
    if (temperatures.size() < 2) {
      return HostReport(done_, "").note(fmt::format("no racks were compared: the nodes' `{}` names {}",
                                                    params_.text("rack_variable"),
                                                    count_of(temperatures.size(), "rack")));
    }
    for (const auto& [rack, temperature] : temperatures) {
      std::vector<double> others;
      for (const auto& other : temperatures)
        if (other.first != rack) others.push_back(other.second);
      const double usual = lower_median(std::move(others));
      done_.measurements.push_back({.metric = "rack_excess", .subject = rack, .value = temperature - usual});
      const Nodes& nodes = racks_.at(rack);
      if (!is_hot(temperature - usual)) continue;
      Names names;
      for (const Node* node : nodes) names.push_back(node->name());
      const auto message = fmt::format("rack {} is hot: {} held {:.0f} C under load, {:.0f} C above the other racks",
                                       rack, fold_nodes(names), temperature, temperature - usual);
      if (nodes.size() > 1) standouts_.hot_racks[rack] = nodes;
      HostReport(done_, "").warning(
          message, nodes.size() > 1 ? kCoolingRemedy : "With one node in it, the cause may be the rack or that node.");
    }
  }

  // GPUs at the back of a chassis breathe the exhaust of those in front, and are warmer in every node.
  void learn_positions() {
    std::map<std::size_t, std::vector<double>> offsets;
    for (const Node* node : nodes_) {
      const double own = temperature_of(*node);
      for (const GpuRecord& gpu : node->record.gpus)
        offsets[gpu.index].push_back(gpu.sustained(&Slice::temperature) - own);
    }
    for (auto& [index, values] : offsets)
      if (values.size() > 1) usual_offset_[index] = lower_median(std::move(values));
  }

  void judge_node(const Node& node, double rack_temperature, bool rack_is_at_fault) {
    HostReport report(done_, node.name());
    const auto& gpus = node.record.gpus;
    const double own = temperature_of(node);
    const GpuRecord& slowest = *std::ranges::max_element(gpus, {}, &GpuRecord::slowed_percent);
    const GpuRecord& hottest = *std::ranges::max_element(gpus, {}, peak_of);
    report.measure("temperature", own);
    report.measure("max_temperature", peak_of(hottest));
    report.measure("throttled", slowest.slowed_percent());
    const std::string remedy = rack_is_at_fault ? kCoolingRemedy
                                                : "Its neighbours are well, so check its own fans, heat sinks or cold "
                                                  "plates. " +
                                                      quarantine_advice(node.name());
    if (slowest.slowed_percent() > 0) report_throttling(node, slowest, remedy, report);
    if (is_over_limit(hottest) && !throttles(hottest)) {
      report.error(fmt::format("{} reached {:.0f} C under load, above the {} C allowed", hottest.label(),
                               peak_of(hottest), params_.number("max_temperature")),
                   remedy);
      standouts_.gpus.push_back({&node, &hottest});
    }
    if (is_hot(own - rack_temperature)) {
      report.warning(fmt::format("the whole node is hot: {:.0f} C under load, {:.0f} C above its rack", own,
                                 own - rack_temperature),
                     "Check its fans, and what blocks its air or coolant.");
    }
    for (const GpuRecord& gpu : gpus) {
      const double temperature = gpu.sustained(&Slice::temperature);
      if (!usual_offset_.contains(gpu.index) || throttles(gpu)) continue;
      const double excess = temperature - own - usual_offset_.at(gpu.index);
      if (!is_hot(excess)) continue;
      report.warning(fmt::format("{} is hot: {:.0f} C under load, {:.0f} C more than its place in this node explains",
                                 gpu.label(), temperature, excess),
                     "Have its heat sink or cold plate seated again.");
      standouts_.gpus.push_back({&node, &gpu});
    }
  }

  void report_throttling(const Node& node, const GpuRecord& worst, const std::string& heat_remedy, HostReport& report) {
    Names others;
    for (const GpuRecord& gpu : node.record.gpus)
      if (&gpu != &worst && throttles(gpu)) others.push_back(std::to_string(gpu.index));
    const auto message = fmt::format("{} throttled {}{}", worst.label(), describe_throttling(worst),
                                     others.empty() ? "" : "; so did GPU " + join(others, ", "));
    standouts_.gpus.push_back({&node, &worst});
    if (!throttles(worst))
      return report.warning(message, "That is within `max_throttled`, but there is no margin left.");
    report.error(message,
                 (reasons_of(worst) & kPowerBrake) != 0
                     ? "The node pulled the power brake. Check its power supplies, and the rack's feeds at full load."
                     : heat_remedy);
  }

  const Nodes& nodes_;
  const Params& params_;
  Done& done_;
  std::map<std::string, Nodes> racks_;          // "" has the nodes without one
  std::map<std::size_t, double> usual_offset_;  // by GPU index: how much warmer it is than its node's median
  Standouts standouts_;
};

}  // namespace

Standouts judge_heat(const Nodes& nodes, const Params& params, Done& done) {
  return HeatJudge(nodes, params, done).judge();
}

}  // namespace migrate::steps::burn_in
