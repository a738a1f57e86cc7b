#pragma once

#include "base/value.hpp"
#include "orchestrator/cost/compare.hpp"
#include "orchestrator/report/document.hpp"

namespace migrate::report {

// Only of headings, paragraphs and tables, so that a terminal can show it too.
Document cost_sheet(const cost::Study& study, const cost::Comparison& comparison);
Value cost_json(const cost::Study& study, const cost::Comparison& comparison);  // what is unknown is null

}  // namespace migrate::report
