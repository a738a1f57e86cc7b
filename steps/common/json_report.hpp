#pragma once

#include <string_view>

#include "base/value.hpp"

namespace migrate::steps {

// The last JSON object that starts a line of `output`. Tools print warnings around their report, and some print
// interim reports before it. An error when there is none, or when any is cut off or malformed.
Result<Value> last_json_report(std::string_view output, std::string_view tool);

}  // namespace migrate::steps
