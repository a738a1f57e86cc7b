#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/common_size.hpp"
#include "steps/common/host_names.hpp"
#include "steps/common/numbers.hpp"
#include "steps/scheduler/scheduler.hpp"
#include "steps/workload/gpu_samples.hpp"
#include "steps/workload/log_params.hpp"
#include "steps/workload/sample.sh.hpp"

namespace migrate::steps {
namespace {

HostList nodes_of(const Params& params) {
  HostList nodes = params.hosts("nodes");
  // A saved log is of the nodes that it had, whatever the other cluster has.
  const bool is_sized = params.has("gpus") || !params.has("log");
  const std::size_t count = params.has("node_count") ? static_cast<std::size_t>(params.integer("node_count"))
                            : is_sized               ? common_node_count(params)
                                                     : nodes.size();
  nodes.resize(std::min(nodes.size(), count));
  return nodes;
}

// Two runs compare only when all of this is equal.
std::string basis_of(const Params& params) {
  const std::size_t nodes = nodes_of(params).size();
  const std::size_t gpus = nodes * static_cast<std::size_t>(params.integer("gpus_per_node"));
  return fmt::format("{} on {}, {}", params.text("model"), params.text("input"),
                     params.has("gpus_per_node") ? count_of(gpus, "GPU") : count_of(nodes, "node"));
}

std::int64_t gpus_of(const Params& params) { return std::ssize(nodes_of(params)) * params.integer("gpus_per_node"); }

std::string subject_of(const Params& params) { return folded(nodes_of(params)); }

training::Timing judge_steps(Procedure& procedure, std::string_view log) {
  const Params& params = procedure.params();
  auto reader = procedure.need(training::log_reader(params), "Correct the step's parameters.");
  reader.trusts_untitled_bar = true;
  const auto steps = training::read_training_log(log, reader);
  auto timing = procedure.need(training::time_steps(steps, static_cast<std::size_t>(params.integer("warmup"))),
                               "Read the job's log. For a log of another form, give `pattern`.");
  if (timing.judged.size() < static_cast<std::size_t>(params.integer("min_steps")))
    procedure.fail(fmt::format("the log has only {} after the warm-up, and {} are needed",
                               count_of(timing.judged.size(), "timed step"), params.integer("min_steps")),
                   "Let the job run longer, or log more often.");
  const auto subject = subject_of(params);
  procedure.measure("step_time_s", timing.step_time, subject, basis_of(params));
  procedure.measure("throughput", timing.throughput, subject, basis_of(params));
  procedure.done().measurements.back().unit = timing.throughput_unit;
  procedure.measure("steps", static_cast<double>(timing.judged.size()), subject);
  if (params.has("gpus_per_node")) procedure.measure("gpus", static_cast<double>(gpus_of(params)), subject);
  procedure.measure("model", params.text("model"), subject);
  procedure.measure("input", params.text("input"), subject);
  return timing;
}

void measure_window(Procedure& procedure, const training::Timing& timing, std::string_view when) {
  procedure.measure("window",
                    fmt::format("steps {} to {}, {}", timing.judged.front().number, timing.judged.back().number, when),
                    subject_of(procedure.params()));
}

void measure_gpus(Procedure& procedure, const std::optional<training::GpuUse>& use, const std::string& subject) {
  const Missing unsampled{"no GPU samples"};
  procedure.measure("gpu_utilisation", use ? Reading(use->utilisation) : unsampled, subject,
                    basis_of(procedure.params()));
  procedure.measure("throttled", use ? Reading(use->throttled) : unsampled, subject);
  if (use && use->throttled > 0)
    procedure.report(
        Severity::warning,
        fmt::format("{}: GPUs were slowed by heat or the power brake in {:.0f}% of samples", subject, use->throttled),
        "Check the rack's inlet temperature, airflow and power feeds.");
}

void import_run(Procedure& procedure) {
  const Params& params = procedure.params();
  measure_window(procedure, judge_steps(procedure, params.text("log")), "from a saved log");
  const auto use = training::read_gpu_use(params.text("gpu_samples"), std::nullopt);
  if (!use && params.has("gpu_samples"))
    procedure.fail("`gpu_samples` has no rows of index, utilisation and reasons",
                   "See `migrate steps workload.benchmark`.");
  measure_gpus(procedure, use, subject_of(params));
}

std::vector<Command> live_commands(const Procedure& procedure) {
  const Params& params = procedure.params();
  std::vector<Command> commands{scheduler_of(params).benchmark(procedure.context(), nodes_of(params))};
  commands.front().key = "job";
  commands.front().max_output = std::uint64_t{64} << 20;
  const auto interval = format_number(seconds_in(params.duration("sample_every")));
  for (const auto* node : nodes_of(params))
    commands.push_back({.key = "sample",
                        .host = node->name,
                        .script = std::string(embedded::steps_workload_sample_sh),
                        .env = {{"INTERVAL", interval}},
                        .service = true});
  return commands;
}

void require_completion(Procedure& procedure, const CommandResult& job) {
  const std::string remedy =
      "Read the step's output, which holds the job's log. The job needs all the nodes to be free.";
  if (const auto trouble = trouble_with(job, "the benchmark job")) procedure.fail(*trouble, remedy);
  const auto lines = split_lines(trim(job.out));
  const auto last = lines.empty() ? std::vector<std::string_view>{} : split_words(lines.back());
  if (last.size() != 3 || last[0] != "end") procedure.fail("the benchmark job's output is cut off", remedy);
  if (last[1] != "COMPLETED") {
    std::string message = fmt::format("the benchmark job ended {}; its log ends:", printable(last[1]));
    for (std::size_t i = lines.size() - std::min<std::size_t>(lines.size(), 6); i + 1 < lines.size(); ++i)
      message += "\n  " + printable(lines[i].substr(lines[i].find(' ') + 1, 200));
    procedure.fail(message, remedy);
  }
  const auto nodes = nodes_of(procedure.params()).size();
  if (last[2] != std::to_string(nodes))
    procedure.fail(fmt::format("the benchmark job ran on {} nodes, not {}", printable(last[2]), nodes), remedy);
}

std::string time_text(double seconds) {
  return format_time(Time(std::chrono::seconds(static_cast<std::int64_t>(seconds))));
}

void run_live(Procedure& procedure) {
  const HostList nodes = nodes_of(procedure.params());
  const auto results = procedure.run_all(live_commands(procedure));
  require_completion(procedure, *results.front());
  // The times at which the lines were seen come off, so that a pattern can be anchored at the start of a line.
  std::string log;
  std::vector<std::pair<std::size_t, double>> stamps;
  for (const auto line : split_lines(results.front()->out)) {
    const auto blank = std::min(line.find(' '), line.size());
    stamps.emplace_back(log.size(), parse_number(line.substr(0, blank)).value_or(0));
    log.append(line.substr(std::min(blank + 1, line.size()))).push_back('\n');
  }
  const auto seen_at = [&](const training::Step& step) {
    return std::prev(std::ranges::upper_bound(stamps, step.offset, {}, &std::pair<std::size_t, double>::first))->second;
  };
  const auto timing = judge_steps(procedure, log);
  const auto patience = 2 * procedure.params().duration("sample_every") + std::chrono::seconds(30);
  const training::Span span{seen_at(timing.judged.front()), seen_at(timing.judged.back()), seconds_in(patience)};
  measure_window(procedure, timing, fmt::format("{} to {}", time_text(span.from), time_text(span.to)));

  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const auto& sampler = *results[i + 1];
    const bool sampled = sampler.status == CommandResult::Status::stopped && !sampler.cut;
    const auto use = sampled ? training::read_gpu_use(sampler.out, span) : std::nullopt;
    measure_gpus(procedure, use, nodes[i]->name);
    if (use) continue;
    const auto why = sampled ? "they do not cover the judged steps"
                             : trouble_with(sampler, "nvidia-smi").value_or("the sampler quit");
    procedure.report(Severity::error, fmt::format("{} has no GPU samples: {}", nodes[i]->name, why),
                     "nvidia-smi must work there over SSH, and the node's clock must agree with the submit host's.");
  }
}

// A draft leaves these to a person, and a baseline of the model "TBD" would compare with nothing that is run later.
void require_decided(Procedure& procedure) {
  const Params& params = procedure.params();
  Names open;
  for (const char* name : {"model", "input", "script"}) {
    const bool is_used = name != std::string_view("script") || !params.has("log");
    if (is_used && (params.text(name) == "TBD" || params.text(name) == "/TBD"))
      open.push_back(fmt::format("`{}`", name));
  }
  if (!open.empty()) procedure.fail("the workload is still TBD", fmt::format("Fill in {}.", join(open, ", ")));
}

void benchmark(Procedure& procedure) {
  require_decided(procedure);
  procedure.params().has("log") ? import_run(procedure) : run_live(procedure);
}

std::optional<Error> check(const Params& params) {
  if (auto error = params.has("log") ? std::nullopt : scheduler_of(params).check_benchmark(params)) return error;
  if (params.integer("warmup") < 0 || params.integer("min_steps") < 1 || params.duration("sample_every") <= Duration(0))
    return Error{"'warmup' cannot be negative, and 'min_steps' and 'sample_every' must be above zero"};
  if (params.has("node_count") && (params.integer("node_count") < 1 ||
                                   std::cmp_greater(params.integer("node_count"), params.hosts("nodes").size())))
    return Error{fmt::format("'node_count' must be from 1 to the {} that 'nodes' has, less those excluded",
                             params.hosts("nodes").size())};
  if (auto error = check_ranges(params, {{"gpus_per_node", 1, 128}})) return error;
  if ((params.has("gpus") || params.has("peer_nodes")) && !params.has("gpus_per_node"))
    return Error{"'gpus' and 'peer_nodes' need 'gpus_per_node'"};
  if (auto error = check_common_size(params)) return error;
  if (auto error = check_against_peer(params, gpus_of(params))) return error;
  if (const auto theirs = params.integer("peer_node_count") * params.integer("peer_gpus_per_node");
      theirs != 0 && theirs != gpus_of(params))
    return Error{fmt::format("a baseline on {} GPUs could never compare with a run on {}", gpus_of(params), theirs)};
  return training::check_reader(params);
}

Names programs(const Params& params) {
  return params.has("log") ? Names{} : scheduler_of(params).benchmark_programs(params);
}

Names node_programs(const Params& params, std::string_view /*parameter*/) {
  return params.has("log") ? Names{} : Names{"nvidia-smi"};
}

std::vector<ParamSpec> params() {
  auto specs = benchmark_job_params();
  append(
      specs,
      {{.name = "nodes",
        .type = ParamType::hosts,
        .help = "the job runs on these (by slurm_name or kubernetes_name, else by name), and their GPUs are sampled",
        .required = true},
       {.name = "node_count",
        .type = ParamType::integer,
        .help = "use only the first so many, so that a run compares with its baseline after some are excluded"},
       {.name = "gpus_per_node",
        .type = ParamType::integer,
        .help = "with it, runs compare by their GPUs in all, not by their nodes"},
       {.name = "peer_node_count",
        .type = ParamType::integer,
        .help = "for a baseline: `node_count` of the run that is compared with it"},
       {.name = "model",
        .help = "which model the job trains; a baseline of another does not compare",
        .required = true},
       {.name = "input", .help = "its data, batch size and sequence length; likewise", .required = true},
       {.name = "warmup", .type = ParamType::integer, .help = "logged steps to leave out", .fallback = 10},
       {.name = "min_steps", .type = ParamType::integer, .help = "logged steps needed after those", .fallback = 20},
       training::pattern_param(),
       training::unit_param(),
       {.name = "sample_every", .type = ParamType::duration, .help = "between samples of the GPUs", .fallback = "5s"},
       {.name = "log", .type = ParamType::file, .help = "a saved log to judge, in place of a run"},
       {.name = "gpu_samples",
        .type = ParamType::file,
        .help = "with `log`: the saved output of nvidia-smi --query-gpu=index,utilization.gpu,"
                "clocks_event_reasons.active --format=csv --loop=5"}});
  append(specs, common_size_params());
  return specs;
}

}  // namespace

Kind workload_benchmark_kind() {
  return {
      .name = "workload.benchmark",
      .summary = "Runs the representative job on all nodes, and measures its step time and its GPUs meanwhile",
      .params = params(),
      .metrics = {{.name = "step_time_s", .unit = "s", .better = Better::lower, .help = "the median after the warm-up"},
                  {.name = "throughput",
                   .better = Better::higher,
                   .help = "the log's own figure, else steps per second"},
                  {.name = "gpu_utilisation",
                   .unit = "%",
                   .better = Better::higher,
                   .help = "each node's mean during the judged steps"},
                  {.name = "throttled",
                   .unit = "%",
                   .better = Better::lower,
                   .help = "each node's samples with a thermal or power-brake slowdown"},
                  {.name = "steps", .help = "steps that were judged"},
                  {.name = "gpus", .help = "that it ran on, given `gpus_per_node`"},
                  {.name = "model", .help = "as given"},
                  {.name = "input", .help = "as given"},
                  {.name = "window", .help = "the steps judged, and when they ran"}},
      .tested_against =
          "real Slurm and PyTorch on CPUs with a simulated nvidia-smi; real Megatron, NeMo and torchtitan logs",
      .next = follow<benchmark>,
      .check = check,
      .programs = programs,
      .programs_at = node_programs,
  };
}

}  // namespace migrate::steps
