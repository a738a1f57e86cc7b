#include <fmt/core.h>

#include <filesystem>

#include "base/text.hpp"
#include "orchestrator/app/unpack.hpp"
#include "orchestrator/cli/command.hpp"
#include "orchestrator/cli/terminal/console.hpp"

namespace migrate::cli {
namespace {

namespace fs = std::filesystem;

Exit init(const Invocation& invocation) {
  const fs::path folder = (fs::path(invocation.folder) / invocation.text("folder") / "").lexically_normal();
  if (invocation.has("--group")) {
    const auto error = app::make_team_folder(folder, invocation.text("--group"));
    if (error) throw Failure(Exit::usage, error->message, advice::command("id"));
  }
  const auto written = app::unpack_shipped("gpu-colo/", folder);
  if (!written) throw Failure(Exit::usage, written.error().message, advice::command("migrate init NEW-FOLDER"));
  const std::string next = folder == "./" || folder == "."
                               ? "migrate validate"
                               : fmt::format("migrate -C {} validate", shell_quote(folder.string()));
  if (invocation.json) {
    print_json(Value()
                   .set("folder", folder.string())
                   .set("files", Value::list_of(*written))
                   .set("next", Value::list_of({next})));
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
  return {
      .name = "init",
      .summary = "Write the shipped cloud-to-colocation runbook into a folder",
      .arguments = {{.name = "folder", .value = "DIR", .help = "Where to write it; nothing is ever overwritten"},
                    {.name = "--group", .value = "GROUP", .help = "Share it with the operators in this Unix group"}},
      .examples = {"migrate init toronto-move", "migrate init /srv/toronto-move --group ops"},
      .run = init};
}

}  // namespace migrate::cli
