#include "steps/kubernetes/suspension.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

std::vector<JobId> ids_of(Procedure& procedure) {
  return procedure.need(parse_job_ids(procedure.params().value("job_id")), "Mend `job_id`.");
}

void hold(Procedure& procedure) {
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  const std::vector<JobId> ids = ids_of(procedure);
  const auto jobs = read_jobs(procedure, ids);
  for (std::size_t index = 0; index < ids.size(); ++index) {
    const auto& job = jobs[index];
    if (!job) procedure.fail(ids[index].text() + " has been deleted", "Ask its owner whether it is still wanted.");
    if (job->state() == Job::State::running)
      procedure.fail(job->label() + " runs, and to hold it would lose its work",
                     "Move it as a running job, so that it saves first.");
    if (!job->has_ended() && !job->has_mark(kSuspendedMark)) refuse_repeating_completions(procedure, *job);
    if (!job->has_ended() && !find_switch(procedure, *job).is_off()) suspend_job(procedure, *job, kHeld);
  }
  for (const auto& job : jobs)
    if (job && !job->live_pods().empty()) await_pods_ended(procedure, *job, deadline);
  procedure.measure("held", 1.0);
}

void release(Procedure& procedure) {
  for (const auto& job : read_jobs(procedure, ids_of(procedure))) {
    if (!job || annotation_of(job->object, kSuspendedMark) != kHeld) continue;
    refuse_moved_job(procedure, *job);
    lift_suspension(procedure, *job);
  }
}

}  // namespace

Kind kubernetes_hold_kind() {
  return {.name = "kubernetes.hold",
          .summary = "Keeps jobs that do not run from starting, and proves that they have no pods",
          .effect = Effect::change,
          .params = job_params(
              {{.name = "job_id", .help = "NAMESPACE/KIND/NAME; several with commas between", .required = true},
               repeat_completed_param(),
               wait_param("how long their pods get to end", "10m")}),
          .metrics = {{.name = "held", .help = "1 once they have no pods, and cannot get any"}},
          .tested_against = kTestedAgainst,
          .next = follow<hold>,
          .undo = follow<release>,
          .check = check_job_params,
          .programs = cluster_programs};
}

}  // namespace migrate::steps
