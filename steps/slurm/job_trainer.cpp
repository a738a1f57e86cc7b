#include "steps/slurm/job_trainer.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "steps/common/procedure.hpp"

namespace migrate::steps::slurm {

// The processes come first, because the shell has filled in their variables.
std::optional<trainers::Recognised> trainer_of(const JobDescription& job,
                                               const std::vector<trainers::Profile>& profiles) {
  std::string commands;
  for (const auto& process : job.processes) commands += quoted(process.words) + "\n";
  const std::string written = job.record.script + "\n" + quoted(job.record.arguments);
  std::optional<trainers::Recognised> best;
  for (const auto& text : {commands, written, commands + job.imports, written + "\n" + job.imports}) {
    const auto found = trainers::recognise(text, profiles);
    if (found && (!best || (found->trainer == best->trainer && !best->folder))) best = found;
  }
  if (!best || !best->folder || best->folder->starts_with('/')) return best;
  const auto user = std::find_if(job.processes.rbegin(), job.processes.rend(), [&](const JobProcess& process) {
    return contains(join(process.words, " "), *best->folder);
  });
  best->folder = (user == job.processes.rend() ? job.record.workdir : user->folder) + "/" + *best->folder;
  return best;
}

}  // namespace migrate::steps::slurm
