#pragma once

#include <vector>

#include "orchestrator/discovery/survey/survey.hpp"

// How the controller reaches a cluster's nodes, as variables that the inventory can hold.
namespace migrate::discovery {

inline constexpr const char* kSshArguments = "ansible_ssh_common_args";

// Both clusters may have a gpu001. The cloud's becomes cloud-gpu001, and each is reached through its own login host.
void tell_namesakes_apart(Cluster& cloud, Cluster& colo);

// Tries a few nodes by their names and, failing that, through the login host. All then go the way that worked.
void choose_route(Cluster& cluster, const Ask& ask);

// Of all but those that Slurm has powered down.
void read_machines(std::vector<Node>& nodes, const Ask& ask);

}  // namespace migrate::discovery
