#pragma once

#include <vector>

#include "orchestrator/engine/plan/step_view.hpp"

// What keeps one wave from starting, from making a change or from undoing one, because of another.
namespace migrate::engine {

// `after_wave` holds back only a wave that has yet to begin. Not in a rehearsal: the earlier wave may have moved
// already, and left nothing to try.
bool heeds_earlier_wave(const State& state, const PhasePlan& phase);
std::vector<Obstacle> earlier_wave_open(const State& state, const PhasePlan& phase);

// Rule 10: a host or an item that has moved to this wave must not get a change that it had in another.
std::vector<Obstacle> changes_had_in_other_waves(const Situation& situation, const PhasePlan& phase);

// The same for an item that the lists of two waves both have, when their work for it is alike.
std::optional<Obstacle> item_changed_in_other_wave(const Situation& situation, const StepPlan& step,
                                                   const std::string& host, const std::string& item);

// The changes that a rollback of the phase would undo, though another wave has made them again since.
std::vector<Obstacle> undos_beneath_other_waves(const Situation& situation, const PhasePlan& phase,
                                                const std::string& item);

}  // namespace migrate::engine
