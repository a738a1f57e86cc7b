#include "steps/slurm/queue_entry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/slurm/job_id.hpp"

namespace migrate::steps::slurm {
namespace {

enum Column {
  kOwnId,
  kState,
  kReason,
  kUser,
  kNodes,
  kNodeCount,
  kComment,
  kName,
  kId,
  kAccount,
  kPartitions,
  kDependency,
  kWorkdir,
  kColumns
};
// A run that release 0.1 began has recorded lines that end with the name.
constexpr std::size_t kFirstColumns = kName + 1;

Result<QueueEntry> parse_entry(std::string_view line) {
  const Error unreadable{fmt::format("squeue printed a line that cannot be read: {}", excerpt_of(line, 200))};
  Names fields;
  for (const auto field : split(line, '\037')) fields.emplace_back(trim(field) == "(null)" ? "" : trim(field));
  if (fields.size() != kColumns + 1 && fields.size() != kFirstColumns + 1) return unreadable;
  fields.resize(kColumns);
  const std::string& id = fields[kId].empty() ? fields[kOwnId] : fields[kId];
  const std::string job = whole_id_in(id);
  if (!parse_integer(job)) return unreadable;
  auto dependency = read_dependency(fields[kDependency]);
  if (!dependency) return dependency.error();
  return QueueEntry{.job = job,
                    .own_id = fields[kOwnId],
                    .task = task_in(id),
                    .state = fields[kState],
                    .reason = fields[kReason],
                    .user = fields[kUser],
                    .name = fields[kName],
                    .comment = fields[kComment],
                    .account = fields[kAccount],
                    .partitions = fields[kPartitions],
                    .workdir = fields[kWorkdir],
                    .dependency = std::move(*dependency)};
}

auto place_of(const QueueEntry& entry) {
  return std::tuple(parse_integer(entry.job), entry.task.starts_with('['), parse_integer(entry.task),
                    parse_integer(entry.own_id));
}

}  // namespace

std::string QueueEntry::label() const { return job_label(task.empty() ? job : job + "_" + task, name); }

bool has_ended(std::string_view state) {
  static const auto states =
      split_words("COMPLETED FAILED CANCELLED TIMEOUT NODE_FAIL OUT_OF_MEMORY PREEMPTED BOOT_FAIL DEADLINE");
  return has(states, state);
}

bool is_queued(std::string_view state) {
  static const auto states = split_words("PENDING REQUEUED REQUEUE_HOLD REQUEUE_FED RESV_DEL_HOLD SPECIAL_EXIT");
  return has(states, state);
}

bool is_on_nodes(std::string_view state) { return !has_ended(state) && !is_queued(state); }

Result<Queue> parse_queue(std::string_view text) {
  Queue queue;
  for (const auto line : split(text, '\036')) {
    if (trim(line).empty()) continue;
    auto entry = parse_entry(line);
    if (!entry) return entry.error();
    queue.push_back(std::move(*entry));
  }
  std::ranges::sort(queue, {}, place_of);
  return queue;
}

Queue entries_of(const Queue& queue, std::string_view job) {
  Queue entries;
  std::ranges::copy_if(queue, std::back_inserter(entries), [&](const QueueEntry& entry) { return entry.job == job; });
  return entries;
}

Names states_of(const Queue& queue, std::string_view job) {
  Names states;
  for (const QueueEntry& entry : entries_of(queue, job)) states.push_back(entry.state);
  return states;
}

}  // namespace migrate::steps::slurm
