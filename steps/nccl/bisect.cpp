// Bus bandwidth depends on the number of nodes, so only groups of one size are compared: each round runs equal groups
// side by side, and a node left over by an odd split waits for the last round, where suspects meet good partners.

#include "steps/nccl/bisect.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/common/first_error.hpp"
#include "steps/common/host_names.hpp"
#include "steps/common/host_report.hpp"
#include "steps/nccl/launch.hpp"
#include "steps/nccl/verdict.hpp"

namespace migrate::steps::nccl {
namespace {

struct Group {
  HostList nodes;
  std::optional<double> busbw;
  std::string fault;     // empty for a good group
  bool in_doubt = true;  // may hold a slow node
};

// Three nodes give one pair, because a single node would not use the network.
std::vector<HostList> halves_of(const HostList& nodes) {
  const auto half = static_cast<std::ptrdiff_t>(std::max<std::size_t>(nodes.size() / 2, 2));
  std::vector<HostList> halves{{nodes.begin(), nodes.begin() + half}};
  if (nodes.size() >= kFewestNodes) halves.emplace_back(nodes.begin() + half, nodes.begin() + 2 * half);
  return halves;
}

// Replays the search from its start on each call, and stops at the first round that has no results yet.
class Search {
 public:
  Search(const Context& context, std::optional<double> floor)
      : context_(context), params_(context.params), nodes_(params_.hosts("nodes")), floor_(floor) {}

  Next next(const std::optional<BadRun>& whole) {
    std::vector<Group> groups{{nodes_}};
    if (whole) {
      tested_ = groups = {{nodes_, whole->busbw, whole->fault}};
      rounds_ = 1;
    } else if (auto pending = run(groups)) {
      return *pending;
    }
    if (floor_ && groups.front().fault.empty()) return finish();
    if (nodes_.size() < kFewestNodes) return finish_too_few(groups.front());
    while (groups.front().nodes.size() > 2) {
      if (auto pending = halve(groups)) return *pending;
    }
    if (auto pending = confirm(groups)) return *pending;
    report_faults_between_nodes();
    if (!floor_) report_without_floor();
    return finish();
  }

 private:
  // Runs the groups as one round and judges them. Gives what to do instead, when they cannot be judged yet.
  std::optional<Next> run(std::vector<Group>& groups, std::optional<double> reference = std::nullopt) {
    const auto key = [&](std::size_t index) { return fmt::format("round{}-group{}", rounds_ + 1, index + 1); };
    const std::string& host = context_.hosts.front()->name;
    if (context_.results.find(host, key(0)) == nullptr) {
      Round round;
      for (std::size_t i = 0; i < groups.size(); ++i)
        round.commands.push_back(launch_command(context_, key(i), groups[i].nodes, params_.bytes("size")));
      return round;
    }
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const auto verdict = judge_launch(*context_.results.find(host, key(i)), params_, groups[i].nodes);
      if (verdict.never_ran) return Done{.findings = verdict.findings};
      if (const Finding* error = first_error(verdict.findings)) groups[i].fault = error->message;
      if (!verdict.row) continue;
      groups[i].busbw = verdict.row->busbw;
      done_.measurements.push_back({.metric = rounds_ == 0 ? "busbw" : "group_busbw",
                                    .subject = folded(groups[i].nodes),
                                    .value = verdict.row->busbw,
                                    .basis = verdict.run->basis(params_.bytes("size"))});
    }
    ++rounds_;
    reference_ = reference ? *reference : good_speed(groups);
    for (Group& group : groups) judge_speed(group);
    append(tested_, groups);
    return std::nullopt;
  }

  // The upper quartile: the best of a few, but not the luckiest of hundreds.
  static double good_speed(const std::vector<Group>& groups) {
    std::vector<double> speeds;
    for (const Group& group : groups)
      if (group.fault.empty()) speeds.push_back(*group.busbw);
    std::ranges::sort(speeds, std::greater<>());
    return speeds.empty() ? 0 : speeds[(speeds.size() - 1) / 4];
  }

  bool falls_short(double speed, double reference) const {
    return speed < reference * (1 - params_.number("tolerance") / 100);
  }

  void judge_speed(Group& group) const {
    if (!group.fault.empty()) return;
    const std::string speed = format_number(*group.busbw);
    if (falls_short(*group.busbw, reference_)) {
      group.fault = fmt::format("{} GB/s, {:.0f}% below the {} GB/s of as many good nodes", speed,
                                100 * (1 - *group.busbw / reference_), format_number(reference_));
    } else if (floor_ && *group.busbw < *floor_) {
      group.fault = fmt::format("{} GB/s, below the {} GB/s required", speed, format_number(*floor_));
    }
  }

  // Replaces the groups by those of their halves that need another look.
  std::optional<Next> halve(std::vector<Group>& groups) {
    std::vector<Group> halves;
    for (const Group& group : groups) {
      for (HostList& nodes : halves_of(group.nodes)) halves.push_back({std::move(nodes)});
      if (group.in_doubt && group.nodes.size() % 2 == 1) suspects_.push_back(group.nodes.back());
    }
    if (auto pending = run(halves)) return pending;

    // Two equally slow halves look good beside each other, so only a floor and a bad sibling clear a half.
    const std::size_t per_group = halves.size() / groups.size();
    for (std::size_t i = 0; i < halves.size(); ++i) {
      const bool sibling_is_bad = per_group == 2 && !halves[i ^ 1].fault.empty();
      halves[i].in_doubt = !floor_ || !halves[i].fault.empty() || (groups[i / per_group].in_doubt && !sibling_is_bad);
    }
    // One cleared group goes on as the yardstick; the last round needs all of them as partners.
    bool has_yardstick = false;
    groups.clear();
    for (Group& half : halves) {
      if (half.in_doubt || half.nodes.size() == 2 || !std::exchange(has_yardstick, true))
        groups.push_back(std::move(half));
    }
    return std::nullopt;
  }

  std::optional<Next> confirm(std::vector<Group> pairs) {
    // The fastest pairs give the first partners.
    std::ranges::sort(pairs, {},
                      [](const Group& pair) { return std::pair(-pair.busbw.value_or(0), pair.nodes[0]->name); });
    HostList partners;
    for (const Group& pair : pairs) {
      HostList& side = pair.fault.empty() ? partners : suspects_;
      append(side, pair.nodes);
    }
    if (partners.empty()) {
      HostReport(done_, "").error(
          fmt::format("no pair of nodes passed, so none can be singled out; {}: {}", folded(pairs.front().nodes),
                      pairs.front().fault),
          "Look for what all share: the program, NCCL's settings, the driver, the fabric, or too high a floor.");
      return Done(done_);
    }
    const double good_pair = reference_;
    for (auto suspect = suspects_.begin(); suspect != suspects_.end();) {
      std::vector<Group> trials;
      for (std::size_t i = 0; i < partners.size() && suspect != suspects_.end(); ++i)
        trials.push_back({{*suspect++, partners[i]}});
      if (auto pending = run(trials, good_pair)) return pending;
      for (const Group& trial : trials) {
        if (trial.fault.empty()) {
          partners.push_back(trial.nodes[0]);
        } else {
          blame(trial);
        }
      }
    }
    return std::nullopt;
  }

  void blame(const Group& trial) {
    const std::string& name = trial.nodes[0]->name;
    slow_.push_back(trial.nodes[0]);
    HostReport(done_, "").error(fmt::format("{} is {}: paired with the good node {}: {}", name,
                                            trial.busbw ? "slow" : "at fault", trial.nodes[1]->name, trial.fault),
                                fmt::format("Check {0} with gpu.health, gpu.direct and ib.ports. To go on without it: "
                                            "migrate quarantine {0} --reason WHY",
                                            name));
  }

  // A bad group with nothing bad inside it.
  void report_faults_between_nodes() {
    for (const Group& group : tested_) {
      const auto inside = [&](const Host* node) { return has(group.nodes, node); };
      const auto bad_part = [&](const Group& other) {
        return !other.fault.empty() && other.nodes.size() < group.nodes.size() &&
               std::ranges::all_of(other.nodes, inside);
      };
      if (group.fault.empty() || std::ranges::any_of(slow_, inside) || std::ranges::any_of(tested_, bad_part)) continue;
      const auto middle = group.nodes.begin() + static_cast<std::ptrdiff_t>(group.nodes.size() / 2);
      HostReport(done_, "").error(
          fmt::format("the fault lies between the halves {} and {}: each is good, but together: {}",
                      folded({group.nodes.begin(), middle}), folded({middle, group.nodes.end()}), group.fault),
          "Check the switches, uplinks and routing that join them (ib.topology, ib.counters). If those are sound, "
          "repeat the step: the fault may come and go.");
    }
  }

  void report_without_floor() {
    HostReport report(done_, "");
    report.note("without a floor the nodes are compared only with each other, so a fault in all of them is not seen");
    const Group& whole = tested_[0];
    if (std::ranges::any_of(tested_, [](const Group& group) { return !group.fault.empty(); })) return;
    const double slower_half = std::min(*tested_[1].busbw, *tested_[2].busbw);
    if (!falls_short(*whole.busbw, slower_half)) return;
    report.warning(fmt::format("no node is slow, but all together reach {} GB/s and each half at least {}: a fault may "
                               "lie between the halves {} and {}",
                               format_number(*whole.busbw), format_number(slower_half), folded(tested_[1].nodes),
                               folded(tested_[2].nodes)),
                   "Some loss with size is normal. A floor (at_least) says what all the nodes should reach together.");
  }

  Done finish_too_few(const Group& whole) {
    HostReport(done_, "").error(fmt::format("{} cannot be compared with each other{}", count_of(nodes_.size(), "node"),
                                            whole.fault.empty() ? "" : "; together: " + whole.fault),
                                fmt::format("Add good nodes until there are {}, or use nccl.bandwidth.", kFewestNodes));
    return done_;
  }

  Done finish() {
    HostReport report(done_, "");
    report.count("slow_nodes", slow_.size(), folded(nodes_));
    report.count("rounds", rounds_, folded(nodes_));
    return done_;
  }

  const Context& context_;
  const Params& params_;
  const HostList& nodes_;
  std::optional<double> floor_;
  std::size_t rounds_ = 0;
  double reference_ = 0;  // what a good group of the last round reached
  std::vector<Group> tested_;
  HostList suspects_;
  HostList slow_;
  Done done_;
};

}  // namespace

ParamSpec tolerance_param() {
  return {"tolerance", ParamType::number, "How far a group may fall below good groups of its size", false, 5, "%"};
}

Next bisect(const Context& context, std::optional<double> floor, const std::optional<BadRun>& whole) {
  return Search(context, floor).next(whole);
}

}  // namespace migrate::steps::nccl
