#include "steps/slurm/still_wanted.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/slurm/array_tasks.hpp"
#include "steps/slurm/departure.hpp"
#include "steps/slurm/job_fate.hpp"

namespace migrate::steps::slurm {
namespace {

// Slurm cancels a job whose dependency fails, as it does when a trainer quits at our signal. That is nobody's wish.
bool is_over(Fate fate) { return fate != Fate::unknown && fate != Fate::cancelled_by_slurm; }

// `task` is empty for a job that is no array.
Job part_of(const JobRecord& record, const std::string& task) {
  const std::string id = record.whole_id();
  return {.id = id, .user = record.owner.name, .name = record.name, .listed_id = task.empty() ? "" : id + "_" + task};
}

Dependency without(const Dependency& dependency, const std::map<std::string, Fate>& over) {
  Dependency settled{.any = dependency.any};
  for (Condition condition : dependency.conditions) {
    if (const auto ended = over.find(condition.job); ended != over.end() && !condition.failed) {
      condition.failed = condition.fails_at_end(ended->second == Fate::completed);
      if (!condition.failed && dependency.any) return {};
      if (!condition.failed) continue;
    }
    settled.conditions.push_back(std::move(condition));
  }
  return settled;
}

class Sifter {
 public:
  Sifter(Procedure& procedure, const Jobs& queue) : procedure_(procedure), queue_(queue), fates_(procedure) {}

  std::vector<JobRecord> sift(const std::vector<JobRecord>& records) {
    std::vector<JobRecord> wanted;
    for (JobRecord record : records)
      if (keep_wanted_parts(record)) wanted.push_back(std::move(record));
    for (JobRecord& record : wanted) record.dependency = without(record.dependency, over_);
    return wanted;
  }

 private:
  // False when no part of it is wanted.
  bool keep_wanted_parts(JobRecord& record) {
    const std::string array = value_of(record.options(), "array");
    std::set<std::string> live;
    for (const Job& job : live_parts(queue_, record)) live.insert(job.task());
    Names kept;
    std::map<Fate, Names> dropped;
    for (const auto& task : record.is_array() ? tasks_in(array) : Names{""}) {
      const Job part = part_of(record, task);
      const bool was_running = task.empty() ? record.running : has(record.running_tasks, task);
      if (!live.contains(task) && was_running) warn_if_cancelled(part);
      const Fate fate = live.contains(task) || was_running ? Fate::unknown : fates_.of(part, find_job(queue_, part));
      (is_over(fate) ? dropped[fate] : kept).push_back(task);
    }
    for (const auto& [fate, tasks] : dropped) report_dropped(record, fate, tasks);
    if (dropped.empty()) return true;
    if (kept.empty()) {
      over_[record.whole_id()] = dropped.rbegin()->first;
      return false;
    }
    const std::string limit = contains(array, "%") ? array.substr(array.find('%')) : "";
    set_option(record.components.front(), {"array", fold_tasks(kept) + limit});
    return true;
  }

  void warn_if_cancelled(const Job& job) {
    if (!was_cancelled_by_owner(fates_, job, find_job(queue_, job), {})) return;
    procedure_.report(Severity::warning,
                      fmt::format("{} of {} was cancelled by its owner, and moves all the same", job.label(), job.user),
                      "They may only have tidied up the held job. If they want it stopped, they must cancel it on the "
                      "new cluster too.");
  }

  void report_dropped(const JobRecord& record, Fate fate, const Names& tasks) {
    const char* noun = tasks.size() == 1 ? "task" : "each of the tasks";
    const std::string which = record.is_array() ? fmt::format("{} {} of ", noun, fold_tasks(tasks)) : "";
    procedure_.report(
        Severity::warning,
        fmt::format("{}{} of {} {}, and does not move", which, record.label(), record.owner.name, in_words(fate)),
        "If it is still wanted, its owner must submit it on the new cluster.");
  }

  Procedure& procedure_;
  const Jobs& queue_;
  Fates fates_;
  std::map<std::string, Fate> over_;  // by the id of the whole
};

}  // namespace

std::vector<JobRecord> still_wanted(Procedure& procedure, const std::vector<JobRecord>& records, const Jobs& queue) {
  return Sifter(procedure, queue).sift(records);
}

}  // namespace migrate::steps::slurm
