#include "steps/kubernetes/job_record.hpp"
#include "steps/kubernetes/suspension.hpp"
#include "steps/scheduler/jobs_left.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

Names moved_ids(Procedure& procedure) {
  Names ids;
  for (const std::string& text : leaves_of(procedure.params().value("moved")))
    for (const JobRecord& record : procedure.need(parse_records(text), "Give `moved` as ${{ all.ID.record }}."))
      ids.push_back(record.id.text());
  return ids;
}

void add_cron_jobs(Procedure& procedure, JobsLeft& left) {
  const Names own = procedure.params().list("namespaces");
  std::vector<Call> calls;
  for (const std::string& space : own.empty() ? Names{""} : own)
    calls.push_back(listing("cronjobs.batch", space, "",
                            {"metadata.name", "metadata.namespace", "spec.suspend",
                             "spec.jobTemplate.spec.template.spec.containers.resources"}));
  for (const Reply& reply : ask_all(procedure, "cron", Effect::read, calls)) {
    for (const Value& cron : objects_in(procedure, reply, "list the CronJobs")) {
      const std::string id = JobId{namespace_of(cron), "CronJob", name_of(cron)}.text();
      if (at(cron, "spec.suspend") != Value(true) && gpus_of(at(cron, "spec.jobTemplate.spec.template")) > 0)
        left[id] = id + " starts jobs that need GPUs";
    }
  }
}

// A notebook or an unknown operator's job shows only as pods that hold GPUs.
JobsLeft work_left(Procedure& procedure, const std::vector<Job>& jobs, const Value::List& pods) {
  JobsLeft left;
  for (const Job& job : jobs)
    if (!job.has_ended() && controller_of(job.object)["kind"].text() != "CronJob")
      left[job.label()] = job.health().words;
  add_cron_jobs(procedure, left);
  Value::List serving;
  for (const Value& pod : pods) {
    if (gpus_of(pod) == 0 || is_a_daemon(pod)) continue;
    const Value& owner = controller_of(pod);
    const JobId id = owner.is_null() ? JobId{namespace_of(pod), "Pod", name_of(pod)}
                                     : JobId{namespace_of(pod), owner["kind"].text(), owner["name"].text()};
    if (id.kind == "ReplicaSet") {
      serving.push_back(pod);
    } else {
      left[id.text()] = id.text() + " has GPUs";
    }
  }
  if (!serving.empty())
    procedure.report(Severity::warning, "Deployments still have GPUs here: " + listed(serving),
                     "See that no traffic reaches them any more.");
  return left;
}

void prove_vacated(Procedure& procedure) {
  Value::List other_pods;
  std::vector<Job> jobs = list_jobs(procedure, {}, &other_pods);
  // A job that has been created again, as by a GitOps controller, has no mark.
  const Names moved = moved_ids(procedure);
  const auto has_moved = [&](const Job& job) { return job.has_mark(kMovedMark) || has(moved, job.label()); };
  for (const Job& job : jobs) {
    if (!has_moved(job) || job.has_ended()) continue;
    if (!job.live_pods().empty() || !find_switch(procedure, job).is_off())
      procedure.report(Severity::error, job.label() + " has moved, but is not suspended here", kStopTheOldCopy);
  }
  std::erase_if(jobs, has_moved);
  const JobsLeft left = procedure.params().flag("only_moved") ? JobsLeft{} : work_left(procedure, jobs, other_pods);
  judge_jobs_left(procedure, left, "Have their owners create them on the new cluster and delete them here");
}

}  // namespace

Kind kubernetes_vacated_kind() {
  return {
      .name = "kubernetes.vacated",
      .summary = "Proves that no job is left on the old cluster but those that kubernetes.depart has marked as moved",
      .params = job_params(
          {abandon_param(),
           {.name = "moved",
            .type = ParamType::data,
            .help =
                "each `record` of the kubernetes.depart steps, so that a job which has been created again is known"},
           {.name = "only_moved",
            .type = ParamType::flag,
            .help = "prove only that the marked jobs are still suspended",
            .fallback = false}}),
      .metrics = jobs_left_metrics(),
      .tested_against = kTestedAgainst,
      .next = follow<prove_vacated>,
      .check = check_job_params,
      .programs = cluster_programs};
}

}  // namespace migrate::steps
