#include "steps/slurm/array_tasks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::slurm {
namespace {

struct TaskRange {
  std::int64_t first = 0;
  std::int64_t last = 0;  // is itself a task
  std::int64_t step = 1;
};

std::vector<TaskRange> ranges_in(std::string_view tasks) {
  static const Pattern form(R"(\A(\d{1,9})(?:-(\d{1,9})(?::(\d{1,9}))?)?\z)");
  if (tasks.starts_with('[')) tasks.remove_prefix(1);
  std::vector<TaskRange> ranges;
  for (const auto part : split(tasks.substr(0, tasks.find_first_of("%]")), ',')) {
    const auto groups = form.search(part);
    if (!groups) return {};
    const auto first = parse_integer((*groups)[1]).value_or(0);
    const auto last = parse_integer((*groups)[2]).value_or(first);
    const auto step = parse_integer((*groups)[3]).value_or(1);
    if (step == 0 || last < first) return {};
    ranges.push_back({first, last - (last - first) % step, step});
  }
  return ranges;
}

}  // namespace

bool holds_task(std::string_view tasks, std::int64_t task) {
  return std::ranges::any_of(ranges_in(tasks), [&](const TaskRange& range) {
    return task >= range.first && task <= range.last && (task - range.first) % range.step == 0;
  });
}

std::int64_t task_count(std::string_view tasks) {
  std::int64_t count = 0;
  for (const auto& range : ranges_in(tasks)) count += (range.last - range.first) / range.step + 1;
  return count;
}

Names tasks_in(std::string_view tasks) {
  constexpr std::int64_t kLargestArray = 4'000'001;  // Slurm's own limit
  Names each;
  if (task_count(tasks) > kLargestArray) return each;
  for (const auto& range : ranges_in(tasks))
    for (auto task = range.first; task <= range.last; task += range.step) each.push_back(std::to_string(task));
  return each;
}

std::string fold_tasks(const Names& tasks) {
  std::vector<TaskRange> ranges;
  for (const auto& task : tasks) {
    const auto number = parse_integer(task).value_or(0);
    if (ranges.empty() || number != ranges.back().last + 1) ranges.push_back({number});
    ranges.back().last = number;
  }
  Names parts;
  for (const auto& [first, last, step] : ranges)
    parts.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  return join(parts, ",");
}

std::optional<std::string> with_array_size(std::string_view script, std::string_view all_tasks) {
  static const Pattern shell_and_comments(R"(\A#!.*\b(?:ba|da|z|k)?sh\b.*\n(?:[ \t]*(?:#.*)?\n)*)");
  const auto head = shell_and_comments.search(script);
  const auto ranges = ranges_in(all_tasks);
  if (!head || ranges.empty()) return std::nullopt;
  return fmt::format(
      "{}export SLURM_ARRAY_TASK_COUNT={} SLURM_ARRAY_TASK_MIN={} SLURM_ARRAY_TASK_MAX={} SLURM_ARRAY_TASK_STEP={}\n{}",
      head->front(), task_count(all_tasks), std::ranges::min(ranges, {}, &TaskRange::first).first,
      std::ranges::max(ranges, {}, &TaskRange::last).last, ranges.front().step, script.substr(head->front().size()));
}

}  // namespace migrate::steps::slurm
