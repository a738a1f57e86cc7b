#pragma once

#include "orchestrator/engine/plan/step_view.hpp"

// Rule 10, for phases and steps. A phase is known by its steps, and a step by its id and its work.
namespace migrate::engine {

struct PhaseMoves {
  Texts renamed;                 // as in NamesMoved
  std::vector<Heir> rejections;  // likewise
  Names dropped;                 // those that have begun or are rejected, and that nothing continues
};

// `renamed` is what the owner says.
PhaseMoves find_phase_moves(const Situation& situation, const Texts& renamed);

std::string unused_id(const State& state, const std::string& step);  // for its record, once it has been removed

// New ids for the records of removed steps whose ids other steps have taken.
Texts find_reused_ids(const Situation& situation);

// A step that would make, under a new id, the change that another has made.
struct Lookalike {
  std::string old_id;
  std::string new_id;
};

std::vector<Lookalike> find_lookalikes(const Situation& situation, const Texts& renamed_steps);

}  // namespace migrate::engine
