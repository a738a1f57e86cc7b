#pragma once

#include <optional>
#include <vector>

namespace migrate::steps::data {

struct PassFigures {
  double began = 0;  // seconds, by the lead's clock
  double seconds = 0;
  double copying_seconds = 0;  // the part spent sending and comparing, as opposed to walking
  double sent_bytes = 0;
};

struct Forecast {
  double change_rate = 0;    // bytes a second
  bool is_measured = false;  // between two passes; else it comes from the files' times
  double seconds = 0;        // of a final pass that begins at once
  double seconds_per_hour_of_delay = 0;
};

// `recent_bytes` were written in the day before the latest pass, which is the last. Nothing if no pass sent anything.
std::optional<Forecast> forecast_final_pass(const std::vector<PassFigures>& passes, double recent_bytes);

}  // namespace migrate::steps::data
