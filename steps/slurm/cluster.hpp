#pragma once

#include <set>
#include <string>
#include <vector>

#include "steps/scheduler/scheduler.hpp"
#include "steps/slurm/job.hpp"

// What Slurm says of a cluster, and the changes that several kinds make to it.
namespace migrate::steps::slurm {

inline const std::string kCheckSlurm = "Check that Slurm answers on this host, and that this account may manage it.";
inline const std::string kReservationPrefix = "migrate-";

using NodeNames = std::set<std::string>;

struct Partition {
  std::string name;
  std::string state;  // as scontrol takes it: UP, DOWN, DRAIN, INACTIVE
  std::vector<std::string> nodes;

  bool starts_jobs() const { return state == "UP" || state == "DRAIN"; }  // DRAIN only refuses new submissions
};

struct Node {
  std::string name;
  std::string state;  // with sinfo's suffix, such as * for not responding
  std::string gres;
  std::string reason;

  bool drained() const { return state.starts_with("drain"); }  // or draining
  bool out_of_service() const;
  bool busy() const;
};

struct Reservation {
  std::string name;
  NodeNames nodes;
};

struct Cluster {
  Jobs jobs;
  std::vector<Partition> partitions;      // those in the step's `partitions`, else all
  std::vector<Node> nodes;                // theirs
  std::vector<Reservation> reservations;  // only those that slurm.drain made

  const Reservation* reservation(const std::string& name) const;
  bool closed_by_drain(const NodeNames& names) const;  // at least one of them
  bool partitions_are_closed_to(const Job& job) const;
};

// Every listing has ended jobs too, for as long as Slurm remembers them.
Cluster read_cluster(Procedure& procedure);
Jobs list_jobs(Procedure& procedure, const std::string& owner = "");  // everyone's jobs, or one user's

Result<Jobs> parse_jobs(const CommandResult& result);
Result<Cluster> parse_cluster(const CommandResult& result, const Words& partitions);

// For an undo: what a forward attempt saw before it changed anything. The lists have every attempt's, oldest first.
const CommandResult* first_listing(const Procedure& procedure, const Results& attempt);
std::vector<Cluster> first_seen(const Procedure& procedure);
std::vector<Jobs> queues_first_seen(const Procedure& procedure);

NodeNames node_names_in(const Params& params);  // of `nodes`
NodeNames nodes_of(Procedure& procedure, const Job& job);
std::string fold(const NodeNames& names);

// One of Slurm's programs, for a caller that judges the result itself or runs several side by side.
Command client_command(std::string key, Effect effect, const Words& words);

void scontrol(Procedure& procedure, Words words);
// A job's state may have moved on since it was read. Slurm's refusal for that cause is no failure, so the caller must
// look at the jobs again.
void scontrol_if_still_possible(Procedure& procedure, Words words);
// The same goes for these, of which the first two do nothing without jobs.
void control_jobs(Procedure& procedure, const char* verb, const Jobs& jobs);  // hold, release, suspend or resume
void update_jobs(Procedure& procedure, const Jobs& jobs, const std::string& setting);
void requeue_and_hold(Procedure& procedure, const Jobs& jobs);

void set_partition(Procedure& procedure, const std::string& name, const std::string& state);
void drain_nodes(Procedure& procedure, const std::vector<std::string>& names, const std::string& reason);
void resume_nodes(Procedure& procedure, const std::vector<std::string>& names);
// Makes, resizes or, when it has no nodes, deletes the reservation.
void set_reservation(Procedure& procedure, const Cluster& now, const Reservation& wanted);

// Gives the partitions that are now in `state` the state that they had before the step.
void restore_partitions(Procedure& procedure, const Cluster& now, const std::string& state);

ParamSpec partitions_param();

}  // namespace migrate::steps::slurm
