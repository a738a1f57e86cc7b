#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "steps/common/procedure.hpp"
#include "steps/scheduler/site_mapping.hpp"
#include "steps/workload/training_log.hpp"

// A trial starts a job on the new cluster from a copy of its checkpoint, and writes nothing where the job will run.
namespace migrate::steps {

// The folders of a trial lie beside the job's checkpoints, on the same storage.
struct TrialFolders {
  std::string real_checkpoints;

  std::string root() const { return real_checkpoints + ".rehearsal"; }
  std::string checkpoints() const { return root() + "/checkpoints"; }
  std::string work() const { return root() + "/work"; }  // stands in for the job's own folder
  std::string log() const { return root() + "/trial.log"; }
};

// Sets up and clears away those folders, and leaves the trial's times there for cutover.forecast.
class TrialKeeper {
 public:
  // `owner` is empty for the step's own account, and `workdir` for a job that has no folder of its own on this host.
  TrialKeeper(Procedure& procedure, TrialFolders folders, std::string owner, std::string workdir);

  const TrialFolders& folders() const { return folders_; }
  void prepare(const std::string& label);
  void note_start(Duration duration);
  void clear(const std::string& label);  // fails the step if the real checkpoints have changed since prepare()
  void leave_untried(const std::string& label, const std::string& why, const std::string& remedy);  // clears too

 private:
  Value on_folders(const std::string& action);

  Procedure& procedure_;
  TrialFolders folders_;
  std::string owner_;
  std::string workdir_;
  Value times_;
  Value stamp_;
};

std::optional<std::string> why_it_may_reach_production(std::string_view commands);
// Variables for a trial. One that reported to the job's own run would rewind or end it.
Renames silent_trackers(const std::string& scratch_folder);

bool trial_has_shown_enough(const Params& params, const training::TrainingLog& log);
void compare_trial_loss(Procedure& procedure, const std::string& label, const training::TrainingLog& log);

std::vector<ParamSpec> trial_params();
std::optional<Error> check_trial_params(const Params& params);
std::vector<MetricSpec> trial_metrics();

}  // namespace migrate::steps
