#include <fmt/core.h>

#include "steps/kubernetes/save_plan.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

void look_at_job(Procedure& procedure) {
  const SavePlan plan = procedure.need(save_plan_of(procedure.params()), "Mend the step's `trainer` or `trainers`.");
  const Job job = job_named_by(procedure);
  checkpoint::Watch watch(procedure, procedure.params().text("checkpoint"), plan.profile);
  check_it_can_save(procedure, plan, job, watch);
  if (plan.at == SaveAt::signal) warn_of_loader_workers(procedure, job);
  if (plan.at == SaveAt::periodic)
    procedure.report(Severity::warning,
                     fmt::format("{} takes no signal, so its move waits for its next save", job.label()),
                     "Jobs that move with it stay stopped meanwhile. If it saves seldom, give it a wave of its own.");
  procedure.measure("pods", static_cast<double>(job.trainer_pods().size()));
}

}  // namespace

Kind kubernetes_can_save_kind() {
  return {.name = "kubernetes.can_save",
          .summary =
              "Makes every check that kubernetes.suspend makes first, such as of the grace period, and leaves the job "
              "alone",
          .params = save_params(),
          .metrics = {{.name = "pods", .help = "that would save"}},
          .tested_against = kTestedAgainst,
          .next = follow<look_at_job>,
          .check = check_save_params,
          .programs = cluster_programs};
}

}  // namespace migrate::steps
