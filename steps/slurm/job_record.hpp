#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/lists.hpp"
#include "base/value.hpp"
#include "steps/slurm/dependency.hpp"
#include "steps/slurm/job_id.hpp"
#include "steps/slurm/sbatch_options.hpp"

namespace migrate::steps::slurm {

struct Group {
  std::string name;
  std::string gid;
  bool operator==(const Group&) const = default;
};

struct Owner {
  std::string name;
  std::string uid;
  std::string home;
  std::string shell;
  std::vector<Group> groups;  // the primary one first
  bool operator==(const Owner&) const = default;
};

Owner read_owner(const Value& value);

// All that it takes to submit a job again. An array, or a heterogeneous job, is one job.
struct JobRecord {
  std::string cluster;
  std::string id;  // "12"; "12_3" where one task of an array was asked for
  std::string name;
  Owner owner;
  bool running = false;
  bool dependent = false;  // not selected itself: it comes along with a job that it waits for
  bool departed = false;   // slurm.depart has marked it as moved, so nothing else will miss it
  Dependency dependency;
  Names running_tasks;    // of an array
  std::string all_tasks;  // as it was first submitted, where that is known; --array has those that are left

  // sbatch's options for each component, never none. They win over the script's #SBATCH lines.
  std::vector<Options> components{Options{}};
  std::string script;       // its text; empty where only its path is known, and for an interactive job
  std::string script_path;  // empty where it came from --wrap or from standard input
  Names arguments;
  std::string workdir;
  std::string submit_folder;
  // What the owner had set beyond their login's environment, and had added to its PATH. No secrets.
  std::vector<std::pair<std::string, std::string>> environment;
  Names search_path;

  Names step_logs;       // the patterns of srun's own --output and --error
  Names after_training;  // the script's commands that run once its trainer has ended
  Names images;
  Names paths;    // the files and folders that it names and that exist; some are relative to `workdir`
  Names caveats;  // what could not be recorded

  const Options& options() const { return components.front(); }
  bool is_array() const { return has_option(options(), "array"); }
  bool is_interactive() const { return script.empty() && script_path.empty(); }
  std::string whole_id() const { return whole_id_in(id); }
  std::string label() const { return job_label(id, name); }
  void set_variable(const std::string& variable, const std::string& value);
  bool operator==(const JobRecord&) const = default;
};

// One line of JSON: the metric `record` of slurm.jobs.
std::string to_text(const std::vector<JobRecord>& records);
Result<std::vector<JobRecord>> parse_records(std::string_view text);

}  // namespace migrate::steps::slurm
