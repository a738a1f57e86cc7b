#pragma once

#include <cstddef>

#include "orchestrator/engine/readiness/attempt_spec.hpp"

// A `run` or `script` step, and an `undo` script, driven like a built-in kind: one round of one command.
namespace migrate::engine {

inline constexpr const char* kScriptKey = "run";

// Longer output becomes the metric `stdout` only if the runbook uses it.
inline constexpr std::size_t kLongestKeptStdout = 4096;

steps::Next next_of_script(const AttemptSpec& spec, const steps::Results& results);

}  // namespace migrate::engine
