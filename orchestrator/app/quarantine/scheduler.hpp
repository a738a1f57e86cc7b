#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/app/quarantine/errand.hpp"

// Takes nodes out of their scheduler, and brings them back.
namespace migrate::app {

// What the operator said of Slurm, for hosts of which the runbook does not say it.
struct SchedulerChoice {
  std::optional<std::string> host;
  bool sudo = false;
  bool none = false;
};

// The `ready` step that opens the host to jobs; null when there is none.
const engine::StepPlan* opening_step(const engine::Plan& plan, const std::string& host);

// As a runbook spells it. That of the `ready` step that opens the host, and else "slurm".
std::string scheduler_name_of(const engine::Plan& plan, const std::string& host);

enum class NodeAction { drain, resume, hand_over };

// One errand for each cluster that the hosts are in; none under `choice.none`. `causes` is by host.
// Throws when it is not known where a host's scheduler runs.
std::vector<Errand> scheduler_errands(const engine::Situation& situation, const SchedulerChoice& choice,
                                      NodeAction action, const engine::Texts& causes);

struct NodeState {
  std::string scheduler;  // its title
  std::string state;
};
using NodeStates = std::map<std::string, NodeState>;

// Gives each node's state as its scheduler shows it afterwards. Throws, with `otherwise` last, unless all ended well.
NodeStates run_in_scheduler(const MigrationFolder& folder, const Workspace::Warn& warn,
                            const std::vector<Errand>& errands, const Obstacle& otherwise);

}  // namespace migrate::app
