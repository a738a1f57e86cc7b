#include "steps/slurm/job_selection.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "steps/slurm/array_tasks.hpp"
#include "steps/slurm/job_id.hpp"

namespace migrate::steps::slurm {
namespace {

bool allows(const Names& wanted, std::string_view value) { return wanted.empty() || has(wanted, value); }

// The ids under which the entry is selected.
Names ids_for(const QueueEntry& entry, const Names& wanted) {
  if (wanted.empty() || has(wanted, entry.job) || has(wanted, entry.own_id)) return {entry.job};
  Names ids;
  for (const auto& id : wanted) {
    if (id.starts_with(entry.job + "+")) return {entry.job};
    if (!id.starts_with(entry.job + "_")) continue;
    const auto task = parse_integer(id.substr(entry.job.size() + 1));
    if (task && holds_task(entry.task, *task)) ids.push_back(id);
  }
  return ids;
}

bool matches(const QueueEntry& entry, const Selection& selection) {
  const auto in_partition = [&](std::string_view partition) { return allows(selection.partitions, partition); };
  return !has_ended(entry.state) && allows(selection.names, entry.name) && allows(selection.users, entry.user) &&
         allows(selection.accounts, entry.account) && std::ranges::any_of(split(entry.partitions, ','), in_partition);
}

// For each job, the queued jobs that wait for it. A singleton waits for its owner's earlier and running namesakes.
std::multimap<std::string, std::string> waiting_jobs(const Queue& queue) {
  std::multimap<std::string, std::string> waiting;
  std::map<std::pair<std::string, std::string>, std::set<std::string>> namesakes;
  for (const auto& entry : queue)
    if (is_on_nodes(entry.state)) namesakes[{entry.user, entry.name}].insert(entry.job);
  for (const auto& entry : queue) {
    if (!is_queued(entry.state)) continue;
    auto& ahead = namesakes[{entry.user, entry.name}];
    if (entry.dependency.is_singleton())
      for (const auto& job : ahead)
        if (job != entry.job) waiting.emplace(job, entry.job);
    for (const auto& condition : entry.dependency.conditions)
      if (!condition.job.empty() && !condition.failed) waiting.emplace(condition.job, entry.job);
    ahead.insert(entry.job);
  }
  return waiting;
}

}  // namespace

Names dependents_of(const Queue& queue, const Names& ids) {
  const auto waiting = waiting_jobs(queue);
  std::set<std::string> found;
  Names unvisited;
  for (const auto& id : ids) unvisited.push_back(whole_id_in(id));
  while (!unvisited.empty()) {
    const auto [first, last] = waiting.equal_range(unvisited.back());
    unvisited.pop_back();
    for (auto link = first; link != last; ++link)
      if (found.insert(link->second).second) unvisited.push_back(link->second);
  }
  Names dependents;
  for (const auto& entry : queue)
    if (found.erase(entry.job) > 0) dependents.push_back(entry.job);
  return dependents;
}

SelectedJobs select_jobs(const Queue& queue, const Selection& selection) {
  std::set<std::string> running;
  for (const auto& entry : queue)
    if (is_on_nodes(entry.state)) running.insert(entry.job);
  SelectedJobs jobs;
  std::set<std::string> seen;
  for (const auto& entry : queue) {
    const Activity activity = running.contains(entry.job) ? Activity::running : Activity::queued;
    if (!matches(entry, selection) || (selection.activity != Activity::any && selection.activity != activity)) continue;
    for (const auto& id : ids_for(entry, selection.ids))
      if (seen.insert(id).second) jobs.selected.push_back(id);
  }
  if (!selection.with_dependents) return jobs;
  jobs.dependents = dependents_of(queue, jobs.selected);
  // An array under `aftercorr` may wait and run at once. What runs needs a checkpoint, so it never just comes along.
  std::erase_if(jobs.dependents, [&](const std::string& id) { return running.contains(id); });
  std::erase_if(jobs.selected, [&](const std::string& id) { return has(jobs.dependents, whole_id_in(id)); });
  return jobs;
}

}  // namespace migrate::steps::slurm
