#pragma once

#include "orchestrator/report/assess.hpp"
#include "orchestrator/report/document.hpp"

namespace migrate::report {

// What the report says of a migration.
Document compose(const engine::Situation& situation, const History& history, const Assessment& assessment);

}  // namespace migrate::report
