#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "steps/common/procedure.hpp"
#include "steps/slurm/job.hpp"
#include "steps/slurm/job_record.hpp"

// How a job ended. Only Slurm's accounting knows who cancelled it, or anything of a job that Slurm has forgotten.
namespace migrate::steps::slurm {

enum class Fate {
  unknown,
  completed,
  timed_out,
  failed,
  cancelled_by_owner,
  cancelled_by_another,
  cancelled_by_slurm,  // as for a dependency that can never be met
};

std::string_view in_words(Fate fate);  // follows the job's name: "has failed"

// From sacct's lines of JobID, State and UID. Nothing until they show the job's end.
std::optional<Fate> fate_in(std::string_view accounting, const Job& job);

// Asks the accounting once for all the tasks of an array.
class Fates {
 public:
  explicit Fates(Procedure& procedure) : procedure_(procedure) {}

  // `now` is the job in the latest listing, where it has ended; null when Slurm has forgotten it.
  Fate of(const Job& job, const Job* now);

 private:
  std::optional<std::string> ask(const std::string& id);

  Procedure& procedure_;
  std::map<std::string, std::string> answers_;  // by the id of the whole job
};

// A batch script that calls scancel may have cancelled itself at the signal, so that is not taken as the owner's wish.
bool was_cancelled_by_owner(Fates& fates, const Job& job, const Job* now, const std::vector<JobRecord>& records);

}  // namespace migrate::steps::slurm
