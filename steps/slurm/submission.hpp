#pragma once

#include "steps/scheduler/scheduler.hpp"

namespace migrate::steps::slurm {

// `script`, `arguments`, `options` and `workdir`.
std::vector<ParamSpec> submission_params(bool required);
std::optional<Error> check_submission(const Params& params);

std::string workdir_of(const Params& params);

// The log of a job submitted under `tag`; `job_id` may be "%j". No earlier run's output can be in it.
std::string log_path(const Params& params, std::string_view tag, std::string_view job_id);
std::string tag_of(const Context& context);

// An sbatch that prints the job's id. `own` options come after the user's, and so win.
Words sbatch_words(const Params& params, std::string_view tag, const Words& own);

}  // namespace migrate::steps::slurm
