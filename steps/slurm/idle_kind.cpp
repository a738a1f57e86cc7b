#include <fmt/core.h>

#include "steps/slurm/cluster.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

void prove_idle(Procedure& procedure) {
  const NodeNames wanted = node_names_in(procedure.params());
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  NodeNames busy;
  do {
    busy.clear();
    const Cluster cluster = read_cluster(procedure);
    for (const Node& node : cluster.nodes)
      if (node.busy() && wanted.contains(node.name)) busy.insert(node.name);
  } while (!busy.empty() && procedure.wait_until(deadline));
  if (!busy.empty())
    procedure.fail(fmt::format("jobs run on {}, and a test would disturb them", fold(busy)),
                   "Let them end. A wave's `nodes` are only those that it adds; leave the key out if it adds none.");
  procedure.measure("idle_nodes", static_cast<double>(wanted.size()));
}

}  // namespace

Kind slurm_idle_kind() {
  return {
      .name = "slurm.idle",
      .summary = "Proves that no job runs on nodes that are about to be put under load",
      .params = {{.name = "nodes", .type = ParamType::hosts, .help = "by slurm_name, else by name", .required = true},
                 wait_param("how long jobs get to end", "10s")},
      .metrics = {{.name = "idle_nodes", .help = "how many they are"}},
      .tested_against = "real Slurm 22.05",
      .next = follow<prove_idle>,
      .programs = [](const Params&) { return Names{"squeue", "sinfo", "scontrol"}; },
  };
}

}  // namespace migrate::steps
