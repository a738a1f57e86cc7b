#pragma once

#include <optional>

#include "steps/framework/measurement.hpp"

namespace migrate::steps::traffic {

// How one side served its requests in a window.
struct Service {
  double requests = 0;
  double error_rate = 0;          // percent
  std::optional<double> latency;  // seconds; none when no request was answered
};

struct Limits {
  double errors_within = 0;   // points above the old side's rate
  double max_errors = 0;      // percent
  double latency_within = 0;  // percent
  double latency_slack = 0;   // seconds on top of that
};

std::optional<Finding> miss_on_errors(const Service& on_new, const Service& on_old, const Limits& limits);
std::optional<Finding> miss_on_latency(const Service& on_new, const Service& on_old, const Limits& limits);

}  // namespace migrate::steps::traffic
