#include <fmt/core.h>

#include <set>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/first_error.hpp"
#include "steps/common/host_report.hpp"
#include "steps/ib/port_status.hpp"
#include "steps/ib/sminfo.hpp"

namespace migrate::steps {
namespace ib {
namespace {

constexpr std::string_view kFabric = "fabric";
constexpr std::string_view kReadLog =
    "Read the subnet manager's log (OpenSM's is /var/log/opensm.log), then run again.";
constexpr std::string_view kUnlisted =
    "A manager with an SA key, as UFM can have, lists the others only to trusted hosts. Then prove the standby there, "
    "and set `standbys: null`.";

// What one port of one host heard from the manager.
struct View {
  std::string host;
  LocalPort port;
  Result<Manager> manager;
};

std::vector<View> views_of(const Context& context, const PortsByHost& ports, std::string_view key) {
  std::vector<View> views;
  for (const auto* host : context.hosts) {
    const Survey survey(*context.results.find(host->name, key));
    for (const auto& port : ports.at(host->name))
      views.push_back({host->name, port, survey.read("sminfo", port, read_sminfo)});
  }
  return views;
}

Round ask_every_host(const Context& context, const PortsByHost& ports, const std::string& key) {
  Round round;
  for (const auto* host : context.hosts)
    round.commands.push_back(survey_command(key, host->name, ports.at(host->name), {"sminfo"}));
  return round;
}

std::string called(const LocalPort& port) { return port.device.empty() ? "the default port" : port.name(); }

// Gives the ports of a host that share a fault one finding.
class PortFindings {
 public:
  void add(const View& view, PortFault fault) {
    ports_[{view.host, std::move(fault.what), std::move(fault.remedy)}].push_back(called(view.port));
  }

  void write(Done& done) const {
    for (const auto& [key, ports] : ports_) {
      const auto& [host, what, remedy] = key;
      HostReport(done, host).error(fmt::format("{}: {}", join(ports, ", "), what), remedy);
    }
  }

 private:
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<std::string>> ports_;
};

bool got_no_answer(const View& view) {
  return !view.manager && contains(view.manager.error().message, "failed: query");
}

// The port's own state tells a manager that never ran from one that died.
PortFault explain_silence(const View& view, const Survey& survey) {
  PortFault unexplained{"no subnet manager answers", kStartManager};
  const auto ports = survey.read("ibstat", view.port, read_ibstat);
  if (!ports) return unexplained;
  const auto* status = find_port(*ports, view.port);
  for (const auto& port : *ports) {
    const bool better = status == nullptr || (status->physical_state != "LinkUp" && port.physical_state == "LinkUp");
    if (view.port.device.empty() && port.link_layer == "InfiniBand" && better) status = &port;
  }
  if (status == nullptr) return unexplained;
  if (const auto fault = fault_of(*status))
    return {"no subnet manager answers, and the port " + fault->what, fault->remedy};
  return {fmt::format("the subnet manager at LID {} does not answer; the port stays Active, but the manager is dead, "
                      "hung or cut off",
                      status->manager_lid),
          "Restart the subnet manager where it runs: on a host (systemctl restart opensm), on a managed switch or in "
          "UFM. If it is well, check the switches between here and it."};
}

// "0x... (priority 14), seen from gpu[01-04] mlx5_0"
std::string describe_master(Guid guid, const std::vector<View>& views) {
  std::map<std::string, std::vector<std::string>> hosts_by_port;
  std::int64_t priority = 0;
  for (const auto& view : views) {
    if (!view.manager || view.manager->guid != guid) continue;
    priority = view.manager->priority;
    hosts_by_port[view.port.device.empty() ? "" : " " + view.port.name()].push_back(view.host);
  }
  std::vector<std::string> places;
  places.reserve(hosts_by_port.size());
  for (const auto& [port, hosts] : hosts_by_port) places.push_back(fold_nodes(hosts) + port);
  return fmt::format("{} (priority {}), seen from {}", format_guid(guid), priority, join(places, ", "));
}

void judge_masters(const Params& params, const std::vector<View>& views, Done& done) {
  std::set<Guid> masters;
  for (const auto& view : views)
    if (view.manager && view.manager->state == "MASTER") masters.insert(view.manager->guid);
  HostReport report(done, "");
  report.count("masters", masters.size(), kFabric);
  std::vector<std::string> described;
  described.reserve(masters.size());
  for (const auto guid : masters) described.push_back(describe_master(guid, views));
  if (masters.size() > 1) {
    report.error(fmt::format("{} subnet managers are MASTER: {}", masters.size(), join(described, "; ")),
                 "The fabric is split: restore the links between its parts, which ib.topology names. If these are two "
                 "fabrics by design, name only one's ports in `devices`.");
  } else if (masters.size() == 1 && params.has("guid") && parse_guid(params.text("guid")) != *masters.begin()) {
    report.error(fmt::format("the MASTER is not {} but {}", params.text("guid"), described.front()),
                 "Stop that manager, or give the intended one a higher priority.");
  }
}

// The end of the step when one reading of all ports shows a fault, or the round that explains it.
std::optional<Next> refuse_reading(const Context& context, const PortsByHost& ports, const std::vector<View>& views) {
  Round diagnosis;
  for (const auto& view : views) {
    const bool asked = !diagnosis.commands.empty() && diagnosis.commands.back().host == view.host;
    if (got_no_answer(view) && !asked && context.results.find(view.host, "ports") == nullptr)
      diagnosis.commands.push_back(survey_command("ports", view.host, ports.at(view.host), {"ibstat"}));
  }
  if (!diagnosis.commands.empty()) return diagnosis;
  PortFindings findings;
  for (const auto& view : views) {
    if (got_no_answer(view)) {
      PortFault fault = explain_silence(view, Survey(*context.results.find(view.host, "ports")));
      if (view.port.device.empty())
        fault.remedy += " On a host with several fabrics, name this one's port in `devices`.";
      findings.add(view, std::move(fault));
    } else if (!view.manager) {
      findings.add(
          view, {view.manager.error().message, remedy_for(view.manager.error(), "Run sminfo on the host to see why.")});
    } else if (view.manager->state != "MASTER") {
      findings.add(view, {fmt::format("the subnet manager {} is {}, not MASTER", format_guid(view.manager->guid),
                                      view.manager->state),
                          "An election may be under way. " + std::string(kReadLog)});
    }
  }
  Done done;
  findings.write(done);
  judge_masters(context.params, views, done);
  if (done.findings.empty()) return std::nullopt;
  return done;
}

Done judge_activity(const Context& context, const std::vector<View>& before, const std::vector<View>& after) {
  Done done;
  PortFindings findings;
  std::set<std::string> idle;
  for (std::size_t i = 0; i < after.size(); ++i) {
    const auto& first = *before[i].manager;
    const auto& second = *after[i].manager;
    const auto rise = static_cast<std::int32_t>(second.activity - first.activity);  // the count wraps
    const auto name = format_guid(second.guid);
    HostReport report(done, after[i].host);
    const auto part = after[i].port.device.empty() ? "" : after[i].port.name();
    report.measure("master_guid", name, part);
    report.measure("priority", static_cast<double>(second.priority), part);
    if (first.guid != second.guid) {
      findings.add(after[i],
                   {fmt::format("the MASTER changed from {} to {} during the check", format_guid(first.guid), name),
                    std::string(kReadLog)});
    } else if (rise < 0) {
      findings.add(after[i], {fmt::format("the MASTER {} restarted during the check", name), std::string(kReadLog)});
    } else {
      report.measure("activity", static_cast<double>(rise), part);
      if (rise == 0) idle.insert(name);
    }
  }
  findings.write(done);
  // OpenSM counts our own queries, and other managers need not, so the count proves little either way.
  for (const auto& name : idle)
    HostReport(done, "").warning(fmt::format("the MASTER {} answers, but its activity count stood still for {}", name,
                                             format_duration(context.params.duration("interval"))),
                                 "A managed switch may be idle that long. Otherwise read the manager's log.");
  judge_masters(context.params, after, done);
  return done;
}

// Asks the other managers and the switches themselves, from one port: the master's lists of them can be out of date.
class SubnetCheck {
 public:
  SubnetCheck(const Context& context, const View& from)
      : context_(context),
        from_(from),
        wants_standbys_(context.params.has("standbys")),
        wants_switches_(context.params.has("switches")) {}

  Next finish(Done done) const {
    if (!wants_standbys_ && !wants_switches_) return done;
    const auto* listed = context_.results.find(from_.host, "subnet");
    if (listed == nullptr) return ask("subnet", listing_queries());
    const Survey lists(*listed);
    const auto lids =
        wants_standbys_ ? lists.read("saquery", from_.port, read_manager_lids) : std::vector<std::string>();
    const auto fabric = wants_switches_ ? lists.read("ibnetdiscover", from_.port, read_ibnetdiscover) : Fabric();
    HostReport report(done, "");
    if (!lids || !fabric) {
      const auto& error = lids ? fabric.error() : lids.error();
      report.error(fmt::format("on {}, {}", from_.host, error.message), remedy_for(error, lids ? kReadLog : kUnlisted));
      return done;
    }
    const auto* asked = context_.results.find(from_.host, "direct");
    if (asked == nullptr) return ask("direct", direct_queries(*lids, *fabric));
    const Survey answers(*asked);
    if (wants_standbys_) judge_standbys(*lids, answers, report);
    if (wants_switches_) judge_switches(*fabric, answers, report);
    return done;
  }

 private:
  Round ask(std::string key, const std::vector<std::string>& queries) const {
    return {{survey_command(std::move(key), from_.host, {from_.port}, queries)}};
  }

  std::vector<std::string> listing_queries() const {
    std::vector<std::string> queries;
    if (wants_standbys_) queries.emplace_back("saquery");
    if (wants_switches_) queries.emplace_back("ibnetdiscover");
    return queries;
  }

  static std::string switch_query(const Node& node) { return fmt::format("smpquery@{}", node.lid); }

  static std::vector<std::string> direct_queries(const std::vector<std::string>& lids, const Fabric& fabric) {
    std::vector<std::string> queries;
    queries.reserve(lids.size());
    for (const auto& lid : lids) queries.push_back("sminfo@" + lid);
    for (const auto& [guid, node] : fabric.nodes)
      if (node.is_switch() && node.lid != 0) queries.push_back(switch_query(node));
    return queries;
  }

  void judge_standbys(const std::vector<std::string>& lids, const Survey& answers, HostReport& report) const {
    std::size_t standbys = 0;
    for (const auto& lid : lids) {
      const auto manager = answers.read("sminfo@" + lid, from_.port, read_sminfo);
      if (!manager) {
        report.error(
            fmt::format("the subnet manager at LID {} is on the master's list, but {}", lid, manager.error().message),
            remedy_for(manager.error(),
                       "Restart that manager; `smpquery nodedesc " + lid + "` names its host or switch."));
      } else if (manager->state == "STANDBY") {
        ++standbys;
      } else if (manager->state == "MASTER" && manager->guid != from_.manager->guid) {
        report.error(fmt::format("2 subnet managers are MASTER: {} and {}", format_guid(from_.manager->guid),
                                 format_guid(manager->guid)),
                     "Give both managers the same sm_key, or stop one.");
      }
    }
    report.count("standbys", standbys, kFabric);
    const auto wanted = context_.params.integer("standbys");
    if (static_cast<std::int64_t>(standbys) >= wanted) return;
    report.error(fmt::format("the fabric has {}; it needs {}", count_of(standbys, "standby subnet manager"), wanted),
                 "Start another manager, on a host or a managed switch, with a lower priority than the master's. A UFM "
                 "pair's standby does not show on the fabric: for that, set `standbys: null`.");
  }

  void judge_switches(const Fabric& fabric, const Survey& answers, HostReport& report) const {
    std::vector<std::string> routed;
    std::vector<std::string> unrouted;
    for (const auto& [guid, node] : fabric.nodes) {
      if (!node.is_switch()) continue;
      const auto answer = answers.output(switch_query(node), from_.port);
      const bool answered = answer && contains(*answer, "Node Description:");
      (answered ? routed : unrouted).push_back(printable(short_name(node.description)));
    }
    report.count("switches", routed.size(), kFabric);
    const auto wanted = context_.params.integer("switches");
    if (!unrouted.empty()) {
      report.error(fmt::format("no route leads from {} to {}", from_.host, join(unrouted, ", ")),
                   std::string(kReadLog));
    } else if (static_cast<std::int64_t>(routed.size()) < wanted) {
      report.error(fmt::format("only {} of {} switches can be reached from {}: {}", routed.size(), wanted, from_.host,
                               fold_nodes(routed)),
                   "Power on and cable the others; ib.topology names them.");
    }
  }

  const Context& context_;
  const View& from_;
  bool wants_standbys_;
  bool wants_switches_;
};

std::optional<Error> check(const Params& params) {
  if (const auto ports = local_ports(params, "devices"); !ports) return ports.error();
  if (params.has("guid") && !parse_guid(params.text("guid")))
    return Error{fmt::format("parameter 'guid': '{}' is not a GUID such as 0x0002c90300a1b2c1", params.text("guid"))};
  if (params.integer("standbys") < 0) return Error{"parameter 'standbys' cannot be negative"};
  if (params.has("switches") && params.integer("switches") < 1) return Error{"parameter 'switches' must be at least 1"};
  return std::nullopt;
}

Next next(const Context& context) {
  if (const auto error = check(context.params)) return failure("", error->message, "Correct the step's `with`.");
  const auto named = ports_by_host(context.hosts, context.params, "devices");
  if (!named) return failure("", named.error().message, "Correct the inventory.");
  const PortsByHost& ports = *named;
  if (context.results.empty()) return ask_every_host(context, ports, "before");
  const auto before = views_of(context, ports, "before");
  if (auto refusal = refuse_reading(context, ports, before)) return std::move(*refusal);
  if (!context.results.waited("interval")) return Wait{"interval", context.params.duration("interval")};
  if (context.results.find(before.front().host, "after") == nullptr) return ask_every_host(context, ports, "after");
  const auto after = views_of(context, ports, "after");
  if (auto refusal = refuse_reading(context, ports, after)) return std::move(*refusal);
  auto done = judge_activity(context, before, after);
  if (first_error(done.findings) != nullptr) return done;
  return SubnetCheck(context, after.front()).finish(std::move(done));
}

Names programs(const Params& params) {
  Names needed{"sminfo"};
  if (params.has("standbys")) needed.emplace_back("saquery");
  if (params.has("switches")) append(needed, {"ibnetdiscover", "smpquery"});
  return needed;
}

}  // namespace
}  // namespace ib

Kind ib_subnet_manager_kind() {
  return {
      .name = "ib.subnet_manager",
      .summary = "Every given port hears one and the same MASTER subnet manager, twice",
      .params = {{"devices", ParamType::list, "Ports to ask from, such as mlx5_[0-7]; by default the first active one"},
                 ib::devices_variable_param(),
                 {"interval", ParamType::duration, "Time between the two readings", false, "2s"},
                 {"guid", ParamType::text, "The port GUID that the master must have"},
                 {"standbys", ParamType::integer, "The least number of standby managers that must answer"},
                 {"switches", ParamType::integer, "The least number of switches; a route must lead to each"}},
      .metrics = {{"masters", "", Better::unknown, "Distinct managers that say they are MASTER"},
                  {"master_guid", "", Better::unknown, "The master that each port hears"},
                  {"priority", "", Better::unknown, "That master's priority"},
                  {"activity", "", Better::unknown, "How much its activity count rose"},
                  {"standbys", "", Better::higher, "Managers that answer as STANDBY; only with `standbys`"},
                  {"switches", "", Better::higher, "Switches that a route leads to; only with `switches`"}},
      .tested_against =
          "the real OpenSM, sminfo, saquery and smpquery on a simulated fabric (ibsim); never a managed switch or UFM",
      .next = ib::next,
      .check = ib::check,
      .programs = ib::programs};
}

}  // namespace migrate::steps
