#pragma once

#include <cstddef>
#include <string_view>

// A cable plan that was drawn from the fabric says so in each row, since a comment would not outlast a spreadsheet.
namespace migrate::steps::ib {

inline constexpr const char* kProofColumn = "proof";
inline constexpr const char* kUnproven = "unproven";

std::size_t count_unproven(std::string_view plan_csv);

}  // namespace migrate::steps::ib
