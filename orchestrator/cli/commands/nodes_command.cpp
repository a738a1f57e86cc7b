#include <map>

#include "base/json.hpp"
#include "base/text.hpp"
#include "inventory/load.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/command.hpp"
#include "orchestrator/cli/terminal/console.hpp"

namespace migrate::cli {
namespace {

using namespace app;

Inventory inventory_of(const Invocation& invocation) {
  if (!invocation.has("--inventory")) return load_files(invocation.folder).inventory;
  const std::string path = invocation.text("--inventory");
  Diagnostics diagnostics;
  std::vector<Diagnostic> notes;
  std::optional<Inventory> inventory = load_inventory(path, {}, diagnostics, &notes);
  for (const Diagnostic& note : notes) print_warning(in_one_line(note));
  if (!inventory)
    throw InvalidFiles(diagnostics, advice::command("migrate nodes all --inventory " + shell_quote(path)));
  return std::move(*inventory);
}

// Hosts with the same variables share one block.
void print_variables(const Inventory& inventory, const std::vector<std::string>& names) {
  std::vector<std::vector<std::string>> blocks;
  std::map<std::string, std::size_t> positions;
  for (const std::string& name : names) {
    const auto [position, fresh] = positions.emplace(to_json(inventory.find(name)->vars), blocks.size());
    if (fresh) blocks.emplace_back();
    blocks[position->second].push_back(name);
  }
  for (const std::vector<std::string>& block : blocks) {
    print_line(fold_nodes(block), Style::strong);
    for (const auto& [name, value] : inventory.find(block.front())->vars.entries()) {
      print_line("  " + name + ": " + (value.is_scalar() ? value.text() : to_json(value)));
    }
  }
}

Exit show_nodes(const Invocation& invocation) {
  const Inventory inventory = inventory_of(invocation);
  const std::vector<std::string> names =
      select_hosts(inventory, invocation.has("selector") ? invocation.text("selector") : "all");
  if (invocation.json) {
    Value::Map hosts;
    for (const std::string& name : names) hosts.emplace_back(name, inventory.find(name)->vars);
    print_json(Value::Map{{"hosts", std::move(hosts)}, {"node_set", fold_nodes(names)}});
  } else if (invocation.has("--vars")) {
    print_variables(inventory, names);
  } else {
    print_line(invocation.has("--expand") ? join(names, "\n") : fold_nodes(names));
  }
  return Exit::ok;
}

}  // namespace

Command nodes_command() {
  return {.name = "nodes",
          .summary = "Show the hosts that a selector names, as a node set",
          .arguments = {{"selector", "SELECTOR", "Groups, hosts and node sets; all unless given"},
                        {"--expand", "", "One name a line, in the inventory's order"},
                        {"--vars", "", "With their variables"},
                        {"--inventory", "FILE", "Read this inventory rather than the migration's"}},
          .examples = {"migrate nodes 'gpu:!gpu007'", "migrate nodes 'gpu[001-004]' --vars",
                       "migrate nodes --inventory /etc/slurm/slurm.conf"},
          .run = show_nodes};
}

}  // namespace migrate::cli
