#pragma once

#include <string>

#include "orchestrator/engine/log/events.hpp"
#include "orchestrator/report/table.hpp"

// The log and the state in words, for the terminal and the report alike.
namespace migrate::report {

std::string narrate(const engine::Event& event);  // may be several lines

// "pass  floor: 412 GB/s; required: allreduce.busbw at least 300", and a line for each value that does not pass.
std::string narrate(const engine::JudgedCriterion& criterion);

Cell ending_of(const engine::CommandEnded& command);  // "exit 0"

Names hosts_in(const engine::Event& event);

Style style_of(engine::HostState state);
Style style_of(engine::Verdict verdict);

}  // namespace migrate::report
