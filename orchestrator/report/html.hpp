#pragma once

#include <string>
#include <string_view>

#include "orchestrator/report/document.hpp"

namespace migrate::report {

std::string to_html(const Document& document);  // one file, with no script and nothing to fetch

// The pieces, for a page that has report.css. None has an inline style, which the board's policy forbids.
std::string to_html(const Block& block);
std::string escaped(std::string_view text);  // also for a quoted attribute
std::string_view class_of(Style style);
// The states differ in shape as well as colour, for paper and for the colour-blind. Empty for any other word.
std::string_view sign_of(std::string_view host_state);

}  // namespace migrate::report
