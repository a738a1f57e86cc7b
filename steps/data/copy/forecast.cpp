#include "steps/data/copy/forecast.hpp"

#include <algorithm>

#include "base/assert.hpp"

namespace migrate::steps::data {

std::optional<Forecast> forecast_final_pass(const std::vector<PassFigures>& passes, double recent_bytes) {
  constexpr double kHour = 3600;
  MIGRATE_ASSERT(!passes.empty());
  // A small pass mostly measures how long the tools take to start.
  const PassFigures& largest = *std::ranges::max_element(passes, {}, &PassFigures::sent_bytes);
  if (largest.sent_bytes <= 0 || largest.copying_seconds <= 0) return std::nullopt;
  const double rate = largest.sent_bytes / largest.copying_seconds;
  const PassFigures& latest = passes.back();
  const double interval = passes.size() > 1 ? latest.began - passes[passes.size() - 2].began : 0;
  const double change_rate = interval > 0 ? latest.sent_bytes / interval : recent_bytes / (24 * kHour);
  const double walk = std::max(0.0, latest.seconds - latest.copying_seconds);
  return Forecast{.change_rate = change_rate,
                  .is_measured = interval > 0,
                  .seconds = walk + change_rate * latest.seconds / rate,
                  .seconds_per_hour_of_delay = change_rate * kHour / rate};
}

}  // namespace migrate::steps::data
