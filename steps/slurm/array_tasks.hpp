#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/lists.hpp"

namespace migrate::steps::slurm {

// Each takes a list of an array's tasks as sbatch and squeue write it: "1-7:2,9%4", or the same in brackets.
bool holds_task(std::string_view tasks, std::int64_t task);
std::int64_t task_count(std::string_view tasks);  // 0 when it cannot be read
Names tasks_in(std::string_view tasks);

std::string fold_tasks(const Names& tasks);  // the other way: "1-3,7"

// A task may pick its share of the work by the size of its array, and only some tasks are submitted again. This gives
// the script with a line that sets Slurm's variables as they were for `all_tasks`; nothing unless it is a shell script.
std::optional<std::string> with_array_size(std::string_view script, std::string_view all_tasks);

}  // namespace migrate::steps::slurm
