#include "steps/slurm/save_request.hpp"

namespace migrate::steps {
namespace {

void look_at_job(Procedure& procedure) {
  const slurm::SaveRequest request = slurm::prepare_save(procedure);
  if (request.plan.at == SaveAt::periodic)
    warn_of_waiting_for_a_save(procedure, request.chosen.running.front().label());
  procedure.measure("tasks", static_cast<double>(request.savers.size()));
}

}  // namespace

Kind slurm_can_save_kind() {
  return {
      .name = "slurm.can_save",
      .summary = "Makes every check that slurm.checkpoint makes before its signal, and leaves the job alone",
      .params = slurm::save_params(),
      .metrics = {{.name = "tasks", .help = "that would save: 1, or those of an array that run"}},
      .tested_against = "real Slurm 22.05 and PyTorch jobs",
      .next = follow<look_at_job>,
      .check = slurm::check_save_params,
      .programs = slurm::save_programs,
  };
}

}  // namespace migrate::steps
