#include "base/text.hpp"
#include "steps/framework/format.hpp"
#include "steps/workload/training_log.hpp"

namespace migrate::steps {
namespace {

Result<std::vector<Measurement>> read(std::string_view output, const Value& options) {
  std::optional<training::CustomReader> custom;
  if (!options["pattern"].is_null()) {
    auto reader = training::custom_reader(options["pattern"].text(), options["unit"].text());
    if (!reader) return reader.error();
    custom = *reader;
  }
  const auto warmup = options["warmup"].is_null() ? 0 : parse_integer(options["warmup"].text()).value_or(-1);
  if (warmup < 0) return Error{"'warmup' must be a number of steps"};
  const auto steps = training::read_steps(output, custom);
  const auto timing = training::time_steps(steps, static_cast<std::size_t>(warmup));
  if (!timing) return timing.error();
  return std::vector<Measurement>{
      {.metric = "steps", .value = static_cast<double>(steps.size())},
      {.metric = "step_time_s", .value = timing->step_time},
      {.metric = "throughput", .value = timing->throughput, .unit = std::string(timing->throughput_unit)},
      {.metric = "first_step", .value = static_cast<double>(steps.front().number)},
      {.metric = "last_step", .value = static_cast<double>(steps.back().number)}};
}

}  // namespace

Format workload_training_log_format() {
  return {
      .name = "training-log",
      .summary = "Step times from a Megatron, NeMo or torchtitan log, or by a regular expression",
      .metrics =
          {{.name = "steps", .help = "distinct steps in the log"},
           {.name = "step_time_s", .unit = "s", .better = Better::lower, .help = "the median, after `warmup` steps"},
           {.name = "throughput", .better = Better::higher, .help = "the log's own figure, else steps per second"},
           {.name = "first_step", .help = "the first step's number"},
           {.name = "last_step", .help = "the last step's number"}},
      .options = {"warmup", "pattern", "unit"},
      .read = read,
  };
}

}  // namespace migrate::steps
