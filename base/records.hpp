#pragma once

#include <string_view>
#include <vector>

#include "base/csv.hpp"

namespace migrate {

// Whether the text is a table in YAML or JSON, as NetBox imports one: a list with a map of columns for each row.
bool is_list_of_records(std::string_view text);

// Reads such a list, or else CSV.
Result<CsvTable> read_table(std::string_view text, const std::vector<CsvTable::Names>& required);

}  // namespace migrate
