#pragma once

#include "runbooks/load/record.hpp"
#include "runbooks/model/runbook.hpp"

namespace migrate::load {

// Gives each `item.X` in the step its default from `item_defaults`. The items themselves stay as written, so a step's
// defaults never change which item a result belongs to.
// `record` is the step's, or its group's.
void apply_item_defaults(const Record& record, Step& step);

}  // namespace migrate::load
