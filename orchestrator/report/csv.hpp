#pragma once

#include <string>

#include "orchestrator/report/table.hpp"

namespace migrate::report {

std::string to_csv(const Table& table);  // no cell is a formula to a spreadsheet

}  // namespace migrate::report
