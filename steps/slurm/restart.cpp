#include "steps/slurm/restart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/dependency.hpp"
#include "steps/slurm/holding.hpp"
#include "steps/slurm/job_fate.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/resubmission.hpp"
#include "steps/slurm/signalling.hpp"
#include "steps/slurm/successor.hpp"
#include "steps/slurm/waiting_jobs.hpp"

namespace migrate::steps::slurm {
namespace {

// A trainer may log a step or two between a signal and its exit.
constexpr std::size_t kStepsAfterSignal = 3;

class Restart {
 public:
  Restart(Procedure& procedure, const StoppedJobs& stopped)
      : procedure_(procedure), stopped_(stopped), records_(recorded_jobs(procedure)), fates_(procedure) {}

  Restarted run() {
    queue_ = list_jobs(procedure_);
    for (const Job& before : stopped_.jobs)
      if (before.has_started() && may_start_again(before) && holds_its_twins(before)) wanted_.push_back(before);
    keep_ended_jobs();
    std::vector<ExpectedTraining> expected;
    expected.reserve(wanted_.size());
    for (const Job& before : wanted_) expected.push_back(expectation_of(before));
    submit_lost_jobs();
    if (!wanted_.empty()) restore_dependents();
    start();

    Restarted restarted{.failures = failures_, .queue = queue_};
    for (ExpectedTraining& one : expected) {
      const auto is_its = [&](const NotTraining& failure) { return failure.job.address() == one.earlier.address(); };
      if (std::ranges::any_of(failures_, is_its)) continue;
      if (const Job* now = now_of(one.earlier)) one.job = *now;
      restarted.expected.push_back(std::move(one));
    }
    return restarted;
  }

 private:
  const Job* now_of(const Job& before) const { return job_or_successor(queue_, before, stopped_.queue); }

  bool has_ended(const Job& before) const {
    const Job* now = now_of(before);
    return now == nullptr || now->ended();
  }

  void give_up(const Job& before, std::string why, std::string remedy) {
    failures_.push_back({.job = before, .why = std::move(why), .remedy = std::move(remedy)});
  }

  bool may_start_again(const Job& before) {
    if (!has_ended(before)) {
      if (const Job& now = *now_of(before); now.whole_id() != before.whole_id() && !was_submitted_by_undo(now))
        procedure_.report(Severity::warning, taken_for(now, before), kUnlessAnotherRun);
      return true;
    }
    if (was_cancelled_by_owner(fates_, before, now_of(before), records_)) {
      procedure_.report(Severity::warning,
                        fmt::format("{} of {} was cancelled by its owner, and stays so", before.label(), before.user),
                        "If it is still wanted, they must submit it again.");
      return false;
    }
    const auto namesakes = new_namesakes(queue_, before, stopped_.queue);
    if (namesakes.empty()) return true;
    const Job& other = *namesakes.front();
    give_up(before, fmt::format("it has ended, and {} has its name and folder but another command", other.label()),
            fmt::format("If that job carries it on, run `scontrol update JobId={} Comment=migrate-again-{}`; if not, "
                        "give that job another name. Then roll back again with --retry-failed.",
                        other.address(), before.whole_id()));
    return false;
  }

  // Some batch scripts submit themselves once more when their trainer quits. Two runs would write the same checkpoints.
  bool holds_its_twins(const Job& before) {
    if (const Job* now = now_of(before); now != nullptr && now->occupies_nodes()) return true;
    for (const Job& twin : queue_) {
      if (twin.name != before.name || twin.user != before.user || twin.ended() || twin.held()) continue;
      if (!was_submitted_by(twin, before) || was_submitted_by_undo(twin) || find_job(stopped_.queue, twin) != nullptr)
        continue;
      const auto what = fmt::format("has submitted {} of the same name", twin.label());
      if (!twin.queued()) {
        give_up(before, fmt::format("it {}, which is {}", what, twin.state),
                "Two runs would write the same checkpoints. Cancel the new job and roll back again with "
                "--retry-failed, or keep it and `migrate resolve` the step as undone by hand.");
        return false;
      }
      hold_queued(procedure_, {twin});
      procedure_.report(Severity::warning, fmt::format("{} {}, which is now held", before.label(), what),
                        "Cancel it, unless it is no copy.");
    }
    return true;
  }

  // Afterwards each job runs, is suspended or queued, or is lost.
  void keep_ended_jobs() {
    Jobs leaving;
    for (const Job& before : wanted_)
      if (const Job* now = now_of(before); now != nullptr && (now->ended() || now->state == "COMPLETING"))
        leaving.push_back(*now);
    if (leaving.empty()) return;
    hold_jobs(procedure_, leaving, queue_, procedure_.params().duration("restart_wait"));
    queue_ = list_jobs(procedure_);
  }

  ExpectedTraining expectation_of(const Job& before) {
    const Job* now = now_of(before);
    auto expected = expect_training(procedure_, now == nullptr ? before : *now, before,
                                    with_step_logs(stopped_.log, records_, before));
    if (stopped_.may_yet_leave && now != nullptr && now->same_run_as(before)) expected.steps_needed = kStepsAfterSignal;
    return expected;
  }

  void submit_lost_jobs() {
    std::map<std::string, Jobs> lost;  // by the id of the whole
    for (const Job& before : wanted_)
      if (has_ended(before)) lost[before.whole_id()].push_back(before);
    for (const auto& [id, jobs] : lost) {
      const auto submitted = submit_in_place_of(jobs);
      for (const Job& job : jobs) {
        if (!submitted) {
          give_up(job, "it has ended, and " + submitted.error().message, submitted.error().remedy);
        } else if (has_ended(job)) {
          give_up(job, fmt::format("it was submitted again as job {}, which has ended too", *submitted), kSubmitByHand);
        }
      }
    }
  }

  // `jobs` are one job, or tasks of one array. Gives the new job's id.
  Result<std::string, NotSubmitted> submit_in_place_of(const Jobs& jobs) {
    const JobRecord* record = record_of(records_, jobs.front());
    if (record == nullptr) return NotSubmitted{"there is no record to submit it from", kSubmitByHand};
    Words tasks;
    for (const Job& job : jobs)
      if (!job.task().empty()) tasks.push_back(job.task());
    auto id = submit_again(procedure_, *record, tasks, records_);
    if (!id) return id;
    procedure_.report(Severity::note,
                      fmt::format("{} had ended, and was submitted again as job {}", jobs.front().label(), *id));
    queue_ = list_jobs(procedure_);
    return id;
  }

  // While a job was ended, Slurm may have taken its dependents' conditions as met, or as never to be met.
  void restore_dependents() {
    const Job& first = wanted_.front();
    if (has_ended(first)) return;
    const std::string parent = now_of(first)->whole_id();
    std::map<std::string, Jobs> ended;  // by the id of the whole
    for (const Job& before : stopped_.dependents) {
      const Job* now = now_of(before);
      if (has_ended(before)) ended[before.whole_id()].push_back(before);
      // submit_again() has already pointed them at a new job.
      const bool is_pointed = parent != first.whole_id() && was_submitted_by_undo(*now_of(first));
      if (now == nullptr || now->state != "PENDING" || is_pointed) continue;
      const auto wanted = procedure_.need(read_dependency(before.dependency), kCheckSlurm);
      if (parent != first.whole_id() || now->dependency != before.dependency)
        scontrol(procedure_, {"update", "JobId=" + now->address(),
                              "Dependency=" + wanted.redirected(first.whole_id(), parent).text()});
    }
    for (const auto& [id, jobs] : ended) submit_dependent(jobs.front(), first.whole_id(), parent);
    revive_later_dependents(first.whole_id(), parent);
  }

  // Those that were submitted after the step, and that Slurm gave up when the job crashed before it was requeued.
  void revive_later_dependents(const std::string& old_parent, const std::string& parent) {
    const auto is_given_up = [&](const Job& job) {
      return job.state == "PENDING" && contains(job.dependency, "(failed)") &&
             find_job(stopped_.dependents, job) == nullptr;
    };
    if (std::ranges::any_of(queue_, is_given_up))
      point_waiting_jobs(procedure_, read_queue(procedure_, "", "waiting"), {{old_parent, parent}, parent});
  }

  // With --kill-on-invalid-dep, Slurm cancels even a held job when the one that it waits for fails.
  void submit_dependent(const Job& before, const std::string& old_parent, const std::string& parent) {
    const JobRecord* recorded = record_of(records_, before);
    if (recorded == nullptr || fates_.of(before, now_of(before)) != Fate::cancelled_by_slurm) return;
    JobRecord record = *recorded;
    record.dependency = record.dependency.redirected(old_parent, parent);
    const auto what = fmt::format("{} of {} was cancelled by Slurm", before.label(), before.user);
    if (const auto id = submit_again(procedure_, record, {}, {})) {
      procedure_.report(Severity::note, fmt::format("{}, and was submitted again as job {}", what, *id));
      queue_ = list_jobs(procedure_);
    } else {
      procedure_.report(Severity::warning, fmt::format("{}, and {}", what, id.error().message),
                        "Its owner must submit it again.");
    }
  }

  void start() {
    Jobs suspended;
    Jobs waiting;
    Jobs held;
    Jobs requeued;
    for (const Job& before : wanted_) {
      const Job* now = now_of(before);
      if (now == nullptr) continue;
      if (now->state == "SUSPENDED") suspended.push_back(*now);
      if (now->running() && before.running() && now->same_run_as(before)) waiting.push_back(*now);
      if (now->held()) held.push_back(*now);
      if (now->held() || now->reason == "BeginTime") append(requeued, with_components(queue_, *now));
    }
    control_jobs(procedure_, "resume", suspended);
    if (stopped_.continue_signal) tell_to_go_on(waiting, *stopped_.continue_signal);
    if (!requeued.empty()) {
      procedure_.wait(kAfterRevocation);
      update_jobs(procedure_, requeued, "StartTime=now");
    }
    control_jobs(procedure_, "release", held);
  }

  // A trainer that waits after saving goes on from memory, so a bad checkpoint costs it nothing.
  void tell_to_go_on(const Jobs& jobs, const std::string& signal) {
    for (const Job& job : jobs) {
      const auto plan = plan_signal(procedure_, {job}, queue_, signal);
      if (const auto* refused = std::get_if<RefusedJob>(&plan)) {
        procedure_.report(Severity::note,
                          fmt::format("{} was not told to go on: {}", job.label(), refused->refusal.why));
      } else {
        send_signal(procedure_, std::get<SignalPlan>(plan));
      }
    }
  }

  Procedure& procedure_;
  const StoppedJobs& stopped_;
  std::vector<JobRecord> records_;
  Fates fates_;
  Jobs queue_;   // the latest listing
  Jobs wanted_;  // those of the stopped jobs that are to train again
  std::vector<NotTraining> failures_;
};

}  // namespace

Restarted restart_jobs(Procedure& procedure, const StoppedJobs& stopped) { return Restart(procedure, stopped).run(); }

}  // namespace migrate::steps::slurm
