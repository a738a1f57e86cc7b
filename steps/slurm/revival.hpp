#pragma once

#include "steps/slurm/restart.hpp"

// The undo of slurm.checkpoint and slurm.hold.
namespace migrate::steps::slurm {

// Starts the jobs again, and proves that they train. Where slurm.drain still keeps a job's nodes closed, both the proof
// and any failure are left to that step's undo, so that one job's trouble does not keep the cluster closed to all.
void revive(Procedure& procedure, const StoppedJobs& stopped);

// A requeued job has lost its place, and those that were queued meanwhile would take its nodes.
void put_first_in_the_queue(Procedure& procedure, const std::vector<ExpectedTraining>& expected, const Jobs& queue);

ParamSpec reopen_nodes_param();

}  // namespace migrate::steps::slurm
