#include "steps/slurm/training_proof.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <variant>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/holding.hpp"
#include "steps/slurm/job_survey.hpp"

namespace migrate::steps::slurm {
namespace {

// How long a running job gets when its log has never shown training, and most likely never will.
constexpr Duration kWaitForSilentJob = std::chrono::minutes(2);

const training::LogReader& loss_reader() {
  static const training::LogReader reader{
      .custom = training::CustomReader{Pattern(R"((?i)loss\W{1,3}(\d+\.\d+(?:e-?\d+)?)())")}};
  return reader;
}

// Whether one kind of line has come with several losses. A list of settings may name a loss too, but only once.
bool shows_changing_losses(std::string_view text) {
  constexpr std::size_t kLossesNeeded = 3;
  static const Pattern numbers(R"([-\d.\s]+)");
  std::map<std::string, std::set<std::string_view>> losses;  // by the words before them
  for (const auto line : split_lines(text)) {
    const auto found = loss_reader().custom.value().pattern.search(line);
    if (!found) continue;
    const auto before = line.substr(0, static_cast<std::size_t>((*found)[1].data() - line.data()));
    auto& values = losses[numbers.erased_from(before)];
    values.insert((*found)[1]);
    if (values.size() >= kLossesNeeded) return true;
  }
  return false;
}

struct Proven {
  std::string note;
};
struct NotYet {
  std::string why;
};
using Verdict = std::variant<Proven, NotYet, NotTraining>;

class TrainingJudge {
 public:
  explicit TrainingJudge(Procedure& procedure) : procedure_(procedure) {}

  Verdict judge(const ExpectedTraining& expected, const Job* now, bool is_last_look) {
    const Job& job = expected.job;
    const auto proof = proofs_.find(job.address());
    // One that is proven is watched for as long as any other is awaited. It may also finish meanwhile.
    const bool is_well = now != nullptr && (now->running() || now->state == "COMPLETING" || now->state == "COMPLETED");
    if (proof != proofs_.end() && is_well) return proof->second;
    if (now == nullptr) return NotTraining{job, "it has ended, and Slurm has forgotten it", true};
    if (now->held())
      return NotTraining{job, fmt::format("it is held ({})", printable(now->reason)), true,
                         fmt::format("Unless it is meant to be, run `scontrol release {}`. Then roll back again with "
                                     "--retry-failed.",
                                     job.address())};
    if (now->state == "PENDING") {
      running_since_.erase(job.address());
      if (job.running() || have_trained_.contains(job.address()))
        return NotTraining{job, "it has gone back to the queue", true};
      return NotYet{fmt::format("it is still PENDING ({})", printable(now->reason))};
    }
    if (!now->running() && !now->ended()) return NotYet{"it is " + now->state};
    // A job that was restarted near its end may have finished between two looks.
    const bool finished = now->state == "COMPLETED" && !job.running();
    if (now->ended() && !finished) return NotTraining{job, "it is " + now->state, true};
    Verdict verdict = judge_log(expected, *now, finished || is_last_look);
    if (const auto* proven = std::get_if<Proven>(&verdict)) proofs_.emplace(job.address(), *proven);
    if (finished && std::holds_alternative<NotYet>(verdict))
      return NotTraining{job, "it has ended without logging a step", true};
    return verdict;
  }

 private:
  // A batch script that does not ask its trainer to resume starts from nothing when it is requeued.
  void warn_of_a_fresh_start(const ExpectedTraining& expected, const Job& now, const training::TrainingLog& log) {
    if (!expected.reached || log.steps.empty()) return;
    const auto first = log.steps.front().number;
    if (first > expected.reached->interval || first >= expected.reached->step) return;
    procedure_.report(Severity::warning,
                      fmt::format("{} has begun again at step {}, though it had reached {}", now.label(), first,
                                  expected.reached->step),
                      "If it has a checkpoint, stop it before it saves over that, and have its script resume from it.");
  }

  bool has_kept_going(const Job& job, const std::string& progress) {
    return have_trained_[job.address()].is_shown_by(progress, procedure_.now());
  }

  Verdict judge_log(const ExpectedTraining& expected, const Job& now, bool is_last_look) {
    NotYet too_soon{"it has only just begun to train"};
    if (expected.log_trouble) return NotTraining{now, "it runs, but " + *expected.log_trouble};
    const auto place = expected.log.place_for(now);
    const auto log = training::read_log_since(procedure_, place, expected.mark, expected.log.reader);
    if (!log) return NotTraining{now, "it runs, but " + log.error().message};
    if (log->overflowing) return NotYet{log->divergence.value_or("")};
    if (log->divergence && !log->recovered) return NotTraining{now, *log->divergence};
    if (std::max(log->steps.size(), log->losses.size()) >= expected.steps_needed) {
      const std::string at = log->steps.empty() ? "" : fmt::format(", at step {}", log->steps.back().number);
      if (!has_kept_going(now, fmt::format("{} {}", log->losses.size(), at)) && !is_last_look) return too_soon;
      warn_of_a_fresh_start(expected, now, *log);
      return Proven{fmt::format("{} trains again{}", now.label(), at)};
    }
    if (expected.shown != Shown::steps) {
      const auto losses = training::excerpt_since(procedure_, place, expected.mark, loss_reader());
      if (losses && shows_changing_losses(losses->text)) {
        if (!has_kept_going(now, losses->text) && !is_last_look) return too_soon;
        return Proven{fmt::format("{} logs new losses", now.label())};
      }
    }
    const std::string logs = printable(join(place.paths, " and "));
    const Time since = running_since_.emplace(now.address(), procedure_.now()).first->second;
    if (expected.shown != Shown::nothing || procedure_.now() - since < kWaitForSilentJob)
      return NotYet{fmt::format("it runs, but has logged no new step in {}", logs)};
    return NotTraining{now, fmt::format("it runs, but {} has never shown a step, so there is no proof", logs), false,
                       "If it is still starting, roll back again with --retry-failed. Otherwise see for yourself that "
                       "it trains, `migrate resolve` the step with `--outcome retry`, and roll back again."};
  }

  Procedure& procedure_;
  // All by the job's address.
  std::map<std::string, Time> running_since_;
  std::map<std::string, SteadyTraining> have_trained_;
  std::map<std::string, Proven> proofs_;
};

}  // namespace

LogSource log_source(Procedure& procedure) { return {job_log_reader(procedure), procedure.params().list("log")}; }

LogSource with_step_logs(LogSource source, const std::vector<JobRecord>& records, const Job& job) {
  if (const JobRecord* record = record_of(records, job)) append(source.patterns, record->step_logs);
  return source;
}

ExpectedTraining expect_training(Procedure& procedure, const Job& job, const Job& earlier, LogSource log) {
  ExpectedTraining expected{.job = job, .earlier = earlier, .log = std::move(log)};
  auto place = expected.log.place_for(job);
  for (const auto& path : earlier.logs(expected.log.patterns))
    if (!has(place.paths, path)) place.paths.push_back(path);
  const auto end = training::excerpt_of_end(procedure, place, expected.log.reader);
  const auto mark = training::mark_log(procedure, place);
  if (end && mark) {
    const auto so_far = training::read_training_log(end->text, expected.log.reader);
    if (so_far.shows_training()) {
      expected.shown = Shown::steps;
    } else if (const auto losses = training::excerpt_of_end(procedure, place, loss_reader());
               losses && shows_changing_losses(losses->text)) {
      expected.shown = Shown::losses;
    }
    if (const auto& steps = so_far.steps; steps.size() >= 2 && !so_far.epochs)
      expected.reached = Reached{steps.back().number, steps.back().number - steps[steps.size() - 2].number};
    expected.mark = *mark;
  } else {
    expected.log_trouble = end ? mark.error().message : end.error().message;
  }
  return expected;
}

std::vector<NotTraining> await_training(Procedure& procedure, std::vector<ExpectedTraining> expected) {
  const Duration limit = procedure.params().duration("restart_wait");
  const Time deadline = procedure.now() + limit;
  Jobs jobs;
  for (const auto& one : expected) jobs.push_back(one.job);
  TrainingJudge judge(procedure);
  std::vector<NotTraining> failures;
  while (!expected.empty()) {
    const bool is_last_look = procedure.now() >= deadline;
    const Jobs queue = list_jobs(procedure, owner_of(jobs));
    Names notes;
    std::vector<NotTraining> late;
    std::vector<ExpectedTraining> watched;
    for (auto& one : expected) {
      const Verdict verdict = judge.judge(one, find_job(queue, one.job), is_last_look);
      std::visit(
          Overloaded{[&](const Proven& proven) { notes.push_back(proven.note); },
                     [&](const NotTraining& failure) { failures.push_back(failure); },
                     [&](const NotYet& not_yet) {
                       late.push_back({one.job, fmt::format("after {} {}", format_duration(limit), not_yet.why)});
                     }},
          verdict);
      if (!std::holds_alternative<NotTraining>(verdict)) watched.push_back(std::move(one));
    }
    expected = std::move(watched);
    if (!late.empty() && !is_last_look) {
      procedure.wait_until(deadline);
      continue;
    }
    for (auto& note : notes) procedure.report(Severity::note, std::move(note));
    append(failures, late);
    break;
  }
  return failures;
}

void report_not_training(Procedure& procedure, const std::vector<NotTraining>& failures) {
  for (const auto& [job, why, left_its_nodes, remedy] : failures) {
    const std::string log = job.workdir.empty() ? "its log" : printable(job.logs({}).front());
    const std::string usual = fmt::format("Read {}, mend the cause, and roll back again with --retry-failed{}.", log,
                                          left_its_nodes ? ", which starts it again" : "");
    procedure.report(Severity::error, fmt::format("{} of {} is not training again: {}", job.label(), job.user, why),
                     remedy.empty() ? usual : remedy);
  }
}

ParamSpec log_param() {
  return {.name = "log",
          .type = ParamType::list,
          .help = "where the job logs its steps, if not to the output of sbatch or srun; globs and %j work"};
}

}  // namespace migrate::steps::slurm
