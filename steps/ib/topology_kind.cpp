#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/first_error.hpp"
#include "steps/common/host_report.hpp"
#include "steps/ib/cabling.hpp"
#include "steps/ib/identities.hpp"
#include "steps/ib/survey.hpp"
#include "steps/ib/unproven.hpp"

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
  std::size_t unproven = 0;  // of the plan's rows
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
  design.unproven = count_unproven(params.text("plan"));
  return design;
}

// What was discovered from one port, and what the hosts said of their own adapters.
struct Discovery {
  LocalPort port;
  Fabric fabric;
  std::string errors;
  Identities identities;
  std::set<std::string> identified_hosts;  // by host_key()
};

// The adapters that a plan gives by GUID. Such a node has one cable, where a switch has many.
std::set<std::string> adapters_by_guid(const CablePlan& plan, const Fabric& fabric) {
  std::map<std::string, std::size_t> cables;
  for (const auto& cable : plan)
    for (const auto* end : {&cable.near, &cable.far}) ++cables[end->node];
  std::set<std::string> adapters;
  for (const auto& [node, count] : cables) {
    const auto guid = guid_in(node);
    if (guid && (fabric.nodes.contains(*guid) ? !fabric.nodes.at(*guid).is_switch() : count == 1))
      adapters.insert(node);
  }
  return adapters;
}

CablingFaults compare(const Params& params, const Discovery& discovery, const NodeNames& names, const CablePlan& plan) {
  std::map<std::string, std::string> selected;
  for (const auto* host : params.hosts("nodes")) selected[host_key(host->name)] = host->name;
  auto unplanned = selected;
  auto unaccounted = selected;  // any adapter that the plan gives by GUID may be one of theirs
  for (const auto& host : discovery.identified_hosts) unaccounted.erase(host);
  for (const auto& cable : plan) {
    for (const auto* end : {&cable.near, &cable.far}) {
      if (const auto adapter = names.adapter(end->node)) unplanned.erase(host_key(adapter->host));
      if (const auto adapter = adapter_name(end->node)) unaccounted.erase(host_key(adapter->host));
    }
  }
  const auto by_guid = adapters_by_guid(plan, discovery.fabric);
  const auto is_adapter = [&](const PlannedEnd& end) { return adapter_name(end.node) || by_guid.contains(end.node); };
  const auto is_selected = [&](const PlannedEnd& end) {
    const auto adapter = names.adapter(end.node);
    return adapter ? selected.contains(host_key(adapter->host)) : by_guid.contains(end.node) && !unaccounted.empty();
  };
  auto faults = compare_with_plan(discovery.fabric, names, plan, [&](const Cable& cable) {
    const bool joins_switches = !is_adapter(cable.near) && !is_adapter(cable.far);
    return !params.has("nodes") || joins_switches || is_selected(cable.near) || is_selected(cable.far);
  });
  // Otherwise a plan that spells the hosts differently would make all of their cables optional.
  Names hosts;
  for (const auto& [key, host] : unplanned) hosts.push_back(host);
  if (!hosts.empty()) {
    faults.insert(
        faults.begin(),
        {Type::unnamed, 0, fmt::format("the plan has no cable for {}", fold_nodes(hosts)),
         "Name their adapters in the `plan` as 'HOST DEVICE', or by the node GUIDs that ibstat shows there."});
  }
  return faults;
}

void note_presumed(CablingFaults& faults, HostReport& report) {
  Names adapters;
  for (const auto& fault : faults)
    if (fault.type == Type::presumed) adapters.push_back(fault.message);
  std::erase_if(faults, [](const CablingFault& fault) { return fault.type == Type::presumed; });
  if (!adapters.empty())
    report.note("known only by the switch port, since the description does not name the device: " +
                join(abridged(adapters, kMostSilentPorts), ", "));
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

// A fabric always matches a plan that was drawn from it, however it is cabled.
void report_unproven(std::size_t cables, bool allowed, HostReport& report) {
  report.count("unproven_links", cables);
  if (cables == 0) return;
  const std::string message =
      fmt::format("the plan has {} drawn from the fabric itself, so a match proves nothing", count_of(cables, "cable"));
  if (allowed) return report.warning(message, "Someone must check them against the design, and sign the plan off.");
  report.error(message,
               "Check each against the design and clear its mark. Or set `allow_unproven: true`, where the gate then "
               "has the plan signed off.");
}

Done judge(const Context& context, const Design& design, const Discovery& discovery) {
  const Fabric& fabric = discovery.fabric;
  Done done;
  HostReport report(done, context.hosts.front()->name);
  const NodeNames names(fabric, discovery.identities);
  report.measure("device", discovery.port.name());
  if (discovery.port != design.port) {
    report.warning(
        fmt::format("the host's first port is on another fabric; the plan's is behind {}", discovery.port.name()),
        fmt::format("Set `device: {}`, so that every check looks at this fabric.", discovery.port.name()));
  }
  report.count("nodes", fabric.nodes.size());
  report.count("switches", fabric.count(Node::Type::switch_));
  report.count("adapters", fabric.count(Node::Type::adapter));
  report.count("links", fabric.cables().size());
  report_silence(discovery.errors, fabric, names, report);
  CablingFaults faults;
  if (!design.plan.empty()) {
    faults = compare(context.params, discovery, names, design.plan);
    note_presumed(faults, report);
    count_faults(faults, "missing_links", Type::missing, report);
    count_faults(faults, "extra_links", Type::extra, report);
    count_faults(faults, "misplaced_links", Type::misplaced, report);
    count_faults(faults, "degraded_links", Type::degraded, report);
    report_unproven(design.unproven, context.params.flag("allow_unproven"), report);
  }
  if (!design.rails.empty()) {
    const auto misaligned = misaligned_rails(fabric, names, design.rails);
    append(faults, misaligned);
    count_faults(faults, "misaligned_adapters", Type::misaligned, report);
  }
  report_faults(faults, context.params.flag("allow_extra"), done, report);
  if (context.params.flag("write_plan") && first_error(done.findings) == nullptr) {
    warn_of_slow_links(fabric, names, report);
    done.artifacts.push_back({"cables.csv", write_cable_plan(fabric, names)});
  }
  return done;
}

Result<Discovery> read_discovery(const CommandResult& result, const LocalPort& port) {
  const Survey survey(result);
  auto fabric = survey.read("ibnetdiscover", port, read_ibnetdiscover);
  if (!fabric) return fabric.error();
  return Discovery{port, std::move(*fabric), survey.find("ibnetdiscover", port)->err};
}

bool has_planned_switch(const Fabric& fabric, const CablePlan& plan) {
  const NodeNames names(fabric);
  const auto is_switch = [&](const PlannedEnd& end) {
    return std::ranges::any_of(names.find(end.node), [&](Guid guid) { return fabric.nodes.at(guid).is_switch(); });
  };
  return std::ranges::any_of(plan, [&](const Cable& cable) { return is_switch(cable.near) || is_switch(cable.far); });
}

// The tools start from the host's first active port, which may be on a storage fabric or on a B200's own NVLink
// switches. This tries its other ports until one leads to a switch of the plan.
std::optional<Round> seek_planned_fabric(const Context& context, const CablePlan& plan, Discovery& discovery) {
  const auto& host = context.hosts.front()->name;
  const auto* listing = context.results.find(host, "adapters");
  if (listing == nullptr) return Round{{survey_command("adapters", host, {LocalPort()}, {"ibstat"})}};
  const auto ports = Survey(*listing).read("ibstat", LocalPort(), read_ibstat);
  if (!ports) return std::nullopt;
  for (const auto& status : *ports) {
    if (status.link_layer != "InfiniBand" || status.physical_state != "LinkUp") continue;
    const auto named = parse_ports({status.port.name()});
    if (!named) continue;
    const std::string key = fmt::format("discover-{}-{}", status.port.device, status.port.number);
    const auto* result = context.results.find(host, key);
    if (result == nullptr) return Round{{survey_command(key, host, *named, {"ibnetdiscover"})}};
    if (auto other = read_discovery(*result, named->front()); other && has_planned_switch(other->fabric, plan)) {
      discovery = std::move(*other);
      break;
    }
  }
  return std::nullopt;
}

std::optional<Round> identify_adapters(const Context& context, const CablePlan& plan, Discovery& discovery) {
  const Names selected = names_of(context.params.hosts("nodes"));
  Round round;
  for (const auto& host : hosts_to_ask({selected.begin(), selected.end()}, discovery.fabric, plan)) {
    const auto* result = context.results.find(host, "guids");
    if (result == nullptr) {
      round.commands.push_back(survey_command("guids", host, {LocalPort()}, {"ibstat"}));
      continue;
    }
    const auto ports = Survey(*result).read("ibstat", LocalPort(), read_ibstat);
    if (ports && add_own_adapters(host, *ports, discovery.identities))
      discovery.identified_hosts.insert(host_key(host));
  }
  if (!round.commands.empty()) return round;
  add_numbered_adapters(discovery.fabric, plan, discovery.identities);
  return std::nullopt;
}

Next next(const Context& context) {
  const auto& host = context.hosts.front()->name;
  const auto design = read_design(context.params);
  if (!design) return failure(host, design.error().message, "Correct the step's `with`.");
  const auto* result = context.results.find(host, "discover");
  if (result == nullptr) return Round{{survey_command("discover", host, {design->port}, {"ibnetdiscover"})}};
  auto discovery = read_discovery(*result, design->port);
  if (!discovery) {
    return failure(host, discovery.error().message,
                   remedy_for(discovery.error(),
                              "Check this host's own cable and switch, or name another of its ports in `device`."));
  }
  if (!design->plan.empty() && design->port.device.empty() && !has_planned_switch(discovery->fabric, design->plan))
    if (auto round = seek_planned_fabric(context, design->plan, *discovery)) return std::move(*round);
  if (auto round = identify_adapters(context, design->plan, *discovery)) return std::move(*round);
  return judge(context, *design, *discovery);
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
                 {"allow_unproven", ParamType::flag, "Only warn of rows whose `proof` is unproven", false, false},
                 {"write_plan", ParamType::flag, "Record the discovered fabric as the plan cables.csv", false, false},
                 {"device", ParamType::text,
                  "The port to discover from; by default the first that leads to a switch of the plan"}},
      .metrics = {{"device", "", Better::unknown, "The port that it discovered from, or default"},
                  {"nodes", "", Better::higher, "Switches, adapters and routers discovered"},
                  {"switches", "", Better::higher, "Switch chips discovered"},
                  {"adapters", "", Better::higher, "Channel adapters, with the switches' own aggregation nodes"},
                  {"links", "", Better::higher, "Cables discovered"},
                  {"missing_links", "", Better::lower, "Planned cables that are not there"},
                  {"extra_links", "", Better::lower, "Cables that are not in the plan"},
                  {"misplaced_links", "", Better::lower, "Cables with one end in the wrong port"},
                  {"degraded_links", "", Better::lower, "Links that are narrower or slower than planned"},
                  {"unproven_links", "", Better::lower, "Planned cables that were drawn from the fabric itself"},
                  {"misaligned_adapters", "", Better::lower, "Adapters on another rail's leaf; only with `rails`"}},
      .tested_against = "the real ibnetdiscover on a simulated fabric (ibsim); real captured output of an NDR fabric",
      .next = ib::next,
      .check = ib::check,
      .programs = ib::programs};
}

}  // namespace migrate::steps
