#include "steps/kubernetes/scheduler.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "steps/kubernetes/job.hpp"
#include "steps/kubernetes/own_job.hpp"
#include "steps/kubernetes/pod_log.py.hpp"
#include "steps/kubernetes/pods.py.hpp"
#include "steps/scheduler/node_names.hpp"
#include "steps/workload/excerpt.py.hpp"

namespace migrate::steps::kubernetes {
namespace {

std::optional<Error> check_job_id(std::string_view text) {
  const auto id = parse_job_id(text);
  return id ? std::nullopt : std::optional(id.error());
}

JobHealth read_health(Procedure& procedure, const std::string& text) {
  const JobId id = procedure.need(parse_job_id(text), "Mend `job_id`.");
  return health_of(id, read_job(procedure, id));
}

// A namespace and a selector. Empty for a file.
Names pods_at(const std::string& place) {
  const std::size_t slash = place.find('/');
  if (!place.starts_with(kPodsPrefix) || slash == std::string::npos) return {};
  return {place.substr(kPodsPrefix.size(), slash - kPodsPrefix.size()), place.substr(slash + 1)};
}

std::string log_in_words(const std::string& place) {
  const Names pods = pods_at(place);
  return printable(pods.empty() ? place
                                : fmt::format("its log (kubectl logs --namespace {} --selector {})", pods[0], pods[1]));
}

std::optional<Command> own_log(const Params& params, const Words& places, const Value& request) {
  static const std::string script = program_of({{"excerpt", embedded::steps_workload_excerpt_py},
                                                {"pods", embedded::steps_kubernetes_pods_py},
                                                {"pod_log", embedded::steps_kubernetes_pod_log_py}});
  Value::List pods;
  for (const std::string& place : places)
    if (Value pair = Value::list_of(pods_at(place)); !pair.items().empty() && !has(pods, pair))
      pods.push_back(std::move(pair));
  if (pods.empty()) return std::nullopt;
  return Command{.script = script, .env = environment_for(params, Value(request).set("places", std::move(pods)))};
}

}  // namespace

const Scheduler& scheduler() {
  static const Scheduler kubernetes{.name = "kubernetes",
                                    .title = "Kubernetes",
                                    .node_variable = kKubernetesName,
                                    .kinds = {{"select", "kubernetes.select"},
                                              {"describe", "kubernetes.jobs"},
                                              {"admit", "kubernetes.admit"},
                                              {"can_save", "kubernetes.can_save"},
                                              {"save", "kubernetes.suspend"},
                                              {"hold", "kubernetes.hold"},
                                              {"depart", "kubernetes.depart"},
                                              {"submit", "kubernetes.resume"},
                                              {"trial", "kubernetes.trial"},
                                              {"alive", "kubernetes.alive"},
                                              {"vacated", "kubernetes.vacated"},
                                              {"ready", "kubernetes.ready"},
                                              {"idle", "kubernetes.idle"},
                                              {"close", "kubernetes.cordon"},
                                              {"quarantine", "kubernetes.quarantine"}},
                                    .check_job_id = check_job_id,
                                    .health_of = read_health,
                                    .own_log = own_log,
                                    .log_in_words = log_in_words,
                                    .start_ranks = start_ranks,
                                    .check_ranks = check_ranks,
                                    .rank_programs = cluster_programs,
                                    .benchmark = benchmark,
                                    .check_benchmark = check_benchmark,
                                    .benchmark_programs = cluster_programs};
  return kubernetes;
}

}  // namespace migrate::steps::kubernetes
