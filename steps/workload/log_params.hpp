#pragma once

#include <optional>
#include <vector>

#include "steps/framework/params.hpp"
#include "steps/trainers/profile.hpp"
#include "steps/workload/log_on_host.hpp"

// The parameters by which a kind is told where a log is, and how to read it.
namespace migrate::steps::training {

ParamSpec pattern_param();
ParamSpec unit_param();
Result<LogReader> log_reader(const trainers::Profile& profile);
// `pattern` and `unit` where they are given, else the profile that `trainer` names. A kind need not have them all.
Result<LogReader> log_reader(const Params& params);
std::optional<Error> check_reader(const Params& params);

std::vector<ParamSpec> job_log_params();   // `log`, `user`, and all that log_reader() reads
Names log_programs(const Params& params);  // for Kind::programs

}  // namespace migrate::steps::training
