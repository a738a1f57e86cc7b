#include <fmt/core.h>

#include <map>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/camps.hpp"
#include "steps/common/host_report.hpp"
#include "steps/common/numbers.hpp"
#include "steps/common/sections.hpp"
#include "steps/ib/local_port.hpp"
#include "steps/roce/lossless.sh.hpp"
#include "steps/roce/qos_format.hpp"

namespace migrate::steps {
namespace {

constexpr const char* kKey = "survey";

Names names_in(const std::vector<ib::LocalPort>& ports) {
  Names names;
  names.reserve(ports.size());
  for (const ib::LocalPort& port : ports) names.push_back(port.name());
  return names;
}

struct Gid {
  std::int64_t index = 0;
  double mtu = 0;
  bool ipv4 = false;
};

// The lowest RoCE v2 GID that a router would carry, IPv4 first.
std::optional<Gid> routable_gid(std::string_view table, const Params& params) {
  static const Pattern entry(R"(^(\d{1,4}) \S+ (\d{1,6}) ([0-9a-f:]+) RoCE v2$)");
  std::optional<Gid> best;
  for (const auto& found : entry.search_all(table)) {
    const Gid gid{parse_integer(found[1]).value_or(0), parse_number(found[2]).value_or(0),
                  found[3].starts_with("0000:0000:0000:0000:0000:ffff:")};
    if (found[3].starts_with("fe80:") || (params.has("gid_index") && gid.index != params.integer("gid_index")))
      continue;
    if (!best || std::pair(!gid.ipv4, gid.index) < std::pair(!best->ipv4, best->index)) best = gid;
  }
  return best;
}

// Judges one host's survey against the design in the parameters.
class Survey {
 public:
  Survey(const Sections& sections, const Params& params, HostReport report)
      : sections_(sections),
        params_(params),
        report_(std::move(report)),
        priority_(static_cast<int>(params.integer("priority"))) {}

  void judge_adapter(const std::string& device) {
    const auto link = output("link", device, "cat", ib::naming_remedy(params_));
    if (!link) return;
    const auto words = split_words(*link);
    if (words.size() < 2 || words.front() != "Ethernet" || words.back() != "ACTIVE") {
      report_.error(fmt::format("{} is not an active Ethernet port: {}", device,
                                printable(join({words.begin(), words.end()}, " "))),
                    "Bring the link up. An InfiniBand port is checked by ib.ports instead.");
      return;
    }
    judge_gid(device);
    const auto interfaces = output("interfaces", device, "cat", "Check that the adapter has a network interface.");
    if (!interfaces) return;
    if (trim(*interfaces).empty())
      report_.error(device + " has no network interface", "Check its driver, or its bond.");
    for (const auto interface : split_words(*interfaces)) {
      const std::string name = printable(interface);
      const std::string label = fmt::format("{} ({})", device, name);
      if (const auto qos = read_qos(name, "mlnx_qos or dcb")) judge_qos(*qos, name, label, adapter_remedies(name));
      if (params_.flag("ecn")) judge_dcqcn(name, label);
    }
  }

  void judge_switch_port(const std::string& port) {
    if (const auto qos = read_qos(port, "nv or dcb")) {
      const std::string remedy = "Correct the port's QoS; on Cumulus Linux, start from: nv set qos roce mode lossless";
      judge_qos(*qos, port, port, {remedy, remedy, remedy});
      if (params_.flag("ecn") && !qos->ecn.value_or(Priorities{}).contains(priority_))
        report_.error(
            fmt::format("{} does not mark priority {} with ECN, so DCQCN cannot slow senders", port, priority_),
            remedy);
    }
    const auto text = output("mtu", port, "cat", "Check the port's name.");
    if (!text) return;
    const auto mtu = parse_number(trim(*text));
    if (!mtu) return report_.error("the MTU of " + port + " cannot be read", "Check the port's name.");
    report_.measure("mtu", *mtu, port);
    if (params_.has("mtu") && *mtu < static_cast<double>(params_.integer("mtu"))) {
      report_.error(fmt::format("{} has MTU {}, below the hosts' {}", port, *mtu, params_.integer("mtu")),
                    "Raise the port's MTU.");
    }
  }

 private:
  struct Remedies {
    std::string pfc, trust, mapping;
  };

  std::optional<std::string_view> output(const char* what, const std::string& name, const char* tool,
                                         const std::string& remedy) {
    const auto text = sections_.output(fmt::format("{} {}", what, name), tool);
    if (text) return *text;
    report_.error(fmt::format("{}: {}", name, text.error().message), remedy);
    return std::nullopt;
  }

  std::optional<PortQos> read_qos(const std::string& name, const char* tools) {
    constexpr const char* kRemedy =
        "Check that the tool is installed, may be run (`sudo: true`) and supports this port.";
    const auto text = output("qos", name, tools, kRemedy);
    if (!text) return std::nullopt;
    const auto qos = read_port_qos(*text);
    if (qos) return *qos;
    report_.error(fmt::format("{}: {}", name, qos.error().message), kRemedy);
    return std::nullopt;
  }

  Remedies adapter_remedies(const std::string& interface) const {
    return {fmt::format("Set it, also at boot: dcb pfc set dev {} prio-pfc all:off {}:on", interface, priority_),
            fmt::format("Set it, also at boot: mlnx_qos -i {} --trust {}", interface, params_.text("trust")),
            fmt::format("Set it, also at boot: dcb app replace dev {} dscp-prio {}:{}", interface,
                        params_.integer("dscp"), priority_)};
  }

  void judge_qos(const PortQos& qos, const std::string& name, const std::string& label, const Remedies& remedies) {
    report_.measure("pfc", spelled(qos.pfc), name);
    report_.measure("trust", qos.trust(), name);
    if (!qos.pfc.contains(priority_)) {
      report_.error(fmt::format("{} has no PFC on priority {} (it has: {})", label, priority_, spelled(qos.pfc)),
                    remedies.pfc);
    } else if (qos.pfc.size() > 1) {
      report_.warning(
          fmt::format("{} has PFC on priorities {}, so other traffic can be paused too", label, spelled(qos.pfc)),
          remedies.pfc);
    }
    const bool by_dscp = params_.text("trust") == "dscp";
    if (!(by_dscp ? qos.trusts_dscp : qos.trusts_pcp))
      return report_.error(fmt::format("{} trusts {}, not {}", label, qos.trust(), params_.text("trust")),
                           remedies.trust);
    const auto mapped = qos.priority_of_dscp.find(static_cast<int>(params_.integer("dscp")));
    if (by_dscp && (mapped == qos.priority_of_dscp.end() || mapped->second != priority_)) {
      report_.error(
          fmt::format("{} does not put DSCP {} in the lossless priority {}", label, params_.integer("dscp"), priority_),
          remedies.mapping);
    }
  }

  void judge_dcqcn(const std::string& interface, const std::string& label) {
    const auto flags = output(
        "ecn", interface, "cat",
        "Only NVIDIA's driver shows DCQCN in sysfs. With another, prove it by other means and set `ecn: false`.");
    if (!flags || split_words(*flags) == std::vector<std::string_view>{"1", "1"}) return;
    report_.error(
        fmt::format("{} does not have ECN on for priority {} as both sender and receiver", label, priority_),
        fmt::format("Write 1 to /sys/class/net/{}/ecn/roce_np/enable/{} and to the same under roce_rp, also at boot.",
                    interface, priority_));
  }

  void judge_gid(const std::string& device) {
    const auto table = output("gids", device, "sh", "Check that the adapter's driver is loaded.");
    if (!table) return;
    const auto gid = routable_gid(*table, params_);
    if (!gid) {
      const std::string place =
          params_.has("gid_index") ? fmt::format(" at index {}", params_.integer("gid_index")) : "";
      return report_.error(fmt::format("{} has no routable RoCE v2 GID{}", device, place),
                           "Give its interface an IP address, or correct `gid_index`; `show_gids` lists the table.");
    }
    report_.measure("gid_index", static_cast<double>(gid->index), device);
    report_.measure("mtu", gid->mtu, device);
    if (params_.has("mtu") && gid->mtu != static_cast<double>(params_.integer("mtu"))) {
      report_.error(fmt::format("{} has MTU {}, not {}", device, gid->mtu, params_.integer("mtu")),
                    "Set the MTU of its network interface, also at boot.");
    }
  }

  const Sections& sections_;
  const Params& params_;
  HostReport report_;
  int priority_;
};

// Where the design names no value, the ports must at least agree. With no majority, none can be called right.
void judge_agreement(Done& done, const std::string& metric, const char* label, const char* remedy) {
  std::map<double, Names> ports_by_value;
  for (const Measurement& measurement : done.measurements)
    if (measurement.metric == metric)
      ports_by_value[std::get<double>(measurement.value)].push_back(measurement.subject);
  const auto* usual = majority_camp(ports_by_value);
  for (const Measurement& measurement : done.measurements) {
    if (measurement.metric != metric || (usual != nullptr && measurement.value == Reading(usual->first))) continue;
    HostReport(done, measurement.host)
        .error(fmt::format("{} has {} {}, {}", measurement.subject, label, std::get<double>(measurement.value),
                           usual != nullptr ? fmt::format("where most have {}", usual->first)
                                            : "and the ports do not agree on one"),
               remedy);
  }
}

Next next(const Context& context) {
  const Params& params = context.params;
  const bool of_switches = params.has("ports");
  const auto ports = ib::ports_by_host(context.hosts, params, of_switches ? "ports" : "devices");
  if (!ports) return failure("", ports.error().message, "Correct the inventory.");
  if (context.results.empty()) {
    Round round;
    for (const Host* host : context.hosts) {
      const std::string names = join(names_in(ports->at(host->name)), " ");
      round.commands.push_back({.key = kKey,
                                .host = host->name,
                                .script = sectioned(embedded::steps_roce_lossless_sh),
                                .env = {{"ROCE_DEVICES", of_switches ? "" : names},
                                        {"ROCE_PORTS", of_switches ? names : ""},
                                        {"ROCE_PRIORITY", std::to_string(params.integer("priority"))}}});
    }
    return round;
  }
  Done done;
  for (const Host* host : context.hosts) {
    HostReport report(done, host->name);
    const auto sections = Sections::read(*context.results.find(host->name, kKey), "the RoCE survey");
    if (!sections) {
      report.error(sections.error().message, "Check that the host can be reached and has a Linux shell.");
      continue;
    }
    Survey survey(*sections, params, report);
    for (const std::string& name : names_in(ports->at(host->name)))
      of_switches ? survey.judge_switch_port(name) : survey.judge_adapter(name);
  }
  if (!params.has("mtu")) judge_agreement(done, "mtu", "MTU", "Set one MTU everywhere, and name it in `mtu`.");
  judge_agreement(done, "gid_index", "its RoCE v2 GID at index",
                  "NCCL_IB_GID_INDEX is one number for all hosts: remove extra addresses, then reload the driver.");
  return done;
}

std::optional<Error> check(const Params& params) {
  if (params.has("devices") == params.has("ports"))
    return Error{"give either 'devices', for hosts, or 'ports', for switches"};
  if (const auto ports = ib::local_ports(params, params.has("ports") ? "ports" : "devices"); !ports)
    return ports.error();
  return check_ranges(params, {{"priority", 0, 7}, {"dscp", 0, 63}, {"gid_index", 0, 255}, {"mtu", 576, 65535}});
}

Names programs(const Params& params) { return params.has("ports") ? Names{"nv|dcb", "nv|tc"} : Names{"mlnx_qos|dcb"}; }

}  // namespace

Kind roce_lossless_kind() {
  return {
      .name = "roce.lossless",
      .summary = "RoCE adapters and switch ports agree on PFC, ECN, trust mode, GID and MTU",
      .params = {{"devices", ParamType::list, "On hosts: the RDMA adapters, as mlx5_0 or mlx5_[0-7]"},
                 ib::devices_variable_param(),
                 {"ports", ParamType::list, "On switches: the ports, as swp1 or swp[1-32]"},
                 {"priority", ParamType::integer, "The lossless priority", false, 3},
                 {"trust", ParamType::text, "The field that selects the priority", false, "dscp", "", {"dscp", "pcp"}},
                 {"dscp", ParamType::integer, "The code point of RoCE traffic", false, 26},
                 {"ecn", ParamType::flag, "Require ECN on that priority, for DCQCN", false, true},
                 {"mtu", ParamType::integer, "The hosts' MTU, and the switches' least; when absent, all must agree"},
                 {"gid_index", ParamType::integer, "Where the routable RoCE v2 GID is; when absent, all must agree"}},
      .metrics = {{"pfc", "", Better::unknown, "The priorities with PFC on each interface"},
                  {"trust", "", Better::unknown, "Each interface's trust mode"},
                  {"mtu", "B", Better::higher, "The MTU of each adapter's interface, or of each switch port"},
                  {"gid_index", "", Better::unknown, "Each adapter's routable RoCE v2 GID"}},
      .tested_against = "only the documented formats of mlnx_qos, dcb, tc, nv and sysfs",
      .next = next,
      .check = check,
      .programs = programs};
}

}  // namespace migrate::steps
