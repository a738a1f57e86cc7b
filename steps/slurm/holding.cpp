#include "steps/slurm/holding.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "steps/slurm/cluster.hpp"

namespace migrate::steps::slurm {

void hold_queued(Procedure& procedure, const Jobs& jobs) {
  Jobs queued = jobs;
  std::erase_if(queued, [](const Job& job) { return !job.queued(); });
  control_jobs(procedure, "hold", queued);
}

void allow_requeue(Procedure& procedure, const Jobs& jobs, const Jobs& queue) {
  Jobs forbidden;
  for (const Job& job : jobs) append(forbidden, with_components(queue, job));
  std::erase_if(forbidden, [](const Job& job) { return job.may_requeue || job.ended() || !job.is_batch; });
  update_jobs(procedure, forbidden, "Requeue=1");
}

Jobs hold_jobs(Procedure& procedure, const Jobs& jobs, Jobs queue, Duration wait) {
  const Time deadline = procedure.now() + wait;
  for (bool first_look = true;; first_look = false) {
    Jobs lost;
    Jobs unheld;
    for (const Job& job : jobs) {
      const Job* now = find_job(queue, job);
      if (now == nullptr || (now->ended() && !now->may_requeue)) {
        lost.push_back(job);
      } else if (!std::ranges::all_of(with_components(queue, *now), &Job::held)) {
        unheld.push_back(*now);
      }
    }
    if (unheld.empty()) return lost;
    if (!first_look && procedure.now() >= deadline)
      procedure.fail(
          fmt::format("{} is {}, not held", unheld.front().label(), unheld.front().state),
          "A job stays COMPLETING while a process or an epilog hangs: look at its nodes, then retry the step.");

    // An array's queued tasks go first, or they would start on the nodes that the others leave.
    hold_queued(procedure, unheld);
    // Slurm refuses to requeue a job while it is COMPLETING.
    std::erase_if(unheld, [](const Job& job) { return job.held() || job.queued() || job.state == "COMPLETING"; });
    allow_requeue(procedure, unheld, queue);
    if (!unheld.empty()) requeue_and_hold(procedure, unheld);
    procedure.wait_until(deadline);
    queue = list_jobs(procedure, owner_of(jobs));
  }
}

std::string owner_of(const Jobs& jobs) {
  const bool one_owner = std::ranges::all_of(jobs, [&](const Job& job) { return job.user == jobs.front().user; });
  return one_owner && !jobs.empty() ? jobs.front().user : "";
}

}  // namespace migrate::steps::slurm
