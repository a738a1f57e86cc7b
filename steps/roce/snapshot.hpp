#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace migrate::steps::roce {

using Counters = std::map<std::string, std::int64_t>;
using Snapshot = std::map<std::string, Counters>;  // by port

// Reads what counters.sh prints for one port.
Result<Counters> read_counters(std::string_view output);

// One line that a later step can take as its `since`: "mlx5_0/packet_seq_err=7 end".
std::string write_snapshot(const Snapshot& snapshot);
Result<Snapshot> read_snapshot(std::string_view text);

}  // namespace migrate::steps::roce
