#include "orchestrator/cli/arguments.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "orchestrator/cli/tasks.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "version.hpp"

namespace migrate::cli {
namespace {

constexpr const char* kAbout = "Moves a GPU cluster by running a gated, phased runbook over SSH.";
constexpr const char* kFooter =
    "Start with `migrate init`, or watch a whole migration with `migrate demo`.\n"
    "`migrate COMMAND --help` shows a command's options and examples.";

void declare(CLI::App& app, const Argument& argument, Invocation& invocation) {
  const std::string name = argument.long_name();
  if (argument.value.empty()) {
    app.add_flag_callback(argument.name, [&invocation, name] { invocation.given[name] = {}; }, argument.help);
    return;
  }
  const auto keep = [&invocation, name](const CLI::results_t& values) {
    invocation.given[name] = values;
    return true;
  };
  CLI::Option* option = app.add_option(argument.name, keep, argument.help);
  option->type_name(argument.value)->required(argument.required);
  if (argument.repeated && argument.is_option()) option->take_all();
  if (argument.repeated && !argument.is_option()) option->expected(1, -1)->allow_extra_args();
  if (!argument.choices.empty()) option->check(CLI::IsMember(argument.choices));
}

std::string examples_of(const Command& command) {
  std::string text = "Examples:";
  for (const auto& example : command.examples) text += "\n  " + example;
  return text;
}

// Lists the program's commands by task. A command's own help is left as it is.
class HelpByTask : public CLI::Formatter {
 public:
  std::string make_subcommands(const CLI::App* app, CLI::AppFormatMode mode) const override {
    if (app->get_parent() != nullptr) return Formatter::make_subcommands(app, mode);
    std::string text;
    for (const Task& task : all_tasks()) {
      text += fmt::format("\n{}:\n", task.title);
      for (const Command* command : task.commands) text += fmt::format("  {:15}{}\n", command->name, command->summary);
    }
    return text;
  }
};

// What the first word that nothing took may have been meant as.
std::string describe_extra(const std::string& word, const Command* command) {
  std::vector<std::string> candidates;
  const std::string prefix = command == nullptr ? "" : command->name + " ";
  for (const Command& other : all_commands()) {
    if (other.name.starts_with(prefix)) candidates.push_back(other.name.substr(prefix.size()));
  }
  for (const Argument& argument : common_arguments()) candidates.push_back(argument.name);
  if (command != nullptr) {
    for (const Argument& argument : command->arguments) candidates.push_back(argument.name);
  }
  const char* what = word.starts_with('-') ? "option" : command == nullptr ? "command" : "argument";
  return fmt::format("unknown {} '{}'.{}", what, word, did_you_mean(word, candidates));
}

}  // namespace

const std::vector<Argument>& common_arguments() {
  static const std::vector<Argument> arguments{
      {"-C", "DIR", "The migration's folder (default: the current one)"},
      {"--json", "", "Answer in JSON"},
      {"--rehearsal", "", "Use the rehearsal's own state and host claims"},
      {"-v,--verbose", "", "Show the diagnostic log"},
  };
  return arguments;
}

const Command* parse_arguments(const std::vector<std::string>& words, Invocation& invocation) {
  CLI::App app(kAbout, "migrate");
  app.set_version_flag("--version", "migrate " MIGRATE_VERSION);
  app.require_subcommand(0, 1)->fallthrough()->footer(kFooter);
  app.formatter(std::make_shared<HelpByTask>());
  app.get_formatter()->column_width(26);
  for (const Argument& argument : common_arguments()) declare(app, argument, invocation);

  std::vector<std::pair<const Command*, CLI::App*>> declared;
  for (const Command& command : all_commands()) {
    const auto path = split(command.name, ' ');
    CLI::App* parent = path.size() == 1 ? &app : app.get_subcommand(std::string(path.front()));
    CLI::App* sub = parent->add_subcommand(std::string(path.back()), command.summary);
    sub->footer(examples_of(command));
    for (const Argument& argument : command.arguments) declare(*sub, argument, invocation);
    declared.emplace_back(&command, sub);
  }
  const auto chosen = [&] {
    const Command* deepest = nullptr;
    for (const auto& [command, sub] : declared) deepest = sub->parsed() ? command : deepest;
    return deepest;
  };

  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::Success& success) {
    app.exit(success);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    invocation.json = has(words, "--json");
    const auto extras = app.remaining(true);
    throw Failure(Exit::usage, extras.empty() ? error.what() : describe_extra(extras.front(), chosen()),
                  advice::command(fmt::format("migrate {}--help", chosen() == nullptr ? "" : chosen()->name + " ")));
  }
  invocation.json = invocation.has("--json");
  invocation.verbose = invocation.has("--verbose");
  invocation.rehearsal = invocation.has("--rehearsal");
  if (invocation.has("-C")) invocation.folder = invocation.text("-C");
  if (chosen() == nullptr) {
    if (!invocation.json) print(app.help());
    throw Failure(Exit::usage, "no command was given", advice::status());
  }
  return chosen();
}

}  // namespace migrate::cli
