#include "base/text.hpp"
#include "steps/framework/format.hpp"
#include "steps/workload/training_log.hpp"

namespace migrate::steps {
namespace {

Result<std::vector<Measurement>> read(std::string_view output, const Value& options) {
  const auto form = training::log_form_named(options["form"].text());
  if (!form) return form.error();
  training::LogReader reader{.form = *form, .trusts_untitled_bar = true};
  if (!options["pattern"].is_null()) {
    const auto custom = training::custom_reader(options["pattern"].text(), options["unit"].text());
    if (!custom) return custom.error();
    reader.custom = *custom;
  }
  const auto warmup = options["warmup"].is_null() ? 0 : parse_integer(options["warmup"].text()).value_or(-1);
  if (warmup < 0) return Error{"'warmup' must be a number of steps"};
  const auto log = training::read_training_log(output, reader);
  const auto timing = training::time_steps(log, static_cast<std::size_t>(warmup));
  if (!timing) return timing.error();
  std::vector<Measurement> metrics{
      {.metric = "steps", .value = static_cast<double>(log.steps.size())},
      {.metric = "step_time_s", .value = timing->step_time},
      {.metric = "throughput", .value = timing->throughput, .unit = std::string(timing->throughput_unit)},
      {.metric = "first_step", .value = static_cast<double>(log.steps.front().number)},
      {.metric = "last_step", .value = static_cast<double>(log.steps.back().number)}};
  if (!log.losses.empty()) metrics.push_back({.metric = "loss", .value = log.losses.back().value});
  return metrics;
}

}  // namespace

Format workload_training_log_format() {
  return {
      .name = "training-log",
      .summary = "A trainer's steps, step time and loss; a run that diverged is refused",
      .metrics =
          {{.name = "steps", .help = "distinct steps in the log"},
           {.name = "step_time_s", .unit = "s", .better = Better::lower, .help = "the median, after `warmup` steps"},
           {.name = "throughput", .better = Better::higher, .help = "the log's own figure, else steps per second"},
           {.name = "first_step", .help = "the first step's number"},
           {.name = "last_step", .help = "the last step's number"},
           {.name = "loss", .better = Better::lower, .help = "the last one, where the log has any"}},
      .options = {"warmup", "form", "pattern", "unit"},
      .read = read,
  };
}

}  // namespace migrate::steps
