#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "orchestrator/cli/session.hpp"
#include "orchestrator/engine/run/engine.hpp"

namespace migrate::cli {

struct Driven {
  std::vector<Obstacle> outcome;
  std::optional<engine::GateDecision> gate;  // when the run came as far as judging it
};

Argument fanout_argument();

// The shell around the engine: it commits the records, then starts the effects, until the run has ended or a signal
// comes. It shows progress unless the invocation wants JSON. `on_start` is called once the run has been admitted.
// The order's token, fan-out and secrets are filled in here.
Driven drive(Session& session, engine::Order order, const std::function<void()>& on_start = {});

}  // namespace migrate::cli
