#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "steps/ib/fabric.hpp"

namespace migrate::steps::ib {

// What a subnet manager says of itself.
struct Manager {
  std::int64_t lid = 0;
  Guid guid = 0;
  std::uint32_t activity = 0;
  std::int64_t priority = 0;
  std::string state;  // MASTER, STANDBY, DISCOVER or NOTACT
};

Result<Manager> read_sminfo(std::string_view output);
// The LIDs of all managers, from the survey's query `saquery`.
Result<std::vector<std::string>> read_manager_lids(std::string_view output);

}  // namespace migrate::steps::ib
