#include "steps/slurm/script_submission.hpp"

#include <fmt/core.h>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/as_owner.hpp"
#include "steps/slurm/job_health.hpp"
#include "steps/slurm/job_id.hpp"
#include "steps/slurm/job_start.hpp"
#include "steps/slurm/job_survey.hpp"
#include "steps/slurm/submission.hpp"

namespace migrate::steps::slurm {
namespace {

// The job's comment is its tag, so that a later attempt or an undo finds it even when sbatch's answer was lost.
bool is_ours(const QueueEntry& entry) {
  static const Pattern tag(R"(\Amigrate-\d+\z)");
  return tag.found_in(entry.comment);
}

// Without `user`, every user's job of that name counts.
bool has_the_name(const QueueEntry& entry, const Params& params) {
  return entry.name == params.text("job") && (!params.has("user") || entry.user == params.text("user"));
}

NewJob new_job(const Params& params, std::string id, const std::string& tag) {
  return {.record = {.name = params.text("job"),
                     .owner = {.name = params.text("user")},
                     .components = {{{"output", log_path(params, tag, "%j")}}},
                     .workdir = workdir_of(params),
                     .step_logs = params.has("log") ? Names{params.text("log")} : Names{}},
          .id = std::move(id)};
}

// sbatch prints "12", or "12;CLUSTER". Empty for anything else.
std::string job_id_in(std::string_view answer) {
  const auto id = split(trim(answer), ';').front();
  return parse_integer(id) ? std::string(id) : "";
}

NewJob submit_or_take_up(Procedure& procedure) {
  const Params& params = procedure.params();
  const Queue queue = read_queue(procedure, params.text("user"), "state");
  for (const auto& entry : queue) {
    if (!has_the_name(entry, params) || has_ended(entry.state)) continue;
    if (!is_ours(entry))
      procedure.fail(fmt::format("{} of {} is already {} on this cluster", entry.label(), entry.user, entry.state),
                     "Two runs would write the same checkpoints. Cancel that job, then retry the step.");
    procedure.report(Severity::note, fmt::format("{} was submitted by an earlier attempt", entry.label()));
    NewJob job = new_job(params, entry.job, entry.comment);
    if (params.has("log") && is_held_by_owner(queue, job.id)) release_with_fresh_logs(procedure, job);
    return job;
  }
  const auto tag = tag_of(procedure.context());
  Words own{"--job-name=" + params.text("job"), "--comment=" + tag};
  if (params.has("log")) own.emplace_back("--hold");
  const auto answer = procedure.need(
      run_as_owner(procedure, {"sbatch", Effect::change, params.text("user"), sbatch_words(params, tag, own)},
                   "sbatch"),
      "Mend the script or its options, then retry the step.");
  const std::string id = job_id_in(answer);
  if (id.empty()) procedure.fail("sbatch gave no job id", "Look for the job with squeue, then retry the step.");
  NewJob job = new_job(params, id, tag);
  if (params.has("log")) release_with_fresh_logs(procedure, job);
  return job;
}

// For the undo. Empty where no attempt got an id from sbatch.
std::string latest_submission(const Procedure& procedure) {
  std::string id;
  for (const Results& attempt : *procedure.context().forward) {
    const auto* result = attempt.find(procedure.host(), "sbatch-1");
    const auto answer = result == nullptr ? Result<std::string>(Error{}) : sole_output(*result, "sbatch");
    if (answer && !job_id_in(*answer).empty()) id = job_id_in(*answer);
  }
  return id;
}

}  // namespace

void submit_script(Procedure& procedure) {
  const NewJob job = submit_or_take_up(procedure);
  procedure.measure("job_id", job.id);
  procedure.measure("submitted", 1.0);
  procedure.measure("queued_ids", id_list({}));
  if (procedure.params().has("user")) procedure.measure("user", job.record.owner.name);
  await_start(procedure, job);
}

void cancel_script(Procedure& procedure) {
  const Params& params = procedure.params();
  const Cancelled cancelled = cancel_jobs(procedure, params.text("user"), [&](const QueueEntry& entry) {
    return has_the_name(entry, params) && is_ours(entry);
  });
  const std::string id = latest_submission(procedure);
  if (id.empty() || !cancelled.ids.empty()) return;
  const QueueEntry ended = health_of(procedure, id).entry;
  warn_of_second_run(procedure, job_label(id, params.text("job")), ended.state.empty() ? Names{} : Names{ended.state});
}

}  // namespace migrate::steps::slurm
