#include <fmt/core.h>

#include "base/text.hpp"
#include "steps/common/host_report.hpp"
#include "steps/common/sections.hpp"
#include "steps/ib/local_port.hpp"
#include "steps/roce/counters.sh.hpp"
#include "steps/roce/snapshot.hpp"

namespace migrate::steps {
namespace roce {
namespace {

constexpr const char* kKey = "counters";
constexpr const char* kLossRemedy =
    "Packets were lost or damaged under load. Look at the switches' drop and pause counters on this path: PFC and ECN "
    "must be on for the class at every hop, with enough buffer. rx_icrc_encapsulated points to a cable. After a "
    "repair, "
    "`migrate redo` the step that took the first reading. To allow some loss, raise `limits`.";

// The growth allowed on one port, by the name that the mlx5 driver gives the counter.
Counters limits_of(const Params& params) {
  Counters limits{{"out_of_sequence", 100},
                  {"packet_seq_err", 100},
                  {"implied_nak_seq_err", 100},
                  {"local_ack_timeout_err", 100},
                  {"rx_icrc_encapsulated", 0}};
  for (const auto& [name, value] : params.value("limits").entries()) limits[name] = *parse_integer(value.text());
  return limits;
}

Result<Counters> judged_counters(const Sections& sections, const ib::LocalPort& port, const Params& params) {
  const auto output = sections.output("counters " + port.full_name(), "reading hw_counters");
  auto counters = output ? read_counters(*output) : output.error();
  if (!counters) return counters;
  for (const auto& [name, value] : params.value("limits").entries())
    if (!counters->contains(name)) return Error{fmt::format("it has no counter {}", name)};
  const Counters limits = limits_of(params);
  std::erase_if(*counters, [&](const auto& counter) { return !limits.contains(counter.first); });
  if (counters->empty()) return Error{"it has none of the counters that show lost packets"};
  return counters;
}

// Whether the port stayed within its limits.
bool judge_growth(const std::string& port, const Counters& before, const Counters& after, const Counters& limits,
                  HostReport& report) {
  Names grown;
  for (const auto& [name, value] : after) {
    const auto earlier = before.find(name);
    if (earlier == before.end() || value < earlier->second) {
      report.error(fmt::format("{}: {} was cleared or not read before, so its growth is unknown", port, name),
                   "The host or its driver may have restarted. `migrate redo` the step that took the first reading, "
                   "and the load.");
      return false;
    }
    if (const auto growth = value - earlier->second; growth > limits.at(name))
      grown.push_back(fmt::format("{} rose by {} (at most {})", name, growth, limits.at(name)));
  }
  if (!grown.empty()) report.error(fmt::format("{}: {}", port, join(grown, "; ")), kLossRemedy);
  return grown.empty();
}

Done judge(const std::string& host, const Sections& sections, const std::vector<ib::LocalPort>& ports,
           const Params& params) {
  Done done;
  HostReport report(done, host);
  Snapshot now;
  for (const auto& port : ports) {
    if (auto counters = judged_counters(sections, port, params)) {
      now[port.name()] = std::move(*counters);
    } else {
      report.error(fmt::format("{}: {}", port.name(), counters.error().message),
                   "List the port's hw_counters folder in sysfs. For a driver other than mlx5, name its counters of "
                   "lost packets in `limits`.");
    }
  }
  if (now.size() < ports.size()) return done;
  report.measure("snapshot", write_snapshot(now));
  if (!params.has("since")) return done;
  auto before = read_snapshot(params.text("since"));
  if (!before) return failure(host, before.error().message, "Write since: ${{ steps.ID.snapshot }}.");
  std::size_t bad_ports = 0;
  for (const auto& [port, counters] : now)
    if (!judge_growth(port, (*before)[port], counters, limits_of(params), report)) ++bad_ports;
  report.count("bad_ports", bad_ports);
  return done;
}

Next next(const Context& context) {
  const Host& host = *context.hosts.front();
  const auto ports = ib::ports_of(host, context.params, "devices");
  if (!ports) return failure(host.name, ports.error().message, "Correct the inventory.");
  const auto* result = context.results.find(host.name, kKey);
  if (result == nullptr) {
    return Round{{{.key = kKey,
                   .host = host.name,
                   .script = sectioned(embedded::steps_roce_counters_sh),
                   .env = {{"ROCE_PORTS", ib::full_names_of(*ports)}}}}};
  }
  const auto sections = Sections::read(*result, "the RoCE survey");
  if (!sections) return failure(host.name, sections.error().message, "Check that the host can be reached.");
  return judge(host.name, *sections, *ports, context.params);
}

std::optional<Error> check(const Params& params) {
  if (const auto ports = ib::local_ports(params, "devices"); !ports) return ports.error();
  for (const auto& [name, value] : params.value("limits").entries())
    if (parse_integer(value.text()).value_or(-1) < 0)
      return Error{fmt::format("parameter 'limits': {} needs a whole number, 0 or more", name)};
  return std::nullopt;
}

}  // namespace
}  // namespace roce

Kind roce_counters_kind() {
  return {
      .name = "roce.counters",
      .summary = "No RoCE adapter has counted lost packets since an earlier step",
      .scope = Scope::each_host,
      .params = {{"devices", ParamType::list, "The RDMA adapters, as mlx5_0 or mlx5_[0-7]", true},
                 ib::devices_variable_param(),
                 {"since", ParamType::text,
                  "The `snapshot` of an earlier roce.counters step; without it, this only takes one"},
                 {"limits", ParamType::map, "The growth allowed on one port, by counter, such as {packet_seq_err: 0}"}},
      .metrics = {{"bad_ports", "", Better::lower,
                   "Ports with a counter that grew too much or was cleared; only with `since`"},
                  {"snapshot", "", Better::unknown, "The counters now, for a later step's `since`"}},
      .tested_against = "only the mlx5 driver's published names for its counters in sysfs",
      .next = roce::next,
      .check = roce::check};
}

}  // namespace migrate::steps
