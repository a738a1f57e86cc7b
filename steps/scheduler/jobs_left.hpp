#pragma once

#include <map>
#include <string>
#include <vector>

#include "steps/common/procedure.hpp"

// The verdict of a `vacated` step on the jobs that have not moved.
namespace migrate::steps {

using JobsLeft = std::map<std::string, std::string>;  // a line on each, by its id

// Fails the step unless `abandon` has them all. `how_to_move` begins the remedy.
void judge_jobs_left(Procedure& procedure, const JobsLeft& left, const std::string& how_to_move);

ParamSpec abandon_param();
std::vector<MetricSpec> jobs_left_metrics();

}  // namespace migrate::steps
