#include "steps/kubernetes/job.hpp"
#include "steps/kubernetes/nodes.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

void prove_idle(Procedure& procedure) {
  const Names nodes = node_names_in(procedure.params());
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  Value::List busy;
  do {
    busy = gpu_pods_on(procedure, nodes);
  } while (!busy.empty() && procedure.wait_until(deadline));
  if (!busy.empty())
    procedure.fail("pods have these nodes' GPUs, and a test would disturb them: " + listed(busy),
                   "Let them end. A wave's `nodes` are only those that it adds; leave the key out if it adds none.");
  procedure.measure("idle_nodes", static_cast<double>(nodes.size()));
}

}  // namespace

Kind kubernetes_idle_kind() {
  std::vector<ParamSpec> params = cluster_params();
  append(params, {nodes_param("the nodes", true), wait_param("how long pods get to end", "10s")});
  return {.name = "kubernetes.idle",
          .summary = "Proves that no pod has the GPUs of nodes that are about to be put under load",
          .params = params,
          .metrics = {{.name = "idle_nodes", .help = "how many they are"}},
          .tested_against = kTestedAgainst,
          .next = follow<prove_idle>,
          .programs = cluster_programs};
}

}  // namespace migrate::steps
