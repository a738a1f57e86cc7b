#pragma once

#include <string_view>
#include <vector>

#include "runbooks/load/record.hpp"
#include "runbooks/model/runbook.hpp"

namespace migrate::load {

Result<Share> parse_share(std::string_view text);  // "3" or "10%"
std::vector<Share> read_batch(const Record& record);

}  // namespace migrate::load
