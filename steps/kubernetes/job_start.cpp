#include "steps/kubernetes/job_start.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/scheduler/job_log.hpp"

namespace migrate::steps::kubernetes {
namespace {

using training::TrainingLog;

// A registry may fail for a moment, and a rank may die once because another was late.
constexpr Duration kStuckForGood = std::chrono::minutes(1);
constexpr const char* kMendAndRetry = "Mend the cause, and retry the step.";

class StartWatch {
 public:
  StartWatch(Procedure& procedure, const Starting& starting) : procedure_(procedure), starting_(starting) {}

  Job look() {
    Job now = look_again(procedure_, starting_.job);
    if (now.object.is_null())
      procedure_.fail(starting_.job.label() + " is gone", "Find who deleted it, and retry the step.");
    const JobHealth health = now.health();
    const Value* troubled = troubled_pod(now);
    if (now.state() == Job::State::failed) fail(health.words, troubled);
    const bool is_unwell =
        health.state == JobHealth::State::dead || (troubled != nullptr && health.state == JobHealth::State::queued);
    if (!is_unwell) unwell_since_.reset();
    if (is_unwell && procedure_.now() - unwell_since_.value_or(procedure_.now()) >= kStuckForGood)
      fail(health.words, troubled);
    if (is_unwell && !unwell_since_) unwell_since_ = procedure_.now();
    return now;
  }

  [[noreturn]] void give_up(const Job& now) {
    if (now.state() == Job::State::waiting) fail(now.health().words, troubled_pod(now));
    const std::string message = fmt::format("{}, but has logged no training step", now.health().words);
    procedure_.fail(message + (now.pods.empty() ? "" : last_lines_of(procedure_, now.pods.front(), Until::now)),
                    "If it logs to a file, give `log`; for a log of another form, its pattern. Python needs "
                    "PYTHONUNBUFFERED=1 in a pod.");
  }

 private:
  const Value* troubled_pod(const Job& now) const {
    const auto found = std::ranges::find_if(now.pods, [&](const Value& pod) {
      const auto is_it = [&](const Value& old) { return uid_of(old) == uid_of(pod); };
      const auto before = std::ranges::find_if(starting_.job.pods, is_it);
      const bool is_new = before == starting_.job.pods.end() || is_live(*before);
      return is_new && (why_stuck(pod) || at(pod, "status.phase").text() == "Failed");
    });
    return found == now.pods.end() ? nullptr : &*found;
  }

  [[noreturn]] void fail(std::string words, const Value* pod) {
    if (pod != nullptr && !contains(words, describe_pod(*pod))) words += "; " + describe_pod(*pod);
    procedure_.fail(words + (pod == nullptr ? "" : last_lines_of(procedure_, *pod, Until::now)), kMendAndRetry);
  }

  Procedure& procedure_;
  const Starting& starting_;
  std::optional<Time> unwell_since_;
};

}  // namespace

void await_running(Procedure& procedure, const Starting& starting) {
  StartWatch watch(procedure, starting);
  for (Job now = watch.look(); now.state() == Job::State::waiting; now = watch.look())
    if (!procedure.wait_until(starting.deadline)) watch.give_up(now);
}

TrainingLog await_log(Procedure& procedure, const Starting& starting,
                      const std::function<bool(const TrainingLog&)>& is_enough) {
  StartWatch watch(procedure, starting);
  while (true) {
    const Job now = watch.look();
    TrainingLog log;
    if (now.state() != Job::State::waiting)
      log = procedure.need(training::read_log_since(procedure, starting.place, starting.mark, starting.reader),
                           "Make the job's log readable from this host.");
    const bool is_last_look = now.has_ended() || procedure.now() >= starting.deadline;
    if (log.divergence && !log.recovered && (!log.overflowing || is_last_look))
      procedure.fail(fmt::format("{} started, but {}", now.label(), *log.divergence),
                     "Check which checkpoint it loaded, and its data and libraries here.");
    if (log.shows_training() && (is_last_look || (!log.overflowing && is_enough(log)))) return log;
    if (is_last_look) watch.give_up(now);
    procedure.wait_until(starting.deadline);
  }
}

std::int64_t await_first_step(Procedure& procedure, const Starting& starting) {
  const std::string label = starting.job.label();
  const TrainingLog log = await_log(procedure, starting, [](const TrainingLog& seen) { return !seen.steps.empty(); });
  if (log.steps.empty())
    procedure.fail(label + " logs losses, but no step's number", "Give the pattern of a line that has it.");
  if (const auto early = training::began_too_early(log, starting.reader.saved.step))
    procedure.fail(fmt::format("{} did not resume from its checkpoint: {}", label, *early),
                   "Delete it before it saves, see that its volume holds the copied checkpoint, and retry the step.");
  return log.steps.front().number;
}

TrainingLog await_steady_training(Procedure& procedure, const Starting& starting) {
  SteadyTraining steady;
  return await_log(procedure, starting, [&](const TrainingLog& log) {
    const std::int64_t last_step = log.steps.empty() ? 0 : log.steps.back().number;
    return steady.is_shown_by(fmt::format("{} {}", last_step, log.losses.size()), procedure.now());
  });
}

}  // namespace migrate::steps::kubernetes
