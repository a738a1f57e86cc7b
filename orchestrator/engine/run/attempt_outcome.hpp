#pragma once

#include "orchestrator/engine/readiness/attempt_spec.hpp"

namespace migrate::engine {

// How an attempt ended on each of its hosts, from what its kind found, what became of its commands, and `expect`.
// `spec` is null when its step has been edited beyond recognition. Artifacts are left to the caller.
AttemptEnded judge_attempt(const Situation& situation, const OpenAttempt& attempt, const AttemptSpec* spec,
                           steps::Done done, const Secrets& secrets);

// Text that is safe to store: no secret, no invalid byte, no terminal control.
std::string scrub(const std::string& text, const Secrets& secrets);

// Why `judgement` misses `expectation`, in words that hosts with the same value share.
std::string describe_miss(const Criterion& expectation, const Judgement& judgement);

}  // namespace migrate::engine
