#pragma once

#include <string>

#include "orchestrator/report/document.hpp"

namespace migrate::report {

std::string to_markdown(const Document& document);

}  // namespace migrate::report
