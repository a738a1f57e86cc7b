#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/numbers.hpp"
#include "steps/kubernetes/closing.hpp"
#include "steps/kubernetes/job.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

Names jobs_on(Procedure& procedure, const Names& nodes) {
  Names labels;
  for (const Job& job : list_jobs(procedure))
    if (std::ranges::any_of(job.nodes(), [&](const std::string& node) { return has(nodes, node); }))
      labels.push_back(job.label());
  return labels;
}

// An eviction counts as a failure of the job, and may end it for good.
void await_jobs_gone(Procedure& procedure, const Names& nodes, Time deadline) {
  Names jobs = jobs_on(procedure, nodes);
  while (!jobs.empty() && procedure.wait_until(deadline)) jobs = jobs_on(procedure, nodes);
  if (!jobs.empty())
    procedure.fail(
        fmt::format("the nodes are cordoned, but nothing is evicted, because jobs run there: {}", first_few(jobs)),
        "Let them end, or save them with kubernetes.suspend first. `evict_jobs: true` ends their pods.");
}

std::string exhausted_budgets(Procedure& procedure, const Value::List& pods) {
  const Call call = listing("poddisruptionbudgets.policy", "", "",
                            {"metadata.name", "metadata.namespace", "spec.selector", "status"});
  Names names;
  for (const Value& budget : ask(procedure, "budgets", Effect::read, call).objects) {
    const auto covers = [&](const Value& pod) {
      const Value& labels = at(budget, "spec.selector.matchLabels");
      return namespace_of(pod) == namespace_of(budget) &&
             (labels.is_null() || shows(pod["metadata"]["labels"], labels));
    };
    if (at(budget, "status.disruptionsAllowed").text() == "0" && std::ranges::any_of(pods, covers))
      names.push_back(namespace_of(budget) + "/" + name_of(budget));
  }
  return first_few(names);
}

void drain(Procedure& procedure) {
  const Params& params = procedure.params();
  const Names nodes = node_names_in(params);
  const Time deadline = procedure.now() + params.duration("wait");
  if (close_nodes(procedure, nodes, Autoscaler::left_alone).size() != nodes.size())
    procedure.fail(fmt::format("the cluster lacks some of {}", fold_nodes(nodes)),
                   "A node of another name needs the variable kubernetes_name.");
  if (!params.flag("evict_jobs")) await_jobs_gone(procedure, nodes, deadline);
  const std::size_t before = pods_on(procedure, nodes).size();
  // kubectl drain evicts, which the server refuses while a budget would be broken. Without a limit it tries for ever.
  const Duration limit = std::max<Duration>(deadline - procedure.now(), std::chrono::seconds(5));
  Words words{"drain", "--ignore-daemonsets", fmt::format("--timeout={}s", whole_seconds(limit))};
  if (params.flag("delete_local_data")) words.emplace_back("--delete-emptydir-data");
  words.emplace_back("--");
  append(words, nodes);
  const Reply reply = ask(procedure, "drain", Effect::idempotent, {.words = std::move(words)});
  const Value::List left = pods_on(procedure, nodes);
  procedure.measure("evicted", static_cast<double>(before - std::min(before, left.size())));
  procedure.measure("left", static_cast<double>(left.size()));
  if (left.empty()) return;
  if (const std::string budgets = exhausted_budgets(procedure, left); !budgets.empty())
    procedure.fail(fmt::format("the disruption budget {} allows no eviction, so these stay: {}", budgets, listed(left)),
                   "Give its pods room on other nodes, or have its owner loosen it. The nodes stay cordoned.");
  procedure.fail(
      fmt::format("these stay: {}. kubectl says: {}", listed(left), reply.complaint),
      "Delete the pods that no controller would start again. `delete_local_data: true` gives up pods' emptyDir "
      "volumes. The nodes stay cordoned.");
}

}  // namespace

Kind kubernetes_drain_kind() {
  using enum ParamType;
  return {.name = "kubernetes.drain",
          .summary = "Cordons nodes and evicts their pods within their disruption budgets, once no job runs there",
          .effect = Effect::idempotent,
          .params = job_params({nodes_param("the nodes", true),
                                {.name = "evict_jobs",
                                 .type = flag,
                                 .help = "also evict jobs' pods, which counts as their failure",
                                 .fallback = false},
                                {.name = "delete_local_data",
                                 .type = flag,
                                 .help = "also evict pods that have emptyDir volumes",
                                 .fallback = false},
                                wait_param("how long jobs get to end, and budgets to allow each eviction", "10m")}),
          .metrics = {{.name = "evicted", .help = "pods that have left"},
                      {.name = "left", .better = Better::lower, .help = "pods that stay, but for DaemonSets'"}},
          .tested_against = kTestedAgainst,
          .next = follow<drain>,
          .undo = follow<undo_closing>,
          .check = check_job_params,
          .programs = cluster_programs};
}

}  // namespace migrate::steps
