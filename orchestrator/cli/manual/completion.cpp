#include "orchestrator/cli/manual/completion.hpp"

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "orchestrator/cli/arguments.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::cli {
namespace {

const Command* command_named(const std::string& name) {
  const auto found = std::ranges::find(all_commands(), name, &Command::name);
  return found == all_commands().end() ? nullptr : &*found;
}

Names values_for(const Argument& argument, const Names& positionals, const Known& known) {
  const Runbook* runbook = known.runbook;
  Names values = argument.value == "ITEM" ? known.items() : argument.choices;
  for (const Phase& phase : runbook == nullptr ? std::vector<Phase>{} : runbook->phases) {
    const bool named = !positionals.empty() && (positionals.front() == phase.id || positionals.front() == phase.name);
    if (argument.value == "PHASE") values.push_back(phase.id);
    if (argument.value == "PHASE" && !phase.name.empty()) values.push_back(phase.name);
    if (argument.value == "PHASE" && !phase.wave.empty()) values.push_back(without_wave(phase.id));
    for (const Step& step : phase.steps) {
      if (argument.value == "STEP" && step.group) values.push_back(step.group->id);
      const bool manual = std::holds_alternative<ManualAction>(step.action);
      if (argument.value == "STEP" || (argument.value == "ID" && named && manual)) values.push_back(step.id);
    }
    if (argument.value != "ID" || !named || !phase.gate) continue;
    for (const Criterion& criterion : phase.gate->criteria) values.push_back(criterion.id);
  }
  if (argument.name == "--as" && runbook != nullptr) {
    for (const Person& person : runbook->people) values.push_back(person.name);
  }
  return values;
}

Names candidates(const Names& words, const Known& known) {
  const Command* command = nullptr;
  std::vector<Argument> arguments = common_arguments();
  Names positionals;
  for (std::size_t index = 0; index + 1 < words.size(); ++index) {
    const std::string& word = words[index];
    const auto option = std::ranges::find(arguments, word, &Argument::name);
    if (option != arguments.end() && option->is_option() && !option->value.empty()) {
      if (++index + 1 == words.size()) return values_for(*option, positionals, known);
    } else if (const Command* deeper = command_named(command == nullptr ? word : command->name + " " + word)) {
      command = deeper;
      arguments = common_arguments();
      append(arguments, command->arguments);
    } else if (!word.starts_with('-')) {
      positionals.push_back(word);
    }
  }
  Names found;
  std::size_t position = 0;
  for (const Argument& argument : arguments) {
    if (argument.is_option() && words.back().starts_with('-')) found.push_back(argument.long_name());
    if (argument.is_option() || position++ != positionals.size()) continue;
    for (const auto& value : values_for(argument, positionals, known)) found.push_back(value);
  }
  const std::string prefix = command == nullptr ? "" : command->name + " ";
  for (const Command& other : all_commands()) {
    const bool is_child = other.name.starts_with(prefix) && other.name.find(' ', prefix.size()) == std::string::npos;
    if (is_child) found.push_back(other.name.substr(prefix.size()));
  }
  return found;
}

}  // namespace

Names completions(const Names& words, const Known& known) {
  Names found = candidates(words, known);
  std::set<std::string> seen;
  std::erase_if(found, [&](const std::string& candidate) {
    return !candidate.starts_with(words.back()) || !seen.insert(candidate).second;
  });
  return found;
}

}  // namespace migrate::cli
