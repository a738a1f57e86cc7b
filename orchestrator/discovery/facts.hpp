#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/lists.hpp"
#include "inventory/host.hpp"
#include "steps/gpu/topology.hpp"
#include "steps/ib/cable_plan.hpp"
#include "steps/ib/port_status.hpp"
#include "steps/slurm/cluster.hpp"

// What the survey has learnt of a site, from which the drafts are made. Its texts are the hosts' own, and untrusted.
namespace migrate::discovery {

struct Mount {
  std::string path;
  std::string type;
  bool read_only = false;
};

struct Gpus {
  std::string model;
  std::size_t count = 0;
  auto operator<=>(const Gpus&) const = default;
};

// What one host says of itself.
struct Machine {
  Result<Gpus> gpus = Error{"it was not asked"};
  std::optional<double> power_limit;  // the maker's, in W
  steps::gpu::Topology topology;
  steps::ib::PortStatuses ports;
  std::vector<Mount> mounts;  // only those that other hosts can share
};

// Why a host could not be read.
struct Silence {
  std::string reason;
  bool is_new_key = false;  // it answers, but its host key is unknown or has changed
};

struct Node {
  Host host;  // with the variables by which it is reached
  std::optional<steps::slurm::Node> in_slurm;
  Result<Machine, Silence> machine = Silence{"it was not asked"};
};

inline bool has_new_key(const Node& node) { return !node.machine && node.machine.error().is_new_key; }

struct Job {
  steps::slurm::Job listed;
  std::string script;  // empty where it cannot be read
};

struct Cluster {
  enum class Source { slurm, given, fabric, none };

  Node login;
  bool has_sudo = false;
  Result<steps::slurm::Cluster> slurm = Error{"it was not asked"};
  std::map<std::string, std::string> addresses;  // Slurm's, by its name for the node
  Source source = Source::none;                  // of the list of nodes
  std::vector<Node> nodes;
};

struct Subnet {
  steps::ib::Fabric fabric;
  Node seen_from;
  bool is_whole = true;        // every switch and adapter answered
  bool has_gpu_nodes = false;  // it was seen from a compute adapter, so it is not the storage's
  std::size_t manager_count = 0;
  std::vector<Node> managers;  // those whose descriptions name a host
};

struct Facts {
  Cluster cloud;
  Cluster colo;
  std::vector<Job> jobs;  // that run in the cloud; one for each array
  Result<Subnet> subnet = Error{"no host has an InfiniBand link"};
};

}  // namespace migrate::discovery
