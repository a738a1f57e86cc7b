#include "steps/slurm/departure.hpp"

#include <algorithm>
#include <map>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/job_id.hpp"
#include "steps/slurm/successor.hpp"

namespace migrate::steps::slurm {
namespace {

constexpr const char* kDeparted = "migrate-moved";

std::string unmarked_comment(const Job& job) {
  static const Pattern mark(R"( ?\bmigrate-moved\b)");
  return job.comment == "(null)" ? "" : mark.erased_from(job.comment);
}

std::string marked_comment(const Job& job) { return std::string(trim(unmarked_comment(job) + " " + kDeparted)); }

// One call serves all the jobs that get the same comment, and an array is named whole where all of it does.
void set_comments(Procedure& procedure, const Jobs& jobs, const Jobs& queue, std::string (*comment_for)(const Job&)) {
  std::map<std::string, std::size_t> live_lines;  // by the id of the whole
  for (const Job& job : queue)
    if (!job.ended() && job.leads()) ++live_lines[job.whole_id()];
  std::map<std::string, std::map<std::string, Jobs>> by_comment;
  for (const Job& job : jobs) by_comment[comment_for(job)][job.whole_id()].push_back(job);
  for (const auto& [comment, wholes] : by_comment) {
    Names ids;
    for (const auto& [id, parts] : wholes) ids.push_back(parts.size() == live_lines[id] ? id : addresses_of(parts));
    scontrol_if_still_possible(procedure, {"update", "JobId=" + join(ids, ","), "Comment=" + comment});
  }
}

}  // namespace

bool has_departed(const Job& job) { return has(split_words(job.comment), kDeparted); }

bool has_departed(const QueueEntry& entry) { return has(split_words(entry.comment), kDeparted); }

std::string stop_the_old_copy(const std::string& id, bool is_running) {
  return std::string("The one on the new cluster is the one that counts. Stop this one: scontrol ") +
         (is_running ? "requeuehold " : "hold ") + id;
}

void mark_departed(Procedure& procedure, const Jobs& jobs, const Jobs& queue) {
  Jobs unmarked = jobs;
  std::erase_if(unmarked, [](const Job& job) { return has_departed(job); });
  set_comments(procedure, unmarked, queue, marked_comment);
}

void unmark_departed(Procedure& procedure, const Jobs& jobs, const Jobs& queue) {
  Jobs marked;
  std::ranges::copy_if(jobs, std::back_inserter(marked), [](const Job& job) { return has_departed(job); });
  set_comments(procedure, marked, queue, unmarked_comment);
}

Jobs live_parts(const Jobs& queue, const JobRecord& record) {
  const std::string whole = record.whole_id();
  const std::string task = task_in(record.id);
  Jobs parts;
  for (const Job& job : queue) {
    if (job.ended() || !job.leads() || job.user != record.owner.name || (!task.empty() && job.task() != task)) continue;
    if (job.whole_id() == whole || replaced_id(job) == whole) parts.push_back(job);
  }
  return parts;
}

}  // namespace migrate::steps::slurm
