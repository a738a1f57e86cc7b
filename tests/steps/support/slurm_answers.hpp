#pragma once

#include <string>
#include <vector>

#include "tests/steps/support/drive.hpp"

// What the scripts that read and submit jobs print, in the forms of Slurm 22.05.
namespace migrate::steps::test {

struct ScriptedJob {
  std::string id = "7";  // as squeue's %i: also "7_3", "7_[4-9]" and "7+1"
  std::string state = "RUNNING";
  std::string name = "llm";
  std::string user = "ana";
  std::string reason = "None";
  std::string comment = "(null)";
  std::string dependency = "(null)";
  std::string workdir = "/fsx/llm";
  std::string script = "#!/bin/sh\nsrun python /fsx/llm/train.py\n";
};

CommandResult queue_answer(const std::vector<ScriptedJob>& jobs);   // for read_queue()
CommandResult record_answer(const std::vector<ScriptedJob>& jobs);  // for the command "record"; whole jobs only
// For the commands "submit-ID", "start-ID", "forget-ID" and "try-ID". `more` is further JSON: R"("id": "12")".
CommandResult submission_answer(const Command& command, const std::string& more = "");

}  // namespace migrate::steps::test
