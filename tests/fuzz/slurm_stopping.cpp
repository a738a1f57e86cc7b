// What the kinds that stop a job read from Slurm and from its nodes.

#include <algorithm>

#include "steps/slurm/cluster.hpp"
#include "steps/slurm/job_name.hpp"
#include "steps/slurm/power_saving.hpp"
#include "steps/slurm/ranks.hpp"
#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

using namespace steps::slurm;

const Target job_processes("job-processes", [](std::string_view input) {
  const auto processes = read_processes(input, 1);
  if (!processes) return require(!processes.error().message.empty(), "a refusal gives its cause");
  const auto choice = choose_targets(*processes, {.signal = Signal::term});
  const auto* targets = std::get_if<Targets>(&choice);
  if (targets == nullptr) return;
  require(!targets->empty(), "there are targets, or there is a refusal");
  require(std::ranges::all_of(*targets, [](const Process& one) { return one.pid > 1 && one.catches(Signal::term); }),
          "a target is one process, which catches the signal");
});

const Target slurm_state("slurm-state", [](std::string_view input) {
  const auto cluster = parse_cluster({.out = std::string(input)}, {});
  if (!cluster) return require(!cluster.error().message.empty(), "a refusal gives its cause");
  for (const Job& job : cluster->jobs) {
    require(find_job(cluster->jobs, job) != nullptr, "a job is found in its own listing");
    require(job.workdir.empty() || !job.logs({}).empty(), "a job has a log");
    require(find_job(jobs_waiting_for({job}, cluster->jobs), job) == nullptr, "no job waits for itself");
  }
});

// The configuration, a form feed, and the partitions.
const Target power_saving("power-saving", [](std::string_view input) {
  const auto at = std::min(input.find('\f'), input.size());
  const auto at_risk =
      nodes_powered_down_when_idle(input.substr(0, at), input.substr(std::min(at + 1, input.size())), {"n1"});
  require(at_risk ? at_risk->size() <= 1 : !at_risk.error().message.empty(), "only the nodes asked about are named");
});

}  // namespace
}  // namespace migrate::fuzz
