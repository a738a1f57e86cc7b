#pragma once

#include <string_view>

#include "steps/slurm/cluster.hpp"

// Slurm's power saving is how ParallelCluster and its like give idle nodes back to the cloud. A rollback may then find
// no capacity, so the nodes of the jobs that move are exempted for as long as the cluster is closed.
namespace migrate::steps::slurm {

// Those of `nodes` that Slurm powers down once idle, by the output of `scontrol show config` and `show partition`.
Result<NodeNames> nodes_powered_down_when_idle(std::string_view config, std::string_view partitions,
                                               const NodeNames& nodes);

// Fails when some of the nodes are at risk and cannot be exempted.
void keep_powered(Procedure& procedure, const NodeNames& nodes);
// For the undo: takes back what keep_powered() did for these nodes in that attempt.
void allow_power_saving_again(Procedure& procedure, const Results& attempt, const NodeNames& nodes);

}  // namespace migrate::steps::slurm
