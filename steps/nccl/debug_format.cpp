#include "steps/nccl/debug_format.hpp"

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/rank_labels.hpp"
#include "steps/framework/format.hpp"
#include "steps/nccl/logged_hosts.hpp"
#include "steps/nccl/tests_format.hpp"

namespace migrate::steps {
namespace nccl {
namespace {

void read_network_channel(std::string_view message, Transport& transport) {
  static const Pattern channel(R"((\[send\] )?via (?:COLL)?NET/([^/]+)/\d+(?:\(\d+\))?(/GDRDMA)?(\S*))");
  for (const auto& found : channel.search_all(message)) {
    const bool socket = contains(to_lower(found[2]), "socket");
    const bool direct = !found[3].empty();
    // Another rank's line has overwritten the end of this one, where /GDRDMA would be.
    if (!socket && !direct && !found[4].empty() && !found[4].starts_with('/')) continue;
    ++transport.net_channels;
    if (socket || transport.chose_sockets) ++transport.socket_channels;
    if (direct) ++transport.gdrdma_channels;
    if (!direct && !found[1].empty()) ++transport.staged_sends;
    transport.networks.insert(printable(found[2]));
  }
}

void read_message(std::string_view message, Transport& transport) {
  // libfabric carries on over TCP under its usual name when it finds no EFA or verbs device.
  static const Pattern over_tcp(R"(NET/OFI Selected [Pp]rovider is (?:tcp|sockets)\b)");
  // SHARP's channels are COLLNET, and a run may have no others.
  if (contains(message, "via NET/") || contains(message, "via COLLNET/")) {
    read_network_channel(message, transport);
  } else if (const auto refusal = message.find("GPU Direct RDMA Disabled"); refusal != std::string_view::npos) {
    if (transport.gdr_refusal.empty()) transport.gdr_refusal = excerpt_of(message.substr(refusal), 100);
  } else if (contains(message, "via P2P/MNNVL")) {
    ++transport.nvlink_channels;
  } else if (contains(message, "via P2P/") || contains(message, "via SHM") || contains(message, "via direct shared")) {
    ++transport.local_channels;
  } else if (contains(message, "Using network ")) {
    transport.chose_sockets = transport.chose_sockets || contains(message, "Using network Socket");
  } else if (contains(message, "NET/OFI Selected") && over_tcp.found_in(message)) {
    transport.chose_sockets = true;
  }
}

std::optional<Error> fault_in(std::string_view log, const Transports& transports) {
  static const Pattern library_error(R"(nccl(?:System|Internal|Remote|UnhandledCuda)Error.*|ncclInvalidUsage.*)");
  if (trim(log).empty()) return Error{"the log is empty"};
  if (const auto failure = reported_failure(log)) return Error{"the run failed: " + *failure};
  if (const auto found = library_error.search(log)) return Error{"the run failed: " + excerpt_of((*found)[0])};
  const Transport total = total_of(transports);
  if (total.net_channels + total.nvlink_channels > 0) return std::nullopt;
  if (total.local_channels == 0)
    return Error{"the log names no channel: it is cut off, or the run lacked NCCL_DEBUG=INFO"};
  if (transports.size() - transports.count("") > 1 || rank_hosts(log).size() > 1)
    return Error{"the log is of several hosts but names no channel between them, so it is incomplete"};
  return std::nullopt;
}

Result<std::vector<Measurement>> read_metrics(std::string_view output, const Value& /*options*/) {
  static const Pattern version(R"(NCCL version (\d+(?:\.\d+)+))");
  const std::string log = with_tagged_lines_joined(output);
  const Transports transports = read_transports(output);
  if (auto fault = fault_in(log, transports)) return *fault;
  const Transport total = total_of(transports);
  const auto staged = std::ranges::count_if(
      transports, [](const auto& host) { return host.second.gdrdma_channels < host.second.net_channels; });
  std::vector<Measurement> metrics{
      {.metric = "net_channels", .value = static_cast<double>(total.net_channels)},
      {.metric = "socket_channels", .value = static_cast<double>(total.socket_channels)},
      {.metric = "gdrdma_channels", .value = static_cast<double>(total.gdrdma_channels)},
      {.metric = "hosts", .value = static_cast<double>(transports.size() - transports.count(""))},
      {.metric = "hosts_without_gdrdma", .value = static_cast<double>(staged)},
  };
  if (!total.networks.empty())
    metrics.push_back({.metric = "network", .value = join({total.networks.begin(), total.networks.end()}, ", ")});
  if (const auto found = version.search(log))
    metrics.push_back({.metric = "version", .value = std::string((*found)[1])});
  return metrics;
}

}  // namespace

Transports read_transports(std::string_view output) {
  static const Pattern origin(R"((?:N/A)?([\w.-]+):(\d+):\d+ \[-?\d+\] )");
  const std::string log = with_tagged_lines_joined(without_colours(output));
  const auto lines = split_lines(log);
  LoggedHosts hosts(rank_hosts(log));
  std::vector<std::vector<Pattern::Groups>> origins_by_line;
  origins_by_line.reserve(lines.size());
  for (const auto line : lines) {
    const auto& origins = origins_by_line.emplace_back(origin.search_all(line));
    if (!origins.empty()) hosts.count(origins.front()[1], origins.front()[2]);
  }
  Transports transports;
  for (std::size_t number = 0; number < lines.size(); ++number) {
    const auto line = lines[number];
    const auto& origins = origins_by_line[number];
    if (origins.empty() && contains(line, " via ")) read_message(line, transports[""]);
    // Ranks share one stream, so a line can hold the broken-off message of one and the whole message of the next.
    for (std::size_t i = 0; i < origins.size(); ++i) {
      const bool whole = i + 1 == origins.size();
      const char* end = whole ? line.data() + line.size() : origins[i + 1][0].data() + origins[i + 1][0].size();
      const std::string_view message(origins[i][0].data() + origins[i][0].size(), end);
      read_message(message, transports[hosts.host_in(origins[i][1])]);
    }
  }
  return transports;
}

Transport total_of(const Transports& transports) {
  Transport total;
  for (const auto& [host, transport] : transports) {
    total.net_channels += transport.net_channels;
    total.socket_channels += transport.socket_channels;
    total.gdrdma_channels += transport.gdrdma_channels;
    total.nvlink_channels += transport.nvlink_channels;
    total.local_channels += transport.local_channels;
    total.networks.insert(transport.networks.begin(), transport.networks.end());
  }
  return total;
}

}  // namespace nccl

Format nccl_debug_format() {
  return {.name = "nccl-debug",
          .summary = "The NCCL_DEBUG=INFO log of any job",
          .metrics = {{"net_channels", "", Better::unknown, "Channel ends that use the network"},
                      {"socket_channels", "", Better::lower, "Those that use TCP sockets"},
                      {"gdrdma_channels", "", Better::higher, "Those that use GPUDirect RDMA"},
                      {"hosts", "", Better::unknown, "Hosts that wrote to the log"},
                      {"hosts_without_gdrdma", "", Better::lower, "Hosts with a network channel that lacks it"},
                      {"network", "", Better::unknown, "NCCL's names for the networks that the channels use"},
                      {"version", "", Better::unknown, "NCCL's version"}},
          .read = nccl::read_metrics};
}

}  // namespace migrate::steps
