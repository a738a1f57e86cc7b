#include "steps/slurm/successor.hpp"

#include <fmt/core.h>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "inventory/node_set.hpp"

namespace migrate::steps::slurm {

std::string replaced_id(const Job& job) {
  static const Pattern mark(R"(\bmigrate-again-(?:\S*-)?(\d+)(_\d+)*( |$))");
  const auto match = mark.search(job.comment);
  return match ? std::string((*match)[1]) : "";
}

const Job* job_or_successor(const Jobs& queue, const Job& job, const Jobs& earlier) {
  const Job* latest = nullptr;
  for (const Job& other : queue) {
    if (other.user != job.user || other.task() != job.task() || !other.leads() || replaced_id(other) != job.whole_id())
      continue;
    if (latest == nullptr || (latest->ended() && !other.ended())) latest = &other;
  }
  if (latest == nullptr) latest = find_job(queue, job);
  if (latest != nullptr && !latest->ended()) return latest;
  for (const Job* other : new_namesakes(queue, job, earlier))
    if (other->command == job.command) return other;
  return latest;
}

std::vector<const Job*> new_namesakes(const Jobs& queue, const Job& job, const Jobs& earlier) {
  std::vector<const Job*> found;
  for (const Job& other : queue) {
    if (other.ended() || !is_namesake(other, job) || find_job(earlier, other) != nullptr) continue;
    if (!was_submitted_by_undo(other) && !was_submitted_by(other, job)) found.push_back(&other);
  }
  return found;
}

std::string taken_for(const Job& successor, const Job& job) {
  return fmt::format("{} of {} has ended, and job {} is taken to carry it on", job.label(), job.user,
                     successor.address());
}

bool is_namesake(const Job& other, const Job& job) {
  // The first release recorded no folder.
  const bool same_folder = job.workdir.empty() || other.workdir == job.workdir;
  return other.leads() && other.user == job.user && other.name == job.name && other.task() == job.task() && same_folder;
}

bool was_submitted_by_undo(const Job& job) { return !replaced_id(job).empty(); }

bool was_submitted_by(const Job& other, const Job& job) {
  if (job.nodes.empty()) return false;
  const auto nodes = expand_nodes(job.nodes);
  return nodes && has(*nodes, other.submitted_from);
}

}  // namespace migrate::steps::slurm
