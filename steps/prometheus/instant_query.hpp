#pragma once

#include <optional>
#include <string>

#include "steps/framework/kind.hpp"

namespace migrate::steps::prometheus {

// Asks the server that the parameter `url` names. `at` is in seconds by that server's clock; the default is now.
Command query_command(const Params& params, const std::string& query, std::optional<double> at = std::nullopt);

// The series of a whole and successful answer, each with its `metric` and `value`. A scalar is one series.
Result<Value::List, Finding> read_series(const CommandResult& result, const std::string& asked_from);

Reading sample_of(const Value& series);  // Missing for NaN and the infinities

}  // namespace migrate::steps::prometheus
