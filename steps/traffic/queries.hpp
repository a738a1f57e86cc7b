#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/framework/params.hpp"
#include "steps/traffic/table.hpp"

namespace migrate::steps::traffic {

enum class Question { requests, errors, latency };
std::string name_of(Question question);  // also that of its parameter

// The PromQL for one side over the last `seconds`: the step's own, or else that for HAProxy's exporter.
std::string query_for(const Params& params, Question question, Side side, double seconds);

std::vector<ParamSpec> query_params();
std::optional<Error> check_queries(const Params& params);

}  // namespace migrate::steps::traffic
