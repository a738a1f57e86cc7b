#include "steps/slurm/job_choice.hpp"

#include "base/text.hpp"
#include "steps/slurm/departure.hpp"
#include "steps/slurm/job_id.hpp"
#include "steps/slurm/job_selection.hpp"

namespace migrate::steps::slurm {
namespace {

Value facts_of(const QueueEntry& entry, const std::string& id) {
  return Value::Map{{"name", entry.name},
                    {"id", id},
                    {"owner", entry.user},
                    {"account", entry.account},
                    {"partition", entry.partitions}};
}

// Whole jobs, and those tasks of an array that an entry names by themselves.
Value::List running_jobs(const Queue& queue, const Value::List& entries) {
  Selection selection{.activity = Activity::running, .with_dependents = false};
  Names ids = select_jobs(queue, selection).selected;
  for (const Value& entry : entries) {
    const std::string& id = entry["id"].text();
    if (!contains(id, "_")) continue;
    selection.ids.push_back(id);
    std::erase(ids, whole_id_in(id));
  }
  if (!selection.ids.empty()) append(ids, select_jobs(queue, selection).selected);
  Value::List jobs;
  for (const auto& id : ids) jobs.push_back(facts_of(entries_of(queue, whole_id_in(id)).front(), id));
  return jobs;
}

}  // namespace

Result<JobChoice> choose_jobs(const Queue& queue, const Value::List& entries, const Value& only) {
  Candidates candidates{.running = running_jobs(queue, entries)};
  for (const QueueEntry& entry : queue)
    if (has_departed(entry)) candidates.moved.push_back(facts_of(entry, entry.job));
  return steps::choose_jobs(candidates, entries, only);
}

}  // namespace migrate::steps::slurm
