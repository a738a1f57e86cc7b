#pragma once

#include <vector>

#include "steps/traffic/switchboard.hpp"
#include "steps/traffic/verdict.hpp"

namespace migrate::steps::traffic {

// The new side's percentages, rising.
Result<std::vector<int>> stages_of(const Params& params);
std::string key_of_stage(int percent);

// Shows, before anything moves, that the queries work. A shift in one stage has nothing else to compare with.
Service old_side_before(Procedure& procedure);

// Takes the traffic through the stages, and gives the weights at the end. A miss fails the step where it stands.
Survey go_through_stages(Procedure& procedure, Switchboard& switchboard, const Survey& found, const Service& before);

}  // namespace migrate::steps::traffic
