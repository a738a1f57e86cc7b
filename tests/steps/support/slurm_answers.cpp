#include "tests/steps/support/slurm_answers.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/value.hpp"

namespace migrate::steps::test {
namespace {

Value report_on(const ScriptedJob& job) {
  const std::string details = fmt::format(
      "JobId={} JobName={}\n   UserId={}(1500) GroupId={}(1500)\n   Priority=1 Nice=0 Account=vision QOS=normal\n"
      "   JobState={} Reason={} Dependency={}\n   Requeue=1 Restarts=0 BatchFlag=1\n   Partition=train\n"
      "   NumNodes=2 NumCPUs=2 NumTasks=2 CPUs/Task=1\n   Command={}/job.sh\n   WorkDir={}\n",
      job.id, job.name, job.user, job.user, job.state, job.reason, job.dependency, job.workdir, job.workdir);
  const Value group = Value::Map{{"name", job.user}, {"gid", "1500"}};
  return Value::Map{
      {"owner",
       Value::Map{
           {"uid", "1500"}, {"home", "/home/" + job.user}, {"shell", "/bin/sh"}, {"groups", Value::List{group}}}},
      {"details", details},
      {"script", job.script},
      {"script_path", job.workdir + "/job.sh"},
      {"submit_line", "sbatch job.sh"},
      {"environment", Value::Map{}},
      {"paths", Value::list_of({job.workdir + "/train.py"})}};
}

}  // namespace

CommandResult queue_answer(const std::vector<ScriptedJob>& jobs) {
  std::string text;
  for (const auto& job : jobs)
    text += join({job.id.substr(0, job.id.find_first_of("_+")), job.state, job.reason, job.user, "n[1-2]", "2",
                  job.comment, job.name, job.id, "vision", "train", job.dependency, job.workdir, "\036\n"},
                 "\037");
  return printed_sections({{"jobs", printed(text)}});
}

CommandResult record_answer(const std::vector<ScriptedJob>& jobs) {
  NamedResults sections{{"cluster", printed("cloud\n")}};
  for (const auto& job : jobs) {
    sections.emplace_back("owner " + job.id, printed(job.user + "\n"));
    sections.emplace_back("job " + job.id, printed(to_json(report_on(job)) + "\n"));
  }
  return printed_sections(sections);
}

CommandResult submission_answer(const Command& command, const std::string& more) {
  const std::string action = command.key.substr(0, command.key.find('-'));
  return printed_sections(
      {{"tool", printed(fmt::format(R"({{"done": "{}"{}{}}})", action, more.empty() ? "" : ", ", more))}});
}

}  // namespace migrate::steps::test
