#pragma once

#include <string_view>

#include "base/result.hpp"

namespace migrate::steps {

// Sums over all jobs.
struct FioReport {
  struct Totals {
    double bytes_per_s = 0;
    double iops = 0;
    double bytes = 0;
  };
  Totals read;
  Totals write;
  std::size_t jobs = 0;
};

// Reads the output of `fio --output-format=json`. An error when any job failed or none moved data.
Result<FioReport> read_fio(std::string_view output);

}  // namespace migrate::steps
