#include "steps/slurm/kept_jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/lists.hpp"
#include "steps/scheduler/job_choice.hpp"
#include "steps/slurm/job_fate.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/resubmission.hpp"
#include "steps/slurm/successor.hpp"
#include "steps/trainers/profile.hpp"
#include "steps/workload/log_params.hpp"

namespace migrate::steps::slurm {
namespace {

KeptJob read_entry(const Params& params, const Value& entry) {
  const auto setting = [&](const char* key) -> const Value& {
    return entry[key].is_null() ? params.value("job_defaults")[key] : entry[key];
  };
  const Value& id = entry["job_id"].is_null() ? entry["id"] : entry["job_id"];
  const Value& log = setting("log");
  // Not `user`: in a site's list of jobs that may be the account on the other cluster.
  return {{.name = entry.is_map() ? entry["name"].text() : entry.text(), .id = id.text()},
          setting("trainer").text(),
          log.is_scalar() ? Words{log.text()} : log.texts(),
          setting("log_pattern").text()};
}

// Settings that cannot be read must not keep the cluster closed, and the default reader knows every shipped form.
LogSource log_source_for(const Params& params, const Job& job) {
  const auto entries = kept_entries(params);
  const auto found = std::ranges::find_if(entries, [&](const KeptJob& one) { return one.name.matches(job); });
  const KeptJob entry = found != entries.end() ? *found : read_entry(params, Value());
  LogSource source{.patterns = entry.logs};
  if (const auto profile = trainers::find_profile(entry.trainer, params.value("trainers")))
    if (const auto reader = training::log_reader(*profile)) source.reader = *reader;
  if (const auto custom = training::custom_reader(entry.log_pattern, "")) source.reader = {.custom = *custom};
  return source;
}

struct Sighted {
  Job job;
  const Jobs* listing = nullptr;
};

// Each job as it was first seen. One that a later attempt found replaced by a new namesake is left to that one.
std::vector<Sighted> jobs_to_answer_for(const Procedure& procedure, const std::vector<Cluster>& seen) {
  std::vector<Sighted> all;
  for (const Cluster& cluster : seen) {
    for (const Job& job : kept_jobs(procedure, cluster)) {
      const auto is_known = [&](const Sighted& one) { return one.job.address() == job.address(); };
      if (!job.leads() || std::ranges::any_of(all, is_known)) continue;
      std::erase_if(all, [&](const Sighted& one) {
        const Job* still = find_job(cluster.jobs, one.job);
        return is_namesake(job, one.job) && find_job(*one.listing, job) == nullptr &&
               (still == nullptr || still->ended());
      });
      all.push_back({job, &cluster.jobs});
    }
  }
  return all;
}

class KeptJobsRestart {
 public:
  KeptJobsRestart(Procedure& procedure, const Jobs& queue)
      : procedure_(procedure), records_(recorded_jobs(procedure)), fates_(procedure), restarted_{.queue = queue} {}

  void look_at(const Job& before, const Jobs& listing) {
    const Job* now = job_or_successor(restarted_.queue, before, listing);
    if (now != nullptr && now->running() && now->same_run_as(before)) return;
    const LogSource log = log_source_for(procedure_.params(), before);
    const bool is_new = now != nullptr && now->whole_id() != before.whole_id();
    if (now != nullptr && !now->ended() && now->state != "COMPLETING") {
      if (is_new && !was_submitted_by_undo(*now))
        procedure_.report(Severity::warning, taken_for(*now, before), kUnlessAnotherRun);
      restarted_.expected.push_back(expect_training(procedure_, *now, before, with_step_logs(log, records_, before)));
    } else if (is_for_restart(before, now)) {
      const StoppedJobs none{.dependents = jobs_waiting_for({before}, listing), .queue = listing, .log = log};
      ended_.try_emplace(before.whole_id(), none).first->second.jobs.push_back(before);
    } else {
      report_end(before, now);
    }
  }

  Restarted finish() {
    for (const auto& [id, stopped] : ended_) {
      const Restarted more = restart_jobs(procedure_, stopped);
      append(restarted_.expected, more.expected);
      append(restarted_.failures, more.failures);
    }
    if (ended_.empty()) return std::move(restarted_);
    // Those that were just released have a place in the queue only now.
    restarted_.queue = list_jobs(procedure_);
    for (ExpectedTraining& one : restarted_.expected)
      if (const Job* now = find_job(restarted_.queue, one.job); now != nullptr && now->queued()) one.job = *now;
    return std::move(restarted_);
  }

 private:
  // Not a job that may have come to its proper end.
  bool is_for_restart(const Job& before, const Job* now) {
    if (now != nullptr && !now->same_run_as(before)) return true;
    if (now != nullptr && !now->ended()) return false;
    const Fate fate = fates_.of(before, now);
    // restart_jobs() leaves one that its owner has cancelled, and says so.
    if (fate == Fate::failed || fate == Fate::cancelled_by_slurm || fate == Fate::cancelled_by_owner) return true;
    const JobRecord* record = record_of(records_, before);
    return record != nullptr && before.task().empty() && was_submitted_again(procedure_, *record);
  }

  void report_end(const Job& before, const Job* now) {
    const bool is_leaving = now != nullptr && !now->ended();
    const auto why = fmt::format("it ran when the cluster was closed, and {}",
                                 is_leaving ? "is now COMPLETING" : in_words(fates_.of(before, now)));
    if (before.task().empty()) {
      restarted_.failures.push_back({.job = before, .why = why, .remedy = kSubmitByHand});
    } else {
      // An array's tasks finish all the time.
      procedure_.report(Severity::warning, fmt::format("{} of {}: {}", before.label(), before.user, why),
                        "Unless it has finished its work, its owner must submit it again.");
    }
  }

  Procedure& procedure_;
  std::vector<JobRecord> records_;
  Fates fates_;
  Restarted restarted_;
  std::map<std::string, StoppedJobs> ended_;  // by the id of the whole
};

}  // namespace

std::vector<KeptJob> kept_entries(const Params& params) {
  std::vector<KeptJob> kept;
  for (const Value& jobs : {list_of_jobs(params.value("keep")), list_of_jobs(params.value("jobs"))})
    for (const Value& entry : jobs.items()) kept.push_back(read_entry(params, entry));
  return kept;
}

Jobs kept_jobs(const Procedure& procedure, const Cluster& cluster) {
  Jobs kept;
  const auto keep = [&](const JobName& name) {
    for (const Job& job : jobs_named(cluster.jobs, name))
      if (job.running() && find_job(kept, job) == nullptr) append(kept, with_components(cluster.jobs, job));
  };
  for (const KeptJob& entry : kept_entries(procedure.params())) keep(entry.name);
  if (procedure.context().forward == nullptr) return kept;
  for (const auto& id : surveyed_ids(procedure))
    if (std::ranges::none_of(kept, [&](const Job& job) { return job.whole_id() == id; })) keep({.id = id});
  return kept;
}

void record_kept_jobs(Procedure& procedure, const Cluster& cluster) {
  Jobs jobs = kept_jobs(procedure, cluster);
  append(jobs, jobs_waiting_for(jobs, cluster.jobs));
  Names ids;
  for (const Job& job : jobs)
    if (job.is_batch && !has(ids, job.whole_id())) ids.push_back(job.whole_id());
  if (const auto error = try_to_record_jobs(procedure, ids))
    procedure.report(Severity::warning, "the undo could not submit every kept job again: " + error->message,
                     "A job is read as its owner: give the step `sudo: true`, and this host python3.");
}

Restarted restart_kept_jobs(Procedure& procedure, const std::vector<Cluster>& seen, const Jobs& queue) {
  KeptJobsRestart restart(procedure, queue);
  for (const auto& [job, listing] : jobs_to_answer_for(procedure, seen)) restart.look_at(job, *listing);
  return restart.finish();
}

}  // namespace migrate::steps::slurm
