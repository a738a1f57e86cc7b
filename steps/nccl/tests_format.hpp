#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "steps/nccl/table.hpp"

namespace migrate::steps::nccl {

// One complete run of an nccl-tests program in which no value was wrong.
struct Run {
  std::string program;  // empty before mid-2025, when the log did not say
  std::map<std::int64_t, std::string> host_of_rank;
  std::set<std::int64_t> groups;          // several under NCCL_TESTS_SPLIT
  std::map<std::uint64_t, Row> rows;      // by size; the slowest, where a size was run more than once
  bool reduces = false;                   // the rows name a reduction
  std::optional<std::uint64_t> size_cap;  // set when GPU memory did not allow the largest size

  std::set<std::string> hosts() const;
  std::string basis(std::uint64_t size) const;  // "8 GiB, 128 ranks"
  // The row of that size, which the programs round down to whole elements per rank; the largest when none is named.
  Result<Row> row_at(std::optional<std::uint64_t> size) const;
};

// Reads the text or the JSON of nccl-tests. An error unless there is a run, and every run ended well.
Result<std::vector<Run>> read_runs(std::string_view printed);

// The hosts that the output's `Rank` lines name.
std::set<std::string, std::less<>> rank_hosts(std::string_view output);

// The first line in which an nccl-tests program reports a failure.
std::optional<std::string> reported_failure(std::string_view output);

}  // namespace migrate::steps::nccl
