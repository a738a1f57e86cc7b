#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/common/procedure.hpp"
#include "steps/scheduler/job_choice.hpp"
#include "steps/trainers/recognition.hpp"

// Turns the picked jobs into the items that a runbook moves, each with its trainer and its folders.
namespace migrate::steps {

// What a scheduler can tell of a picked job.
struct Told {
  std::string label;
  bool is_interactive = false;
  std::optional<trainers::Recognised> trainer;  // with the folder as the step's host sees it
  std::int64_t gpus = 0;
};

// `told` is in the order of `choice.jobs`. `where_to_look` is advice on how to see which jobs run.
void list_choice(Procedure& procedure, const JobChoice& choice, const std::vector<Told>& told,
                 const std::string& where_to_look);

inline constexpr const char* kSayWhichJob = "Say which one it is, by its id or its owner, in `jobs`.";

std::vector<ParamSpec> choice_params();
std::optional<Error> check_choice_params(const Params& params);
std::vector<MetricSpec> choice_metrics();

}  // namespace migrate::steps
