#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "steps/framework/params.hpp"
#include "steps/workload/training_log.hpp"

namespace migrate::steps::training {

// The step of a job's checkpoint, written "120", or of each task's in an array, written "0:120,1:140".
// Its epoch may follow a step, as in "120@0.24".
struct SavedSteps {
  std::map<std::string, SavedStep> by_task;  // never empty; a job that is no array has the task ""

  SavedStep of(const std::string& task) const;  // the lowest, for a task that is not listed
  std::string text() const;
};

Result<SavedSteps> parse_saved_steps(std::string_view text);

ParamSpec resumes_from_param(std::string_view meaning);
std::optional<Error> check_resumes_from(const Params& params);
SavedStep saved_step_of(const Params& params, const std::string& task);  // step 0 unless given

}  // namespace migrate::steps::training
