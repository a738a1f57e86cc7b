#include "steps/kubernetes/save_plan.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

void look_at_job(Procedure& procedure) {
  const SaveChoice plan = procedure.need(save_choice_of(procedure.params()), trainers::kMendProfile);
  const Job job = job_named_by(procedure);
  checkpoint::Watch watch(procedure, procedure.params().text("checkpoint"), plan.profile);
  check_it_can_save(procedure, plan, job, watch);
  if (plan.at == SaveAt::signal) warn_of_loader_workers(procedure, job);
  if (plan.at == SaveAt::periodic) warn_of_waiting_for_a_save(procedure, job.label());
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
