#include "steps/kubernetes/revival.hpp"

#include <fmt/core.h>

#include "steps/kubernetes/job_start.hpp"
#include "steps/kubernetes/manifest.hpp"
#include "steps/kubernetes/nodes.hpp"
#include "steps/kubernetes/relocation.hpp"
#include "steps/kubernetes/save_plan.hpp"
#include "steps/kubernetes/suspension.hpp"
#include "steps/scheduler/job_log.hpp"

namespace migrate::steps::kubernetes {
namespace {

Value manifest_to_create_again(Procedure& procedure, const JobRecord& record) {
  const auto manifest = with_environment(cleaned(record.object), {});
  if (!manifest)
    procedure.fail(
        fmt::format("{} must be created again, but its manifest spelled out a secret, which was not recorded",
                    record.id.text()),
        "Have its owner create it again, suspended. Then roll back again with --retry-failed.");
  return *manifest;
}

}  // namespace

Job create_suspended(Procedure& procedure, const JobRecord& record) {
  const JobKind kind = procedure.need(job_kinds_of(procedure).named(record.id.kind), "Mend `kinds`.");
  Value manifest = manifest_to_create_again(procedure, record);
  manifest = merged(manifest, nested(path_of(kind.suspend.path), kind.suspend.suspended));
  if (record.was != JobRecord::Was::paused) {
    const std::string mark = record.was == JobRecord::Was::running ? format_time(procedure.now()) : kHeld;
    manifest = merged(manifest, annotating(kSuspendedMark, mark));
  }
  return create_job(procedure, record.id, manifest);
}

void revive(Procedure& procedure, Job job, const Names& nodes, const Names& earlier_uids) {
  const Params& params = procedure.params();
  refuse_moved_job(procedure, job);
  const Time deadline = procedure.now() + params.duration("restart_wait");
  // Its owner may have created it again for this rollback.
  const bool is_new = !has(earlier_uids, job.uid()) && !job.has_ended() && find_switch(procedure, job).is_off();
  const bool is_ours = job.has_mark(kSuspendedMark) || is_new;
  // An operator may take the pods' exit for the job's end.
  if (is_ours && job.has_ended()) {
    const JobRecord record = record_of(job, {});
    manifest_to_create_again(procedure, record);
    delete_job(procedure, job, deadline);
    job = create_suspended(procedure, record);
  }
  reopen_nodes(procedure, nodes);
  // Two runs must not write one checkpoint. Pods that nothing is ending are the old run, which simply goes on.
  if (is_ours && job.state() != Job::State::running && !job.live_pods().empty() && find_switch(procedure, job).is_off())
    job.pods = await_pods_ended(procedure, job, deadline).pods;
  Starting starting{job, log_place_of(params, job), {}, job_log_reader(procedure), deadline};
  if (job.state() == Job::State::running || !params.list("log").empty())
    starting.mark =
        procedure.need(training::mark_log(procedure, starting.place), "Make the job's log readable from this host.");
  if (is_ours) lift_suspension(procedure, job);
  const training::TrainingLog log = await_steady_training(procedure, starting);
  procedure.report(Severity::note, log.steps.empty() ? job.label() + " logs new losses"
                                                     : fmt::format("{} trains again, from step {}", job.label(),
                                                                   log.steps.front().number));
}

}  // namespace migrate::steps::kubernetes
