#pragma once

#include <string>
#include <vector>

#include "steps/common/procedure.hpp"

// What Slurm says of a cluster, and the changes that several kinds make to it.
namespace migrate::steps::slurm {

inline const std::string kCheckSlurm = "Check that Slurm answers on this host, and that this account may manage it.";
inline const std::string kDrainReason = "migrate";

struct Job {
  std::string id;
  std::string state;
  std::string reason;
  std::string user;
  std::string nodes;
  std::string node_count;
  std::string comment;
  std::string name;

  bool ended() const;
  bool occupies_nodes() const;  // a suspended job does: it keeps its memory
  bool held() const;
  std::string label() const;  // "job 12 (llama)"
};

struct Partition {
  std::string name;
  std::string state;  // as scontrol takes it: UP, DOWN, DRAIN, INACTIVE
  std::vector<std::string> nodes;
};

struct Node {
  std::string name;
  std::string state;  // with sinfo's suffix, such as * for not responding
  std::string gres;
  std::string reason;

  bool drained() const { return state.starts_with("drain"); }  // or draining
  bool out_of_service() const { return drained() || state.starts_with("down") || state.starts_with("fail"); }
};

struct Cluster {
  std::vector<Job> jobs;
  std::vector<Partition> partitions;  // those in the step's `partitions`, else all
  std::vector<Node> nodes;            // theirs
};

Cluster read_cluster(Procedure& procedure);
std::vector<Job> read_jobs(Procedure& procedure);  // those with the name in the step's `job`, ended ones too

// For an undo: what each forward attempt saw before it changed anything, oldest first.
std::vector<Cluster> first_seen(const Procedure& procedure);

void scontrol(Procedure& procedure, Words words);
void set_partition(Procedure& procedure, const std::string& name, const std::string& state);
void drain_nodes(Procedure& procedure, const std::vector<std::string>& names, const std::string& reason);
void resume_nodes(Procedure& procedure, const std::vector<std::string>& names);

// Gives the partitions that are now in `state` the state that they had before the step.
void restore_partitions(Procedure& procedure, const Cluster& now, const std::string& state);

ParamSpec partitions_param();
ParamSpec job_param();
ParamSpec wait_param(std::string help, const char* fallback);

}  // namespace migrate::steps::slurm
