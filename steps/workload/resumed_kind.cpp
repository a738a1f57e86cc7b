#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/numbers.hpp"
#include "steps/nccl/debug_format.hpp"
#include "steps/scheduler/scheduler.hpp"
#include "steps/workload/log_params.hpp"
#include "steps/workload/progress.hpp"
#include "steps/workload/saved_steps.hpp"
#include "steps/workload/task_log.hpp"

namespace migrate::steps {
namespace {

using namespace training;

constexpr const char* kResumeAgain =
    "Cancel the job before it saves over its checkpoint, point it at the copied one, and submit it again.";

Progress progress_before(const TaskLog& task) {
  if (!task.params().has("before")) return {};
  const auto tasks =
      task.procedure().need(parse_record(task.params().text("before")), "Give it as ${{ steps.ID.record }}.");
  if (const auto own = tasks.find(task.task()); own != tasks.end()) return own->second;
  // Only one side tells the tasks apart, as when a `script` replaces the job's own.
  const bool is_the_one = tasks.size() == 1 && (task.task().empty() || tasks.contains(""));
  return is_the_one ? tasks.begin()->second : Progress{};
}

std::int64_t saved_step(const TaskLog& task) { return saved_step_of(task.params(), task.task()).step; }

// The checkpoint's step, in the unit that the log counts.
std::int64_t saved_number(const TaskLog& task, const TrainingLog& log) {
  return saved_step(task) * (log.epochs ? task.params().integer("batches_per_step") : 1);
}

// A trainer logs only every so many steps, and its first line after a resume can come that much later.
std::int64_t logging_interval(const std::vector<Step>& steps) {
  constexpr std::size_t kStepsLookedAt = 10;
  std::int64_t interval = 1;
  for (std::size_t i = 1; i < std::min(steps.size(), kStepsLookedAt); ++i)
    interval = std::max(interval, steps[i].number - steps[i - 1].number);
  return interval;
}

// What needs no more steps to be certain.
void fail_at_once(const TaskLog& task, const TrainingLog& log, bool is_last_look) {
  const Params& params = task.params();
  if (const auto early = params.has("resumes_from") ? began_too_early(log, saved_number(task, log)) : std::nullopt)
    task.fail("the job did not resume from its checkpoint: " + *early, kResumeAgain);
  if (log.divergence && (!log.overflowing || is_last_look))
    task.fail("the job has diverged: " + *log.divergence,
              "Cancel it before it saves. Check its data and libraries here, and its nodes with gpu.diagnostics.");
}

std::size_t timed_steps(const Params& params, const TrainingLog& log) {
  const auto timing = time_steps(log, static_cast<std::size_t>(params.integer("warmup")));
  return timing ? timing->judged.size() : 0;
}

// A log that has stopped looks the same whether its job is slow or dead. True once no more lines can come.
bool has_completed(const TaskLog& task) {
  if (!task.params().has("job_id")) return false;
  const JobHealth health = scheduler_of(task.params()).health_of(task.procedure(), task.params().text("job_id"));
  if (health.state == JobHealth::State::dead)
    task.procedure().fail(health.words,
                          fmt::format("Read {}, and mend the cause. Then `migrate redo` the step that submitted "
                                      "it, which leaves the jobs that run alone.",
                                      scheduler_of(task.params()).log_in_words(task.place().paths.back())));
  return health.state == JobHealth::State::completed;
}

struct Observed {
  TrainingLog log;
  nccl::Transports transports;
};

bool loss_is_in_doubt(const Params& params, const TrainingLog& log, const Progress& before) {
  return !log.losses.empty() && !before.losses.empty() &&
         compare_losses(before.losses, log.losses, params.number("loss_within")).verdict ==
             LossComparison::Verdict::perhaps_higher;
}

Observed await_steps(const TaskLog& task, const Progress& before, Time deadline) {
  constexpr std::size_t kLossesWanted = 3;
  Procedure& procedure = task.procedure();
  const Params& params = task.params();
  LogReader reader = procedure.need(log_reader(params), "Correct the step's parameters.");
  reader.batches_per_epoch =
      params.has("batches_per_epoch") ? params.integer("batches_per_epoch") : before.batches_per_epoch;
  reader.saved = saved_step_of(params, task.task());
  reader.saved_batches = saved_step(task) * params.integer("batches_per_step");
  const auto steps_needed = static_cast<std::size_t>(params.integer("min_steps"));
  for (bool is_whole = false;;) {
    const auto excerpt = excerpt_since(procedure, task.place(), LogMark{}, reader);
    if (!excerpt) {
      task.lacks(excerpt.error().message, kMakeLogReadable);
      return {};
    }
    const TrainingLog log = read_training_log(excerpt->text, reader);
    fail_at_once(task, log, procedure.now() >= deadline);
    // Only Lightning's bar and a user's own line may be without a loss.
    const bool logs_loss = !before.losses.empty() || (!log.epochs && !reader.custom);
    const auto timed = timed_steps(params, log);
    const bool has_steps = timed >= steps_needed || log.has_estimated_steps;
    const bool enough = has_steps && (!logs_loss || log.losses.size() >= kLossesWanted);
    if (!is_whole) {
      is_whole = has_completed(task);
      const bool wants_more = !enough || loss_is_in_doubt(params, log, before);
      if (wants_more && (is_whole || procedure.wait_until(deadline))) continue;
    }

    if (!log.shows_training()) {
      task.lacks(why_no_steps(task.place(), *excerpt), kNameTheLog);
    } else if (!has_steps) {
      task.lacks(fmt::format("the job has logged {} after the warm-up, and {} are needed",
                             count_of(timed, "timed step"), steps_needed),
                 "See that it still runs, and raise `wait`. HuggingFace times its steps only in its progress bar, on "
                 "stderr: leave the bar on, and list that file in `log`.");
    } else if (logs_loss && log.losses.empty()) {
      task.lacks(fmt::format("the job has logged {} but no loss", count_of(log.steps.size(), "step")),
                 "Raise `wait`, or have it log more often and unbuffered (PYTHONUNBUFFERED=1).");
    }
    return {log, nccl::read_transports(excerpt->text)};
  }
}

void judge_first_step(const TaskLog& task, const TrainingLog& log) {
  const Params& params = task.params();
  if (log.steps.empty()) return;
  const auto first = log.steps.front().number;
  task.measure("first_step", static_cast<double>(first));
  task.measure("last_step", static_cast<double>(log.steps.back().number));
  if (!params.has("resumes_from")) return;
  const auto saved = saved_number(task, log);
  // Twice the interval, because a bar is drawn by the clock and so at uneven steps.
  if (first >= saved && (log.steps.size() == 1 || first - saved <= 2 * logging_interval(log.steps))) return;
  if (log.epochs && !log.epochs->first && first < saved) {
    task.report(Severity::warning,
                fmt::format("the job resumed at batch {} of an epoch that its bar does not name, so its log "
                            "cannot show that this is the checkpoint's step {}",
                            first, saved),
                "Set `batches_per_epoch` to have that checked.");
    return;
  }
  const std::string remedy =
      log.epochs ? fmt::format(
                       "That counts the batches in Lightning's bar, {} to an epoch. Set `batches_per_epoch` and "
                       "`batches_per_step` if they are wrong; else look at which checkpoint the job loaded.",
                       log.epochs->batches)
                 : "Look for a later checkpoint in its folder, or a restart that has emptied its log.";
  task.report(Severity::error,
              fmt::format("the job did not resume from the verified checkpoint: that is at step {}, and the log "
                          "begins at step {}",
                          saved, first),
              remedy);
}

void judge_loss(const TaskLog& task, const TrainingLog& log, const Progress& before) {
  if (log.losses.empty()) {
    task.measure("loss", Missing{"the log shows no loss"});
    task.report(Severity::warning, "the log shows no loss, so divergence would go unseen",
                "In Lightning, log it with prog_bar=True.");
    return;
  }
  const double loss = first_loss(log.losses);
  task.measure("loss", loss);
  if (before.losses.empty()) {
    if (task.params().has("before"))
      task.report(Severity::warning, "the job logged no loss before its move, so there is none to compare with");
    return;
  }
  using Verdict = LossComparison::Verdict;
  const auto [verdict, middle, margin] = compare_losses(before.losses, log.losses, task.params().number("loss_within"));
  task.measure("loss_before", middle);
  const auto words =
      fmt::format("the loss is {:.4g}, and was {:.4g} (give or take {:.2g}) before the move", loss, middle, margin);
  if (verdict == Verdict::higher || verdict == Verdict::perhaps_higher)
    task.report(
        Severity::error, words,
        fmt::format(
            "Check that it loaded the weights and the optimiser, and reads the same data and tokenizer.{}",
            verdict == Verdict::higher ? "" : " It may be chance: run the step again once it has logged more."));
  if (verdict == Verdict::higher_by_chance)
    task.report(Severity::note, words + ", but its later losses are like the earlier ones");
  if (verdict == Verdict::lower)
    task.report(Severity::warning, words, "Check that it does not train again on data that it has seen.");
}

void judge_step_time(const TaskLog& task, const TrainingLog& log, const Progress& before) {
  const Params& params = task.params();
  const auto timing = time_steps(log, static_cast<std::size_t>(params.integer("warmup")));
  if (!timing) {
    task.measure("step_time_s", Missing{timing.error().message});
    task.report(params.has("step_time_within") ? Severity::error : Severity::warning, "the log shows no step time",
                "HuggingFace times its steps only in its progress bar, on stderr.");
    return;
  }
  const double now = timing->step_time;
  task.measure("step_time_s", now);
  if (!before.step_time) {
    if (params.has("step_time_within"))
      task.report(Severity::error, "there is no step time from before the move to compare with",
                  "Give `before` from a workload.progress step that measured one, or leave out `step_time_within`.");
    return;
  }
  const double change = (now / *before.step_time - 1) * 100;
  task.measure("step_time_before_s", *before.step_time);
  task.measure("step_time_change", change);
  if (params.has("step_time_within") && change > params.number("step_time_within"))
    task.report(
        Severity::error,
        fmt::format("a step takes {:.4g} s, {:.1f}% more than the {:.4g} s before the move", now, change,
                    *before.step_time),
        "Check the fabric (nccl.bandwidth), the job's CPU binding, throttling, and how fast it reads its data.");
}

void judge_transport(const TaskLog& task, const nccl::Transports& transports) {
  const std::string& wanted = task.params().text("transport");
  Words on_sockets;
  Words staged;
  for (const auto& [host, transport] : transports) {
    const std::string name = host.empty() ? "a rank" : printable(host);
    if (transport.socket_channels > 0) {
      on_sockets.push_back(name);
    } else if (transport.gdrdma_channels < transport.net_channels) {
      staged.push_back(name);
    }
  }
  const nccl::Transport total = nccl::total_of(transports);
  task.measure("transport", !on_sockets.empty()         ? "socket"
                            : !staged.empty()           ? "rdma"
                            : total.net_channels > 0    ? "gdrdma"
                            : total.nvlink_channels > 0 ? "nvlink"
                            : total.local_channels > 0  ? "local"
                                                        : "not logged");
  if (!on_sockets.empty())
    task.report(wanted == "any" ? Severity::note : Severity::error,
                fold_nodes(on_sockets) + ": NCCL fell back to TCP sockets",
                "Remove the old cluster's NCCL_NET, NCCL_IB_DISABLE and NCCL_IB_HCA from the job's script, and see "
                "that its container has the verbs libraries and /dev/infiniband.");
  if (!staged.empty())
    task.report(wanted == "gdrdma" ? Severity::error : Severity::warning,
                fold_nodes(staged) + ": NCCL copies through host memory, without GPUDirect RDMA",
                "Run gpu.direct there, and check the job's NCCL_NET_GDR_LEVEL.");
}

void judge_resumed_job(Procedure& procedure) {
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  for (const TaskLog& task : task_logs_of(procedure)) {
    const Progress before = progress_before(task);
    const Observed observed = await_steps(task, before, deadline);
    judge_first_step(task, observed.log);
    judge_loss(task, observed.log, before);
    judge_step_time(task, observed.log, before);
    judge_transport(task, observed.transports);
  }
}

std::optional<Error> check(const Params& params) {
  if (auto error = check_ranges(params, {{"batches_per_step", 1, 1'000'000},
                                         {"batches_per_epoch", 1, 1'000'000'000},
                                         {"warmup", 0, 250},
                                         {"min_steps", 1, 250}}))
    return error;
  if (params.number("loss_within") < 0 || params.number("step_time_within") < 0)
    return Error{"'loss_within' and 'step_time_within' cannot be negative"};
  if (auto error = params.has("job_id") ? scheduler_of(params).check_job_id(params.text("job_id")) : std::nullopt)
    return error;
  if (auto error = check_resumes_from(params)) return error;
  if (auto error = check_task_logs(params)) return error;
  return check_reader(params);
}

std::vector<ParamSpec> params() {
  auto specs = job_log_params();
  append(specs,
         {resumes_from_param("the log must begin there"),
          {.name = "job_id",
           .help = "the job's id, as the step that submitted it gives it; it must then be alive or have completed"},
          {.name = "batches_per_step",
           .type = ParamType::integer,
           .help = "for Lightning, whose bar counts batches: its accumulate_grad_batches",
           .fallback = 1},
          {.name = "batches_per_epoch",
           .type = ParamType::integer,
           .help = "for Lightning, where its bar shows none, or too few because of max_steps"},
          {.name = "before", .help = "the `record` of a workload.progress step on the old cluster"},
          {.name = "loss_within",
           .type = ParamType::number,
           .help = "how much higher the loss may be than before; more where the earlier losses scatter more",
           .fallback = 10,
           .unit = "%"},
          {.name = "step_time_within",
           .type = ParamType::number,
           .help = "how much longer a step may take than before; without it that is only measured",
           .unit = "%"},
          {.name = "transport",
           .help = "the least that NCCL must use between hosts, where the log shows it",
           .fallback = "rdma",
           .choices = {"gdrdma", "rdma", "any"}},
          {.name = "warmup", .type = ParamType::integer, .help = "logged steps that are not timed", .fallback = 2},
          {.name = "min_steps", .type = ParamType::integer, .help = "timed steps needed after those", .fallback = 5},
          {.name = "wait", .type = ParamType::duration, .help = "for those steps, and for losses", .fallback = "30m"}});
  return specs;
}

}  // namespace

Kind workload_resumed_kind() {
  return {
      .name = "workload.resumed",
      .summary = "Judges a resumed job by its log: its first step, its loss, its step time and its NCCL transport",
      .params = params(),
      .metrics = {{.name = "first_step", .help = "the first step that it logged"},
                  {.name = "last_step", .help = "the last so far"},
                  {.name = "loss", .better = Better::lower, .help = "the median of its first five"},
                  {.name = "loss_before", .help = "the median of those logged nearest that step before the move"},
                  {.name = "step_time_s", .unit = "s", .better = Better::lower, .help = "the median after the warm-up"},
                  {.name = "step_time_before_s", .unit = "s", .help = "before the move"},
                  {.name = "step_time_change", .unit = "%", .better = Better::lower, .help = "above zero when slower"},
                  {.name = "transport", .help = "the worst host's: gdrdma, rdma, socket, nvlink, local or not logged"}},
      .tested_against = "real HuggingFace and Lightning jobs on CPUs; real Megatron, NeMo, torchtitan and NCCL logs",
      .next = follow<judge_resumed_job>,
      .check = check,
      .programs = log_programs,
  };
}

}  // namespace migrate::steps
