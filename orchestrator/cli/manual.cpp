#include "orchestrator/cli/manual.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "orchestrator/cli/arguments.hpp"
#include "runbooks/syntax/text.hpp"
#include "version.hpp"

namespace migrate::cli {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kManClosing = R"(.SH EXIT STATUS
.TP
.B 0
Done; for run, the gate passed.
.TP
.B 1
A step failed, or a host was unreachable.
.TP
.B 2
Bad usage, or an invalid file.
.TP
.B 3
Blocked or refused.
.TP
.B 4
An outcome is unknown and needs a person.
.TP
.B 5
The state is in use, damaged, or cannot be written.
.TP
.B 6
All is well so far; it waits for an attestation, an approval or an age.
.TP
.B 130
Interrupted; remote commands go on, and run attaches to them again.
.SH FILES
.TP
.I migration.yaml
The runbook.
.TP
.I .migrate/state.db
The audit log, which is the state.
.SH SEE ALSO
The manual in /usr/share/doc/migrate/docs, and
.BR ssh_config (5).
)";

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    escaped += letter == '\\'   ? "\\e"
               : letter == '-'  ? "\\-"
               : letter == '\'' ? "\\(aq"
               : letter == '`'  ? ""
                                : std::string(1, letter);
  }
  return escaped;
}

bool is_option(const Argument& argument) { return argument.name.starts_with('-'); }

std::string man_entries(const std::vector<Argument>& arguments) {
  std::string text;
  for (const Argument& argument : arguments) {
    text +=
        fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", is_option(argument) ? roff(argument.name) : "", argument.value,
                    roff(argument.help + (argument.required && is_option(argument) ? " (required)" : "")));
  }
  return text;
}

const Command* command_named(const std::string& name) {
  const auto found = std::ranges::find(all_commands(), name, &Command::name);
  return found == all_commands().end() ? nullptr : &*found;
}

Words values_for(const Argument& argument, const Words& positionals, const Runbook* runbook) {
  Words values = argument.choices;
  for (const Phase& phase : runbook == nullptr ? std::vector<Phase>{} : runbook->phases) {
    const bool named = !positionals.empty() && (positionals.front() == phase.id || positionals.front() == phase.name);
    if (argument.value == "PHASE") values.push_back(phase.id);
    if (argument.value == "PHASE" && !phase.name.empty()) values.push_back(phase.name);
    for (const Step& step : phase.steps) {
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

Words candidates(const Words& words, const Runbook* runbook) {
  const Command* command = nullptr;
  std::vector<Argument> arguments = common_arguments();
  Words positionals;
  for (std::size_t index = 0; index + 1 < words.size(); ++index) {
    const std::string& word = words[index];
    const auto option = std::ranges::find(arguments, word, &Argument::name);
    if (option != arguments.end() && is_option(*option) && !option->value.empty()) {
      if (++index + 1 == words.size()) return values_for(*option, positionals, runbook);
    } else if (const Command* deeper = command_named(command == nullptr ? word : command->name + " " + word)) {
      command = deeper;
      arguments = common_arguments();
      arguments.insert(arguments.end(), command->arguments.begin(), command->arguments.end());
    } else if (!word.starts_with('-')) {
      positionals.push_back(word);
    }
  }
  Words found;
  std::size_t position = 0;
  for (const Argument& argument : arguments) {
    if (is_option(argument) && words.back().starts_with('-'))
      found.push_back(argument.name.substr(argument.name.rfind(',') + 1));
    if (is_option(argument) || position++ != positionals.size()) continue;
    for (const auto& value : values_for(argument, positionals, runbook)) found.push_back(value);
  }
  const std::string prefix = command == nullptr ? "" : command->name + " ";
  for (const Command& other : all_commands()) {
    const bool is_child = other.name.starts_with(prefix) && other.name.find(' ', prefix.size()) == std::string::npos;
    if (is_child) found.push_back(other.name.substr(prefix.size()));
  }
  return found;
}

}  // namespace

std::string man_page() {
  std::string page =
      ".TH MIGRATE 1 \"\" \"migrate " MIGRATE_VERSION
      "\" \"User Commands\"\n.SH NAME\nmigrate \\- run a gated, phased migration runbook over SSH\n"
      ".SH SYNOPSIS\n.B migrate\n[\\fB\\-C\\fR \\fIDIR\\fR] \\fICOMMAND\\fR [\\fIARGUMENTS\\fR]\n.SH OPTIONS\n" +
      man_entries(common_arguments()) + ".SH COMMANDS\n";
  for (const Command& command : all_commands()) {
    page +=
        fmt::format(".SS {}\n{}.\n{}.PP\n.nf\n", command.name, roff(command.summary), man_entries(command.arguments));
    for (const auto& example : command.examples) page += roff(example) + "\n";
    page += ".fi\n";
  }
  return page + std::string(kManClosing);
}

Words completions(const Words& words, const Runbook* runbook) {
  Words found = candidates(words, runbook);
  std::erase_if(found, [&](const std::string& candidate) { return !candidate.starts_with(words.back()); });
  return found;
}

}  // namespace migrate::cli
