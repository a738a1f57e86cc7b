#include "orchestrator/cli/quarantine_arguments.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/cli/terminal/console.hpp"

namespace migrate::cli {

std::vector<Argument> quarantine_arguments() {
  std::vector<Argument> arguments = membership_arguments();
  append(arguments,
         {{"--slurm", "HOST", "Where to run scontrol or kubectl (default: the host of the runbook's `ready` step)"},
          {"--sudo", "", "Use sudo -n, even where the runbook's steps do not"},
          {"--no-slurm", "", "These hosts are in no Slurm cluster"}});
  return arguments;
}

app::SchedulerChoice scheduler_choice(const Invocation& invocation) {
  return {invocation.optional_text("--slurm"), invocation.has("--sudo"), invocation.has("--no-slurm")};
}

Names quarantine_hosts(const Invocation& invocation, const app::Workspace& workspace) {
  Names hosts = app::select_hosts(workspace.plan().inventory(), invocation.text("hosts"));
  if (hosts.empty() || has(hosts, kLocalHost))
    throw Failure(Exit::usage, "name one node or more, and not the controller", advice::nodes("all"));
  if (invocation.rehearsal)
    throw Failure(Exit::usage, "a rehearsal changes nothing in the scheduler; use exclude and include there",
                  advice::exclude(hosts));
  return hosts;
}

Advice same_again(const Invocation& invocation, const std::string& command, const Names& hosts) {
  std::string line = fmt::format("migrate {} {}", command, shell_quote(fold_nodes(hosts)));
  for (const char* option : {"--phase", "--slurm", "--as", "--key"})
    if (invocation.has(option)) line += fmt::format(" {} {}", option, shell_quote(invocation.text(option)));
  for (const char* flag : {"--sudo", "--no-slurm"})
    if (invocation.has(flag)) line += fmt::format(" {}", flag);
  return advice::command(line + " --reason WHY");
}

Value show_node_states(const Invocation& invocation, const app::NodeStates& states) {
  Value::Map json;
  for (const auto& [node, found] : states) {
    json.emplace_back(node, found.state);
    if (!invocation.json) print_wrapped(fmt::format("in {}, {} is {}", found.scheduler, node, found.state), 0);
  }
  return json;
}

}  // namespace migrate::cli
