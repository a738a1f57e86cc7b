#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/submission.hpp"
#include "steps/workload/log_params.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

// The job's comment carries the tag, so that a later attempt or an undo finds it even when sbatch's answer was lost.
bool is_ours(const Job& job) { return job.comment.starts_with("migrate-"); }

Words as_user(const Params& params, Words words) {
  if (params.has("user")) words.insert(words.begin(), {"sudo", "-n", "-H", "-u", params.text("user"), "--"});
  return words;
}

Job submit_once(Procedure& procedure) {
  const Params& params = procedure.params();
  for (const auto& job : read_jobs(procedure)) {
    if (job.ended()) continue;
    if (!is_ours(job))
      procedure.fail(fmt::format("{} of {} is already {} on this cluster", job.label(), job.user, job.state),
                     "Two runs would write the same checkpoints. Cancel that job, then retry the step.");
    procedure.report(Severity::note, fmt::format("{} was submitted by an earlier attempt", job.label()));
    return job;
  }
  const auto tag = tag_of(procedure.context());
  const auto words = sbatch_words(params, tag, {"--job-name=" + params.text("job"), "--comment=" + tag});
  const auto answer = procedure.run_tool("sbatch", Effect::change, as_user(params, words),
                                         "Mend the script or its options, then retry the step.");
  const auto id = split(trim(answer), ';').front();
  if (!parse_integer(id)) procedure.fail("sbatch gave no job id", "Look for the job with squeue, then retry the step.");
  return {.id = std::string(id), .comment = tag, .name = params.text("job")};
}

training::TrainingLog read_log(Procedure& procedure, const std::string& log) {
  const Params& params = procedure.params();
  const auto reader = procedure.need(training::log_reader(params), "Correct the step's parameters.");
  return procedure.need(training::read_log_since(procedure, {.paths = {log}, .user = params.text("user")}, {}, reader),
                        "Make the job's log readable on this host.");
}

void judge_first_step(Procedure& procedure, const Job& job, const training::TrainingLog& log) {
  procedure.measure("first_step", static_cast<double>(log.steps.front().number));
  const auto remedy =
      fmt::format("Cancel it (scancel {}), point it at the copied checkpoint, and retry the step.", job.id);
  if (const auto early = training::began_too_early(log, procedure.params().integer("resumes_from")))
    procedure.fail(fmt::format("{} did not resume from its checkpoint: {}", job.label(), *early), remedy);
  if (log.divergence) procedure.fail(fmt::format("{} resumed, but {}", job.label(), *log.divergence), remedy);
}

void submit(Procedure& procedure) {
  const Params& params = procedure.params();
  const Job job = submit_once(procedure);
  const auto log = log_path(params, job.comment, job.id);
  procedure.measure("job_id", job.id);
  procedure.measure("log", log);
  const Time deadline = procedure.now() + params.duration("wait");
  while (true) {
    const auto jobs = read_jobs(procedure);
    const auto now = std::ranges::find(jobs, job.id, &Job::id);
    if (now == jobs.end() || (now->ended() && now->state != "COMPLETED"))
      procedure.fail(fmt::format("{} is {}", job.label(), now == jobs.end() ? "gone" : now->state),
                     fmt::format("Read {}, mend the cause, and retry the step.", log));
    const bool started = now->state == "RUNNING" || now->ended();
    if (started && !params.has("resumes_from")) return;
    if (started) {
      if (const auto read = read_log(procedure, log); !read.steps.empty())
        return judge_first_step(procedure, job, read);
    }
    if (!now->ended() && procedure.wait_until(deadline)) continue;
    if (started)
      procedure.fail(fmt::format("{} is {}, but has logged no training step", job.label(), now->state),
                     fmt::format("Read {}. For a log of another form, give `pattern`.", log));
    procedure.fail(fmt::format("{} is still {} ({})", job.label(), now->state, now->reason),
                   "It stays queued. Clear the reason, then retry the step, which takes it up again.");
  }
}

void cancel(Procedure& procedure) {
  const auto alive = [&] {
    Words ids;
    for (const auto& job : read_jobs(procedure))
      if (is_ours(job) && !job.ended()) ids.push_back(job.id);
    return ids;
  };
  Words ids = alive();
  if (ids.empty()) return;
  ids.insert(ids.begin(), "scancel");
  procedure.run_tool("scancel", Effect::idempotent, as_user(procedure.params(), ids), kCheckSlurm);
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  while (!(ids = alive()).empty())
    if (!procedure.wait_until(deadline))
      procedure.fail(fmt::format("job {} has not ended", first_few(ids)), "Look at its nodes, then roll back again.");
}

std::optional<Error> check(const Params& params) {
  if (auto error = check_submission(params)) return error;
  return training::check_reader(params);
}

std::vector<ParamSpec> params() {
  auto specs = submission_params(true);
  specs.insert(specs.begin(), job_param());
  append(specs, {{.name = "user", .help = "submit as this account, through sudo"},
                 {.name = "resumes_from",
                  .type = ParamType::integer,
                  .help = "the checkpoint's step: the first step that the job logs must not be earlier"},
                 training::pattern_param(),
                 wait_param("how long it gets to start, and to log a step", "30m")});
  return specs;
}

}  // namespace

Kind slurm_submit_kind() {
  return {
      .name = "slurm.submit",
      .summary = "Submits a job once, and proves from its log that it resumed from its checkpoint",
      .effect = Effect::change,
      .params = params(),
      .metrics = {{.name = "job_id", .help = "the job on this cluster"},
                  {.name = "log", .help = "where its output goes"},
                  {.name = "first_step", .help = "the first training step that it logged"}},
      .tested_against = "real Slurm 22.05 and a PyTorch job",
      .next = follow<submit>,
      .undo = follow<cancel>,
      .check = check,
  };
}

}  // namespace migrate::steps
