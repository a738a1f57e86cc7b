#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/host_report.hpp"
#include "steps/ib/cabling.hpp"
#include "steps/ib/survey.hpp"

namespace migrate::steps {
namespace ib {
namespace {

using Type = CablingFault::Type;

constexpr std::size_t kMostFindings = 40;
constexpr std::size_t kMostSilentPorts = 8;

struct Design {
  LocalPort port;
  CablePlan plan;
  std::vector<std::string> rails;
};

Result<Design> read_design(const Params& params) {
  const auto port = local_port(params, "device");
  if (!port) return port.error();
  Design design{*port};
  if (params.has("rails")) {
    const auto rails = local_ports(params, "rails");
    if (!rails) return rails.error();
    if (rails->size() < 2) return Error{"parameter 'rails' needs at least two devices"};
    for (const auto& rail : *rails) design.rails.push_back(rail.device);
  }
  const auto rate = parse_link_rate(params.text("rate"));
  if (params.has("rate") && !rate)
    return Error{fmt::format("parameter 'rate': '{}' is not a rate such as 4xNDR or 400 Gb/s", params.text("rate"))};
  if (!params.has("plan")) {
    if (params.flag("write_plan")) return design;
    return Error{"give a `plan` to compare with, or `write_plan: true` to record a fabric that is known to be good"};
  }
  auto plan = read_cable_plan(params.text("plan"), rate);
  if (!plan) return Error{"the cable plan: " + plan.error().message};
  design.plan = std::move(*plan);
  return design;
}

std::string host_key(std::string_view host) { return to_lower(host.substr(0, host.find('.'))); }

CablingFaults compare(const Params& params, const Fabric& fabric, const NodeNames& names, const CablePlan& plan) {
  std::map<std::string, std::string> unplanned;
  for (const auto* host : params.hosts("nodes")) unplanned[host_key(host->name)] = host->name;
  const auto selected = unplanned;
  auto faults = compare_with_plan(fabric, names, plan, [&](const Cable& cable) {
    const auto adapter = adapter_name(cable.near.node);
    const auto other = adapter_name(cable.far.node);
    return !params.has("nodes") || !adapter || selected.contains(host_key(adapter->host)) ||
           (other && selected.contains(host_key(other->host)));
  });
  // Otherwise a plan that spells the hosts differently would make all of their cables optional.
  for (const auto& cable : plan) {
    for (const auto* end : {&cable.near, &cable.far})
      if (const auto adapter = adapter_name(end->node)) unplanned.erase(host_key(adapter->host));
  }
  std::vector<std::string> hosts;
  hosts.reserve(unplanned.size());
  for (const auto& [key, host] : unplanned) hosts.push_back(host);
  if (!hosts.empty()) {
    faults.insert(faults.begin(), {Type::unnamed, 0, fmt::format("the plan has no cable for {}", fold_nodes(hosts)),
                                   "Name their adapters in the plan as 'HOST DEVICE', or take them out of `nodes`."});
  }
  return faults;
}

// ibnetdiscover leaves out a node that does not answer, and says so only on stderr, by the route to it.
void report_silence(std::string_view errors, const Fabric& fabric, const NodeNames& names, HostReport& report) {
  static const Pattern route(R"(dlid \d+; (0(?:,\d+)+))");
  const auto lines = unanswered_queries(errors);
  if (lines.empty()) return;
  std::set<std::string> ports;
  for (const auto line : lines) {
    const auto found = route.search(line);
    const auto hop = found ? fabric.last_hop((*found)[1]) : std::nullopt;
    if (hop && ports.size() < kMostSilentPorts) ports.insert(describe(fabric, names, *hop));
  }
  report.error(ports.empty() ? fmt::format("a node does not answer: {}", printable(lines.front()))
                             : fmt::format("a mute node: the link is up, but nothing answers behind {}",
                                           join({ports.begin(), ports.end()}, ", ")),
               "Reset the switch or adapter at the other end.");
}

void report_faults(const CablingFaults& faults, bool allow_extra, Done& done, HostReport& report) {
  std::string all;
  std::size_t errors = 0;
  std::size_t warnings = 0;
  for (const auto& fault : faults) {
    all += fmt::format("{}\n  {}\n", fault.message, fault.remedy);
    if (allow_extra && fault.type == Type::extra) {
      if (++warnings <= kMostFindings) report.warning(fault.message, fault.remedy);
    } else if (++errors <= kMostFindings) {
      report.error(fault.message, fault.remedy);
    }
  }
  if (std::max(errors, warnings) > kMostFindings)
    report.note(fmt::format("cabling-faults.txt lists all {} faults", faults.size()));
  if (!faults.empty()) done.artifacts.push_back({"cabling-faults.txt", std::move(all)});
}

void count_faults(const CablingFaults& faults, std::string_view metric, Type type, HostReport& report) {
  std::size_t cables = 0;
  for (const auto& fault : faults) cables += fault.type == type ? fault.cables : 0;
  report.count(metric, cables);
}

// A plan recorded with a bad link in it would bless that link for good.
void warn_of_slow_links(const Fabric& fabric, const NodeNames& names, HostReport& report) {
  std::map<double, std::vector<End>> by_rate;
  for (const auto& end : fabric.cables()) by_rate[fabric.links.at(end).rate.gbps].push_back(end);
  const auto usual = std::ranges::max_element(by_rate, {}, [](const auto& entry) { return entry.second.size(); });
  for (auto slower = by_rate.begin(); slower != usual; ++slower) {
    const auto first = slower->second.front();
    report.warning(
        fmt::format("the plan records {} at {}, slower than most, such as {}", count_of(slower->second.size(), "link"),
                    fabric.links.at(first).rate.spelling, describe(fabric, names, first)),
        "Check that this is by design before you use the plan.");
  }
}

Done judge(const Context& context, const Design& design, const Fabric& fabric, std::string_view errors) {
  Done done;
  HostReport report(done, context.hosts.front()->name);
  const NodeNames names(fabric);
  report.count("nodes", fabric.nodes.size());
  report.count("switches", fabric.count(Node::Type::switch_));
  report.count("adapters", fabric.count(Node::Type::adapter));
  report.count("links", fabric.cables().size());
  report_silence(errors, fabric, names, report);
  CablingFaults faults;
  if (!design.plan.empty()) {
    faults = compare(context.params, fabric, names, design.plan);
    count_faults(faults, "missing_links", Type::missing, report);
    count_faults(faults, "extra_links", Type::extra, report);
    count_faults(faults, "misplaced_links", Type::misplaced, report);
    count_faults(faults, "degraded_links", Type::degraded, report);
  }
  if (!design.rails.empty()) {
    const auto misaligned = misaligned_rails(fabric, names, design.rails);
    append(faults, misaligned);
    count_faults(faults, "misaligned_adapters", Type::misaligned, report);
  }
  report_faults(faults, context.params.flag("allow_extra"), done, report);
  const bool sound = std::ranges::count(done.findings, Severity::error, &Finding::severity) == 0;
  if (context.params.flag("write_plan") && sound) {
    warn_of_slow_links(fabric, names, report);
    done.artifacts.push_back({"cables.csv", write_cable_plan(fabric, names)});
  }
  return done;
}

Next next(const Context& context) {
  const auto& host = context.hosts.front()->name;
  const auto design = read_design(context.params);
  if (!design) return failure(host, design.error().message, "Correct the step's `with`.");
  const auto* result = context.results.find(host, "discover");
  if (result == nullptr) return Round{{survey_command("discover", host, {design->port}, {"ibnetdiscover"})}};
  const Survey survey(*result);
  const auto fabric = survey.read("ibnetdiscover", design->port, read_ibnetdiscover);
  if (!fabric) {
    return failure(
        host, fabric.error().message,
        remedy_for(fabric.error(), "Check this host's own cable and switch, or run the step on another host."));
  }
  return judge(context, *design, *fabric, survey.find("ibnetdiscover", design->port)->err);
}

std::optional<Error> check(const Params& params) {
  const auto design = read_design(params);
  return design ? std::nullopt : std::optional(design.error());
}

Names programs(const Params&) { return {"ibnetdiscover"}; }

}  // namespace
}  // namespace ib

Kind ib_topology_kind() {
  return {
      .name = "ib.topology",
      .summary = "The discovered fabric equals the cable plan: no missing, extra, misplaced, narrow or slow link",
      .scope = Scope::each_host,
      .params = {{"plan", ParamType::file,
                  "The cable plan, in CSV: node, port, peer, peer_port, rate, and optionally label"},
                 {"nodes", ParamType::hosts,
                  "The hosts that must be cabled by now; by default all that the plan names"},
                 {"rate", ParamType::text, "The rate of the plan's rows that give none, such as 4xNDR"},
                 {"rails", ParamType::list,
                  "The compute adapters, such as mlx5_[0-7]; each leaf must carry only one of them"},
                 {"allow_extra", ParamType::flag, "Only warn of links that are not in the plan", false, false},
                 {"write_plan", ParamType::flag, "Record the discovered fabric as the plan cables.csv", false, false},
                 {"device", ParamType::text, "The port to discover from; by default the first active one"}},
      .metrics = {{"nodes", "", Better::higher, "Switches, adapters and routers discovered"},
                  {"switches", "", Better::higher, "Switch chips discovered"},
                  {"adapters", "", Better::higher, "Channel adapters, with the switches' own aggregation nodes"},
                  {"links", "", Better::higher, "Cables discovered"},
                  {"missing_links", "", Better::lower, "Planned cables that are not there"},
                  {"extra_links", "", Better::lower, "Cables that are not in the plan"},
                  {"misplaced_links", "", Better::lower, "Cables with one end in the wrong port"},
                  {"degraded_links", "", Better::lower, "Links that are narrower or slower than planned"},
                  {"misaligned_adapters", "", Better::lower, "Adapters on another rail's leaf; only with `rails`"}},
      .tested_against = "the real ibnetdiscover on a simulated fabric (ibsim); real captured output of an NDR fabric",
      .next = ib::next,
      .check = ib::check,
      .programs = ib::programs};
}

}  // namespace migrate::steps
