#pragma once

#include <map>
#include <string>
#include <vector>

#include "steps/workload/log_on_host.hpp"

// Each task of an array is a run of its own, with its own log. A job that is no array is one task without a name.
namespace migrate::steps::training {

using FilesByTask = std::map<std::string, Words>;

// One line of JSON: the metric `task_logs`.
std::string to_text(const FilesByTask& files);

// Speaks for one task: findings and measurements name it.
class TaskLog {
 public:
  TaskLog(Procedure& procedure, std::string task, LogPlace place)
      : procedure_(&procedure), task_(std::move(task)), place_(std::move(place)) {}

  Procedure& procedure() const { return *procedure_; }
  const Params& params() const { return procedure_->params(); }
  const std::string& task() const { return task_; }
  const LogPlace& place() const { return place_; }

  void measure(std::string metric, Reading value) const;
  void report(Severity severity, const std::string& message, std::string remedy = "") const;
  [[noreturn]] void fail(const std::string& message, std::string remedy) const;
  // The log does not show what is to be judged. That fails the step, unless it has `required: false`.
  void lacks(const std::string& message, std::string remedy) const;

 private:
  std::string named(const std::string& message) const;

  Procedure* procedure_;
  std::string task_;
  LogPlace place_;
};

std::vector<TaskLog> task_logs_of(Procedure& procedure);  // from `log`, `task_logs` and `user`; at least one
std::optional<Error> check_task_logs(const Params& params);

}  // namespace migrate::steps::training
