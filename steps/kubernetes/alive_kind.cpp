#include "steps/kubernetes/job.hpp"
#include "steps/scheduler/liveness.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

ArrivedJob arrived(const JobId& id, const std::optional<Job>& job, bool was_queued) {
  return {.id = id.text(),
          .health = health_of(id, job),
          .was_queued = was_queued,
          .is_stopped_by_owner = !job || job->kind.suspend.is_set_in(job->object),
          .remedy =
              "Have its owner start it again under its name. If it is no longer wanted, or was removed after it "
              "completed, list its id in `may_have_ended`. Then run the step again."};
}

void prove_alive(Procedure& procedure) {
  std::vector<ArrivedJob> all;
  for (const std::string list : {"job_id", "queued_ids"}) {
    const auto ids = procedure.need(parse_job_ids(procedure.params().value(list)), "Mend the step's parameters.");
    const auto jobs = read_jobs(procedure, ids);
    for (std::size_t index = 0; index < ids.size(); ++index)
      all.push_back(arrived(ids[index], jobs[index], list == "queued_ids"));
  }
  judge_liveness(procedure, all);
}

std::optional<Error> check(const Params& params) {
  if (!params.has("job_id") && !params.has("queued_ids")) return Error{"give 'job_id', 'queued_ids' or both"};
  return check_job_params(params);
}

}  // namespace

Kind kubernetes_alive_kind() {
  using enum ParamType;
  return {
      .name = "kubernetes.alive",
      .summary = "Proves that jobs are running, waiting for nodes or completed",
      .params = job_params(
          {{.name = "job_id", .type = data, .help = "the job or jobs, such as `job_id` of a kubernetes.resume step"},
           {.name = "queued_ids", .type = data, .help = "`queued_ids` of that step. They may be suspended or deleted"},
           {.name = "may_have_ended", .type = list, .help = "the ids of jobs for which it only warns"}}),
      .metrics = {{.name = "alive", .better = Better::higher, .help = "1 or 0"}},
      .tested_against = kTestedAgainst,
      .next = follow<prove_alive>,
      .check = check,
      .programs = cluster_programs};
}

}  // namespace migrate::steps
