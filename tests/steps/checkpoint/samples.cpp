#include "tests/steps/checkpoint/samples.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/steps/support/corpus.hpp"

namespace migrate::steps::test {
namespace {

void run_in(LocalShell& shell, const std::string& script) {
  const auto result = shell.run({.key = "prepare", .host = "local", .script = "cd \"$HOME\"\n" + script});
  ASSERT_TRUE(result.ok()) << script << "\n" << result.err;
}

}  // namespace

LocalShell& shell() {
  static LocalShell made;
  static const bool filled = [] {
    made.set_env("PATH", "/usr/bin:/bin");
    made.write("make.py", read_file("tests/steps/checkpoint/make_checkpoints.py"));
    run_in(made, "python3 make.py && findmnt -n -o FSTYPE -T . | tail -n 1 | tr -d '\\n' >type");
    return true;
  }();
  EXPECT_TRUE(filled);
  return made;
}

void must_run(const std::string& script) { run_in(shell(), script); }

void copy_job(const std::string& job, const std::string& then) {
  must_run(fmt::format("rm -rf job; cp -a jobs/{} job; cd job; {}", job, then));
}

Trial verifying(const std::string& name, const std::string& more, std::string hosts) {
  const auto& folder = shell().folder();
  return {.kind = "checkpoint.verify",
          .with = fmt::format(R"({{"path": "{}/{}", "scratch": [], "filesystems": "{}"{}}})", folder, name,
                              read_file(folder + "/type"), more),
          .hosts = std::move(hosts)};
}

std::string flip(const std::string& file, int offset) {
  return fmt::format(
      "python3 -c \"f = open('{}', 'r+b'); f.seek({}); b = f.read(1)[0]; f.seek(-1, 1); f.write(bytes([b ^ 1]))\"",
      file, offset);
}

}  // namespace migrate::steps::test
