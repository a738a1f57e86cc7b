#pragma once

#include <string>
#include <vector>

#include "steps/framework/kind.hpp"
#include "steps/site/absence.hpp"
#include "steps/slurm/job_record.hpp"

// Whether the new cluster has a job's partition, account and QOS, and lets its owner use them.
namespace migrate::steps::site {

struct Association {
  std::string account;
  std::string user;       // empty for the account itself
  std::string partition;  // empty for all of them
  Names qos;
};

struct Accounting {
  Names partitions;
  Names closed;  // the partitions that are not up, or have a node that takes no jobs
  bool has_database = false;
  std::vector<Association> associations;
  Names qos;
};

Command accounting_command();
Result<Accounting> read_accounting(const CommandResult& result);
bool is_partly_closed(const Accounting& accounting, const slurm::JobRecord& job);
void judge_accounting(const Accounting& accounting, const slurm::JobRecord& job, Absences& absences);

}  // namespace migrate::steps::site
