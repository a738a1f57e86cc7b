#include "tests/steps/support/drive.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <stdexcept>

#include "base/json.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/framework/catalog.hpp"

namespace migrate::steps::test {
namespace {

constexpr int kMostTurns = 10000;
constexpr Time kStart{std::chrono::seconds(1'800'000'000)};

template <typename T>
T or_throw(Result<T> result) {
  if (!result) throw std::invalid_argument(result.error().message);
  return std::move(*result);
}

const Kind& kind_of(const Trial& trial) {
  const auto* kind = find_kind(trial.kind);
  if (kind == nullptr) throw std::invalid_argument("there is no kind " + trial.kind);
  return *kind;
}

// Makes hosts as selectors name them.
class Cluster {
 public:
  explicit Cluster(const Trial& trial) : trial_(trial) {}

  Result<HostList> select(std::string_view selector) {
    const auto names = expand_nodes(selector);
    if (!names) return names.error();
    HostList selected;
    for (const auto& name : *names) {
      const auto group = trial_.groups.find(name);
      const auto hosts = group == trial_.groups.end() ? HostList{&host(name)} : or_throw(select(group->second));
      selected.insert(selected.end(), hosts.begin(), hosts.end());
    }
    return selected;
  }

  Result<Params> bind(const Kind& kind) {
    auto params = Params::bind(kind.params, or_throw(parse_json(trial_.with)),
                               [this](std::string_view selector) { return select(selector); });
    if (!params || kind.check == nullptr) return params;
    if (auto error = kind.check(*params)) return *error;
    return params;
  }

 private:
  const Host& host(const std::string& name) {
    const auto vars = trial_.vars.find(name);
    const auto json = vars == trial_.vars.end() ? "{}" : vars->second;
    return hosts_.try_emplace(name, Host{name, or_throw(parse_json(json))}).first->second;
  }

  const Trial& trial_;
  std::map<std::string, Host> hosts_;
};

bool same_command(const Command& a, const Command& b) {
  return a.key == b.key && a.host == b.host && a.effect == b.effect && a.script == b.script && a.env == b.env &&
         a.service == b.service && a.timeout == b.timeout;
}

bool same_answer(const Next& a, const Next& b) {
  if (a.index() != b.index()) return false;
  if (const auto* round = std::get_if<Round>(&a))
    return std::ranges::equal(round->commands, std::get<Round>(b).commands, same_command);
  if (const auto* wait = std::get_if<Wait>(&a))
    return wait->key == std::get<Wait>(b).key && wait->duration == std::get<Wait>(b).duration;
  return std::get<Done>(a).measurements == std::get<Done>(b).measurements &&
         std::get<Done>(a).findings == std::get<Done>(b).findings;
}

// One attempt of a kind on some hosts.
struct Attempt {
  const Trial& trial;
  const Kind& kind;
  const RoundResponder& respond;
  Outcome& outcome;
  Results results;
  Time now = kStart;

  void record(const std::string& host, const std::string& key, CommandResult result) {
    if (results.find(host, key) != nullptr) throw std::logic_error(fmt::format("key {} repeats on {}", key, host));
    if (result.ended == Time{}) result.ended = now;
    results.add(host, key, result);
    outcome.results.add(host, key, std::move(result));
  }

  void take(const Round& round) {
    if (round.commands.empty()) throw std::logic_error(kind.name + " asked for an empty round");
    const auto answers = respond(round.commands);
    now += std::chrono::seconds(1);
    ++outcome.rounds;
    for (std::size_t i = 0; i < round.commands.size(); ++i) {
      const auto& command = round.commands[i];
      EXPECT_FALSE(command.key.empty() || command.host.empty() || command.script.empty()) << command.key;
      EXPECT_TRUE(command.effect <= kind.effect) << command.key << " does more than " << kind.name << " declares";
      record(command.host, command.key, answers.at(i));
      outcome.commands.push_back(command);
    }
  }

  void take(const Wait& wait) {
    if (trial.on_wait) trial.on_wait(wait);
    now += wait.duration;
    record("", wait.key, {});
    outcome.waits.push_back(wait);
  }

  void take(const Done& done) {
    for (const auto& measurement : done.measurements) {
      EXPECT_TRUE(std::ranges::count(kind.metrics, measurement.metric, &MetricSpec::name) == 1)
          << kind.name << " does not declare the metric " << measurement.metric;
      outcome.done.measurements.push_back(measurement);
    }
    for (const auto& finding : done.findings) {
      EXPECT_FALSE(finding.severity == Severity::error && finding.remedy.empty()) << "no remedy: " << finding.message;
      outcome.done.findings.push_back(finding);
    }
    outcome.done.artifacts.insert(outcome.done.artifacts.end(), done.artifacts.begin(), done.artifacts.end());
  }

  void run(const Params& params, const HostList& hosts, const std::vector<Results>* forward) {
    const auto next = forward == nullptr ? kind.next : kind.undo;
    if (next == nullptr) throw std::logic_error(kind.name + " cannot do that");
    for (int turn = 0; turn < kMostTurns; ++turn) {
      const Context context{params, hosts, results, kStart, forward};
      const auto answer = next(context);
      EXPECT_TRUE(same_answer(answer, next(context))) << kind.name << " answers one context in two ways";
      std::visit([this](const auto& step) { take(step); }, answer);
      if (std::holds_alternative<Done>(answer)) return;
    }
    throw std::logic_error(kind.name + " never ends");
  }
};

Outcome run_trial(const Trial& trial, const std::vector<Results>* forward, const RoundResponder& respond) {
  const auto& kind = kind_of(trial);
  Cluster cluster(trial);
  const auto params = or_throw(cluster.bind(kind));
  const auto hosts = or_throw(cluster.select(trial.hosts));
  Outcome outcome;
  if (kind.scope == Scope::all_hosts) {
    Attempt{trial, kind, respond, outcome}.run(params, hosts, forward);
  } else {
    for (const auto* host : hosts) Attempt{trial, kind, respond, outcome}.run(params, {host}, forward);
  }
  return outcome;
}

}  // namespace

CommandResult printed(std::string out, int exit_code, std::string err) {
  return {.exit_code = exit_code, .out = std::move(out), .err = std::move(err)};
}

CommandResult printed_sections(const NamedResults& sections) {
  std::string out;
  for (const auto& [name, result] : sections)
    out += fmt::format("@@migrate begin {}\n{}\n@@migrate errors\n{}\n@@migrate exit {}\n", name, result.out,
                       result.err, result.exit_code);
  return printed(out + "@@migrate end\n");
}

std::string env_of(const Command& command, std::string_view name) {
  for (const auto& [key, value] : command.env)
    if (key == name) return value;
  return "";
}

bool Outcome::passed() const { return errors().empty(); }

std::string Outcome::findings(Severity severity) const {
  std::string text;
  for (const auto& finding : done.findings)
    if (finding.severity == severity)
      text += fmt::format("{}: {} -> {}\n", finding.host, finding.message, finding.remedy);
  return text;
}

Reading Outcome::value(std::string_view metric, std::string_view subject) const {
  for (const auto& measurement : done.measurements)
    if (measurement.metric == metric && (subject.empty() || measurement.subject == subject)) return measurement.value;
  return Missing{"not measured"};
}

std::string refusal_of(const Trial& trial) {
  const auto params = Cluster(trial).bind(kind_of(trial));
  return params ? "" : params.error().message;
}

RoundResponder one_by_one(Responder respond) {
  return [respond = std::move(respond)](const std::vector<Command>& commands) {
    std::vector<CommandResult> results;
    results.reserve(commands.size());
    for (const auto& command : commands) results.push_back(respond(command));
    return results;
  };
}

Outcome drive(const Trial& trial, const Responder& respond) { return run_trial(trial, nullptr, one_by_one(respond)); }

Outcome drive_rounds(const Trial& trial, const RoundResponder& respond) { return run_trial(trial, nullptr, respond); }

Outcome drive_undo(const Trial& trial, const std::vector<Results>& forward, const RoundResponder& respond) {
  return run_trial(trial, &forward, respond);
}

}  // namespace migrate::steps::test
