#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "steps/framework/kind.hpp"

namespace migrate::steps::test {

using Responder = std::function<CommandResult(const Command&)>;
using RoundResponder = std::function<std::vector<CommandResult>(const std::vector<Command>&)>;

CommandResult printed(std::string out, int exit_code = 0, std::string err = "");
// What a sectioned() script prints when its sections end like this.
using NamedResults = std::vector<std::pair<std::string, CommandResult>>;
CommandResult printed_sections(const NamedResults& sections);
std::string env_of(const Command& command, std::string_view name);  // empty when unset

// One use of a kind. A `hosts` parameter selects by comma-separated group names and node sets; any name is a host.
struct Trial {
  std::string kind;
  std::string with = "{}";                    // JSON; a `file` parameter holds the file's text
  std::string hosts = "gpu01";                // the step's own, as a selector
  std::map<std::string, std::string> groups;  // name to selector
  std::map<std::string, std::string> vars;    // host name to a JSON map
  // Waits take no time, and only move the clock behind CommandResult::ended, unless this spends some.
  std::function<void(const Wait&)> on_wait;
};

struct Outcome {
  Done done;
  std::vector<Command> commands;  // in the order asked
  std::vector<Wait> waits;
  std::size_t rounds = 0;
  Results results;

  bool passed() const;  // no error finding
  // One "HOST: MESSAGE -> REMEDY" a line.
  std::string findings(Severity severity) const;
  std::string errors() const { return findings(Severity::error); }
  // Missing when there is no such measurement. An empty subject takes the metric's first.
  Reading value(std::string_view metric, std::string_view subject = "") const;
};

// Why `validate` would refuse the trial's parameters; empty when it would not.
std::string refusal_of(const Trial& trial);

// Runs the kind to its end; an each_host kind once for each host. The test fails when a key repeats, a round is
// empty, a read-only kind changes something, `next` answers one context in two ways, a metric is not declared, or an
// error has no remedy. Throws when the parameters are refused.
Outcome drive(const Trial& trial, const Responder& respond);
Outcome drive_rounds(const Trial& trial, const RoundResponder& respond);
Outcome drive_undo(const Trial& trial, const std::vector<Results>& forward, const RoundResponder& respond);
RoundResponder one_by_one(Responder respond);

}  // namespace migrate::steps::test
