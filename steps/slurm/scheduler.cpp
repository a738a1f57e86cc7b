#include "steps/slurm/scheduler.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/scheduler/node_names.hpp"
#include "steps/slurm/benchmark.py.hpp"
#include "steps/slurm/job_health.hpp"
#include "steps/slurm/start_ranks.sh.hpp"
#include "steps/slurm/submission.hpp"

namespace migrate::steps::slurm {
namespace {

std::optional<Error> check_whole_job_id(std::string_view id) {
  if (parse_integer(id)) return std::nullopt;
  return Error{"'job_id' must be the id of one whole job, such as 12"};
}

ShellFunction start_ranks(const Context&, const Ranks& ranks) {
  return {std::string(embedded::steps_slurm_start_ranks_sh),
          {{"LAUNCH_NODES", join(scheduler().node_names_of(ranks.nodes), ",")}}};
}

// By name, so that the nodes that are sampled are those that run the job.
Command benchmark(const Context& context, const HostList& nodes) {
  const std::string tag = tag_of(context);
  const Words sbatch =
      sbatch_words(context.params, tag,
                   {"--job-name=migrate-benchmark", "--no-requeue", fmt::format("--nodes={}", nodes.size()),
                    "--nodelist=" + fold_nodes(scheduler().node_names_of(nodes))});
  return {.script = std::string(embedded::steps_slurm_benchmark_py),
          .env = {{"SBATCH", to_json(Value::list_of(sbatch))}, {"LOG", log_path(context.params, tag, "%j")}}};
}

std::optional<Error> check_benchmark(const Params& params) {
  if (!params.has("script")) return Error{"give 'script' to run the job, or 'log' to import a run"};
  return check_submission(params);
}

}  // namespace

const Scheduler& scheduler() {
  static const Scheduler slurm{
      .name = "slurm",
      .title = "Slurm",
      .node_variable = kSlurmName,
      .kinds = {{"select", "slurm.select"},
                {"describe", "slurm.jobs"},
                {"admit", "site.identity"},
                {"can_save", "slurm.can_save"},
                {"save", "slurm.checkpoint"},
                {"hold", "slurm.hold"},
                {"depart", "slurm.depart"},
                {"submit", "slurm.submit"},
                {"trial", "slurm.trial"},
                {"alive", "slurm.alive"},
                {"vacated", "slurm.vacated"},
                {"ready", "slurm.ready"},
                {"idle", "slurm.idle"},
                {"close", "slurm.drain"},
                {"quarantine", "slurm.quarantine"}},
      .check_job_id = check_whole_job_id,
      .health_of = [](Procedure& procedure, const std::string& id) -> JobHealth {
        const Health health = health_of(procedure, id);
        return {health.state, health.words};
      },
      .own_log = [](const Params&, const Words&, const Value&) { return std::optional<Command>(); },
      .log_in_words = [](const std::string& place) { return printable(place); },
      .start_ranks = start_ranks,
      .check_ranks = [](const Params&) { return std::optional<Error>(); },
      .rank_programs = [](const Params&) { return Names{"srun"}; },
      .benchmark = benchmark,
      .check_benchmark = check_benchmark,
      .benchmark_programs = [](const Params&) { return Names{"python3", "sbatch", "squeue", "scancel"}; }};
  return slurm;
}

}  // namespace migrate::steps::slurm
