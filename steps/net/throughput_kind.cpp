#include <fmt/core.h>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/common/host_names.hpp"
#include "steps/common/host_report.hpp"
#include "steps/common/numbers.hpp"
#include "steps/net/iperf3_format.hpp"
#include "steps/net/pair.hpp"

namespace migrate::steps {
namespace {

struct Transfer {
  ToolPair pair;
  std::string subject;  // "sender>receiver"
};

Transfer plan(const Params& params, const Host& client, const Host* server, bool reverse) {
  const std::string address = params.has("address") ? params.text("address") : address_of(*server);
  const std::string far_end = server != nullptr ? server->name : address;
  const std::string port = std::to_string(params.integer("port"));
  ToolPair pair{.key = fmt::format("{}-{}", reverse ? "receive" : "send", client.name),
                .server_host = server != nullptr ? server->name : "",
                .server = {"iperf3", "--server", "--one-off", "--port", port},
                .client_host = client.name,
                .client = {"iperf3", "--client", address, "--port", port, "--json", "--interval", "0",
                           "--connect-timeout", "5000", "--time", whole_seconds(params.duration("duration")),
                           "--parallel", std::to_string(params.integer("streams"))},
                .not_listening = "unable to connect to server",
                .duration = params.duration("duration") + params.duration("warm_up"),
                .connect_wait = params.duration("connect_wait")};
  if (params.has("listen")) append(pair.server, {"--bind", params.text("listen")});
  if (params.duration("warm_up").count() > 0)
    append(pair.client, {"--omit", whole_seconds(params.duration("warm_up"))});
  if (reverse) pair.client.emplace_back("--reverse");
  return {std::move(pair), reverse ? far_end + ">" + client.name : client.name + ">" + far_end};
}

Result<Iperf3Report> outcome_of(const ToolPair& pair, const Results& results) {
  const auto client = pair.client_result(results);
  if (!client) return client.error();
  auto report = read_iperf3(client->out);
  // iperf3 gives its reasons in the report, and some versions exit 0 all the same.
  if (client->ok() || (!report && contains(client->out, "\"error\""))) return report;
  return Error{fmt::format("on {}: {}", pair.client_host, *trouble_with(*client, "iperf3"))};
}

void judge(const Transfer& transfer, const Context& context, Done& done) {
  const Params& params = context.params;
  const std::string& host = transfer.pair.client_host;
  const auto measure = [&](const char* metric, Reading value) {
    done.measurements.push_back({.metric = metric,
                                 .subject = transfer.subject,
                                 .value = std::move(value),
                                 .host = host,
                                 .basis = count_of(static_cast<std::size_t>(params.integer("streams")), "stream")});
  };
  const auto report = outcome_of(transfer.pair, context.results);
  if (!report) {
    measure("bits_per_s", Missing{report.error().message});
    HostReport(done, host)
        .error(
            fmt::format("{}: {}", transfer.subject, report.error().message),
            fmt::format("Install iperf3 at both ends, and see that TCP port {} is free on the server and open to {}.",
                        params.integer("port"), host));
    return;
  }
  measure("bits_per_s", report->bits_per_s);
  if (report->retransmits) measure("retransmits", *report->retransmits);
  if (params.has("at_least") && report->bits_per_s / 1e9 < params.number("at_least")) {
    HostReport(done, host)
        .error(fmt::format("{} carried {:.3g} Gb/s, below the {} Gb/s required", transfer.subject,
                           report->bits_per_s / 1e9, format_number(params.number("at_least"))),
               "Check the path's MTU (host.ready), loss and rate limits. On a long path, raise `streams` or the TCP "
               "buffers.");
  }
}

// One transfer at a time, since the clients share the circuit and the server.
Next next(const Context& context) {
  const Params& params = context.params;
  const HostList& servers = params.hosts("server");
  if (params.has("server") && servers.empty())
    return failure("", "there is no server", "Check `server`, and which hosts are excluded.");
  if (params.has("address") && servers.size() > 1)
    return failure("", "one `address` cannot lead to several servers", "Name one host in `server`.");
  std::vector<Transfer> transfers;
  for (std::size_t i = 0; i < context.hosts.size(); ++i) {
    const Host& client = *context.hosts[i];
    const Host* server = servers.empty() ? nullptr : servers[i % servers.size()];
    if (server != nullptr && server->name == client.name && !params.has("address"))
      return failure(client.name, client.name + " would be its own server, so no network would be measured",
                     "Take the server out of the step's hosts.");
    if (params.text("direction") != "receive") transfers.push_back(plan(params, client, server, false));
    if (params.text("direction") != "send") transfers.push_back(plan(params, client, server, true));
  }
  for (const Transfer& transfer : transfers) {
    if (transfer.pair.has_run(context.results)) continue;
    Round round;
    transfer.pair.add_to(round);
    return round;
  }
  Done done;
  for (const Transfer& transfer : transfers) judge(transfer, context, done);
  return done;
}

std::optional<Error> check(const Params& params) {
  if (!params.has("server") && !params.has("address"))
    return Error{"give a 'server' to start iperf3 on, or the 'address' of one that is listening"};
  return check_ranges(params, {{"port", 1, 65535}, {"streams", 1, 128}});
}

Names programs(const Params&) { return {"iperf3"}; }
Names programs_at(const Params& params, std::string_view /*parameter*/) { return programs(params); }

}  // namespace

Kind net_throughput_kind() {
  return {
      .name = "net.throughput",
      .summary = "A circuit carries TCP at its rate, from each host in turn (iperf3)",
      .params =
          {{"server", ParamType::hosts, "The far end, where iperf3 is started; several are taken in turn"},
           {"address", ParamType::text, "The address to dial; by default the server's ansible_host or name"},
           {"listen", ParamType::text, "The server's own address to listen on; by default all of them"},
           {"port", ParamType::integer, "The server's TCP port", false, 5201},
           {"direction", ParamType::text, "As the step's hosts see it", false, "send", "", {"send", "receive", "both"}},
           {"streams", ParamType::integer, "Parallel connections", false, 8},
           {"duration", ParamType::duration, "How long each transfer is measured", false, "10s"},
           {"warm_up", ParamType::duration, "Time before that, while TCP gathers speed", false, "2s"},
           {"at_least", ParamType::number, "The lowest throughput that passes", false, {}, "Gb/s"},
           connect_wait_param()},
      .metrics = {{"bits_per_s", "bit/s", Better::higher, "Throughput at the receiver; the subject is SENDER>RECEIVER"},
                  {"retransmits", "", Better::lower, "TCP segments sent again"}},
      .tested_against = "the real tool (iperf3 3.12), and real captured output of 3.1 and 3.6",
      .next = next,
      .check = check,
      .programs = programs,
      .programs_at = programs_at};
}

}  // namespace migrate::steps
