#include "steps/workload/task_log.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/survey.hpp"

namespace migrate::steps::training {
namespace {

Result<FilesByTask> files_by_task(const Params& params) {
  FilesByTask files;
  if (!params.has("task_logs")) return files;
  const Error malformed{"'task_logs' must be the metric of that name of a slurm.jobs or slurm.submit step"};
  const auto tree = parse_json(params.text("task_logs"));
  if (!tree || !tree->is_map()) return malformed;
  for (const auto& [task, paths] : tree->entries()) {
    if (!parse_integer(task) || paths.items().empty()) return malformed;
    files[task] = paths.texts();
  }
  return files;
}

}  // namespace

std::string to_text(const FilesByTask& files) {
  Value::Map tree;
  for (const auto& [task, paths] : files) tree.emplace_back(task, Value::list_of(paths));
  return to_json(tree);
}

void TaskLog::measure(std::string metric, Reading value) const {
  procedure_->measure(std::move(metric), std::move(value), task_.empty() ? "" : "task " + task_);
}

void TaskLog::report(Severity severity, const std::string& message, std::string remedy) const {
  procedure_->report(severity, named(message), std::move(remedy));
}

void TaskLog::fail(const std::string& message, std::string remedy) const {
  procedure_->fail(named(message), std::move(remedy));
}

void TaskLog::lacks(const std::string& message, std::string remedy) const {
  if (params().flag("required")) fail(message, std::move(remedy));
  report(Severity::warning, message, std::move(remedy));
}

std::string TaskLog::named(const std::string& message) const {
  return task_.empty() ? message : fmt::format("task {}: {}", task_, message);
}

std::vector<TaskLog> task_logs_of(Procedure& procedure) {
  const Params& params = procedure.params();
  const FilesByTask files = procedure.need(files_by_task(params), "Correct the step's parameters.");
  Words others = params.list(params.has("own_log") ? "own_log" : "log");
  if (files.empty()) return {TaskLog(procedure, "", {.paths = others, .user = params.text("user")})};
  // `log` usually repeats the first task's files. Any others are searched for every task.
  for (const auto& [task, paths] : files)
    for (const auto& path : paths) std::erase(others, path);
  std::vector<TaskLog> logs;
  for (const auto& [task, paths] : files) {
    LogPlace place{.paths = paths, .user = params.text("user")};
    for (const auto& path : others) place.paths.push_back(checkpoint::path_of_task(path, task));
    logs.emplace_back(procedure, task, std::move(place));
  }
  return logs;
}

std::optional<Error> check_task_logs(const Params& params) {
  const auto files = files_by_task(params);
  return files ? std::nullopt : std::optional(files.error());
}

}  // namespace migrate::steps::training
