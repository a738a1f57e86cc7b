#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/watch.hpp"

namespace migrate::steps {
namespace {

// Its neighbours whose names differ only in their numbers, as paths from `folder`.
Words other_checkpoints(Procedure& procedure, const std::string& latest) {
  static const Pattern digits(R"(\d+)");
  const std::string folder = procedure.params().text("folder") + "/";
  if (!latest.starts_with(folder)) return {};
  const std::string parent = folder_of(latest);
  const std::string own_name = file_name(latest);
  const std::string listing =
      procedure.run_tool("ls", Effect::read, {"ls", "-A", "--", parent}, "Give the step `sudo: true`.");
  Words others;
  for (const auto name : split_lines(listing)) {
    const bool is_a_pattern = name.find_first_of("*?[\\") != std::string_view::npos;
    if (name != own_name && !is_a_pattern && digits.erased_from(name) == digits.erased_from(own_name))
      others.push_back(fmt::format("{}/{}", parent, name).substr(folder.size() - 1));
  }
  return others;
}

void find_latest(Procedure& procedure) {
  const std::string& path = procedure.params().text("path");
  const auto profile = procedure.need(trainers::profile_of(procedure.params()), "Correct `trainer` or `trainers`.");
  const Words tasks = checkpoint::array_tasks_in(procedure, path);
  std::string found = path;
  double bytes = 0;
  Words others;
  for (const auto& task : tasks.empty() ? Words{""} : tasks) {
    checkpoint::Watch watch(procedure, task.empty() ? path : checkpoint::path_of_task(path, task), profile);
    const checkpoint::Sighting sighting = watch.latest_complete();
    if (!sighting.complete) {
      procedure.report(Severity::warning, "there is no complete checkpoint yet: " + sighting.lack,
                       "Until the job has saved one, its size is not in the forecast, and no rehearsal can start it.");
      continue;
    }
    if (task.empty()) found = sighting.complete->path;
    bytes += static_cast<double>(sighting.complete->bytes);
    append(others, other_checkpoints(procedure, sighting.complete->path));
  }
  procedure.measure("path", found);
  procedure.measure("bytes", bytes);
  procedure.measure("others", to_json(Value(Value::List(others.begin(), others.end()))));
}

}  // namespace

Kind checkpoint_latest_kind() {
  return {
      .name = "checkpoint.latest",
      .summary = "Finds the latest complete checkpoint of a running job, and its size",
      .params = {checkpoint::path_param("path"),
                 {.name = "folder", .help = "the folder that is copied, which holds the checkpoints", .required = true},
                 trainers::trainer_param(),
                 trainers::trainers_param()},
      .metrics = {{.name = "path", .help = "the checkpoint; as given, for an array or where there is none"},
                  {.name = "bytes", .unit = "B", .help = "its size; 0 where there is none"},
                  {.name = "others", .help = "the checkpoints beside it, for `leave_out` of data.copy"}},
      .tested_against = "real PyTorch jobs",
      .next = follow<find_latest>,
      .check = trainers::check_trainers,
      .programs = [](const Params&) { return Names{"python3"}; },
  };
}

}  // namespace migrate::steps
