#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/app/quarantine/errand.hpp"

// Takes nodes out of Slurm, and brings them back.
namespace migrate::app {

// What the operator said of Slurm, for hosts of which the runbook does not say it.
struct SlurmChoice {
  std::optional<std::string> host;
  bool sudo = false;
  bool none = false;
};

// The slurm.ready step that opens the host to jobs; null when there is none.
const engine::StepPlan* opening_step(const engine::Plan& plan, const std::string& host);

enum class SlurmAction { drain, resume, hand_over };

// One errand for each cluster that the hosts are in; none under `choice.none`. `causes` is by host.
// Throws when it is not known where a host's Slurm runs.
std::vector<Errand> slurm_errands(const engine::Situation& situation, const SlurmChoice& choice, SlurmAction action,
                                  const engine::Texts& causes);

// Gives each node's state as Slurm shows it afterwards. Throws, with `otherwise` last, unless all ended well.
engine::Texts run_in_slurm(const MigrationFolder& folder, const Workspace::Warn& warn,
                           const std::vector<Errand>& errands, const Obstacle& otherwise);

}  // namespace migrate::app
