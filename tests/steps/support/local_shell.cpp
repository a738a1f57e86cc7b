#include "tests/steps/support/local_shell.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "base/text.hpp"
#include "tests/steps/support/corpus.hpp"

namespace migrate::steps::test {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Status = CommandResult::Status;

constexpr Duration kLongestCommand = std::chrono::minutes(5);
constexpr Duration kTimeToStop = std::chrono::seconds(10);
constexpr useconds_t kPollMicroseconds = 5000;

std::string machine_path() {
  const char* path = std::getenv("PATH");
  return fmt::format("{}:/usr/sbin:/sbin", path != nullptr ? path : "/usr/bin:/bin");
}

// A script running in a process group of its own, with its output in SCRIPT.out and SCRIPT.err.
struct Process {
  pid_t id = 0;
  std::string script;
  Clock::time_point deadline;
};

[[noreturn]] void become(const std::string& script, bool has_interpreter, const std::string& folder,
                         const Variables& env) {
  setpgid(0, 0);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(open((script + ".out").c_str(), O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
  dup2(open((script + ".err").c_str(), O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  clearenv();
  for (const auto& [name, value] : env) setenv(name.c_str(), value.c_str(), 1);
  if (chdir(folder.c_str()) != 0) _exit(125);
  if (has_interpreter) execl(script.c_str(), script.c_str(), nullptr);
  if (!has_interpreter) execl("/bin/sh", "sh", "-e", script.c_str(), nullptr);
  _exit(127);
}

std::optional<int> wait_until(pid_t id, Clock::time_point deadline) {
  int status = 0;
  while (waitpid(id, &status, WNOHANG) == 0) {
    if (Clock::now() >= deadline) return std::nullopt;
    usleep(kPollMicroseconds);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

CommandResult finish(const Process& process, const Command& command) {
  CommandResult result;
  auto code = wait_until(process.id, command.service ? Clock::now() : process.deadline);
  if (!code) {
    result.status = command.service ? Status::stopped : Status::timed_out;
    kill(-process.id, SIGTERM);
    code = wait_until(process.id, Clock::now() + kTimeToStop);
  }
  if (!code) {
    kill(-process.id, SIGKILL);
    code = wait_until(process.id, Clock::time_point::max());
  }
  result.exit_code = *code;
  result.out = read_file(process.script + ".out");
  result.err = read_file(process.script + ".err");
  result.cut = result.out.size() > command.max_output;
  return result;
}

}  // namespace

LocalShell::LocalShell() : folder_((fs::temp_directory_path() / "migrate-steps-XXXXXX").string()) {
  if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot make " + folder_);
  fs::create_directory(folder_ + "/bin");
  env_ = {{"HOME", folder_}, {"PATH", fmt::format("{}/bin:{}", folder_, machine_path())}};
}

LocalShell::~LocalShell() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::string LocalShell::write(std::string_view relative_path, std::string_view text) const {
  const auto path = fs::path(folder_) / relative_path;
  fs::create_directories(path.parent_path());
  fs::remove(path);  // it may be a link to one of the machine's tools
  std::ofstream(path, std::ios::binary) << text;
  return path.string();
}

void LocalShell::install(std::string_view tool, std::string_view script) const {
  const auto text = fmt::format("{}{}\n", script.starts_with("#!") ? "" : "#!/bin/sh\n", script);
  fs::permissions(write(fmt::format("bin/{}", tool), text), fs::perms::owner_all);
}

void LocalShell::keep_only(const std::vector<std::string>& tools) {
  const auto path = machine_path();
  for (const auto& tool : tools) {
    const auto link = fs::path(folder_) / "bin" / tool;
    for (const auto place : split(path, ':'))
      if (!fs::exists(link) && fs::exists(fs::path(place) / tool)) fs::create_symlink(fs::path(place) / tool, link);
    if (!fs::exists(link)) throw std::runtime_error(tool + " is not installed");
  }
  set_env("PATH", folder_ + "/bin");
}

void LocalShell::set_env(std::string name, std::string value) { env_.emplace_back(std::move(name), std::move(value)); }

std::vector<CommandResult> LocalShell::run_round(const std::vector<Command>& commands) {
  std::vector<Process> processes(commands.size());
  for (const bool services : {true, false}) {
    for (std::size_t i = 0; i < commands.size(); ++i) {
      const auto& command = commands[i];
      if (command.service != services) continue;
      const auto name = fmt::format(".commands/{}", ++started_);
      const auto script = write(name, command.script);
      fs::permissions(script, fs::perms::owner_all);
      for (const char* stream : {".out", ".err"}) write(name + stream, "");
      auto env = env_;
      env.emplace_back("MIGRATE_HOST", command.host);
      env.insert(env.end(), command.env.begin(), command.env.end());
      const pid_t id = fork();
      if (id < 0) throw std::runtime_error("cannot fork");
      if (id == 0) become(script, command.script.starts_with("#!"), folder_, env);
      setpgid(id, id);
      processes[i] = {id, script, Clock::now() + command.timeout.value_or(kLongestCommand)};
    }
  }
  std::vector<CommandResult> results(commands.size());
  for (const bool services : {false, true})
    for (std::size_t i = 0; i < commands.size(); ++i)
      if (commands[i].service == services) results[i] = finish(processes[i], commands[i]);
  return results;
}

RoundResponder LocalShell::rounds() {
  return [this](const std::vector<Command>& commands) { return run_round(commands); };
}

}  // namespace migrate::steps::test
