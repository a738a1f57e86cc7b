#pragma once

#include <vector>

#include "base/enum_names.hpp"
#include "orchestrator/engine/readiness/edits.hpp"

// A phase as `status` shows it: its stage in the log, refined by what would stop a run now.
namespace migrate::engine {

enum class PhaseState { pending, blocked, running, interrupted, failed, waiting, passed, rolled_back };

struct PhaseStatus {
  PhaseState state = PhaseState::pending;
  std::vector<Obstacle> obstacles;
};

// The undos that a rollback of the phase has failed at or not reached, in the order in which it would run them.
std::vector<Obstacle> undos_left(const Situation& situation, const PhasePlan& phase);

// `run_alive` is whether some process holds the phase's lock, or that of the whole migration.
PhaseStatus status_of(const Situation& situation, const PhasePlan& phase, const Review& review, bool run_alive);

}  // namespace migrate::engine

namespace migrate {

template <>
inline constexpr auto kEnumNames<engine::PhaseState> = std::to_array<Named<engine::PhaseState>>({
    {engine::PhaseState::pending, "pending"},
    {engine::PhaseState::blocked, "blocked"},
    {engine::PhaseState::running, "running"},
    {engine::PhaseState::interrupted, "interrupted"},
    {engine::PhaseState::failed, "failed"},
    {engine::PhaseState::waiting, "waiting"},
    {engine::PhaseState::passed, "passed"},
    {engine::PhaseState::rolled_back, "rolled_back"},
});

}  // namespace migrate
