#pragma once

#include "steps/slurm/cluster.hpp"

// The reason that Slurm keeps with a drained node is the record of who may resume it.
namespace migrate::steps::slurm {

inline bool is_quarantined(const Node& node) { return node.drained() && node.reason.starts_with(kQuarantineMark); }

}  // namespace migrate::steps::slurm
