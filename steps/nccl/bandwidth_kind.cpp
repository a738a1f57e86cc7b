#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/common_size.hpp"
#include "steps/common/first_error.hpp"
#include "steps/common/host_names.hpp"
#include "steps/common/host_report.hpp"
#include "steps/common/numbers.hpp"
#include "steps/nccl/bisect.hpp"
#include "steps/nccl/launch.hpp"
#include "steps/nccl/verdict.hpp"

namespace migrate::steps {
namespace {

constexpr const char* kKey = "sweep";

// The programs double the size from here, so only exact halves of `size` lead back to it.
std::uint64_t first_size(const Params& params) {
  std::uint64_t size = params.bytes("size");
  while (size % 2 == 0 && size / 2 >= params.bytes("sweep_from")) size /= 2;
  return size;
}

HostList nodes_of(const Params& params) {
  HostList nodes = params.hosts("nodes");
  nodes.resize(std::min(nodes.size(), common_node_count(params)));
  return nodes;
}

// Those that exclusions have kept the run from having.
std::size_t nodes_lacking(const Context& context) {
  if (!context.params.has("gpus") && !context.params.has("peer_nodes")) return context.excluded_nodes;
  return std::min(context.excluded_nodes, common_node_count(context.params) - nodes_of(context.params).size());
}

// At one speed of the network, the bus bandwidth of k nodes with n ranks goes with (n-1)/(k-1). That hardly moves
// when a large cluster loses a few nodes, and the run then stands for one of them all. Gives the ranks that it lacks.
std::size_t ranks_stood_for(const nccl::Run& run, const Context& context) {
  constexpr double kNegligible = 0.02;
  const std::size_t nodes = run.hosts().size();
  const std::size_t planned = nodes + nodes_lacking(context);
  if (!context.params.flag("as_planned") || context.params.has("saved_log") || 4 * nodes < 3 * planned || nodes < 2)
    return 0;
  const std::size_t per_node = run.host_of_rank.size() / nodes;
  const auto gain = [&](std::size_t count) {
    return static_cast<double>(count * per_node - 1) / static_cast<double>(count - 1);
  };
  return std::abs(gain(nodes) / gain(planned) - 1) <= kNegligible ? nodes_lacking(context) * per_node : 0;
}

Done report(const nccl::Verdict& verdict, const Context& context, const std::string& subject) {
  const Params& params = context.params;
  Done done{.findings = verdict.findings};
  const auto measure = [&](const char* metric, std::size_t count) {
    done.measurements.push_back({.metric = metric, .subject = subject, .value = static_cast<double>(count)});
  };
  if (!verdict.row) {
    done.measurements.push_back({"busbw", subject, Missing{first_error(verdict.findings)->message}});
    return done;
  }
  const nccl::Run& run = *verdict.run;
  const std::string basis = run.basis(params.bytes("size"));
  done.measurements.push_back({.metric = "busbw", .subject = subject, .value = verdict.row->busbw, .basis = basis});
  if (const std::size_t absent = ranks_stood_for(run, context); absent > 0) {
    done.measurements.back().basis =
        fmt::format("{}, {}", format_bytes(params.bytes("size")), count_of(run.host_of_rank.size() + absent, "rank"));
    HostReport(done, "").note(fmt::format("it ran without {}, which is too few to matter, so it compares as {}",
                                          count_of(nodes_lacking(context), "excluded node"),
                                          done.measurements.back().basis));
  } else if (params.flag("as_planned") && !params.has("saved_log") && nodes_lacking(context) > 0) {
    HostReport(done, "").warning(
        fmt::format("it ran without {}, which is too many to compare with a baseline of all the nodes",
                    count_of(nodes_lacking(context), "excluded node")),
        "Reinstate nodes, or measure the baseline on as few. Else compare the two figures yourself, and waive.");
  }
  measure("ranks", run.host_of_rank.size());
  measure("hosts", run.hosts().size());
  // Without channel lines, "no socket channels" would be a claim without evidence.
  if (const auto total = total_of(verdict.transports); total.net_channels + total.nvlink_channels > 0) {
    measure("net_channels", total.net_channels);
    measure("socket_channels", total.socket_channels);
    measure("gdrdma_channels", total.gdrdma_channels);
  }
  for (const auto& [size, row] : run.rows) {
    if (size == 0) continue;
    done.measurements.push_back(
        {.metric = "sweep", .subject = std::to_string(size), .value = row.busbw, .basis = run.basis(size)});
  }
  if (params.has("at_least") && verdict.row->busbw < params.number("at_least")) {
    HostReport(done, "").error(
        fmt::format("{} reached {} GB/s ({}), below the {} GB/s required", subject, format_number(verdict.row->busbw),
                    basis, format_number(params.number("at_least"))),
        "A slow node or a fault in the fabric does this. It takes four nodes to tell which.");
  }
  return done;
}

// Not when the nodes were never given to it, nor when the log has named the nodes with a wrong transport.
bool is_worth_a_search(const nccl::Verdict& verdict, const Context& context) {
  if (!context.params.flag("bisect") || verdict.never_ran || context.params.hosts("nodes").size() < nccl::kFewestNodes)
    return false;
  if (const Finding* error = first_error(verdict.findings))
    return !verdict.run && !contains(error->message, "Unable to allocate resources");
  return context.params.has("at_least") && verdict.row->busbw < context.params.number("at_least");
}

Next with_culprits(Done done, const nccl::Verdict& verdict, const Context& context) {
  const Params& params = context.params;
  const nccl::BadRun whole{verdict.row ? std::optional(verdict.row->busbw) : std::nullopt,
                           first_error(done.findings)->message};
  Next search =
      nccl::bisect(context, params.has("at_least") ? std::optional(params.number("at_least")) : std::nullopt, whole);
  const auto* found = std::get_if<Done>(&search);
  if (found == nullptr) return search;
  for (Finding& finding : done.findings)
    if (contains(finding.remedy, "nccl.bisect")) finding.remedy = "The search for the node follows.";
  append(done.findings, found->findings);
  return done;
}

Next next(const Context& context) {
  const Params& params = context.params;
  if (params.has("saved_log")) {
    // The log's hosts are of another cluster, or of another day: its rank count goes into the basis instead.
    const auto verdict = nccl::judge_log(params.text("saved_log"), params, {});
    std::vector<std::string> names;
    if (verdict.run) {
      for (const std::string& host : verdict.run->hosts()) names.push_back(printable(host));
    }
    return report(verdict, context, names.empty() ? "saved log" : fold_nodes(names));
  }
  const HostList nodes = nodes_of(params);
  if (nodes.empty()) return failure("", "there is no node to test", "Check `nodes`, and which hosts are excluded.");
  const auto* result = context.results.find(context.hosts.front()->name, kKey);
  if (result == nullptr) return Round{{nccl::launch_command(context, kKey, nodes, first_size(params))}};
  const auto verdict = nccl::judge_launch(*result, params, nodes);
  Done done = report(verdict, context, folded(nodes));
  if (is_worth_a_search(verdict, context)) return with_culprits(std::move(done), verdict, context);
  return done;
}

// Within one node an all-reduce never touches the fabric.
std::optional<Error> check_as_baseline(const Params& params) {
  if (!params.has("peer_nodes")) return std::nullopt;
  std::size_t nodes = common_node_count(params);
  auto gpus = static_cast<std::int64_t>(nodes) * params.integer("gpus_per_node");
  if (params.has("saved_log")) {
    const auto run = nccl::judge_log(params.text("saved_log"), params, {}).run;
    if (!run) return std::nullopt;
    nodes = run->hosts().size();
    gpus = std::ssize(run->host_of_rank);
  }
  if (auto error = check_against_peer(params, gpus)) return error;
  if ((nodes == 1) == (gpus == peer_gpus_per_node(params))) return std::nullopt;
  return Error{fmt::format(
      "a baseline on {} GPUs could never compare: they are one node on one side, and cross the fabric on the "
      "other. The smallest wave needs more nodes",
      gpus)};
}

std::optional<Error> check(const Params& params) {
  if (!params.has("nodes") && !params.has("saved_log"))
    return Error{"give 'nodes' to run the test on, or a 'saved_log' to judge"};
  if (auto error = check_tolerance(params)) return error;
  if (auto error = nccl::check_launch_params(params)) return error;
  if (auto error = check_common_size(params)) return error;
  return check_as_baseline(params);
}

}  // namespace

Kind nccl_bandwidth_kind() {
  Kind kind{
      .name = "nccl.bandwidth",
      .summary = "An all-reduce across the nodes is right, fast, and uses GPUDirect RDMA on every one",
      .params = nccl::launch_params(
          "8GiB", {{"sweep_from", ParamType::bytes, "The smallest message size of the sweep", false, "1MiB"},
                   {"saved_log", ParamType::file, "The output of an earlier run, judged in place of running one"},
                   {"bisect", ParamType::flag,
                    "After a run that fails or is below `at_least`, search for the nodes at fault", false, true},
                   nccl::tolerance_param(),
                   {"as_planned", ParamType::flag,
                    "Let a run without a few excluded nodes compare with a baseline of them all", false, false}}),
      .metrics = {{"busbw", "GB/s", Better::higher, "Bus bandwidth out of place at `size`"},
                  {"sweep", "GB/s", Better::higher, "The same at each message size; the subject is the size in bytes"},
                  {"ranks", "", Better::unknown, "GPUs that took part"},
                  {"hosts", "", Better::unknown, "Hosts that took part"},
                  {"net_channels", "", Better::unknown, "Channel ends that use the network"},
                  {"socket_channels", "", Better::lower, "Those that use TCP sockets"},
                  {"gdrdma_channels", "", Better::higher, "Those that use GPUDirect RDMA"}},
      .tested_against = "real captured output of nccl-tests and NCCL; real srun with a simulated all_reduce_perf",
      .next = next,
      .check = check,
      .programs = nccl::launcher_programs,
      .programs_at = nccl::node_programs};
  append(kind.params, common_size_params());
  return kind;
}

}  // namespace migrate::steps
