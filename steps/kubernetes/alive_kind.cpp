#include "steps/kubernetes/job.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;
using State = JobHealth::State;

// False when it is dead.
bool judge(Procedure& procedure, const JobId& id, const std::optional<Job>& job, bool was_queued) {
  const JobHealth health = job ? job->health() : JobHealth{State::dead, id.text() + " is gone"};
  if (health.state != State::dead) {
    if (!was_queued) procedure.report(health.state == State::queued ? Severity::warning : Severity::note, health.words);
    return true;
  }
  // A job that only came along has no checkpoint at stake, and its owner may do with it as they like.
  if (was_queued && (!job || job->kind.suspend.is_set_in(job->object))) {
    procedure.report(Severity::warning, health.words, "It will not run unless its owner sees to it.");
    return true;
  }
  if (has(procedure.params().list("may_have_ended"), id.text())) {
    procedure.report(Severity::warning, health.words + ", which `may_have_ended` accepts");
  } else {
    procedure.report(Severity::error, health.words,
                     "Have its owner start it again under its name. If it is no longer wanted, or was removed after it "
                     "completed, list its id in `may_have_ended`. Then run the step again.");
  }
  return false;
}

void prove_alive(Procedure& procedure) {
  bool all_alive = true;
  for (const std::string list : {"job_id", "queued_ids"}) {
    const auto ids = procedure.need(parse_job_ids(procedure.params().value(list)), "Mend the step's parameters.");
    const auto jobs = read_jobs(procedure, ids);
    for (std::size_t index = 0; index < ids.size(); ++index)
      all_alive = judge(procedure, ids[index], jobs[index], list == "queued_ids") && all_alive;
  }
  procedure.measure("alive", all_alive ? 1.0 : 0.0);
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
