#include "orchestrator/cli/load.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <memory>

#include "orchestrator/cli/console.hpp"
#include "runbooks/syntax/text.hpp"

namespace migrate::cli {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void fail_on(std::string_view verb, const std::string& path) {
  throw Failure(Exit::usage, fmt::format("cannot {} {}: {}", verb, path, std::strerror(errno)),
                "ls -ld " + shell_quote(path));
}

}  // namespace

Migration load(const Invocation& invocation) {
  if (access((invocation.folder + "/migration.yaml").c_str(), F_OK) != 0) {
    throw Failure(Exit::usage,
                  fmt::format("there is no migration.yaml in {}; name the migration's folder with -C, or start one",
                              invocation.folder == "." ? "this folder" : invocation.folder),
                  "migrate init");
  }
  Diagnostics diagnostics;
  auto migration = load_migration(invocation.folder, diagnostics);
  if (!migration) reject_files(invocation, diagnostics, "migrate validate");
  return std::move(*migration);
}

void reject_files(const Invocation& invocation, const Diagnostics& diagnostics, const std::string& next) {
  std::vector<Obstacle> obstacles;
  for (const Diagnostic& diagnostic : diagnostics.errors()) {
    const std::string text(trim(render(diagnostic)));
    if (invocation.json) {
      obstacles.push_back({Exit::usage, text, next});
    } else {
      std::fputs((printable(text) + "\n").c_str(), stderr);
    }
  }
  if (obstacles.empty()) {
    obstacles.push_back(
        {Exit::usage, count_of(diagnostics.errors().size(), "error") + "; nothing was run or written", next});
  }
  throw Failure(obstacles);
}

const Phase& find_phase(const Runbook& runbook, const std::string& id_or_name) {
  std::vector<std::string> names;
  for (const Phase& phase : runbook.phases) {
    if (phase.id == id_or_name || (!phase.name.empty() && phase.name == id_or_name)) return phase;
    names.push_back(phase.id);
    if (!phase.name.empty()) names.push_back(phase.name);
  }
  throw Failure(Exit::usage, fmt::format("there is no phase '{}'.{}", id_or_name, did_you_mean(id_or_name, names)),
                "migrate status");
}

const Step& find_step(const Runbook& runbook, const std::string& id) {
  std::vector<std::string> ids;
  for (const Phase& phase : runbook.phases) {
    for (const Step& step : phase.steps) {
      if (step.id == id) return step;
      ids.push_back(step.id);
    }
  }
  throw Failure(Exit::usage, fmt::format("there is no step '{}'.{}", id, did_you_mean(id, ids)), "migrate plan");
}

std::vector<std::string> select_hosts(const Inventory& inventory, const std::string& selector) {
  const auto hosts = inventory.select(selector);
  if (!hosts) throw Failure(Exit::usage, hosts.error().message, "migrate nodes all");
  std::vector<std::string> names;
  for (const Host* host : *hosts) names.push_back(host->name);
  return names;
}

std::string read_file(const std::string& path) {
  const File file(path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe"));
  if (!file) fail_on("read", path);
  std::string bytes;
  std::array<char, 65536> buffer{};
  while (const std::size_t size = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    bytes.append(buffer.data(), size);
  }
  if (std::ferror(file.get()) != 0) fail_on("read", path);
  return bytes;
}

void write_file(const std::string& path, std::string_view bytes) {
  struct stat existing{};
  // A device, pipe or link is written through, not replaced.
  const bool in_place = lstat(path.c_str(), &existing) == 0 && !S_ISREG(existing.st_mode);
  const std::string draft = in_place ? path : fmt::format("{}.{}.tmp", path, getpid());
  const File file(std::fopen(draft.c_str(), "wbe"));
  if (file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() && std::fflush(file.get()) == 0 &&
      (in_place || std::rename(draft.c_str(), path.c_str()) == 0)) {
    return;
  }
  const int cause = errno;
  if (!in_place) unlink(draft.c_str());
  errno = cause;
  fail_on("write", path);
}

}  // namespace migrate::cli
