#include "steps/slurm/saving.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "steps/slurm/cluster.hpp"
#include "steps/slurm/holding.hpp"

namespace migrate::steps::slurm {
namespace {

using trainers::Afterwards;

// slurmd suspends a job with SIGTSTP and, two seconds later, SIGSTOP.
constexpr Duration kSuspension = std::chrono::seconds(3);
// How long a trainer that quits or requeues gets for that, after its checkpoint has settled.
constexpr Duration kLeaving = std::chrono::minutes(2);

class SaveWatch {
 public:
  SaveWatch(Procedure& procedure, const SavePlan& plan, std::vector<Saver>& savers)
      : procedure_(procedure),
        plan_(plan),
        savers_(savers),
        settle_(procedure.params().duration("settle")),
        deadline_(procedure.now() + procedure.params().duration("wait")) {}

  void await_checkpoints() {
    while (true) {
      // The jobs are looked at first: one that saves and quits has then already left its checkpoint.
      look_at_jobs();
      const Saver* lacking = nullptr;
      std::string lack;
      for (Saver& saver : savers_) {
        if (saver.saved) continue;
        if (auto why = look_at_checkpoints(saver); why && lacking == nullptr) {
          lacking = &saver;
          lack = std::move(*why);
        }
      }
      if (std::ranges::all_of(savers_, [](const Saver& saver) { return saver.saved.has_value(); })) return;
      if (lacking == nullptr) {
        procedure_.wait(settle_);
      } else if (!procedure_.wait_until(deadline_)) {
        give_up(lacking->job, lack);
      }
    }
  }

  void await_leaving() {
    const Time deadline = procedure_.now() + kLeaving;
    Jobs staying;
    // A job that waits for a signal was seen a moment ago, and is where it was.
    bool is_seen = plan_.afterwards == Afterwards::waits;
    do {
      if (!std::exchange(is_seen, false)) look_at_jobs();
      staying.clear();
      for (const Saver& saver : savers_) {
        const auto state = state_of(saver.job);
        if (state == "COMPLETING" || (plan_.leaves_its_nodes() && state == "RUNNING")) staying.push_back(saver.job);
      }
    } while (!staying.empty() && procedure_.wait_until(deadline));
    for (const Job& job : staying)
      procedure_.report(
          Severity::warning,
          fmt::format("{} has saved, but is still {} after {}", job.label(), state_of(job), format_duration(kLeaving)),
          "If it trains on after saving, set `after: goes_on`.");
    take_last_saves();
    for (const auto& [address, state] : left_)
      procedure_.report(Severity::note,
                        fmt::format("job {} has left its nodes, and {}", address,
                                    lost_.contains(address) ? "a rollback submits it again" : "is held in the queue"));
  }

 private:
  // A save that was complete at an earlier look.
  struct Candidate {
    checkpoint::Complete checkpoint;
    Time seen;
  };

  std::string state_of(const Job& job) const {
    if (const auto left = left_.find(job.address()); left != left_.end()) return left->second;
    const Job* now = find_job(queue_, job);
    return now == nullptr ? "gone" : now->state;
  }

  void look_at_jobs() {
    queue_ = list_jobs(procedure_, savers_.front().job.user);
    Jobs leaving;
    for (const Saver& saver : savers_) {
      const Job* now = find_job(queue_, saver.job);
      if (left_.contains(saver.job.address())) continue;
      if (now != nullptr && (now->state == "COMPLETING" || (now->occupies_nodes() && now->same_run_as(saver.job))))
        continue;
      left_.emplace(saver.job.address(), now == nullptr ? "gone" : now->ended() ? now->state : "requeued");
      leaving.push_back(saver.job);
    }
    for (const Job& job : hold_jobs(procedure_, leaving, queue_, procedure_.params().duration("wait")))
      lost_.insert(job.address());
  }

  // A periodic save can settle before the one that the signal asked for, which is then the one that the job will load.
  void take_last_saves() {
    for (Saver& saver : savers_) {
      if (!left_.contains(saver.job.address())) continue;
      if (auto last = sighting_of(saver).complete) saver.saved = std::move(last);
    }
  }

  checkpoint::Sighting sighting_of(Saver& saver) const {
    auto sighting = saver.watch.new_complete();
    // A save that has begun meanwhile must finish, or the trainer might load its remains.
    const bool nothing_new = !sighting.complete && !sighting.under_way;
    return plan_.at == SaveAt::newest && nothing_new ? saver.watch.latest_complete() : sighting;
  }

  // Why there is no checkpoint yet. Nothing when there is one, or when one has only to settle.
  std::optional<std::string> look_at_checkpoints(Saver& saver) {
    const auto sighting = sighting_of(saver);
    const Job& job = saver.job;
    if (!sighting.complete) {
      if (left_.contains(job.address())) fail_as_unsaved(job, sighting.lack);
      return sighting.lack;
    }
    // Complete files may be only the first of several, so they must also stay as they are for a while.
    const auto& found = *sighting.complete;
    const auto [entry, is_first] = candidates_.try_emplace(job.address(), found, procedure_.now());
    Candidate& earlier = entry->second;
    if (is_first) return std::nullopt;
    const bool trains_on = plan_.afterwards == Afterwards::goes_on && state_of(job) == "RUNNING";
    const bool unchanged = found.stamp == earlier.checkpoint.stamp;
    if (unchanged && procedure_.now() - earlier.seen < settle_) return std::nullopt;
    // A job may save more often than `settle`.
    if (trains_on && (unchanged || found.path != earlier.checkpoint.path)) return suspend_between_saves(saver);
    if (unchanged) {
      saver.saved = found;
      return std::nullopt;
    }
    earlier = {found, procedure_.now()};
    if (procedure_.now() < deadline_) return std::nullopt;
    return fmt::format("{} keeps changing", found.path);
  }

  std::optional<std::string> suspend_between_saves(Saver& saver) {
    control_jobs(procedure_, "suspend", {saver.job});
    procedure_.wait(kSuspension);
    const auto sighting = sighting_of(saver);
    if (sighting.complete) {
      saver.saved = sighting.complete;
      return std::nullopt;
    }
    control_jobs(procedure_, "resume", {saver.job});
    return sighting.lack;
  }

  std::string since() const { return plan_.at == SaveAt::signal ? "SIG" + plan_.signal : "the step's start"; }

  [[noreturn]] void fail_as_unsaved(const Job& job, const std::string& lack) {
    procedure_.fail(
        fmt::format("{} is {} after {}, and left no new checkpoint: {}", job.label(), state_of(job), since(), lack),
        "Read the job's log. A rollback starts it again from its last checkpoint. " + plan_.profile.needs);
  }

  [[noreturn]] void give_up(const Job& job, const std::string& lack) {
    procedure_.fail(
        fmt::format("no {}complete checkpoint came within {} of {}: {}; {} is left running",
                    plan_.at == SaveAt::newest ? "" : "new, ", format_duration(procedure_.params().duration("wait")),
                    since(), lack, job.label()),
        "Check that `checkpoint` matches what the job writes, and that `wait` is long enough. " +
            (plan_.at == SaveAt::periodic ? "`save: newest` takes the checkpoint that it has." : plan_.profile.needs));
  }

  Procedure& procedure_;
  const SavePlan& plan_;
  std::vector<Saver>& savers_;
  Duration settle_;
  Time deadline_;
  Jobs queue_;
  // Each by the job's address.
  std::map<std::string, Candidate> candidates_;
  std::map<std::string, std::string> left_;  // how it left its nodes
  std::set<std::string> lost_;               // could not be kept in the queue
};

}  // namespace

Result<SavePlan> save_plan_of(const Params& params) {
  const auto choice = save_choice_of(params);
  if (!choice) return choice.error();
  const trainers::Profile& profile = choice->profile;
  SavePlan plan{*choice};
  if (plan.at == SaveAt::signal)
    plan.afterwards = params.has("after") ? trainers::afterwards_named(params.text("after")) : profile.afterwards;
  plan.continue_signal = params.has("continue_signal") ? params.text("continue_signal") : profile.continue_signal;
  return plan;
}

void await_saves(Procedure& procedure, const SavePlan& plan, std::vector<Saver>& savers) {
  SaveWatch watch(procedure, plan, savers);
  watch.await_checkpoints();
  watch.await_leaving();
}

}  // namespace migrate::steps::slurm
