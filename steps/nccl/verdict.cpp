#include "steps/nccl/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/files.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/host_names.hpp"
#include "steps/common/sections.hpp"
#include "steps/nccl/causes.hpp"
#include "steps/nccl/launch.hpp"

namespace migrate::steps::nccl {
namespace {

constexpr const char* kSocketRemedy =
    "The job sees no RDMA adapter there. Check that it has the verbs libraries and /dev/infiniband, and that "
    "NCCL_IB_DISABLE, NCCL_IB_HCA and NCCL_NET, in `env` or nccl.conf, were not carried over from the old cluster.";

std::string short_name(std::string_view name) { return to_lower(name.substr(0, name.find('.'))); }

// Hosts with the same fault share one finding, so that a thousand take one line.
class HostFaults {
 public:
  explicit HostFaults(const HostList& nodes) : nodes_(nodes) {}

  void add(const std::string& logged_host, std::string fault, std::string remedy) {
    hosts_[{std::move(fault), std::move(remedy)}].push_back(inventory_name(logged_host, nodes_));
  }

  void report(std::vector<Finding>& findings) const {
    for (const auto& [fault, hosts] : hosts_)
      findings.push_back({Severity::error, "", fmt::format("{}: {}", fold_nodes(hosts), fault.first), fault.second});
  }

 private:
  const HostList& nodes_;
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> hosts_;
};

void judge_transport(const std::string& host, const Transport& transport, const Params& params, HostFaults& faults) {
  const std::string& wanted = params.text("transport");
  const std::string networks = join({transport.networks.begin(), transport.networks.end()}, ", ");
  const std::size_t staged = transport.net_channels - transport.gdrdma_channels;
  const auto is_named = [&](const std::string& network) {
    return network == "SHARP" || contains(network, params.text("network"));
  };
  if (transport.net_channels + transport.nvlink_channels == 0) {
    faults.add(host, "the log shows no channel to another node, so the transport is unproven",
               "Let NCCL_DEBUG=INFO reach every rank, with no NCCL_DEBUG_FILE or NCCL_DEBUG_SUBSYS in nccl.conf or a "
               "container. For a saved log without debug lines, set `transport: any`.");
  } else if (wanted != "any" && transport.socket_channels > 0) {
    faults.add(host, fmt::format("NCCL fell back to TCP sockets (NET/{})", networks), kSocketRemedy);
  } else if (wanted == "gdrdma" && staged > 0) {
    const std::string which = transport.gdrdma_channels == 0     ? "any network channel"
                              : transport.staged_sends == staged ? "the sending side of some network channels"
                                                                 : "some network channels";
    const std::string said = transport.gdr_refusal.empty() ? "" : "; NCCL says: " + transport.gdr_refusal;
    faults.add(
        host, fmt::format("no GPUDirect RDMA (GDRDMA) on {}, so traffic is copied through host memory{}", which, said),
        "gpu.direct checks the host. Where that passes, the cause is in the job: NCCL_NET_GDR_LEVEL, an adapter of "
        "another fabric (set NCCL_IB_HCA in `env`), or NCCL 2.22.3 or older, which can miss a loaded nvidia-peermem. "
        "If the hardware cannot do it, set `transport: rdma`.");
  } else if (!std::ranges::all_of(transport.networks, is_named)) {
    faults.add(host, fmt::format("NCCL uses the network {}, not {}", networks, params.text("network")),
               "Check NCCL_NET in `env`, and which libnccl-net plugin the job loads.");
  }
}

void judge_hosts(Verdict& verdict, const Params& params, const HostList& nodes) {
  const auto hosts = verdict.run->hosts();
  if (hosts.size() == 1) {
    verdict.findings.push_back(
        {Severity::warning, "", "all ranks were on one host, so the network was not tested", ""});
    return;
  }
  if (params.text("transport") == "any" && !params.has("network")) return;
  HostFaults faults(nodes);
  for (const std::string& host : hosts) {
    auto found = verdict.transports.find(host);
    if (found == verdict.transports.end()) found = verdict.transports.find(host.substr(0, host.find('.')));
    judge_transport(host, found == verdict.transports.end() ? Transport{} : found->second, params, faults);
  }
  faults.report(verdict.findings);
}

std::optional<Finding> judge_ranks(const Run& run, const Params& params, const HostList& nodes) {
  const auto per_node = static_cast<std::size_t>(params.integer("gpus_per_node"));
  std::map<std::string, std::size_t> ranks_on;
  for (const auto& [rank, host] : run.host_of_rank) ++ranks_on[host];
  const bool even = std::ranges::all_of(ranks_on, [&](const auto& host) { return host.second == per_node; });
  if (even && ranks_on.size() == nodes.size()) return std::nullopt;
  std::vector<std::string> names;
  names.reserve(ranks_on.size());
  for (const auto& [host, count] : ranks_on) names.push_back(inventory_name(host, nodes));
  return Finding{
      Severity::error, "",
      fmt::format("the run had {} on {} ({}), not {} on each of {}", count_of(run.host_of_rank.size(), "rank"),
                  count_of(names.size(), "host"), fold_nodes(names), per_node, count_of(nodes.size(), "host")),
      "Check `gpus_per_node`, that the program was built with MPI=1, and that the launcher's MPI type suits "
      "it (such as --mpi=pmi2 in `launcher_args`)."};
}

// Older logs do not name their program. An all-reduce is the one whose busbw is algbw x 2(n-1)/n.
bool is_run_of(const Run& run, std::string_view program) {
  const std::string name = file_name(program);
  const auto collective = name.substr(0, name.find("_perf"));
  // A site's wrapper script can have any name.
  if (collective == name) return true;
  if (!run.program.empty()) return run.program.starts_with(fmt::format("{}_perf", collective));
  if (collective != "all_reduce") return true;
  const Row& largest = run.rows.rbegin()->second;
  const double ranks = static_cast<double>(run.host_of_rank.size()) / static_cast<double>(run.groups.size());
  return run.reduces && std::abs(largest.algbw * 2 * (ranks - 1) / ranks - largest.busbw) <= 0.02 + largest.busbw / 100;
}

std::string last_warning(std::string_view output) {
  static const Pattern warning(R"(([\w.-]+):\d+:\d+ \[\d+\] .*NCCL WARN (.*))");
  const auto all = warning.search_all(output);
  if (all.empty()) return "";
  return fmt::format("; the last warning was from {}: {}", all.back()[1], excerpt_of(all.back()[2]));
}

}  // namespace

// A log has the nodes' own short host names.
std::string inventory_name(const std::string& logged, const HostList& nodes) {
  for (const Host* node : nodes) {
    Names names{node->name, address_of(*node)};
    for (const Scheduler* scheduler : all_schedulers()) names.push_back(scheduler->node_name_of(*node));
    for (const std::string& name : names)
      if (short_name(name) == short_name(logged)) return node->name;
  }
  return printable(logged);
}

Verdict judge_log(std::string_view log, const Params& params, const HostList& nodes) {
  Verdict verdict{.transports = read_transports(log)};
  const auto refuse = [&](std::string message, std::string remedy) {
    verdict.findings.push_back({Severity::error, "", std::move(message), std::move(remedy)});
    return verdict;
  };
  const auto runs = read_runs(log);
  if (!runs) {
    if (auto known = known_cause(log, params))
      return refuse(runs.error().message + "; the cause: " + known->line, std::move(known->remedy));
    return refuse(runs.error().message,
                  "Read the whole output. Wrong values point to a GPU or a link, which nccl.bisect finds; several "
                  "runs mixed together, to a program built without MPI=1. A saved log must be complete.");
  }
  const auto run =
      std::ranges::find_if(*runs, [&](const Run& each) { return is_run_of(each, params.text("program")); });
  if (run == runs->end()) {
    return refuse(fmt::format("the output is not of {}, but of another collective", params.text("program")),
                  "Use a log of that program, or name the right one in `program`.");
  }
  if (auto finding = nodes.empty() ? std::nullopt : judge_ranks(*run, params, nodes))
    return refuse(std::move(finding->message), std::move(finding->remedy));
  verdict.run = *run;
  judge_hosts(verdict, params, nodes);
  const auto row = run->row_at(params.bytes("size"));
  if (!row) return refuse(row.error().message, "Set `size` to one that both clusters can run.");
  verdict.row = *row;
  if (!row->checked) {
    verdict.findings.push_back(
        {Severity::warning, "", "the run did not check its results for wrong values", "Run the program with -c 1."});
  }
  return verdict;
}

Verdict judge_launch(const CommandResult& result, const Params& params, const HostList& nodes) {
  const std::string launcher = launcher_programs(params).back();
  const auto sections = Sections::read(result, launcher);
  const CommandResult* launch = sections ? sections->find("launch") : nullptr;
  if (launch != nullptr && launch->ok()) return judge_log(launch->out, params, nodes);

  const CommandResult& failed = launch != nullptr ? *launch : result;
  std::string cause = sections ? sections->output("launch", launcher).error().message : sections.error().message;
  Verdict verdict{.transports = read_transports(failed.out)};
  const bool launcher_missing =
      (failed.exit_code == kNotExecutable || failed.exit_code == kNotFound) && trim(failed.out).empty();
  verdict.never_ran = launcher_missing || (launch == nullptr && result.status != CommandResult::Status::timed_out);
  std::string remedy =
      verdict.never_ran
          ? fmt::format("Give the step a host that can be reached and can run {}.", launcher)
          : fmt::format(
                "Read the whole output of {}. If it starts and then fails or hangs, nccl.bisect finds the node.",
                params.text("program"));
  // A launcher's last line is only the end of the story: "task 9: Terminated".
  static const Pattern first_complaint(
      R"(^.*(?:error: |was unable to |detected that |noticed that |time limit for job).*)");
  static const Pattern first_of_a_rank(R"(^(?: *\d+: |\S*<stderr>: ?)(.*\w.*))");
  if (const auto failure = reported_failure(failed.out)) {
    cause = fmt::format("the run failed: {}{}", *failure, last_warning(failed.out));
  } else if (const auto runs = read_runs(failed.out); !runs && contains(runs.error().message, "wrong values")) {
    cause = runs.error().message;
    remedy = "Find the node with nccl.bisect, then run gpu.diagnostics there at level 3.";
  } else if (const auto complaint = first_complaint.search(failed.err)) {
    cause = fmt::format("{} exited {}: {}", launcher, failed.exit_code, excerpt_of((*complaint)[0]));
    if (const auto own = first_of_a_rank.search(failed.err); own && (*own)[0] != (*complaint)[0])
      cause += "; the first rank to complain said: " + excerpt_of((*own)[1]);
  }
  if (auto known = verdict.never_ran ? std::nullopt : known_cause(failed.out + "\n" + failed.err, params)) {
    const std::string_view ending = std::string_view(known->line).substr(known->line.size() / 2);
    if (!contains(cause, ending)) cause += "; the cause: " + known->line;
    remedy = std::move(known->remedy);
  }
  verdict.findings.push_back({Severity::error, "", std::move(cause), std::move(remedy)});

  // Nodes that disagree about the network cannot connect at all.
  HostFaults faults(nodes);
  for (const auto& [host, transport] : verdict.transports) {
    if (transport.chose_sockets && nodes.size() > 1 && params.text("transport") != "any")
      faults.add(host, "NCCL found no RDMA device and chose TCP sockets", kSocketRemedy);
  }
  faults.report(verdict.findings);
  return verdict;
}

}  // namespace migrate::steps::nccl
