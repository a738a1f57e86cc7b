#include "steps/scheduler/trial.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/as_owner.hpp"
#include "steps/scheduler/trial_folder.py.hpp"
#include "steps/workload/progress.hpp"

namespace migrate::steps {
namespace {

std::vector<training::Loss> losses_before(const Params& params) {
  const auto tasks = training::parse_record(params.text("before"));
  return tasks && !tasks->empty() ? tasks->begin()->second.losses : std::vector<training::Loss>{};
}

}  // namespace

TrialKeeper::TrialKeeper(Procedure& procedure, TrialFolders folders, std::string owner, std::string workdir)
    : procedure_(procedure), folders_(std::move(folders)), owner_(std::move(owner)), workdir_(std::move(workdir)) {
  const Params& params = procedure.params();
  times_.set("copy", params.number("copy_seconds")).set("verify", params.number("verify_seconds"));
}

Value TrialKeeper::on_folders(const std::string& action) {
  const Value request = Value::Map{{"action", action},
                                   {"workdir", workdir_},
                                   {"real_checkpoints", folders_.real_checkpoints},
                                   {"root", folders_.root()},
                                   {"checkpoints", folders_.checkpoints()},
                                   {"work", folders_.work()},
                                   {"log", folders_.log()},
                                   {"times", times_}};
  const Words words{"python3", "-I", "-c", std::string(embedded::steps_scheduler_trial_folder_py)};
  const std::string remedy =
      fmt::format("The job's owner must be able to write {}, and the step needs `sudo: true`.", folders_.root());
  const OwnerTool call{action, Effect::idempotent, owner_, words, to_json(request)};
  return procedure_.need(parse_json(procedure_.need(run_as_owner(procedure_, call, "python3"), remedy)), remedy);
}

void TrialKeeper::prepare(const std::string& label) {
  const Value report = on_folders("prepare");
  stamp_ = report["stamp"];
  if (!report["linked"].items().empty())
    procedure_.report(Severity::warning, fmt::format("the trial of {} shares {} with the job, being too large to copy",
                                                     label, first_few(report["linked"].texts())));
}

void TrialKeeper::note_start(Duration duration) {
  times_.set("start", seconds_in(duration));
  procedure_.measure("start_seconds", seconds_in(duration));
}

void TrialKeeper::clear(const std::string& label) {
  if (on_folders("clear")["stamp"] == stamp_ || stamp_.is_null()) return;
  procedure_.report(Severity::error, fmt::format("{} changed during the trial of {}", folders_.real_checkpoints, label),
                    "Unless a copy was running, the trial has saved there. Remove what it wrote.");
}

void TrialKeeper::leave_untried(const std::string& label, const std::string& why, const std::string& remedy) {
  procedure_.report(Severity::warning, fmt::format("{} was copied but not started: {}", label, why), remedy);
  procedure_.measure("tried", 0.0);
  clear(label);
}

void compare_trial_loss(Procedure& procedure, const std::string& label, const training::TrainingLog& log) {
  using Verdict = training::LossComparison::Verdict;
  const Params& params = procedure.params();
  const auto before = losses_before(params);
  if (before.empty() || log.losses.empty())
    return procedure.report(Severity::warning, fmt::format("{} started, but there are no losses to compare", label));
  const auto [verdict, middle, margin] = training::compare_losses(before, log.losses, params.number("loss_within"));
  const double loss = training::first_loss(log.losses);
  procedure.measure("loss", loss);
  procedure.measure("loss_before", middle);
  const std::string words = fmt::format(
      "{} started from its checkpoint at a loss of {:.4g}, and had {:.4g} (give or take {:.2g}) there in the cloud",
      label, loss, middle, margin);
  if (verdict != Verdict::higher && verdict != Verdict::perhaps_higher) return procedure.report(Severity::note, words);
  // Early in training the loss falls fast, so only those of the same steps can convict it.
  const auto first = log.losses.front().step;
  if (first &&
      std::ranges::none_of(before, [&](const training::Loss& one) { return !one.step || *one.step <= *first; }))
    return procedure.report(Severity::warning, words,
                            "The cloud's log was read only from later steps on. Compare the two yourself.");
  procedure.report(Severity::error, words,
                   "Check that it loaded the weights and the optimiser, and reads the same data and tokenizer.");
}

bool trial_has_shown_enough(const Params& params, const training::TrainingLog& log) {
  return std::cmp_greater_equal(losses_before(params).empty() ? log.steps.size() : log.losses.size(),
                                params.integer("steps"));
}

std::optional<std::string> why_it_may_reach_production(std::string_view commands) {
  static const Pattern reaches_out(
      R"((?m)(?:^|[\s;&|(])(sbatch|scancel|scontrol\s+requeue|kubectl|rm|mv|rsync|scp|ssh|curl|aws|gsutil|gcloud|azcopy|rclone)\s)"
      R"(|\b((?:s3|gs|az|abfss?|hf)://|push_to_hub))");
  const auto found = reaches_out.search(commands);
  if (!found) return std::nullopt;
  return fmt::format("its script has '{}', which may reach what production uses", trim((*found)[0]));
}

Renames silent_trackers(const std::string& scratch_folder) {
  return {{"WANDB_MODE", "disabled"},
          {"NEPTUNE_MODE", "debug"},
          {"COMET_START_ONLINE", "0"},
          {"CLEARML_OFFLINE_MODE", "1"},
          {"MLFLOW_TRACKING_URI", "file://" + scratch_folder + "/mlruns"}};
}

std::vector<ParamSpec> trial_params() {
  using enum ParamType;
  return {
      {.name = "checkpoints",
       .help = "the folder that it will resume from. The trial resumes from a copy in FOLDER.rehearsal/checkpoints, "
               "and removes that",
       .required = true},
      {.name = "vouched",
       .type = flag,
       .help = "its owner is sure of what its script does not show to be safe",
       .fallback = false},
      {.name = "steps", .type = integer, .help = "logged steps to wait for", .fallback = training::kLossesCompared},
      {.name = "before", .help = "the `record` of a workload.progress step on the old cluster"},
      {.name = "loss_within", .type = number, .help = "as for workload.resumed", .fallback = 10, .unit = "%"},
      {.name = "copy_seconds", .type = number, .help = "how long the copy took, which is kept for cutover.forecast"},
      {.name = "verify_seconds", .type = number, .help = "the same for verifying it"}};
}

std::optional<Error> check_trial_params(const Params& params) {
  if (params.text("checkpoints").starts_with('/') && !params.text("checkpoints").ends_with('/')) return std::nullopt;
  return Error{"'checkpoints' must be an absolute path that does not end in /"};
}

std::vector<MetricSpec> trial_metrics() {
  return {
      {.name = "tried", .help = "1, or 0 where that could not be made safe"},
      {.name = "start_seconds", .unit = "s", .better = Better::lower, .help = "from its submission to its first step"},
      {.name = "first_step", .help = "the first training step that it logged"},
      {.name = "loss", .better = Better::lower, .help = "the median of its first five"},
      {.name = "loss_before", .help = "the median of those logged nearest that step on the old cluster"}};
}

}  // namespace migrate::steps
