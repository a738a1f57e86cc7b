#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::slurm {

// One thing that a queued job waits for.
struct Condition {
  std::string type;     // afterok, afterany, singleton...
  std::string job;      // empty for singleton
  std::string task;     // of that job's array; empty for all of them
  std::string minutes;  // the delay of `after`
  bool failed = false;  // it can no longer be met

  // Whether it can no longer be met once its job has ended, well or badly. If not, it is then met.
  bool fails_at_end(bool has_completed) const;
  bool operator==(const Condition&) const = default;
};

struct Dependency {
  std::vector<Condition> conditions;
  bool any = false;  // one condition is enough

  bool waits_for(std::string_view job) const;
  bool is_singleton() const;
  bool can_be_met() const;
  Dependency redirected(std::string_view job, const std::string& successor) const;
  std::string text() const;  // for --dependency; without the conditions that have failed
  bool operator==(const Dependency&) const = default;
};

// As squeue and scontrol print it: "afterok:12_*(unfulfilled),singleton(unfulfilled)", or "(null)".
Result<Dependency> read_dependency(std::string_view text);

}  // namespace migrate::steps::slurm
