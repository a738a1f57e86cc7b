#include "steps/slurm/signalling.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/common/as_owner.hpp"
#include "steps/common/owner_tool.sh.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/processes.sh.hpp"
#include "steps/slurm/signal.sh.hpp"

namespace migrate::steps::slurm {
namespace {

const std::string kNeedsOwner =
    "Only a job's owner may start a step in it: use `sudo: true`, or choose another way with `deliver`.";

// Runs the script once on each of the job's nodes. Slurm lets only the owner start a step in a job, not even root.
Command in_job(std::string key, Effect effect, const Job& job, std::string_view script, const Words& arguments) {
  Words words = job.component().empty() ? Words{"srun", "--jobid=" + job.id}
                                        : Words{"srun", "--jobid=" + job.whole_id(), "--het-group=" + job.component()};
  append(words, {"--overlap", "--nodes=" + job.node_count, "--ntasks=" + job.node_count, "--ntasks-per-node=1",
                 "--mpi=none", "--chdir=/", "--export=ALL", "--job-name=migrate-" + key});
  append(words, {"sh", "-c", std::string(script), key});
  append(words, arguments);
  return {.key = std::move(key),
          .effect = effect,
          .script = sectioned_with_owner(embedded::steps_common_owner_tool_sh),
          .env = {{"WORDS", quoted(words)}, {"OWNER", job.user}, {"INPUT", ""}},
          .timeout = std::chrono::minutes(5),
          .max_output = std::uint64_t{64} << 20};
}

// An array may have a thousand tasks, and each command is an srun on the login host.
Words outputs_of(Procedure& procedure, const std::vector<Command>& commands) {
  constexpr std::size_t kAtOnce = 16;
  Words outputs;
  for (std::size_t first = 0; first < commands.size(); first += kAtOnce) {
    const auto begin = commands.begin() + static_cast<std::ptrdiff_t>(first);
    const auto count = static_cast<std::ptrdiff_t>(std::min(kAtOnce, commands.size() - first));
    for (const CommandResult* result : procedure.run_all({begin, begin + count}))
      outputs.push_back(procedure.need(sole_output(*result, "srun"), kNeedsOwner));
  }
  return outputs;
}

Targeting targeting_for(const Params& params, const std::string& signal) {
  Targeting targeting{.signal = sendable_signals().at(signal), .skip_deaf_ranks = params.text("deaf_ranks") == "skip"};
  if (params.has("processes")) targeting.programs = Pattern(params.text("processes"));
  return targeting;
}

std::vector<Process> processes_in(Procedure& procedure, const Job& job, const std::string& output) {
  auto processes = read_processes(output, nodes_of(procedure, job).size());
  if (!processes)
    procedure.fail(fmt::format("{} was not signalled: {}", job.label(), processes.error().message),
                   "Look at its nodes, then retry the step.");
  return std::move(*processes);
}

std::variant<SignalPlan, RefusedJob> plan_for_handlers(Procedure& procedure, const Jobs& jobs, const Jobs& queue,
                                                       const std::string& signal) {
  std::vector<Command> surveys;
  for (const Job& job : jobs)
    for (const Job& part : with_components(queue, job))
      surveys.push_back(in_job("processes", Effect::read, part, embedded::steps_slurm_processes_sh, {part.id}));
  const Words outputs = outputs_of(procedure, surveys);

  SignalPlan plan{.signal = signal};
  auto output = outputs.begin();
  for (const Job& job : jobs) {
    const Jobs parts = with_components(queue, job);
    std::vector<Process> processes;
    for (const Job& part : parts) append(processes, processes_in(procedure, part, *output++));
    auto choice = choose_targets(processes, targeting_for(procedure.params(), signal));
    if (const auto* refusal = std::get_if<Refusal>(&choice)) return RefusedJob{job, *refusal};
    // Components may share a node, and a process must get the signal only once.
    Targets left = std::get<Targets>(std::move(choice));
    for (const Job& part : parts) {
      const NodeNames nodes = nodes_of(procedure, part);
      const auto here =
          std::ranges::stable_partition(left, [&](const Process& one) { return !nodes.contains(one.node); });
      if (!here.empty()) plan.deliveries.push_back({part, {here.begin(), here.end()}});
      left.erase(here.begin(), here.end());
    }
  }
  return plan;
}

// Without a step, a plain scancel reaches nobody and still exits 0.
bool has_srun_step(Procedure& procedure, const Job& job) {
  const auto steps =
      procedure.run_tool("squeue", Effect::read,
                         {"squeue", "--noheader", "--steps", "--jobs=" + job.address(), "--format=%i"}, kCheckSlurm);
  return std::ranges::any_of(split_words(steps), [](std::string_view step) {
    return parse_integer(split(step.substr(step.rfind('.') + 1), '+').front()).has_value();
  });
}

}  // namespace

std::variant<SignalPlan, RefusedJob> plan_signal(Procedure& procedure, const Jobs& jobs, const Jobs& queue,
                                                 const std::string& signal) {
  const auto& way = procedure.params().text("deliver");
  if (way == "handlers") return plan_for_handlers(procedure, jobs, queue, signal);
  SignalPlan plan{.signal = signal};
  for (const Job& job : jobs) {
    if (way == "steps" && !has_srun_step(procedure, job))
      return RefusedJob{job, {Refusal::Cause::no_handler, "it has no srun step, so the signal would reach nobody"}};
    plan.deliveries.push_back({.job = job});
  }
  return plan;
}

Jobs send_signal(Procedure& procedure, const SignalPlan& plan) {
  const auto& way = procedure.params().text("deliver");
  if (way != "handlers") {
    Words words{"scancel", "--signal=" + plan.signal};
    if (way != "steps") words.push_back("--" + way);
    for (const Delivery& delivery : plan.deliveries) words.push_back(delivery.job.address());
    procedure.run_tool("scancel", Effect::change, words, kCheckSlurm);
    return {};
  }
  std::vector<Command> commands;
  for (const Delivery& delivery : plan.deliveries) {
    Words arguments{std::to_string(static_cast<int>(sendable_signals().at(plan.signal)))};
    for (const Process& target : delivery.targets)
      arguments.push_back(fmt::format("{}:{}:{}", target.node, target.pid, target.start_time));
    commands.push_back(in_job("srun", Effect::change, delivery.job, embedded::steps_slurm_signal_sh, arguments));
  }
  const Words outputs = outputs_of(procedure, commands);
  Jobs missed;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const auto sent = std::ranges::count_if(split_lines(outputs[index]),
                                            [](std::string_view line) { return line.starts_with("sent "); });
    if (sent != std::ssize(plan.deliveries[index].targets)) missed.push_back(plan.deliveries[index].job);
  }
  return missed;
}

std::vector<ParamSpec> delivery_params() {
  return {
      {.name = "deliver",
       .help = "handlers: to the trainer's ranks, if they catch it, past launchers and data loaders; steps, batch "
               "and full: as scancel does, which kills a process without a handler",
       .fallback = "handlers",
       .choices = {"handlers", "steps", "batch", "full"}},
      {.name = "processes",
       .help = "a regular expression for the ranks' script, module or program, where they cannot be told otherwise"},
      {.name = "deaf_ranks",
       .help = "what to do when only some ranks catch the signal: refuse, or skip the others",
       .fallback = "refuse",
       .choices = {"refuse", "skip"}}};
}

std::optional<Error> check_delivery(const Params& params) {
  if (const auto pattern = Pattern::compile(params.text("processes")); !pattern)
    return Error{"'processes' is no regular expression: " + pattern.error().message};
  return std::nullopt;
}

}  // namespace migrate::steps::slurm
