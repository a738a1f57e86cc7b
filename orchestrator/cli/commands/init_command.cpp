#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "orchestrator/cli/command.hpp"
#include "orchestrator/cli/console.hpp"
#include "runbooks/shipped.hpp"
#include "runbooks/syntax/files.hpp"
#include "runbooks/syntax/text.hpp"

namespace migrate::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRunbook = "gpu-colo/";

std::vector<ShippedFile> runbook_files() {
  std::vector<ShippedFile> files;
  for (const ShippedFile& file : shipped_files()) {
    if (file.path.starts_with(kRunbook)) files.push_back({file.path.substr(kRunbook.size()), file.text});
  }
  return files;
}

void refuse_to_overwrite(const fs::path& folder, const std::vector<ShippedFile>& files) {
  for (const ShippedFile& file : files) {
    std::error_code unreadable;  // writing will report it
    if (!fs::exists(fs::symlink_status(folder / file.path, unreadable))) continue;
    throw Failure(Exit::usage, fmt::format("{} already exists, so nothing was written", (folder / file.path).string()),
                  "migrate init NEW-FOLDER");
  }
}

void write_new(const fs::path& path, std::string_view text) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (!error) {
    const File file(std::fopen(path.c_str(), "wx"));
    if (file && std::fwrite(text.data(), 1, text.size(), file.get()) == text.size() && std::fflush(file.get()) == 0)
      return;
    error.assign(errno, std::generic_category());
  }
  throw Failure(Exit::usage, fmt::format("cannot write {}: {}", path.string(), error.message()),
                "migrate init NEW-FOLDER");
}

Exit init(const Invocation& invocation) {
  const fs::path folder = (fs::path(invocation.folder) / invocation.text("folder") / "").lexically_normal();
  const std::vector<ShippedFile> files = runbook_files();
  refuse_to_overwrite(folder, files);
  Value written = Value::List{};
  for (const ShippedFile& file : files) {
    write_new(folder / file.path, file.text);
    written.push(file.path);
  }
  const std::string next = folder == "./" || folder == "."
                               ? "migrate validate"
                               : fmt::format("migrate -C {} validate", shell_quote(folder.string()));
  if (invocation.json) {
    print_json(Value().set("folder", folder.string()).set("files", written).set("next", Value::list_of({next})));
    return Exit::ok;
  }
  print_line(fmt::format("Wrote the cloud-to-colocation runbook into {}. Fill in:", folder.string()));
  print_line(
      "  inventory.ini   the hosts of both clusters\n"
      "  people.yaml     who takes part\n"
      "  owners.yaml     who owns each of the eight layers\n"
      "  site.yaml       the jobs, paths and fabric; defaults.yaml lists all that it may set\n"
      "  cables.csv      the InfiniBand cable plan");
  print_line("Next: " + next);
  return Exit::ok;
}

}  // namespace

Command init_command() {
  return {.name = "init",
          .summary = "Write the shipped cloud-to-colocation runbook into a folder",
          .arguments = {{.name = "folder", .value = "DIR", .help = "Where to write it; nothing is ever overwritten"}},
          .examples = {"migrate init toronto-move"},
          .run = init};
}

}  // namespace migrate::cli
