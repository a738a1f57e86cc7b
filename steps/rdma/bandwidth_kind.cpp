#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/common/host_names.hpp"
#include "steps/common/host_report.hpp"
#include "steps/common/numbers.hpp"
#include "steps/ib/survey.hpp"
#include "steps/net/pair.hpp"
#include "steps/rdma/perftest_format.hpp"

namespace migrate::steps {
namespace {

struct Rail {
  std::size_t index = 0;
  ib::LocalPort port;
};

struct Direction {
  const Host* writer;
  const Host* target;
};

struct Transfer {
  ToolPair pair;
  std::string device;
  std::string subject() const { return fmt::format("{}>{}/{}", pair.client_host, pair.server_host, device); }
};

// Turns in which no host takes part twice, and after which each has both written and been written to.
std::vector<std::vector<Direction>> turns_of(const HostList& hosts, bool neighbours) {
  const std::size_t pairs = hosts.size() / 2;
  std::vector<std::vector<Direction>> turns(2);
  for (std::size_t i = 0; i < pairs; ++i) {
    const Host* first = hosts[neighbours ? 2 * i : i];
    const Host* second = hosts[neighbours ? 2 * i + 1 : pairs + i];
    turns[0].push_back({first, second});
    turns[1].push_back({second, first});
  }
  if (hosts.size() % 2 == 1) {
    turns.push_back({{hosts.back(), hosts.front()}});
    turns.push_back({{hosts.front(), hosts.back()}});
  }
  return turns;
}

std::vector<std::string> command_line(const Params& params, const Rail& rail) {
  std::vector<std::string> words{"ib_write_bw", "-d", rail.port.device, "-F", "--report_gbits"};
  const auto add = [&](const char* option, std::string value) { append(words, {option, std::move(value)}); };
  add("-i", std::to_string(rail.port.number));
  add("-s", std::to_string(params.bytes("size")));
  add("-D", whole_seconds(params.duration("duration")));
  add("-q", std::to_string(params.integer("queue_pairs")));
  add("-p", std::to_string(params.integer("port")));
  if (params.has("gid_index")) add("-x", std::to_string(params.integer("gid_index")));
  if (params.has("traffic_class")) words.push_back(fmt::format("--tclass={}", params.integer("traffic_class")));
  if (params.has("gpus")) words.push_back("--use_cuda=" + params.list("gpus")[rail.index]);
  // Some versions refuse this unless it follows --use_cuda.
  if (params.flag("dmabuf")) words.emplace_back("--use_cuda_dmabuf");
  return words;
}

Transfer plan(const Params& params, const Rail& rail, std::size_t turn, const Direction& direction) {
  ToolPair pair{.key = fmt::format("rail{}-turn{}", rail.index + 1, turn + 1),
                .server_host = direction.target->name,
                .server = command_line(params, rail),
                .client_host = direction.writer->name,
                .not_listening = "Couldn't connect to",
                .duration = params.duration("duration"),
                .connect_wait = params.duration("connect_wait")};
  pair.client = pair.server;
  pair.client.push_back(address_of(*direction.target));
  return {std::move(pair), rail.port.name()};
}

Result<double> bandwidth_of(const ToolPair& pair, const Context& context) {
  const auto client = pair.client_result(context.results);
  if (!client) return client.error();
  const auto report = read_perftest(client->out);
  // The first complaint, which the reader quotes, says more than the last.
  const bool explained = !report && report.error().message.starts_with("perftest failed");
  if (!client->ok() && !explained)
    return Error{fmt::format("on {}: {}", pair.client_host, *trouble_with(*client, "ib_write_bw"))};
  if (!report) return Error{fmt::format("on {}: {}", pair.client_host, report.error().message)};
  const auto row = report->by_size.find(context.params.bytes("size"));
  if (row == report->by_size.end()) return Error{"ib_write_bw reported another message size than the one asked for"};
  return row->second.average;
}

std::optional<std::string> shortfall(double bandwidth, double typical, const Params& params) {
  if (params.has("at_least") && bandwidth < params.number("at_least"))
    return fmt::format("below the {} Gb/s required", format_number(params.number("at_least")));
  if (bandwidth < typical * (1 - params.number("tolerance") / 100))
    return fmt::format("{:.0f}% below the median of {} Gb/s", 100 * (1 - bandwidth / typical), format_number(typical));
  return std::nullopt;
}

Done judge(const std::vector<Transfer>& transfers, const Context& context) {
  const Params& params = context.params;
  std::vector<Result<double>> outcomes;
  std::vector<double> speeds;
  for (const Transfer& transfer : transfers) {
    outcomes.push_back(bandwidth_of(transfer.pair, context));
    if (outcomes.back()) speeds.push_back(*outcomes.back());
  }
  std::ranges::sort(speeds);
  const std::string basis =
      fmt::format("{}, {} memory", format_bytes(params.bytes("size")), params.has("gpus") ? "GPU" : "host");
  Done done;
  for (std::size_t i = 0; i < transfers.size(); ++i) {
    const auto& [pair, device] = transfers[i];
    const Result<double>& outcome = outcomes[i];
    const std::string subject = transfers[i].subject();
    const Reading value = outcome ? Reading(*outcome) : Missing{outcome.error().message};
    done.measurements.push_back(
        {.metric = "bandwidth", .subject = subject, .value = value, .host = pair.client_host, .basis = basis});
    HostReport report(done, pair.client_host);
    if (!outcome) {
      report.error(fmt::format("{}: {}", subject, outcome.error().message),
                   fmt::format("On both hosts, check that perftest is installed{}, that {} is Active (ib.ports), that "
                               "memlock is unlimited, and that TCP port {} is open between them.",
                               params.has("gpus") ? " with CUDA support" : "", device, params.integer("port")));
    } else if (const auto reason = shortfall(*outcome, speeds[speeds.size() / 2], params)) {
      report.error(
          fmt::format("{} reached {} Gb/s, {}", subject, format_number(*outcome), *reason),
          fmt::format("Check the link and PCIe width of {} on {} and {} (ib.ports, gpu.direct). With the other "
                      "`pairing`, a fault follows its host or stays in the fabric.",
                      device, pair.client_host, pair.server_host));
    }
  }
  return done;
}

// One rail at a time, so that a rail's figure is not held down by the memory or the CPU that the rails share.
Next next(const Context& context) {
  const Params& params = context.params;
  if (context.hosts.size() < 2)
    return failure("", "one host has nobody to write to", "Give the step two or more hosts on the same fabric.");
  const auto turns = turns_of(context.hosts, params.text("pairing") == "neighbours");
  std::vector<Transfer> transfers;
  const auto ports = *ib::local_ports(params, "devices");
  for (std::size_t rail = 0; rail < ports.size(); ++rail) {
    for (std::size_t turn = 0; turn < turns.size(); ++turn) {
      Round round;
      for (const Direction& direction : turns[turn]) {
        transfers.push_back(plan(params, {rail, ports[rail]}, turn, direction));
        if (!transfers.back().pair.has_run(context.results)) transfers.back().pair.add_to(round);
      }
      if (!round.commands.empty()) return round;
    }
  }
  return judge(transfers, context);
}

std::optional<Error> check(const Params& params) {
  const auto devices = ib::local_ports(params, "devices");
  if (!devices) return devices.error();
  if (params.has("gpus") && params.list("gpus").size() != devices->size())
    return Error{"'gpus' needs one GPU index for each of 'devices', in the same order"};
  for (const std::string& gpu : params.list("gpus"))
    if (parse_integer(gpu).value_or(-1) < 0) return Error{fmt::format("'{}' in 'gpus' is not a GPU index", gpu)};
  if (params.flag("dmabuf") && !params.has("gpus"))
    return Error{"'dmabuf' is a way to reach GPU memory, so it needs 'gpus'"};
  if (auto error = check_tolerance(params)) return error;
  return check_ranges(params,
                      {{"port", 1, 65535}, {"queue_pairs", 1, 1024}, {"gid_index", 0, 255}, {"traffic_class", 0, 255}});
}

Names programs(const Params&) { return {"ib_write_bw"}; }

}  // namespace

Kind rdma_bandwidth_kind() {
  return {
      .name = "rdma.bandwidth",
      .summary = "Every adapter writes and receives at its rate, between pairs of hosts on each rail (ib_write_bw)",
      .params =
          {{"devices", ParamType::list, "One port for each rail, such as mlx5_[0-7] or mlx5_0:2", true},
           {"gpus", ParamType::list, "The GPU whose memory each device uses; host memory when absent"},
           {"dmabuf", ParamType::flag, "Reach GPU memory through DMA-BUF rather than nvidia-peermem", false, false},
           {"at_least", ParamType::number, "The lowest bandwidth that passes", false, {}, "Gb/s"},
           {"tolerance", ParamType::number, "How far a pair may fall below the median of all", false, 10, "%"},
           {.name = "pairing",
            .help = "Pair the first half of the hosts with the second, which crosses the spine, or each with the next",
            .fallback = "halves",
            .choices = {"halves", "neighbours"}},
           {"size", ParamType::bytes, "The message size", false, "8MiB"},
           {"duration", ParamType::duration, "How long each direction of each rail runs", false, "5s"},
           {"queue_pairs", ParamType::integer, "Parallel connections", false, 1},
           {"gid_index", ParamType::integer, "For RoCE, the GID to use"},
           {"traffic_class", ParamType::integer, "For RoCE, the traffic class: 106 is DSCP 26 with ECN"},
           {"port", ParamType::integer, "The TCP port on which a pair meets", false, 18515},
           connect_wait_param()},
      .metrics = {{"bandwidth", "Gb/s", Better::higher,
                   "Average write bandwidth; the subject is WRITER>TARGET/DEVICE"}},
      .tested_against = "real captured output of ib_write_bw, and a simulated one; never RDMA hardware",
      .next = next,
      .check = check,
      .programs = programs};
}

}  // namespace migrate::steps
