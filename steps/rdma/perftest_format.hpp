#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace migrate::steps {

struct PerftestReport {
  struct Rates {
    double average = 0;  // Gb/s
    double peak = 0;     // 0 in timed runs, which do not measure it
  };
  std::map<std::uint64_t, Rates> by_size;  // never empty; the slowest, where a size was reported more than once
  std::string link_type;
  std::string mtu;
};

// Reads the output of ib_write_bw, ib_read_bw or ib_send_bw: the client's, the server's, or both joined.
Result<PerftestReport> read_perftest(std::string_view output);

}  // namespace migrate::steps
