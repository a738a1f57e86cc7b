#include "orchestrator/cli/tasks.hpp"

#include <array>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace migrate::cli {
namespace {

struct Heading {
  std::string_view title;
  std::string_view commands;
};

// `migrate --help` and the man page follow this table, and docs/commands.md has the same headings.
constexpr std::array kHeadings{
    Heading{"Set up", "init discover validate doctor plan demo"},
    Heading{"Run", "run resume check exec"},
    Heading{"See where things stand", "status serve gate logs report owners"},
    Heading{"Sign off", "attest approve reject waive"},
    Heading{"Recover from a failure", "abort resolve redo leave rollback amend"},
    Heading{"Set hosts aside", "quarantine reinstate exclude include"},
    Heading{"Audit and finish", "audit repeat clean"},
    Heading{"Look things up", "nodes steps parse cost schema man completion"},
};

std::vector<Task> group_commands() {
  std::vector<Task> tasks;
  std::vector<const Command*> placed;
  for (const Heading& heading : kHeadings) {
    Task task{std::string(heading.title)};
    for (const std::string_view name : split_words(heading.commands)) {
      for (const Command& command : all_commands()) {
        if (split(command.name, ' ').front() == name) task.commands.push_back(&command);
      }
    }
    append(placed, task.commands);
    tasks.push_back(std::move(task));
  }
  Task other{"Other"};
  for (const Command& command : all_commands()) {
    if (!has(placed, &command)) other.commands.push_back(&command);
  }
  if (!other.commands.empty()) tasks.push_back(std::move(other));
  return tasks;
}

}  // namespace

const std::vector<Task>& all_tasks() {
  static const std::vector<Task> tasks = group_commands();
  return tasks;
}

}  // namespace migrate::cli
