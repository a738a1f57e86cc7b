#include "steps/slurm/job_name.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/slurm/dependency.hpp"

namespace migrate::steps::slurm {
namespace {

bool depends_on(const Job& dependent, const Job& job) {
  const auto dependency = read_dependency(dependent.dependency);
  if (!dependency) return false;
  if (dependency->is_singleton() && dependent.name == job.name && dependent.user == job.user) return true;
  return dependency->waits_for(job.whole_id()) || dependency->waits_for(job.id);
}

}  // namespace

bool JobName::matches(const Job& job) const {
  if ((!name.empty() && job.name != name) || (!user.empty() && job.user != user)) return false;
  return id.empty() || std::ranges::any_of(split(id, ','), [&](std::string_view one) {
           return one == job.whole_id() || one == job.listed_id || one == job.id;
         });
}

std::string JobName::text() const {
  return fmt::format("job{}{}{}", id.empty() ? "" : " " + id, name.empty() ? "" : " named " + name,
                     user.empty() ? "" : " of " + user);
}

JobName job_name_in(const Params& params) {
  return {.name = params.text("job"), .id = params.text("job_id"), .user = params.text("user")};
}

std::optional<Error> check_job_id(const Params& params) {
  static const Pattern ids(R"(\A\d+([_+]\d+)?(,\d+([_+]\d+)?)*\z)");
  if (!params.has("job_id") || ids.found_in(params.text("job_id"))) return std::nullopt;
  return Error{"'job_id' must be a job's id as squeue shows it, such as 12 or 12_3"};
}

Jobs jobs_named(const Jobs& queue, const JobName& wanted) {
  Jobs selected;
  for (const Job& job : queue) {
    if (!wanted.matches(job)) continue;
    const auto leader = std::ranges::find(queue, job.whole_id(), &Job::id);
    const Job& chosen = job.leads() || leader == queue.end() ? job : *leader;
    if (find_job(selected, chosen) == nullptr) selected.push_back(chosen);
  }
  return selected;
}

std::string id_for(const Jobs& jobs, const Jobs& queue) {
  const std::string whole = jobs.front().whole_id();
  const bool leaves_some_out = std::ranges::any_of(queue, [&](const Job& other) {
    return other.whole_id() == whole && other.leads() && !other.ended() && find_job(jobs, other) == nullptr;
  });
  return leaves_some_out ? addresses_of(jobs) : whole;
}

Jobs jobs_waiting_for(const Jobs& jobs, const Jobs& queue) {
  Jobs dependents;
  for (const Job& other : queue) {
    if (other.state != "PENDING" || other.dependency.empty() || find_job(jobs, other) != nullptr) continue;
    if (std::ranges::any_of(jobs, [&](const Job& job) { return depends_on(other, job); })) dependents.push_back(other);
  }
  return dependents;
}

}  // namespace migrate::steps::slurm
