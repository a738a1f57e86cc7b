#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/common/host_names.hpp"
#include "steps/common/host_report.hpp"
#include "steps/common/numbers.hpp"
#include "steps/ib/local_port.hpp"
#include "steps/net/pair.hpp"
#include "steps/rdma/path.hpp"
#include "steps/rdma/perftest_format.hpp"

namespace migrate::steps {
namespace {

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

std::vector<std::string> command_line(const Params& params, std::size_t rail, const ib::LocalPort& port) {
  std::vector<std::string> words{"ib_write_bw", "-d", port.device, "-F", "--report_gbits"};
  const auto add = [&](const char* option, std::string value) { append(words, {option, std::move(value)}); };
  add("-i", std::to_string(port.number));
  add("-s", std::to_string(params.bytes("size")));
  add("-D", whole_seconds(params.duration("duration")));
  add("-q", std::to_string(params.integer("queue_pairs")));
  add("-p", std::to_string(params.integer("port")));
  if (params.has("gid_index")) add("-x", std::to_string(params.integer("gid_index")));
  if (const auto traffic_class = rdma::traffic_class_of(params))
    words.push_back(fmt::format("--tclass={}", *traffic_class));
  if (params.has("gpus")) words.push_back("--use_cuda=" + params.list("gpus")[rail]);
  // Some versions refuse this unless it follows --use_cuda.
  if (params.flag("dmabuf")) words.emplace_back("--use_cuda_dmabuf");
  return words;
}

Transfer plan(const Params& params, const ib::PortsByHost& ports, std::size_t rail, std::size_t turn,
              const Direction& direction) {
  const ib::LocalPort& writing_port = ports.at(direction.writer->name)[rail];
  ToolPair pair{.key = fmt::format("rail{}-turn{}", rail + 1, turn + 1),
                .server_host = direction.target->name,
                .server = command_line(params, rail, ports.at(direction.target->name)[rail]),
                .client_host = direction.writer->name,
                .client = command_line(params, rail, writing_port),
                .not_listening = "Couldn't connect to",
                .duration = params.duration("duration"),
                .connect_wait = params.duration("connect_wait")};
  pair.client.push_back(address_of(*direction.target));
  return {std::move(pair), writing_port.name()};
}

struct Measured {
  double bandwidth = 0;
  std::optional<double> mtu;
};

Result<Measured> measured_by(const ToolPair& pair, const Context& context) {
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
  return Measured{row->second.average, parse_number(report->mtu)};
}

// The ports and their rates have a step of their own, so this goes by what perftest itself says.
std::string remedy_for(const std::string& error, const Params& params) {
  if (const auto cause = rdma::known_cause(error, params)) return cause->remedy;
  if (contains(error, "not installed")) return "Install perftest on both hosts.";
  if (contains(error, "Couldn't connect")) return "Open the TCP port between the two hosts, or choose another `port`.";
  if (contains(error, "not found") || contains(error, "Unable to find")) return ib::naming_remedy(params);
  if (params.has("gpus"))
    return "GPU memory (`gpus`) needs a perftest built with CUDA, and nvidia-peermem or `dmabuf: true`.";
  if (contains(error, "allocate MR") || contains(error, "create mr"))
    return "Set memlock to unlimited on both hosts, in /etc/security/limits.d.";
  return "Run ib_write_bw between the two hosts by hand, and read the kernel log of both.";
}

// The largest RDMA MTU that fits an Ethernet MTU with RoCE's headers.
double rdma_mtu_within(std::int64_t ethernet_mtu) {
  constexpr std::int64_t kHeaders = 96;
  std::int64_t mtu = 4096;
  while (mtu > 256 && mtu + kHeaders > ethernet_mtu) mtu /= 2;
  return static_cast<double>(mtu);
}

// Large messages go in packets of the agreed MTU, so a run that ended has proved that MTU along the whole path.
void judge_mtu(const std::string& subject, const Measured& measured, const Params& params, HostReport& report) {
  if (!params.has("mtu") || params.text("fabric") == "infiniband") return;
  const double due = rdma_mtu_within(params.integer("mtu"));
  if (measured.mtu >= due) return;
  report.error(fmt::format("{} ran with an RDMA MTU of {}; an Ethernet MTU of {} allows {}", subject,
                           measured.mtu ? format_number(*measured.mtu) : "unknown size", params.integer("mtu"), due),
               "Set the MTU of both adapters' interfaces to `mtu`, also at boot.");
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
  std::vector<Result<Measured>> outcomes;
  std::vector<double> speeds;
  for (const Transfer& transfer : transfers) {
    outcomes.push_back(measured_by(transfer.pair, context));
    if (outcomes.back()) speeds.push_back(outcomes.back()->bandwidth);
  }
  std::ranges::sort(speeds);  // for the upper median: of two transfers, the faster is the yardstick
  const std::string basis =
      fmt::format("{}, {} memory", format_bytes(params.bytes("size")), params.has("gpus") ? "GPU" : "host");
  Done done;
  for (std::size_t i = 0; i < transfers.size(); ++i) {
    const auto& [pair, device] = transfers[i];
    const Result<Measured>& outcome = outcomes[i];
    const std::string subject = transfers[i].subject();
    const Reading value = outcome ? Reading(outcome->bandwidth) : Missing{outcome.error().message};
    done.measurements.push_back(
        {.metric = "bandwidth", .subject = subject, .value = value, .host = pair.client_host, .basis = basis});
    HostReport report(done, pair.client_host);
    if (!outcome) {
      report.error(fmt::format("{}: {}", subject, outcome.error().message),
                   remedy_for(outcome.error().message, params));
      continue;
    }
    judge_mtu(subject, *outcome, params, report);
    if (const auto reason = shortfall(outcome->bandwidth, speeds[speeds.size() / 2], params)) {
      report.error(fmt::format("{} reached {} Gb/s, {}", subject, format_number(outcome->bandwidth), *reason),
                   "Check the adapter's PCIe link on both hosts, and the switches between them. With the other "
                   "`pairing`, a fault "
                   "follows its host or stays in the fabric. If all pairs are alike, try more `queue_pairs`, or "
                   "correct `at_least`.");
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
  const auto ports = ib::ports_by_host(context.hosts, params, "devices");
  if (!ports) return failure("", ports.error().message, "Correct the inventory.");
  for (std::size_t rail = 0; rail < ports->begin()->second.size(); ++rail) {
    for (std::size_t turn = 0; turn < turns.size(); ++turn) {
      Round round;
      for (const Direction& direction : turns[turn]) {
        transfers.push_back(plan(params, *ports, rail, turn, direction));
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
  if (auto error = rdma::check_path_params(params)) return error;
  return check_ranges(params, {{"port", 1, 65535}, {"queue_pairs", 1, 1024}, {"mtu", 576, 65535}});
}

std::vector<ParamSpec> params() {
  std::vector<ParamSpec> specs{
      {"devices", ParamType::list, "One port for each rail, such as mlx5_[0-7] or mlx5_0:2", true},
      ib::devices_variable_param(),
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
      {"queue_pairs", ParamType::integer, "Parallel connections; one alone does not fill a 400 Gb/s link", false, 8},
      {"mtu", ParamType::integer, "For RoCE, the Ethernet MTU that every path must carry"},
      {"port", ParamType::integer, "The TCP port on which a pair meets", false, 18515},
      connect_wait_param()};
  append(specs, rdma::path_params());
  return specs;
}

Names programs(const Params&) { return {"ib_write_bw"}; }

}  // namespace

Kind rdma_bandwidth_kind() {
  return {.name = "rdma.bandwidth",
          .summary = "Every adapter writes and receives at its rate, between pairs of hosts on each rail (ib_write_bw)",
          .params = params(),
          .metrics = {{"bandwidth", "Gb/s", Better::higher,
                       "Average write bandwidth; the subject is WRITER>TARGET/DEVICE"}},
          .tested_against = "real captured output of ib_write_bw, and a simulated one; never RDMA hardware",
          .next = next,
          .check = check,
          .programs = programs};
}

}  // namespace migrate::steps
