#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/lists.hpp"
#include "runbooks/model/effect.hpp"
#include "steps/framework/measurement.hpp"
#include "steps/framework/params.hpp"

namespace migrate::steps {

using Variables = std::vector<std::pair<std::string, std::string>>;

struct Command {
  std::string key;   // stable, and unique on its host within one attempt of the step
  std::string host;  // any inventory host
  Effect effect = Effect::read;
  std::string script;               // embedded text: `sh -e`, or the interpreter of its #! line
  Variables env;                    // the only way in for values; the step's own `env` is added
  bool service = false;             // started before the rest of its round, and stopped after it
  std::optional<Duration> timeout;  // at most the step's
  std::uint64_t max_output = std::uint64_t{8} << 20;
};

// A shell's exit codes for a program that it cannot start.
inline constexpr int kNotExecutable = 126;
inline constexpr int kNotFound = 127;

struct CommandResult {
  enum class Status {
    exited,
    timed_out,
    stopped,      // a service at the end of its round, or anything ended by `abort`
    unreachable,  // provably never started
    unknown,
  };
  Status status = Status::exited;
  int exit_code = 0;
  std::string out;
  std::string err;
  bool cut = false;    // `out` lost its middle and must not be judged
  std::string reason;  // for unreachable and unknown
  Time ended;

  bool ok() const { return status == Status::exited && exit_code == 0 && !cut; }
};

// The results of the rounds and waits that have ended.
class Results {
 public:
  void add(const std::string& host, const std::string& key, CommandResult result);
  const CommandResult* find(std::string_view host, std::string_view key) const;  // null until its round has ended
  bool waited(std::string_view key) const { return find("", key) != nullptr; }
  bool empty() const { return results_.empty(); }

 private:
  std::map<std::string, CommandResult, std::less<>> results_;
};

// Commands that run side by side. None may already have a result.
struct Round {
  std::vector<Command> commands;
};

struct Wait {
  std::string key;
  Duration duration{0};
};

// A file for the operator, such as a cable plan.
struct Artifact {
  std::string name;
  std::string text;
};

// A measurement without a unit or direction takes its metric's declared one.
struct Done {
  std::vector<Measurement> measurements;
  std::vector<Finding> findings;
  std::vector<Artifact> artifacts;
};

using Next = std::variant<Round, Wait, Done>;

struct Context {
  const Params& params;
  const HostList& hosts;
  const Results& results;
  Time started;  // of this attempt, by the controller's clock
  // Only for `undo`: what each attempt since the last undo saw, oldest first. An attempt may have stopped anywhere.
  const std::vector<Results>* forward = nullptr;
  // Only for a soak: what the step's hosts that have passed, and are not in this attempt, measured.
  const std::vector<Measurement>* standing = nullptr;
  std::size_t excluded_nodes = 0;  // the hosts that exclusions took out of its `hosts` parameters
};

enum class Scope {
  each_host,  // hosts are independent: `next` sees one, and only those that failed are tried again
  all_hosts,  // `next` sees them all
};

struct Kind {
  std::string name;
  std::string summary;
  Effect effect = Effect::read;
  Scope scope = Scope::all_hosts;
  std::vector<ParamSpec> params;
  std::vector<MetricSpec> metrics;
  std::string tested_against;  // the real tool, real captured output, or only the documented format

  // Pure: the same context always gives the same answer, so that a resumed run finds its place again.
  Next (*next)(const Context& context) = nullptr;
  Next (*undo)(const Context& context) = nullptr;
  // What the types alone cannot check, so that `validate` finds it before anything runs.
  std::optional<Error> (*check)(const Params& params) = nullptr;
  // The programs that the step runs on its hosts, for `doctor` to look for.
  Names (*programs)(const Params& params) = nullptr;
  // The same for the hosts that one of its `hosts` parameters names. "a|b" means that either program will do.
  Names (*programs_at)(const Params& params, std::string_view parameter) = nullptr;
  // Makes a read of all hosts a soak, and gives the `timeout` that it needs. A soak takes hours, so it starts on all
  // its hosts at once whatever the fan-out, outlasts the controller's network, and lets a late host catch up alone.
  Duration (*soak_time)(const Params& params) = nullptr;
};

// Why a command's output cannot be trusted ("sminfo is not installed", "timed out"), or nothing when it is ok().
std::optional<std::string> trouble_with(const CommandResult& result, std::string_view tool);

}  // namespace migrate::steps
