#pragma once

#include <string>

#include "orchestrator/report/document.hpp"

namespace migrate::report {

std::string to_html(const Document& document);  // one file, with no script and nothing to fetch

}  // namespace migrate::report
