#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/camps.hpp"
#include "steps/common/host_report.hpp"
#include "steps/ib/port_status.hpp"

namespace migrate::steps {
namespace ib {
namespace {

// One setting that all ports must share.
class Agreement {
 public:
  Agreement(std::string setting, std::string remedy) : setting_(std::move(setting)), remedy_(std::move(remedy)) {}

  // Ports are compared only within their group.
  void add(const std::string& group, const std::string& value, const std::string& host, const std::string& port) {
    groups_[group][value].emplace_back(host, port);
  }

  // Without a wanted value the commonest is right. In a tie nobody is.
  void judge(const std::string& wanted, Done& done) const {
    for (const auto& [group, values] : groups_) {
      const auto* commonest = largest_camp(values);
      if (wanted.empty() && commonest == nullptr) {
        HostReport(done, "").error(fmt::format("the ports differ in {}: {}", setting_, describe(values)), remedy_);
        continue;
      }
      const auto& right = wanted.empty() ? commonest->first : wanted;
      for (const auto& [value, ports] : values) {
        if (value == right) continue;
        for (const auto& [host, port] : ports) {
          HostReport(done, host)
              .error(fmt::format("{} has {} {}; {} {}", port, setting_, value,
                                 wanted.empty() ? "most have" : "the design has", right),
                     remedy_);
        }
      }
    }
  }

 private:
  using PortsByValue = std::map<std::string, std::vector<std::pair<std::string, std::string>>>;

  static std::string describe(const PortsByValue& values) {
    std::vector<std::string> parts;
    for (const auto& [value, ports] : values) {
      std::vector<std::string> hosts;
      std::vector<std::string> devices;
      for (const auto& [host, port] : ports) {
        hosts.push_back(host);
        devices.push_back(port);
      }
      parts.push_back(fmt::format("{} on {} {}", value, fold_nodes(hosts), fold_nodes(devices)));
    }
    return join(parts, "; ");
  }

  std::string setting_;
  std::string remedy_;
  std::map<std::string, PortsByValue> groups_;
};

Result<double> read_mtu(std::string_view output) {
  static const Pattern port_info(R"(^NeighborMTU:\.*(\d{3,4})\n)");
  if (const auto found = port_info.search(output)) return *parse_number((*found)[1]);
  if (!contains(output, "hca_id:")) return Error{"neither ibv_devinfo nor smpquery printed it"};
  const auto ports = read_ibv_devinfo(output);
  if (!ports) return ports.error();
  return *ports->front().mtu;
}

bool is_absent(const Survey& survey, const LocalPort& port) {
  const auto listed = survey.read("ibstat", port, read_ibstat);
  return listed ? find_port(*listed, port) == nullptr : contains(listed.error().message, "can't be found");
}

// "; the host has mlx5_ib0 (InfiniBand, Active), ...", from the survey of all its adapters.
std::string adapters_present(const CommandResult& listing) {
  const auto ports = Survey(listing).read("ibstat", LocalPort(), read_ibstat);
  if (!ports) return "; " + ports.error().message;
  Names described;
  for (const auto& status : *ports)
    described.push_back(printable(fmt::format("{} ({}, {})", status.port.name(), status.link_layer, status.state)));
  return "; the host has " + join(described, ", ");
}

class PortJudge {
 public:
  explicit PortJudge(const Params& params) : params_(params) {}

  void judge_host(const std::string& host, const Results& results, const std::vector<LocalPort>& ports) {
    const Survey survey(*results.find(host, "ports"));
    HostReport report(done_, host);
    std::size_t active = 0;
    Names absent;
    for (const auto& port : ports) {
      if (is_absent(survey, port)) {
        absent.push_back(port.name());
        continue;
      }
      const auto listed = survey.read("ibstat", port, read_ibstat);
      if (!listed)
        return report.error(listed.error().message, remedy_for(listed.error(), "Run ibstat on the host to see why."));
      if (const auto& status = *find_port(*listed, port); judge_link(status, report)) {
        ++active;
        note_settings(status, survey, report);
      }
    }
    if (!absent.empty()) {
      report.error(fmt::format("{} {} not exist{}", join(absent, ", "), absent.size() == 1 ? "does" : "do",
                               adapters_present(*results.find(host, "all"))),
                   naming_remedy(params_) + " If an adapter is gone, look for it in lspci and dmesg.");
    }
    report.count("active_ports", active);
  }

  Done finish() {
    firmware_.judge(params_.text("firmware"), done_);
    mtu_.judge(params_.text("mtu"), done_);
    return std::move(done_);
  }

 private:
  // Whether the port is up, on the right kind of network.
  bool judge_link(const PortStatus& status, HostReport& report) const {
    const auto name = status.port.name();
    if (status.link_layer != params_.text("link_layer")) {
      report.error(fmt::format("{} is an {} port, not {}", name, status.link_layer, params_.text("link_layer")),
                   "Check that `devices` names the right adapters, or change the port's LINK_TYPE with mlxconfig.");
      return false;
    }
    if (const auto fault = fault_of(status)) {
      report.error(printable(fmt::format("{} {}", name, fault->what)), fault->remedy);
      return false;
    }
    const double designed = params_.number("rate");
    report.measure("rate", *status.rate, name);
    const auto runs = fmt::format("{} runs at {} Gb/s; the design has {}", name, format_number(*status.rate),
                                  format_number(designed));
    if (*status.rate < designed) {
      report.error(runs, "Reseat or replace the cable, and check the width and speed that the switch port allows.");
    } else if (*status.rate > designed) {
      report.warning(runs, "Raise `rate`, or a link that falls back to the lower rate will pass.");
    }
    return true;
  }

  void note_settings(const PortStatus& status, const Survey& survey, HostReport& report) {
    const auto name = status.port.name();
    if (status.firmware.empty()) {
      report.error(fmt::format("{} reports no firmware version", name), "Run ibstat on the host to see why.");
    } else {
      report.measure("firmware", status.firmware, name);
      // Each model of adapter has its own series of firmware versions.
      firmware_.add(status.model, printable(status.firmware), report.host(), name);
    }
    const auto mtu = survey.read("mtu", status.port, read_mtu);
    if (!mtu) {
      report.error(fmt::format("the MTU of {} cannot be read: {}", name, mtu.error().message),
                   "Install ibverbs-utils, or set `sudo: true` so that smpquery can read it.");
      return;
    }
    report.measure("mtu", *mtu, name);
    mtu_.add("", format_number(*mtu), report.host(), name);
  }

  const Params& params_;
  Done done_;
  Agreement firmware_{"firmware", "Burn the same firmware on every adapter (mlxfwmanager), then reset them."};
  Agreement mtu_{"MTU", "Set one MTU on the switch ports, and for RoCE on the hosts' network interfaces."};
};

std::optional<Error> check(const Params& params) {
  if (const auto ports = local_ports(params, "devices"); !ports) return ports.error();
  if (params.number("rate") <= 0) return Error{"parameter 'rate' must be above 0"};
  return std::nullopt;
}

Next next(const Context& context) {
  if (const auto error = check(context.params)) return failure("", error->message, "Correct the step's `with`.");
  const auto ports = ports_by_host(context.hosts, context.params, "devices");
  if (!ports) return failure("", ports.error().message, "Correct the inventory.");
  Round round;
  for (const auto& [host, own] : *ports) {
    const auto* result = context.results.find(host, "ports");
    if (result == nullptr) {
      round.commands.push_back(survey_command("ports", host, own, {"ibstat", "mtu"}));
    } else if (context.results.find(host, "all") == nullptr) {
      const Survey survey(*result);
      if (std::ranges::any_of(own, [&](const LocalPort& port) { return is_absent(survey, port); }))
        round.commands.push_back(survey_command("all", host, {LocalPort()}, {"ibstat"}));
    }
  }
  if (!round.commands.empty()) return round;
  PortJudge judge(context.params);
  for (const auto* host : context.hosts) judge.judge_host(host->name, context.results, ports->at(host->name));
  return judge.finish();
}

Names programs(const Params&) { return {"ibstat", "ibv_devinfo|smpquery"}; }

}  // namespace
}  // namespace ib

Kind ib_ports_kind() {
  return {
      .name = "ib.ports",
      .summary = "The named ports are Active and LinkUp at the designed rate and link layer, with one firmware and MTU",
      .params =
          {{"devices", ParamType::list, "The ports that count, such as mlx5_[0-7] or mlx5_0:2", true},
           ib::devices_variable_param(),
           {"rate", ParamType::number, "The designed rate of each port", true, {}, "Gb/s"},
           {"link_layer", ParamType::text, "Ethernet for RoCE", false, "InfiniBand", "", {"InfiniBand", "Ethernet"}},
           {"firmware", ParamType::text, "The version that all must have; by default the majority's, model by model"},
           {"mtu",
            ParamType::integer,
            "The active MTU that all must have; by default the majority's",
            false,
            {},
            "",
            {"256", "512", "1024", "2048", "4096"}}},
      .metrics = {{"active_ports", "", Better::higher, "Named ports that are up, on each host"},
                  {"rate", "Gb/s", Better::higher, "Each port's rate"},
                  {"firmware", "", Better::unknown, "Each port's firmware version"},
                  {"mtu", "B", Better::higher, "Each port's active MTU"}},
      .tested_against =
          "the real ibstat and smpquery on a simulated fabric (ibsim); real captured output of ibstat and ibv_devinfo",
      .next = ib::next,
      .check = ib::check,
      .programs = ib::programs};
}

}  // namespace migrate::steps
