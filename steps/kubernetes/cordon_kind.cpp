#include <fmt/core.h>

#include <algorithm>

#include "inventory/node_set.hpp"
#include "runbooks/model/item_rule.hpp"
#include "steps/kubernetes/closing.hpp"
#include "steps/kubernetes/job.hpp"
#include "steps/scheduler/job_choice.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

Value::List rules_of(const Params& params) {
  return rules_in(list_of_jobs(params.value(params.has("jobs") ? "jobs" : "keep")));
}

Names nodes_of_jobs(Procedure& procedure) {
  const std::vector<Job> jobs = list_jobs(procedure);
  Names nodes;
  for (const Value& rule : rules_of(procedure.params())) {
    const std::size_t before = nodes.size();
    for (const Job& job : jobs)
      if (is_picked_by(rule, job.facts())) append(nodes, job.nodes());
    if (nodes.size() == before)
      procedure.report(Severity::warning,
                       fmt::format("the job {} is on no node", rule[rule["id"].is_null() ? "name" : "id"].text()));
  }
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

void cordon(Procedure& procedure) {
  const Params& params = procedure.params();
  const bool is_for_jobs = !params.has("nodes");
  Names wanted = is_for_jobs ? nodes_of_jobs(procedure) : node_names_in(params);
  const bool keeps = is_for_jobs && params.text("power_saving") == "prevent";
  const Names closed = close_nodes(procedure, wanted, keeps ? Autoscaler::kept_off : Autoscaler::left_alone);
  std::erase_if(wanted, [&](const std::string& name) { return has(closed, name); });
  if (!wanted.empty())
    procedure.report(params.flag("skip_unknown") ? Severity::warning : Severity::error,
                     fmt::format("{} is not in the cluster, and takes pods as soon as it joins", fold_nodes(wanted)),
                     "Have it join cordoned or tainted. A node of another name needs the variable kubernetes_name.");
  procedure.measure("cordoned", static_cast<double>(closed.size()));
}

std::optional<Error> check(const Params& params) {
  if (std::ranges::count_if(Names{"nodes", "jobs", "keep"}, [&](const auto& name) { return params.has(name); }) != 1)
    return Error{"give one of 'nodes' and 'jobs'"};
  if (std::ranges::any_of(rules_of(params), [](const Value& rule) { return rule_in(rule).entries().empty(); }))
    return Error{"'jobs' must be a list of job names, or of maps that each have a 'name' or an 'id'"};
  return check_job_params(params);
}

}  // namespace

Kind kubernetes_cordon_kind() {
  using enum ParamType;
  return {
      .name = "kubernetes.cordon",
      .summary = "Closes nodes to new pods, and leaves those that run alone",
      .effect = Effect::idempotent,
      .params = job_params(
          {nodes_param("the nodes", false),
           {.name = "jobs",
            .type = data,
            .help = "in place of `nodes`: those of these jobs, given by name or as maps with a `name` or an `id`"},
           {.name = "keep", .type = data, .help = "the same as `jobs`"},
           {.name = "skip_unknown",
            .type = flag,
            .help = "only warn of nodes that the cluster does not have",
            .fallback = false},
           {.name = "power_saving",
            .help = "prevent: keep Cluster Autoscaler and Karpenter from removing the jobs' nodes; accept: leave it",
            .fallback = "prevent",
            .choices = {"prevent", "accept"}}}),
      .metrics = {{.name = "cordoned", .help = "the nodes that are closed"}},
      .tested_against = kTestedAgainst,
      .next = follow<cordon>,
      .undo = follow<undo_closing>,
      .check = check,
      .programs = cluster_programs};
}

}  // namespace migrate::steps
