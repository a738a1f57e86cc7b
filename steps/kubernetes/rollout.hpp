#pragma once

#include <string>

#include "base/value.hpp"

namespace migrate::steps::kubernetes {

// How far a Deployment has come.
struct Rollout {
  enum class State { under_way, complete, given_up };
  State state = State::under_way;
  double available = 0;
  std::string lack;  // why it is not complete
};

Rollout rollout_of(const Value& deployment);

}  // namespace migrate::steps::kubernetes
