#pragma once

#include "orchestrator/engine/decisions/authority.hpp"

namespace migrate::engine {

inline constexpr const char* kFirstRound = "first";  // what the round is called that no `repeat` began

// An owner begins the runbook anew. `head` is the log's hash as it stands. Throws a Failure when it is refused.
void repeat(const Authority& authority, const std::string& label, const std::string& head);

}  // namespace migrate::engine
