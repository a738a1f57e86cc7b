// The simulation's step kinds. They stand in for the product's catalog at link time.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/framework/format.hpp"
#include "steps/framework/kind.hpp"

namespace migrate::steps {
namespace {

// Hosts go through the rounds together, and one whose command fails drops out.
class Rounds {
 public:
  explicit Rounds(const Context& context) : results_(context.results) {
    for (const Host* host : context.hosts) going_.push_back(host->name);
  }

  // The round that runs `verb`, or nothing once it has run.
  std::optional<Round> pending(const std::string& verb, Effect effect) {
    Round round;
    for (const auto& host : std::exchange(going_, {})) {
      const CommandResult* result = results_.find(host, verb);
      if (result == nullptr) {
        round.commands.push_back({.key = verb, .host = host, .effect = effect, .script = verb});
      } else if (result->status == CommandResult::Status::exited && result->exit_code == 0) {
        going_.push_back(host);
      } else {
        done_.findings.push_back({.host = host, .message = verb + " did not end well"});
      }
    }
    return round.commands.empty() ? std::nullopt : std::optional(round);
  }

  // Measures each host against a server on h1, which need not be one of the step's hosts.
  Next verify() {
    if (auto round = pending("verify", Effect::read)) {
      round->commands.push_back({.key = "serve", .host = "h1", .script = "serve", .service = true});
      return *round;
    }
    for (const auto& host : going_) {
      const CommandResult& result = *results_.find(host, "verify");
      const Reading value = result.cut ? Reading(Missing{"it was cut"}) : std::string(trim(result.out));
      done_.measurements.push_back({.metric = "stdout", .subject = host, .value = value, .host = host});
    }
    return done_;
  }

  const Done& done() const { return done_; }

 private:
  const Results& results_;
  std::vector<std::string> going_;
  Done done_;
};

Next survey(const Context& context) { return Rounds(context).verify(); }

Next drain(const Context& context) {
  Rounds rounds(context);
  if (auto round = rounds.pending("look", Effect::read)) return *round;
  if (auto round = rounds.pending("apply", Effect::change)) return *round;
  if (!context.results.waited("settle")) return Wait{"settle", std::chrono::seconds(10)};
  return rounds.verify();
}

// Like a real kind, it undoes only what the forward attempts say may have been done.
Next undo_drain(const Context& context) {
  HostList drained = context.hosts;
  std::erase_if(drained, [&](const Host* host) {
    return std::ranges::none_of(*context.forward, [&](const Results& results) {
      const CommandResult* applied = results.find(host->name, "apply");
      return applied != nullptr && applied->status != CommandResult::Status::unreachable;
    });
  });
  Rounds rounds({context.params, drained, context.results});
  if (auto round = rounds.pending("undo", Effect::change)) return *round;
  return rounds.done();
}

Kind simulated(const char* name, Effect effect, Scope scope) {
  const bool reads = effect == Effect::read;
  return {.name = name,
          .effect = effect,
          .scope = scope,
          .metrics = {{.name = "stdout"}},
          .next = reads ? survey : drain,
          .undo = reads ? nullptr : undo_drain};
}

}  // namespace

const std::vector<Kind>& all_kinds() {
  static const std::vector<Kind> kinds{simulated("sim.survey", Effect::read, Scope::all_hosts),
                                       simulated("sim.drain_each", Effect::change, Scope::each_host),
                                       simulated("sim.drain_all", Effect::change, Scope::all_hosts)};
  return kinds;
}

const Kind* find_kind(std::string_view name) {
  const auto found = std::ranges::find(all_kinds(), name, &Kind::name);
  return found == all_kinds().end() ? nullptr : &*found;
}

Format common_lines_format();

const std::vector<Format>& all_formats() {
  static const std::vector<Format> formats{common_lines_format()};
  return formats;
}

const Format* find_format(std::string_view name) { return name == "lines" ? &all_formats().front() : nullptr; }

}  // namespace migrate::steps
