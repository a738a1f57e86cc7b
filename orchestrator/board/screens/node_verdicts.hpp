#pragma once

#include <string>
#include <vector>

#include "orchestrator/board/view.hpp"

namespace migrate::board {

// A value of some nodes that does not simply pass a criterion.
struct NodeVerdict {
  Names hosts;
  std::string criterion;
  const engine::JudgedValue* value = nullptr;
  bool by_check = false;  // of a gate that stands all the same
};

// As the gate stands or was passed, and then as a failed check since has found it.
std::vector<NodeVerdict> node_verdicts(const View& view, const engine::PhasePlan& phase);

}  // namespace migrate::board
