#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "orchestrator/engine/log/obstacles.hpp"

namespace migrate::cli {

struct Argument {
  std::string name;   // "phase" is positional; "--fanout" is an option
  std::string value;  // "N"; empty for a flag. PHASE, STEP, FILE and DIR are completed by the shell
  std::string help;
  bool required = false;
  bool repeated = false;
  std::vector<std::string> choices;

  bool is_option() const { return name.starts_with('-'); }
  std::string long_name() const { return name.substr(name.rfind(',') + 1); }  // "--follow" of "-f,--follow"
};

// What was typed.
struct Invocation {
  std::string folder = ".";  // -C
  bool json = false;
  bool verbose = false;
  bool rehearsal = false;
  std::map<std::string, std::vector<std::string>, std::less<>> given;  // by Argument::name

  bool has(std::string_view name) const;
  std::string text(std::string_view name) const;  // empty when absent
  std::optional<std::string> optional_text(std::string_view name) const;
  std::vector<std::string> all(std::string_view name) const;
  int count(std::string_view name, int fallback) const;  // a whole number of at least 1
};

// commands/NAME_command.cpp defines `Command NAME_command()`. The file's name is enough to put it in all_commands().
struct Command {
  std::string name;  // "audit verify" is a subcommand
  std::string summary;
  std::vector<Argument> arguments;
  std::vector<std::string> examples;  // whole command lines
  Exit (*run)(const Invocation& invocation) = nullptr;
};

const std::vector<Command>& all_commands();

}  // namespace migrate::cli
