#pragma once

#include <optional>
#include <vector>

#include "steps/slurm/job_description.hpp"
#include "steps/trainers/recognition.hpp"

namespace migrate::steps::slurm {

// The job's trainer and the absolute path of its checkpoints' folder, as far as its script and its processes tell.
std::optional<trainers::Recognised> trainer_of(const JobDescription& job,
                                               const std::vector<trainers::Profile>& profiles);

}  // namespace migrate::steps::slurm
