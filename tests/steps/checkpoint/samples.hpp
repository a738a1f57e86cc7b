#pragma once

#include <string>

#include "tests/steps/support/local_shell.hpp"

namespace migrate::steps::test {

// Its folder holds what make_checkpoints.py writes. Made once, because importing PyTorch takes seconds.
LocalShell& shell();
void must_run(const std::string& script);  // in that folder

// Makes `job` a fresh copy of a folder below jobs/, and runs `then` in it.
void copy_job(const std::string& job, const std::string& then = "");

// `more` is JSON for further parameters, each after a comma.
Trial verifying(const std::string& name, const std::string& more = "", std::string hosts = "login");
std::string flip(const std::string& file, int offset);  // a command that flips one bit

}  // namespace migrate::steps::test
