#pragma once

#include "steps/common/procedure.hpp"
#include "steps/traffic/table.hpp"
#include "steps/traffic/verdict.hpp"

namespace migrate::steps::traffic {

// In seconds by Prometheus's own clock, so that no other clock can let in samples from before a stage.
struct Window {
  double start = 0;
  double end = 0;

  double length() const { return end - start; }
  Window second_half() const { return {start + length() / 2, end}; }
};

Result<double, Finding> prometheus_clock(Procedure& procedure);

// A finding unless every query gives one number, and the side had enough requests, up to the window's end.
Result<Service, Finding> service_in(Procedure& procedure, Side side, const Window& window);

Result<double, Finding> requests_in(Procedure& procedure, Side side, const Window& window);

}  // namespace migrate::steps::traffic
