#pragma once

#include "orchestrator/engine/run/engine.hpp"

namespace migrate::engine {

// What a run must hold, where others may run beside it.
struct LockNeeds {
  Names phases;
  Names named;   // in `locks`
  Names checks;  // of phases; two checks of one would use the same slots on its hosts
};

LockNeeds locks_for(const Situation& situation, const Order& order);

}  // namespace migrate::engine
