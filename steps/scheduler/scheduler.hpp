#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "steps/common/procedure.hpp"

// All that the rest of the product may know of Slurm and Kubernetes.
namespace migrate::steps {

// Why a node is closed until a `ready` step opens it, and how the reason of a quarantined one begins.
inline const std::string kDrainReason = "migrate";
inline constexpr std::string_view kQuarantineMark = "quarantined by migrate: ";

// Jobs' ids as a metric: with commas between, or "none", because an empty metric counts as missing.
std::string id_list(const Names& ids);
Names ids_in(const Value& lists);  // from a tree of those, such as `${{ all.ID.job_id }}` gives

struct JobHealth {
  enum class State { running, queued, completed, dead };  // dead: also where the scheduler cannot say
  State state = State::dead;
  std::string words;  // "job 12 (llama) of ana is FAILED"
};

// Processes of one program that work together, the same number on each node.
struct Ranks {
  std::string key;  // tells the runs of one attempt apart
  HostList nodes;
  std::int64_t per_node = 1;
  Words program;
};

struct ShellFunction {
  std::string text;
  Variables env;
};

struct Scheduler {
  std::string name;   // as a runbook spells it
  std::string title;  // as a message does
  std::string_view node_variable;
  std::map<std::string, std::string, std::less<>> kinds;  // by role: what `uses: scheduler.ROLE` stands for

  std::optional<Error> (*check_job_id)(std::string_view id);
  JobHealth (*health_of)(Procedure& procedure, const std::string& id);
  // For a log that the scheduler keeps itself: the command that answers log_on_host.cpp's request. Nothing for files.
  std::optional<Command> (*own_log)(const Params& params, const Words& places, const Value& request);
  std::string (*log_in_words)(const std::string& place);  // completes "Read ..."

  // Defines `start_ranks`, which runs them to their end and prints their output.
  ShellFunction (*start_ranks)(const Context& context, const Ranks& ranks);
  std::optional<Error> (*check_ranks)(const Params& params);
  Names (*rank_programs)(const Params& params);

  // Runs the step's benchmark on those nodes. It prints each line of the log behind its time, and last `end STATE N`,
  // with COMPLETED for success and the number of its nodes. The job does not outlive the command.
  Command (*benchmark)(const Context& context, const HostList& nodes);
  std::optional<Error> (*check_benchmark)(const Params& params);
  Names (*benchmark_programs)(const Params& params);

  std::string node_name_of(const Host& host) const;
  Names node_names_of(const HostList& hosts) const;
};

const std::vector<const Scheduler*>& all_schedulers();
// The one of that name. Without a name, Kubernetes where a context is given, and else Slurm. Null for an unknown name.
const Scheduler* find_scheduler(std::string_view name, bool has_context);

// For a kind that works with either: `scheduler`, and what reaches a cluster.
std::vector<ParamSpec> scheduler_params();
const Scheduler& scheduler_of(const Params& params);

// Those, and what a kind runs under either: as ranks, or as a benchmark.
std::vector<ParamSpec> rank_job_params();
std::vector<ParamSpec> benchmark_job_params();

ParamSpec wait_param(std::string help, const char* fallback);

}  // namespace migrate::steps
