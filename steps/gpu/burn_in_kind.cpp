#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/burn_in/burn.py.hpp"
#include "steps/burn_in/fleet.hpp"
#include "steps/common/numbers.hpp"
#include "steps/gpu/kernel_log.sh.hpp"
#include "steps/gpu/recent_xids.hpp"
#include "steps/gpu/survey.hpp"

namespace migrate::steps {
namespace burn_in {
namespace {

using namespace std::chrono_literals;

constexpr const char* kKey = "burn";
constexpr Duration kGrace = 20min;         // a tool that runs this much too long has hung
constexpr Duration kTimeToReport = 20min;  // for the counters and logs, on a host whose driver hangs
constexpr int kFewestSamples = 10;

Duration soak_time(const Params& params) { return params.duration("duration") + kGrace + kTimeToReport; }

Command burn_command(const Params& params) {
  const Tool& tool = tool_of(params);
  Names words{program_of(params)};
  append(words, tool.arguments(whole_seconds(params.duration("duration")), params.list("arguments")));
  const Value plan =
      Value::Map{{"words", Value::list_of(words)}, {"repeat", tool.repeats},
                 {"progress", tool.progress},      {"seconds", seconds_in(params.duration("duration"))},
                 {"grace", seconds_in(kGrace)},    {"interval", seconds_in(params.duration("sample_every"))}};
  return {.key = kKey,
          .script = std::string(embedded::steps_burn_in_burn_py),
          .env = {{"PLAN", to_json(plan)}, {"KERNEL_LOG_SCRIPT", sectioned(embedded::steps_gpu_kernel_log_sh)}},
          .timeout = soak_time(params)};
}

// One round does everything, so the hosts need no controller from its start to its end.
Next next(const Context& context) {
  if (context.results.empty()) {
    Round round{std::vector(context.hosts.size(), burn_command(context.params))};
    for (std::size_t i = 0; i < context.hosts.size(); ++i) round.commands[i].host = context.hosts[i]->name;
    return round;
  }
  Done done;
  std::vector<Node> loaded;
  for (const Host* host : context.hosts) {
    if (auto node = judge_node(*host, *context.results.find(host->name, kKey), context.params, done))
      loaded.push_back(std::move(*node));
  }
  judge_fleet(loaded, context, done);
  HostReport report(done, "");
  gpu::note_skipped(context.params, report);
  return done;
}

std::optional<Error> check(const Params& params) {
  if (params.duration("sample_every") <= 0s ||
      params.duration("duration") < kFewestSamples * params.duration("sample_every"))
    return Error{fmt::format("'sample_every' must be above zero, and fit {} times into 'duration'", kFewestSamples)};
  if (params.number("hot_by") <= 0) return Error{"'hot_by' must be above zero"};
  if (params.number("max_link_errors") < 0) return Error{"'max_link_errors' cannot be negative"};
  if (params.number("max_throttled") < 0 || params.number("max_throttled") >= 100)
    return Error{"'max_throttled' must be from 0% to below 100%"};
  if (program_of(params).empty()) return Error{"'program' is empty; leave it out for the tool's usual name"};
  if (auto error = gpu::check_warn_xids(params)) return error;
  return check_tolerance(params);
}

std::vector<ParamSpec> params() {
  using enum ParamType;
  Names tools;
  for (const Tool& tool : all_tools()) tools.emplace_back(tool.name);
  return {{"duration", duration, "How long the load lasts, such as 4h", true},
          {"tool", text, "DCGM's stress test, gpu-burn, or all-reduces within each node", false, "dcgm", "", tools},
          {"program", text, "The tool's name or path; else dcgmi, gpu_burn or all_reduce_perf"},
          {"arguments", list, "More arguments for it, such as gpu-burn's -tc"},
          {"gpus", integer, "How many GPUs each node must load"},
          {"sample_every", duration, "The time between samples", false, "10s"},
          {"max_throttled", number, "The share of a GPU's samples that may show a slowdown", false, 1, "%"},
          {"max_temperature", number, "The highest that any sample may show", false, {}, "C"},
          {"hot_by", number, "How much warmer than its peers a rack, node or GPU is named as hot", false, 8, "C"},
          {"tolerance", number, "How far a GPU's speed may fall below the fleet's median", false, 7, "%"},
          {"max_link_errors", number, "How much one NVLink or port counter may grow", false, 0},
          {"warn_xids", list, "Xid codes that only warn; else those of gpu.health"},
          {"rack_variable", text, "The host variable that names its rack", false, "rack"},
          gpu::skip_param({"ecc", "xid", "nvlink", "fabric"})};
}

}  // namespace
}  // namespace burn_in

Kind gpu_burn_in_kind() {
  return {
      .name = "gpu.burn_in",
      .summary = "Loads all nodes at once for hours, and names throttling, hot racks, stragglers and errors",
      .params = burn_in::params(),
      .metrics = {{"speed", "", Better::higher, "A node's median GPU in Gflop/s, or its bus bandwidth in GB/s"},
                  {"temperature", "C", Better::lower, "Its median GPU in the second half"},
                  {"clock", "MHz", Better::higher, "Likewise"},
                  {"power", "W", Better::unknown, "Likewise"},
                  {"max_temperature", "C", Better::lower, "Its highest sample"},
                  {"throttled", "%", Better::lower, "Its worst GPU's samples with a thermal or power-brake slowdown"},
                  {"ecc_errors", "", Better::lower, "Its new uncorrected ECC errors"},
                  {"xids", "", Better::lower, "The distinct Xid errors that it logged"},
                  {"nvlink_errors", "", Better::lower, "The growth of its NVLink error counters"},
                  {"fabric_errors", "", Better::lower, "The growth of its adapters' error counters"},
                  {"rack_excess", "C", Better::lower, "How much warmer a rack is than the others; needs two racks"},
                  {"trace", "", Better::unknown, "A line of the plot, as SECONDS,C,MHZ,W for each point"}},
      .tested_against =
          "only the source of DCGM's stress test, gpu-burn and nccl-tests, and published `nvidia-smi nvlink -e` "
          "output, through simulated tools; DCGM's speed line in a real capture; no GPU",
      .next = burn_in::next,
      .check = burn_in::check,
      .programs = [](const Params& params) { return Names{"python3", "nvidia-smi", burn_in::program_of(params)}; },
      .soak_time = burn_in::soak_time};
}

}  // namespace migrate::steps
