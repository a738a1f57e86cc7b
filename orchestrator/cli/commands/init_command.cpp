#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "orchestrator/app/unpack.hpp"
#include "orchestrator/cli/command.hpp"
#include "orchestrator/cli/terminal/console.hpp"

namespace migrate::cli {
namespace {

namespace fs = std::filesystem;

struct Shipped {
  std::string name;
  std::string title;
  Names parts;
  std::string to_fill_in;
  bool can_be_drafted = false;
};

const std::vector<Shipped> kRunbooks{
    {"gpu-colo",
     "cloud-to-colocation",
     {"gpu-colo/"},
     "  inventory.ini   the hosts of both clusters\n"
     "  people.yaml     who takes part\n"
     "  owners.yaml     who owns each of the eight layers\n"
     "  site.yaml       the jobs, waves, paths and fabric; defaults.yaml lists all that it may set\n"
     "  cables.csv      the InfiniBand cable plan",
     true},
    {"gpu-patch",
     "rolling upgrade",
     {"gpu-patch/", "gpu-colo/profiles/"},
     "  inventory.ini   the login host and the GPU nodes\n"
     "  people.yaml     who takes part\n"
     "  owners.yaml     who owns each layer\n"
     "  site.yaml       the patch and the versions wanted; defaults.yaml lists all that it may set"}};

const Shipped& chosen_runbook(const Invocation& invocation) {
  if (!invocation.has("--runbook")) return kRunbooks.front();
  const auto found = std::ranges::find(kRunbooks, invocation.text("--runbook"), &Shipped::name);
  if (found != kRunbooks.end()) return *found;
  throw Failure(Exit::usage,
                fmt::format("there is no shipped runbook '{}'; they are {}", invocation.text("--runbook"),
                            join(names_of(kRunbooks), " and ")),
                advice::command("migrate init --help"));
}

Exit init(const Invocation& invocation) {
  const Shipped& runbook = chosen_runbook(invocation);
  const fs::path folder = (fs::path(invocation.folder) / invocation.text("folder") / "").lexically_normal();
  if (invocation.has("--group")) {
    const auto error = app::make_team_folder(folder, invocation.text("--group"));
    if (error) throw Failure(Exit::usage, error->message, advice::command("id"));
  }
  const auto written = app::unpack_shipped(runbook.parts, folder);
  if (!written) throw Failure(Exit::usage, written.error().message, advice::command("migrate init NEW-FOLDER"));
  const std::string program =
      folder == "./" || folder == "." ? "migrate" : fmt::format("migrate -C {}", shell_quote(folder.string()));
  const std::string next = program + " validate";
  if (invocation.json) {
    print_json(Value()
                   .set("folder", folder.string())
                   .set("files", Value::list_of(*written))
                   .set("next", Value::list_of({next})));
    return Exit::ok;
  }
  print_line(fmt::format("Wrote the {} runbook into {}. Fill in:", runbook.title, folder.string()));
  print_line(runbook.to_fill_in);
  if (runbook.can_be_drafted)
    print_line(fmt::format("To have most of that drafted from your clusters: {} discover CLOUD-LOGIN LOGIN", program));
  print_line("Next: " + next);
  return Exit::ok;
}

}  // namespace

Command init_command() {
  return {
      .name = "init",
      .summary = "Write a shipped runbook into a folder: by default the move from cloud to colocation",
      .arguments = {{.name = "folder", .value = "DIR", .help = "Where to write it; nothing is ever overwritten"},
                    {.name = "--runbook",
                     .value = "NAME",
                     .help = "gpu-colo, or gpu-patch for rolling driver and firmware upgrades"},
                    {.name = "--group", .value = "GROUP", .help = "Share it with the operators in this Unix group"}},
      .examples = {"migrate init toronto-move", "migrate init /srv/toronto-move --group ops",
                   "migrate init patching --runbook gpu-patch"},
      .run = init};
}

}  // namespace migrate::cli
