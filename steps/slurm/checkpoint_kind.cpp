#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "steps/checkpoint/examination.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/signal.sh.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;
using checkpoint::Examination;

const std::map<std::string, int> kSignals{{"HUP", 1},   {"INT", 2},   {"USR1", 10}, {"USR2", 12},
                                          {"TERM", 15}, {"CONT", 18}, {"URG", 23}};
const std::string kSeeHandler = "See \"The training loop\" in docs/first-migration.md for the lines that answer it.";

Job running_job(Procedure& procedure) {
  const auto& name = procedure.params().text("job");
  std::vector<Job> running;
  Words states;
  for (const auto& job : read_jobs(procedure)) {
    if (job.state == "RUNNING") running.push_back(job);
    states.push_back(fmt::format("job {} is {}", job.id, job.state));
  }
  // scancel blocks on a pending or suspended job, so those are never signalled.
  if (running.empty())
    procedure.fail(fmt::format("no job named {} is running{}{}", name, states.empty() ? "" : ": ", first_few(states)),
                   "Check the name with squeue. Resume a suspended job first; a job that is not running has nothing to "
                   "save.");
  if (running.size() > 1)
    procedure.fail(fmt::format("several jobs named {} are running: {}", name, first_few(states)),
                   "Give each its own name: scontrol update JobId=ID JobName=NAME.");
  return running.front();
}

// Gives the names of the processes that were left alone, when the signal reached nobody.
std::optional<Words> signal_handlers(Procedure& procedure, const Job& job, const std::string& signal) {
  const auto output = procedure.run_tool(
      "srun", Effect::change,
      {"srun", "--jobid=" + job.id, "--overlap", "--nodes=" + job.node_count, "--ntasks=" + job.node_count,
       "--ntasks-per-node=1", "--mpi=none", "--chdir=/", "--export=ALL", "--job-name=migrate-signal", "sh", "-c",
       std::string(embedded::steps_slurm_signal_sh), "signal", std::to_string(kSignals.at(signal))},
      "Only root and the job's owner may look inside a job: use `sudo: true`, or choose another way with `deliver`.");
  std::set<std::string> deaf;
  for (const auto line : split_lines(output)) {
    if (line.starts_with("sent ")) return std::nullopt;
    if (line.starts_with("deaf ")) deaf.insert(printable(line.substr(5)));
  }
  return Words(deaf.begin(), deaf.end());
}

// Without a step, a plain scancel reaches nobody and still exits 0.
bool has_srun_step(Procedure& procedure, const Job& job) {
  const auto steps = procedure.run_tool(
      "squeue", Effect::read, {"squeue", "--noheader", "--steps", "--jobs=" + job.id, "--format=%i"}, kCheckSlurm);
  return std::ranges::any_of(split_words(steps), [](std::string_view step) {
    return parse_integer(step.substr(step.rfind('.') + 1)).has_value();
  });
}

// Why the signal reached nobody, when that is known.
std::optional<std::string> send_signal(Procedure& procedure, const Job& job, const std::string& signal) {
  const auto& way = procedure.params().text("deliver");
  if (way == "handlers") {
    const auto deaf = signal_handlers(procedure, job, signal);
    if (!deaf) return std::nullopt;
    return fmt::format("none of its processes ({}) has a handler for it",
                       deaf->empty() ? "only shells" : first_few(*deaf));
  }
  if (way == "steps" && !has_srun_step(procedure, job)) return "it has no srun step, so the signal would reach nobody";
  Words words{"scancel", "--signal=" + signal, job.id};
  if (way != "steps") words.insert(words.begin() + 1, "--" + way);
  procedure.run_tool("scancel", Effect::change, words, kCheckSlurm);
  return std::nullopt;
}

// Why this is not yet the checkpoint that was asked for; empty when it is.
std::string shortfall(const Examination& now, const Examination& before, const std::string& pattern) {
  if (now.path.empty()) return fmt::format("nothing matches {}", pattern);
  if (now.newest <= before.newest) return fmt::format("the newest, {}, is from before the signal", now.path);
  if (!now.examined)
    return fmt::format("{} holds no checkpoint files yet, or some that are from before the signal", now.path);
  if (!now.problems.empty()) return fmt::format("{} is incomplete: {}", now.path, first_few(now.problems));
  return "";
}

Examination await_checkpoint(Procedure& procedure, const Job& job, const Examination& before) {
  const Params& params = procedure.params();
  const Time deadline = procedure.now() + params.duration("wait");
  std::string settled;
  while (true) {
    // The job is looked at first: one that saves and quits has then already left its checkpoint.
    const auto jobs = read_jobs(procedure);
    const auto same = std::ranges::find(jobs, job.id, &Job::id);
    const std::string state = same == jobs.end() ? "gone" : same->state;
    auto now = checkpoint::examine(procedure, params.text("checkpoint"), "structure",
                                   {{"NEWER_THAN", std::to_string(before.newest)}});
    std::string lack = shortfall(now, before, params.text("checkpoint"));
    if (lack.empty()) {
      if (now.stamp == settled) return now;
      // Complete files may be only the first of several, so they must also stay as they are for a while.
      if (settled.empty() || procedure.now() < deadline) {
        settled = now.stamp;
        procedure.wait(params.duration("settle"));
        continue;
      }
      lack = fmt::format("{} keeps changing", now.path);
    }
    if (state != "RUNNING" && state != "COMPLETING")
      procedure.fail(fmt::format("{} is {} after SIG{}, and left no new checkpoint: {}", job.label(), state,
                                 params.text("signal"), lack),
                     "Read the job's log. A process without a handler dies of the signal. " + kSeeHandler);
    if (!procedure.wait_until(deadline))
      procedure.fail(
          fmt::format("no new, complete checkpoint came within {} of SIG{}: {}; {} is left running",
                      format_duration(params.duration("wait")), params.text("signal"), lack, job.label()),
          "Check that `checkpoint` matches what the job writes, and that `wait` is long enough. " + kSeeHandler);
  }
}

void ask_for_checkpoint(Procedure& procedure) {
  const Params& params = procedure.params();
  const Job job = running_job(procedure);
  const auto before = checkpoint::examine(procedure, params.text("checkpoint"), "list");
  if (const auto why = send_signal(procedure, job, params.text("signal")))
    procedure.fail(fmt::format("{} ignores SIG{}, and is left running: {}", job.label(), params.text("signal"), *why),
                   kSeeHandler + " If its batch script traps the signal, use `deliver: batch`.");
  const Time signalled = procedure.now();
  const auto saved = await_checkpoint(procedure, job, before);
  procedure.measure("job_id", job.id);
  procedure.measure("path", saved.path);
  procedure.measure("seconds", seconds_in(procedure.now() - signalled));
}

// A trainer that waits after saving goes on from memory, so a bad checkpoint costs it nothing.
void let_it_go_on(Procedure& procedure) {
  std::set<std::string> asked;
  for (const auto& cluster : first_seen(procedure))
    for (const auto& job : cluster.jobs)
      if (job.state == "RUNNING") asked.insert(job.id);
  if (asked.empty()) return;
  for (const auto& job : read_jobs(procedure)) {
    if (job.state != "RUNNING" || !asked.contains(job.id)) continue;
    if (const auto why = send_signal(procedure, job, procedure.params().text("continue_signal")))
      procedure.report(Severity::note, fmt::format("{} was not told to go on: {}", job.label(), *why));
  }
}

ParamSpec signal_param(std::string name, std::string help, const char* fallback) {
  ParamSpec spec{.name = std::move(name), .help = std::move(help), .fallback = fallback};
  for (const auto& [signal, number] : kSignals) spec.choices.push_back(signal);
  return spec;
}

}  // namespace

Kind slurm_checkpoint_kind() {
  return {
      .name = "slurm.checkpoint",
      .summary = "Signals a running job to save, and waits for a checkpoint that is new and complete",
      .effect = Effect::change,
      .params = {job_param(),
                 checkpoint::path_param("checkpoint"),
                 signal_param("signal", "asks the trainer to save", "USR1"),
                 signal_param("continue_signal", "sent by the undo, to a trainer that waits after saving", "CONT"),
                 {.name = "deliver",
                  .help = "handlers: to the job's processes that catch it, past shells and launchers; steps, batch and "
                          "full: as scancel does, which kills a process without a handler",
                  .fallback = "handlers",
                  .choices = {"handlers", "steps", "batch", "full"}},
                 wait_param("how long the checkpoint may take", "30m"),
                 {.name = "settle",
                  .type = ParamType::duration,
                  .help = "how long its files must stay unchanged",
                  .fallback = "15s"}},
      .metrics =
          {{.name = "job_id", .help = "the job that was signalled"},
           {.name = "path", .help = "the new checkpoint"},
           {.name = "seconds", .unit = "s", .better = Better::lower, .help = "from the signal until it had settled"}},
      .tested_against = "real Slurm 22.05 and a PyTorch job",
      .next = follow<ask_for_checkpoint>,
      .undo = follow<let_it_go_on>,
  };
}

}  // namespace migrate::steps
