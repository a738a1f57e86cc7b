#pragma once

#include <optional>
#include <vector>

// How long a wave's jobs will be stopped. All times are in seconds.
namespace migrate::steps::cutover {

struct JobFigures {
  double bytes = 0;  // of its latest checkpoint
  // From a rehearsal
  std::optional<double> copy;
  std::optional<double> verify;
  std::optional<double> start;
};

struct Assumed {
  double link_bytes_per_second = 0;
  std::optional<double> cap_bytes_per_second;  // on each copy
  double save = 0;
  double start = 0;
};

struct StopTime {
  double save = 0;
  double copy = 0;
  double verify = 0;
  double start = 0;

  double total() const { return save + copy + verify + start; }
};

// The jobs share the link, and none starts before all have arrived, so each part takes as long as its slowest job.
StopTime stop_time_of(const std::vector<JobFigures>& jobs, const Assumed& assumed);

}  // namespace migrate::steps::cutover
