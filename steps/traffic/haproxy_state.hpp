#pragma once

#include <string>
#include <string_view>

#include "steps/traffic/table.hpp"

namespace migrate::steps::traffic {

// What to say on the runtime socket to learn a backend's weights.
std::string haproxy_question(const std::string& backend);

// The answer, as a table without its place. Backup servers are left out, since they take no share by weight.
Result<Table> read_haproxy_state(std::string_view answer, const Sides& sides);

}  // namespace migrate::steps::traffic
