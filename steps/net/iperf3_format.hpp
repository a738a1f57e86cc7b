#pragma once

#include <optional>
#include <string_view>

#include "base/result.hpp"

namespace migrate::steps {

struct Iperf3Report {
  double bits_per_s = 0;  // received
  std::optional<double> sent_bits_per_s;
  std::optional<double> retransmits;
  std::optional<double> streams;
  std::optional<double> lost_percent;  // UDP only
};

// Reads the output of an iperf3 client: -J, --json-stream or plain.
Result<Iperf3Report> read_iperf3(std::string_view output);

}  // namespace migrate::steps
