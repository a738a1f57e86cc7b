#pragma once

#include "orchestrator/report/document.hpp"
#include "runbooks/cost/compare.hpp"
#include "runbooks/syntax/value.hpp"

namespace migrate::report {

// Only of headings, paragraphs and tables, so that a terminal can show it too.
Document cost_sheet(const cost::Study& study, const cost::Comparison& comparison);
Value cost_json(const cost::Study& study, const cost::Comparison& comparison);  // what is unknown is null

}  // namespace migrate::report
