#include "steps/cutover/stop_time.hpp"

#include <algorithm>

namespace migrate::steps::cutover {

StopTime stop_time_of(const std::vector<JobFigures>& jobs, const Assumed& assumed) {
  constexpr double kVerifiedBytesPerSecond = 500e6;
  constexpr double kVerifications = 2;  // the original, and the copy
  StopTime time{.save = assumed.save};
  double bytes = 0;
  for (const JobFigures& job : jobs) {
    bytes += job.bytes;
    const double at_the_cap = assumed.cap_bytes_per_second ? job.bytes / *assumed.cap_bytes_per_second : 0;
    time.copy = std::max({time.copy, job.copy.value_or(0), at_the_cap});
    time.verify = std::max(time.verify, kVerifications * job.verify.value_or(job.bytes / kVerifiedBytesPerSecond));
    time.start = std::max(time.start, job.start.value_or(assumed.start));
  }
  time.copy = std::max(time.copy, bytes / assumed.link_bytes_per_second);
  return time;
}

}  // namespace migrate::steps::cutover
