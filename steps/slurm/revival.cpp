#include "steps/slurm/revival.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/dependency.hpp"
#include "steps/slurm/holding.hpp"
#include "steps/slurm/job_name.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/resubmission.hpp"
#include "steps/slurm/signalling.hpp"
#include "steps/slurm/training_proof.hpp"

namespace migrate::steps::slurm {
namespace {

// slurmd refuses to launch a job in the same second in which it was told to kill the job's last run, and then has the
// job cancelled. Slurm guards against that by making a requeued job wait for two minutes, which is cut short here.
constexpr Duration kAfterRevocation = std::chrono::seconds(2);

// A trainer may log a step or two between a signal and its exit.
constexpr std::size_t kStepsAfterSignal = 3;

const std::string kSubmitByHand =
    "If it is still wanted, submit it again on this cluster. Then `migrate resolve` the step with `--outcome retry`, "
    "and "
    "roll back again: until then the earlier steps are not undone, so a drained cluster stays closed to every job.";

bool was_on_its_nodes(const Job& before) { return before.state != "PENDING"; }

// The id of the job in whose place submit_again() submitted this one, by the mark in its comment; else empty.
std::string replaced_id(const Job& job) {
  static const Pattern mark(R"(\bmigrate-again-\S*-(\d+)(_\d+)?( |$))");
  const auto match = mark.search(job.comment);
  return match ? std::string((*match)[1]) : "";
}

class Revival {
 public:
  Revival(Procedure& procedure, const StoppedJobs& stopped) : procedure_(procedure), stopped_(stopped) {}

  // Gives the jobs for which there is no proof.
  std::vector<NotTraining> run() {
    keep_ended_jobs();
    auto expected = expectations();
    hold_twins();
    submit_lost_jobs();
    restore_dependents();
    restart();
    for (auto& one : expected)
      if (const Job* now = job_or_successor(queue_, one.job)) one.job = *now;
    std::erase_if(expected, [&](const auto& one) { return find_job(queue_, one.job) == nullptr || one.job.ended(); });
    set_aside_jobs_that_cannot_start(expected);
    return await_training(procedure_, std::move(expected));
  }

  void forbid_requeue_again() {
    Jobs changed;
    for (const Job& job : stopped_.jobs)
      for (const Job& before : with_components(stopped_.queue, job))
        if (const Job* now = find_job(queue_, before); now != nullptr && now->may_requeue && !before.may_requeue)
          changed.push_back(*now);
    if (!changed.empty())
      scontrol_if_still_possible(procedure_, {"update", "JobId=" + addresses_of(changed), "Requeue=0"});
  }

 private:
  const Job* now_of(const Job& before) const { return job_or_successor(queue_, before); }

  // Afterwards each job runs, is suspended or queued, or is lost.
  void keep_ended_jobs() {
    queue_ = list_jobs(procedure_);
    Jobs leaving;
    for (const Job& before : stopped_.jobs) {
      const Job* now = now_of(before);
      if (now != nullptr && was_on_its_nodes(before) && (now->ended() || now->state == "COMPLETING"))
        leaving.push_back(*now);
    }
    if (leaving.empty()) return;
    hold_jobs(procedure_, leaving, queue_, procedure_.params().duration("restart_wait"));
    queue_ = list_jobs(procedure_);
  }

  std::vector<ExpectedTraining> expectations() {
    const LogSource log = log_source(procedure_, recorded_jobs(procedure_));
    std::vector<ExpectedTraining> expected;
    for (const Job& before : stopped_.jobs) {
      if (!was_on_its_nodes(before)) continue;
      const Job* now = now_of(before);
      expected.push_back(expect_training(procedure_, now == nullptr ? before : *now, before, log));
      if (stopped_.may_yet_leave && now != nullptr && now->same_run_as(before))
        expected.back().steps_needed = kStepsAfterSignal;
    }
    return expected;
  }

  // Some batch scripts submit themselves once more when their trainer quits. Two runs would write the same checkpoints.
  void hold_twins() {
    for (const Job& before : stopped_.jobs) {
      if (const Job* now = now_of(before); now != nullptr && now->occupies_nodes()) continue;
      const NodeNames nodes = nodes_of(procedure_, before);
      for (const Job& twin : queue_) {
        if (twin.name != before.name || twin.user != before.user || twin.ended() || twin.held()) continue;
        if (!nodes.contains(twin.submitted_from) || !replaced_id(twin).empty() ||
            find_job(stopped_.queue, twin) != nullptr)
          continue;
        const auto what = fmt::format("{} has submitted {} of the same name", before.label(), twin.label());
        if (!twin.queued())
          procedure_.fail(fmt::format("{}, which is {}", what, twin.state),
                          "Two runs would write the same checkpoints. Cancel the new job and roll back again, or keep "
                          "it and `migrate resolve` the step as undone by hand.");
        hold_queued(procedure_, {twin});
        procedure_.report(Severity::warning, what + ", which is now held", "Cancel it, unless it is no copy.");
      }
    }
  }

  void submit_lost_jobs() {
    std::map<std::string, Jobs> lost;  // by the id of the whole
    for (const Job& before : stopped_.jobs) {
      const Job* now = now_of(before);
      if (now != nullptr && !now->ended()) continue;
      if (was_on_its_nodes(before)) {
        lost[before.whole_id()].push_back(before);
      } else {
        report_lost(before, now);
      }
    }
    for (const auto& [id, jobs] : lost) {
      auto records = recorded_jobs(procedure_);
      records.erase(records.begin(), std::ranges::find(records, id, &JobRecord::id));
      Words tasks;
      for (const Job& job : jobs) {
        if (records.empty()) report_lost(job, now_of(job));
        if (!job.task().empty()) tasks.push_back(job.task());
      }
      if (records.empty()) continue;
      // The id goes into the mark, and other tasks of the array may have been submitted again before.
      if (!tasks.empty()) records.front().id += "_" + tasks.front();
      const auto submitted =
          submit_again(procedure_, records, tasks.empty() ? Words{} : Words{"--array=" + join(tasks, ",")});
      procedure_.report(Severity::note, fmt::format("{} had ended, and was submitted again as job {}",
                                                    jobs.front().label(), submitted.id));
      queue_ = list_jobs(procedure_);
      for (const Job& job : jobs)
        if (const Job* now = now_of(job); now == nullptr || now->ended()) report_lost(job, now);
    }
  }

  void report_lost(const Job& before, const Job* now) {
    procedure_.report(Severity::error,
                      fmt::format("{} of {} is {}, and cannot be released", before.label(), before.user,
                                  now == nullptr ? "gone" : now->state),
                      kSubmitByHand);
  }

  // While a job was ended, Slurm may have taken its dependents' conditions as met, or as never to be met.
  void restore_dependents() {
    const Job& first = stopped_.jobs.front();
    const Job* parent = now_of(first);
    if (parent == nullptr || parent->ended()) return;
    Jobs held;
    for (const Job& before : stopped_.dependents) {
      const Job* now = find_job(queue_, before);
      if (now == nullptr || now->ended()) report_lost(before, now);
      if (now == nullptr || now->state != "PENDING") continue;
      // submit_again() has already pointed them at a new job.
      if (parent->whole_id() == first.whole_id() && now->dependency != before.dependency) {
        const auto wanted = procedure_.need(read_dependency(before.dependency), kCheckSlurm);
        scontrol(procedure_, {"update", "JobId=" + now->address(), "Dependency=" + wanted.text()});
      }
      if (now->held() && !before.held()) held.push_back(*now);
    }
    if (!held.empty()) scontrol_if_still_possible(procedure_, {"release", addresses_of(held)});
  }

  void restart() {
    Jobs suspended;
    Jobs waiting;
    Jobs held;
    Jobs requeued;
    for (const Job& before : stopped_.jobs) {
      const Job* now = now_of(before);
      if (now == nullptr) continue;
      if (now->state == "SUSPENDED") suspended.push_back(*now);
      if (now->running() && before.running() && now->same_run_as(before)) waiting.push_back(*now);
      if (now->held()) held.push_back(*now);
      if (was_on_its_nodes(before) && (now->held() || now->reason == "BeginTime"))
        append(requeued, with_components(queue_, *now));
    }
    if (!suspended.empty()) scontrol_if_still_possible(procedure_, {"resume", addresses_of(suspended)});
    if (!waiting.empty() && stopped_.continue_signal) tell_to_go_on(waiting);
    if (!requeued.empty()) {
      procedure_.wait(kAfterRevocation);
      scontrol_if_still_possible(procedure_, {"update", "JobId=" + addresses_of(requeued), "StartTime=now"});
    }
    if (!held.empty()) scontrol_if_still_possible(procedure_, {"release", addresses_of(held)});
  }

  // A trainer that waits after saving goes on from memory, so a bad checkpoint costs it nothing.
  void tell_to_go_on(const Jobs& jobs) {
    for (const Job& job : jobs) {
      const auto plan = plan_signal(procedure_, {job}, queue_, *stopped_.continue_signal);
      if (const auto* refused = std::get_if<RefusedJob>(&plan)) {
        procedure_.report(Severity::note,
                          fmt::format("{} was not told to go on: {}", job.label(), refused->refusal.why));
      } else {
        send_signal(procedure_, std::get<SignalPlan>(plan));
      }
    }
  }

  void set_aside_jobs_that_cannot_start(std::vector<ExpectedTraining>& expected) {
    if (std::ranges::none_of(expected, [](const auto& one) { return one.job.state == "PENDING"; })) return;
    const Cluster cluster = read_cluster(procedure_);
    for (const Job& before : stopped_.jobs) {
      const Job* now = job_or_successor(cluster.jobs, before);
      if (now == nullptr || !now->queued() || !was_on_its_nodes(before)) continue;
      if (cluster.closed_by_drain(nodes_of(procedure_, before))) {
        procedure_.report(Severity::warning,
                          fmt::format("{} is queued again, but slurm.drain keeps its nodes closed", now->label()),
                          "The undo of that step lets it start, and proves that it trains.");
      } else if (cluster.partitions_are_closed_to(*now)) {
        procedure_.report(Severity::error,
                          fmt::format("{} of {} is queued again, but its partition {} starts no jobs", now->label(),
                                      now->user, now->partition),
                          "Open the partition, then roll back again with --retry-failed.");
      } else {
        continue;
      }
      std::erase_if(expected, [&](const auto& one) { return one.job.address() == now->address(); });
    }
  }

  Procedure& procedure_;
  const StoppedJobs& stopped_;
  Jobs queue_;  // the latest listing
};

}  // namespace

void revive(Procedure& procedure, const StoppedJobs& stopped) {
  if (stopped.jobs.empty()) return;
  Revival revival(procedure, stopped);
  auto failures = revival.run();
  // A job that acted on the signal only now has not failed to restart: it has yet to be restarted.
  const bool one_left_late = std::ranges::any_of(failures, [&](const NotTraining& failure) {
    const Job* before = find_job(stopped.jobs, failure.job);
    return failure.left_its_nodes && before != nullptr && failure.job.running() && failure.job.same_run_as(*before);
  });
  if (one_left_late) failures = revival.run();
  report_not_training(procedure, failures);
  procedure.stop_if_failed();
  revival.forbid_requeue_again();
}

const Job* job_or_successor(const Jobs& queue, const Job& job) {
  const Job* latest = nullptr;
  for (const Job& other : queue) {
    if (other.user != job.user || other.task() != job.task() || !other.leads() || replaced_id(other) != job.whole_id())
      continue;
    if (latest == nullptr || (latest->ended() && !other.ended())) latest = &other;
  }
  return latest != nullptr ? latest : find_job(queue, job);
}

}  // namespace migrate::steps::slurm
