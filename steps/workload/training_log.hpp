#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/pattern.hpp"
#include "steps/framework/params.hpp"

// Reads the lines that trainers print for each step.
namespace migrate::steps::training {

struct Step {
  std::int64_t number = 0;
  std::optional<double> seconds;  // torchtitan's first step has none
  std::optional<double> throughput;
  std::string_view throughput_unit;
  bool loss_is_finite = true;
  std::string_view line;  // in the log's text
};

// For a log of another form. The groups are the step's number and its duration.
struct CustomReader {
  Pattern pattern;
  double seconds_per_unit = 1;
};

Result<CustomReader> custom_reader(std::string_view pattern, std::string_view unit);
std::optional<CustomReader> custom_reader(const Params& params);  // from `pattern` and `unit`
std::optional<Error> check_reader(const Params& params);
ParamSpec pattern_param();

// Each step once, however many ranks print it, in the order of the log.
std::vector<Step> read_steps(std::string_view log, const std::optional<CustomReader>& custom);

struct Timing {
  std::vector<Step> judged;
  double step_time = 0;   // the median
  double throughput = 0;  // the median of the log's own figure, else steps per second
  std::string_view throughput_unit;
};

// Leaves out the first `warmup` logged steps.
Result<Timing> time_steps(const std::vector<Step>& steps, std::size_t warmup);

}  // namespace migrate::steps::training
