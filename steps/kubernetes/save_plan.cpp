#include "steps/kubernetes/save_plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/survey.hpp"
#include "steps/kubernetes/job_record.hpp"
#include "steps/kubernetes/suspension.hpp"
#include "steps/scheduler/job_log.hpp"

namespace migrate::steps::kubernetes {
namespace {

constexpr std::int64_t kUsualGraceSeconds = 30;  // of a pod, and of torchrun for its workers
constexpr const char* kWithoutASignal =
    "Or move it with `save: periodic`, which waits for its next save and needs no signal.";
constexpr const char* kLoadersDie =
    "torchrun hands the signal to the data loader's workers too, and a trainer whose workers die of it does not save";
constexpr const char* kAskByHook = "A preStop hook can signal the ranks alone: see docs/kubernetes.md.";

Finding refusal(std::string why, const std::string& remedy) {
  return {Severity::error, "", std::move(why), fmt::format("{} {}", remedy, kWithoutASignal)};
}

// The first process of a container ignores every signal that it has no handler for, and a shell has none. It is out of
// the way only if it becomes the trainer, which it does for `exec` and for a script of one simple command.
bool is_behind_a_shell(const Value& container) {
  static const Names shells{"sh", "bash", "dash", "ash", "zsh"};
  static const Pattern option_c(R"(\A-[a-z]*c[a-z]*\z)");
  static const Pattern steps_aside(R"((?m)(^|[\s;&])(exec\s+[^\s\d<>]|trap\s))");
  static const Pattern continued_line(R"(\\\n)");
  static const Pattern several(R"([;&|\n>(`]|\.sh\b)");
  Words words = container["command"].texts();
  append(words, container["args"].texts());
  if (container["command"].is_null() || words.empty()) return false;
  if (!has(shells, file_name(words.front()))) return words.front().ends_with(".sh");
  const auto option = std::ranges::find_if(words, [](const std::string& word) { return option_c.found_in(word); });
  const auto script = std::find_if(option, words.end(), [](const std::string& word) { return !word.starts_with('-'); });
  if (script == words.end()) return true;
  static const Pattern variable(R"(\$\(\w+\))");
  const std::string text = variable.erased_from(continued_line.erased_from(trim(*script)));
  return !steps_aside.found_in(text) && several.found_in(text);
}

bool has_hook(const Value& container) {
  const Value& hook = at(container, "lifecycle.preStop");
  return !hook["exec"].is_null() || !hook["httpGet"].is_null();
}

bool has_uid(const std::vector<JobRecord>& records, const std::string& uid) {
  return std::ranges::find(records, uid, &JobRecord::uid) != records.end();
}

// Nothing when torchrun does not start the trainer.
std::optional<std::int64_t> torchruns_patience(const Value& container) {
  static const Pattern torchrun(R"(\btorchrun\b|\btorch\.distributed\.(run|launch)\b|\baccelerate launch\b)");
  static const Pattern option(R"(--shutdown[-_]timeout[= ]+(\d{1,9}))");
  const std::string line = command_line_of(container);
  if (!torchrun.found_in(line)) return std::nullopt;
  if (const auto given = option.search(line)) return parse_integer((*given)[1]);
  for (const Value& variable : container["env"].items())
    if (variable["name"].text() == "TORCH_ELASTIC_SHUTDOWN_TIMEOUT")
      return parse_integer(variable["value"].text()).value_or(kUsualGraceSeconds);
  return kUsualGraceSeconds;
}

}  // namespace

std::optional<Finding> why_it_would_not_save(const Value& pod, const Ending& ending) {
  const Value& container = trainer_in(pod);
  const bool asks_by_hook = has_hook(container);
  const Value& own_signal = at(container, "lifecycle.stopSignal");
  const std::string sent = own_signal.is_null() ? "SIGTERM" : printable(own_signal.text());
  if (sent != "SIG" + ending.signal && !asks_by_hook)
    return refusal(fmt::format("its trainer saves at SIG{}, and Kubernetes sends {}", ending.signal, sent),
                   "If it saves at that too, set `signal: TERM`.");
  if (is_behind_a_shell(container) && !asks_by_hook && !ending.is_passed_on)
    return refusal("its container's first process is a shell, which does not pass the signal on to the trainer",
                   "If its script does, by exec or a trap, set `passes_signal: true`.");
  const std::chrono::seconds grace(
      parse_integer(at(pod, "spec.terminationGracePeriodSeconds").text()).value_or(kUsualGraceSeconds));
  if (grace < ending.save_time)
    return refusal(fmt::format("its pods are killed {} after the signal, and its save takes {}", format_duration(grace),
                               format_duration(ending.save_time)),
                   "Its owner must submit it again with a longer terminationGracePeriodSeconds, which cannot be "
                   "patched. If it saves sooner than that, lower `save_time`.");
  const auto patience = asks_by_hook ? std::nullopt : torchruns_patience(container);
  static const Pattern loader_workers(R"(--dataloader[-_]num[-_]workers[= ]+[1-9])");
  if (patience && loader_workers.found_in(command_line_of(container))) return refusal(kLoadersDie, kAskByHook);
  if (patience && std::chrono::seconds(*patience) < ending.save_time)
    return refusal(fmt::format("torchrun kills its workers {}s after the signal, and its save takes {}", *patience,
                               format_duration(ending.save_time)),
                   "Its owner must give torchrun a longer --shutdown-timeout, or save from a preStop hook. If it saves "
                   "sooner than that, lower `save_time`.");
  return std::nullopt;
}

training::LogPlace log_place_of(const Params& params, const Job& job) {
  return {.paths = params.list("log").empty() ? Words{job.log_place()} : params.list("log")};
}

Job job_named_by(Procedure& procedure) {
  const JobId id = procedure.need(parse_job_id(procedure.params().text("job_id")), "Mend `job_id`.");
  auto job = read_job(procedure, id);
  if (!job)
    procedure.fail(fmt::format("{} has no job {}", procedure.params().text("context"), id.text()),
                   "See with kubectl whether it has been deleted.");
  return std::move(*job);
}

void check_it_can_save(Procedure& procedure, const SaveChoice& plan, const Job& job, checkpoint::Watch& watch) {
  const Params& params = procedure.params();
  if (job.state() != Job::State::running || find_switch(procedure, job).is_off())
    procedure.fail(fmt::format("{}, so it has nothing to save", job.health().words), "Move it once it trains again.");
  if (params.has("record") && !has_uid(records_in(procedure), job.uid()))
    procedure.fail(job.label() + " has been submitted again since its manifest was read",
                   "Have it read again: `migrate redo` the group of this step, with --item. In the shipped runbook "
                   "that group is `prove`.");
  refuse_repeating_completions(procedure, job);
  refuse_stale_checkpoints(procedure, job.label(), watch);
  if (plan.at == SaveAt::newest)
    require_accepted_loss(procedure, job.label(), watch, log_place_of(params, job), job_log_reader(procedure));
  if (plan.at != SaveAt::signal) return;
  const auto latest = watch.latest_complete();
  if (!latest.complete)
    procedure.report(Severity::warning,
                     fmt::format("{} has no checkpoint yet, so all its work is lost if its save fails: {}", job.label(),
                                 latest.lack),
                     "Check that `checkpoint` matches what the job writes. `save: periodic` waits for one.");
  const Ending ending{plan.signal,
                      std::max(params.duration("save_time"), latest.complete ? latest.complete->writing : Duration(0)),
                      params.flag("passes_signal")};
  for (const Value& pod : job.trainer_pods())
    if (const auto found = why_it_would_not_save(pod, ending))
      procedure.fail(fmt::format("{} is left running: {}", job.label(), found->message), found->remedy);
}

void warn_of_loader_workers(Procedure& procedure, const Job& job) {
  const auto is_at_risk = [](const Value& pod) {
    return torchruns_patience(trainer_in(pod)) && !has_hook(trainer_in(pod));
  };
  if (std::ranges::any_of(job.trainer_pods(), is_at_risk))
    procedure.report(
        Severity::warning, fmt::format("{}: {}", job.label(), kLoadersDie),
        fmt::format("Ask its owner whether it has saved at a preemption before. {} {}", kAskByHook, kWithoutASignal));
}

std::vector<ParamSpec> save_params() {
  using enum ParamType;
  return job_params(
      {{.name = "job_id", .help = "the job, as NAMESPACE/KIND/NAME", .required = true},
       checkpoint::path_param("checkpoint"),
       trainers::trainer_param(),
       trainers::trainers_param(),
       save_param(),
       accept_lost_steps_param(),
       {.name = "signal", .help = "at which the trainer saves, such as TERM; by default the profile's"},
       {.name = "save_time",
        .type = duration,
        .help = "what its save takes, which its grace period must cover; its last save counts where that took longer",
        .fallback = "30s"},
       {.name = "passes_signal",
        .type = flag,
        .help = "its owner's word that the shell in its container hands the signal on",
        .fallback = false},
       wait_param("how long the checkpoint may take", "30m"),
       settle_param(),
       restart_wait_param(),
       repeat_completed_param(),
       {.name = "record", .help = "`record` of an earlier kubernetes.jobs step; it must still be that very job"},
       claims_param(),
       {.name = "log", .type = list, .help = "files in which the job logs its steps; else its pods' logs are read"},
       log_pattern_param()});
}

std::optional<Error> check_save_params(const Params& params) {
  if (auto error = check_job_params(params)) return error;
  if (const auto id = parse_job_id(params.text("job_id")); !id) return id.error();
  if (auto error = check_log_pattern(params)) return error;
  if (auto error = check_accepted_loss(params)) return error;
  const auto plan = save_choice_of(params);
  return plan ? std::nullopt : std::optional(plan.error());
}

}  // namespace migrate::steps::kubernetes
