#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "orchestrator/app/unpack.hpp"
#include "orchestrator/cli/command.hpp"

namespace migrate::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_folder(const fs::path& folder, std::string_view why) {
  throw Failure(Exit::usage, fmt::format("the demo cannot use {}: {}", folder.string(), why),
                advice::command("migrate demo"));
}

// Not $TMPDIR: the lab's daemons keep sockets there, whose paths must be short.
fs::path make_temporary_folder() {
  std::string name = "/tmp/migrate-demo-XXXXXX";
  if (mkdtemp(name.data()) != nullptr) return name;
  throw Failure(Exit::usage, "the demo cannot make a folder in /tmp: " + std::generic_category().message(errno),
                advice::command("migrate demo --dir FOLDER"));
}

fs::path make_named_folder(const fs::path& given) {
  std::error_code error;
  fs::create_directories(given, error);
  auto folder = error ? given : fs::canonical(given, error);
  if (error) refuse_folder(given, error.message());
  if (!fs::is_empty(folder, error)) refuse_folder(folder, "it is not empty");
  return folder;
}

// The script takes this process's place, so that signals reach it and it can stop the lab.
Exit run_demo(const Invocation& invocation) {
  const bool named = invocation.has("--dir");
  const auto folder =
      named ? make_named_folder(fs::path(invocation.folder) / invocation.text("--dir")) : make_temporary_folder();
  if (const auto lab = app::unpack_shipped({"lab/"}, folder / "lab"); !lab) refuse_folder(folder, lab.error().message);
  std::vector<std::string> words{"bash", folder / "lab/demo.sh", fs::read_symlink("/proc/self/exe")};
  if (!named) words.emplace_back("--temporary");
  if (invocation.json) words.emplace_back("--json");
  for (const auto* flag : {"--keep", "--by-hand", "--transcript"})
    if (invocation.has(flag)) words.emplace_back(flag);
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (auto& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  throw Failure(Exit::usage, "the demo cannot start bash: " + std::generic_category().message(errno),
                advice::command("sudo apt-get install bash"));
}

}  // namespace

Command demo_command() {
  return {
      .name = "demo",
      .summary = "Run a whole migration in a one-machine lab: real SSH, OpenSM, Slurm and PyTorch; simulated GPUs",
      .arguments = {{"--dir", "DIR", "A new or empty folder for the lab, whose files stay; by default a temporary one"},
                    {"--transcript", "", "Show every command and all its output, in place of the story"},
                    {"--keep", "", "Leave the lab running afterwards"},
                    {"--by-hand", "", "Only start the lab and the training jobs, and leave the migration to you"}},
      .examples = {"migrate demo", "migrate demo --by-hand --dir /tmp/lab"},
      .run = run_demo};
}

}  // namespace migrate::cli
