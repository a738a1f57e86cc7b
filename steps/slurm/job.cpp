#include "steps/slurm/job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/slurm/job_id.hpp"
#include "steps/slurm/log_pattern.hpp"
#include "steps/slurm/queue_entry.hpp"

namespace migrate::steps::slurm {

bool Job::ended() const { return has_ended(state); }

bool Job::occupies_nodes() const { return !ended() && state != "PENDING" && !held(); }

bool Job::held() const {
  if (state == "REQUEUE_HOLD" || state == "SPECIAL_EXIT") return true;
  // The priority is what holds a job. Its reason may name another obstacle.
  return state == "PENDING" && (priority ? *priority == 0 : contains(to_lower(reason), "held"));
}

bool Job::same_run_as(const Job& earlier) const {
  return id == earlier.id && (!earlier.restarts || restarts == earlier.restarts);
}

std::string Job::whole_id() const { return listed_id.empty() ? id : whole_id_in(listed_id); }

std::string Job::task() const { return task_in(listed_id); }

std::string Job::component() const { return contains(listed_id, "+") ? listed_id.substr(listed_id.find('+') + 1) : ""; }

bool Job::leads() const { return component().empty() || id == whole_id(); }

std::string Job::address() const { return task().empty() ? id : listed_id; }

std::string Job::label() const { return job_label(address(), name); }

std::vector<std::string> Job::logs(std::vector<std::string> patterns) const {
  if (workdir.empty()) return {};
  // Slurm 22.05 shows a plain job's default name for a task of an array too.
  const auto is_default = [&](const std::string& path) {
    return path.empty() || path == fmt::format("{}/slurm-{}.out", workdir, id);
  };
  const std::string fallback = task().empty() ? "slurm-%j.out" : "slurm-%A_%a.out";
  patterns.push_back(is_default(output) ? fallback : output);
  if (!is_default(errors)) patterns.push_back(errors);
  std::vector<std::string> paths;
  for (const auto& pattern : patterns) {
    auto path = log_file(pattern, workdir, {.job = whole_id(), .own = id, .task = task(), .name = name, .user = user});
    if (!has(paths, path)) paths.push_back(std::move(path));
  }
  return paths;
}

const Job* find_job(const Jobs& queue, const Job& job) {
  const auto found = std::ranges::find_if(queue, [&](const Job& other) {
    return other.user == job.user && (job.listed_id.empty() ? other.id == job.id : other.listed_id == job.listed_id);
  });
  return found == queue.end() ? nullptr : &*found;
}

Jobs with_components(const Jobs& queue, const Job& job) {
  Jobs all{job};
  for (const Job& other : queue)
    if (!other.leads() && other.whole_id() == job.id) all.push_back(other);
  return all;
}

std::string addresses_of(const Jobs& jobs) {
  Names addresses;
  for (const Job& job : jobs) addresses.push_back(job.address());
  return join(addresses, ",");
}

}  // namespace migrate::steps::slurm
