#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::nccl {

// One message size. Bandwidths are in GB/s, and out of place unless named otherwise.
struct Row {
  std::uint64_t size = 0;
  double algbw = 0;
  double busbw = 0;
  std::optional<double> busbw_in_place;
  bool checked = false;  // the results were compared with the right values
};

bool names_reduction(std::string_view operation);

// The table of results that an nccl-tests program prints. Its columns differ between versions, so they are taken from
// its header. A row is written in three pieces, and other messages may come between them.
class Table {
 public:
  // Ignores a line that is no part of the table. An error is worded to follow "the run".
  std::optional<Error> read(std::string_view line);

  const std::vector<Row>& rows() const { return rows_; }
  bool in_row() const { return size_.has_value(); }
  bool reduces() const { return reduces_; }

 private:
  using Words = std::vector<std::string_view>;

  void read_header(const Words& words);
  std::size_t skip_description(const Words& words, std::size_t at);
  std::optional<Error> end_row();

  bool has_operation_ = false;
  bool has_root_ = false;
  std::vector<std::string> columns_;  // from the first time to the last error count

  std::optional<std::uint64_t> size_;         // of the row being read
  std::vector<std::optional<double>> cells_;  // N/A is nothing
  std::vector<Row> rows_;
  bool reduces_ = false;
};

}  // namespace migrate::steps::nccl
