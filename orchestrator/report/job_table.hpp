#pragma once

#include "orchestrator/engine/plan/downtime.hpp"
#include "orchestrator/report/table.hpp"

namespace migrate::report {

// A row for each job that has been stopped, from the last wave that took it. No rows where downtime has no items.
Table job_table(const engine::Situation& situation, const std::vector<engine::DowntimeClock>& clocks);

}  // namespace migrate::report
