#pragma once

#include <string>
#include <string_view>

// An id as Slurm shows it: 12 is a job, 12_3 a task of an array, and 12+1 a component of a heterogeneous job.
namespace migrate::steps::slurm {

std::string whole_id_in(std::string_view id);
std::string task_in(std::string_view id);  // "3", or "[4-9]" for those that are queued; empty unless it is an array's

std::string job_label(std::string_view id, std::string_view name);  // "job 12 (llama)"

}  // namespace migrate::steps::slurm
