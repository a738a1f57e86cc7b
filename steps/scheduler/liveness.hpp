#pragma once

#include <string>
#include <vector>

#include "steps/scheduler/scheduler.hpp"

// The verdict of an `alive` step on the jobs that have moved.
namespace migrate::steps {

struct ArrivedJob {
  std::string id;
  JobHealth health;
  bool was_queued = false;
  bool is_stopped_by_owner = false;  // if it is dead
  std::string remedy;                // if that is an error
};

void judge_liveness(Procedure& procedure, const std::vector<ArrivedJob>& jobs);

}  // namespace migrate::steps
