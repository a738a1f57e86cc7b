#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <exception>
#include <optional>

#include "base/assert.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "tests/simulation/operator.hpp"
#include "tests/simulation/team/people.hpp"

namespace migrate::simulation {
namespace {

constexpr const char* kUsage =
    "usage: simulate [--team] [--from FIRST] --seeds COUNT   run many seeds\n"
    "       simulate [--team] --seed SEED                    replay one, with its trace\n"
    "--team: several controllers at once, with groups and waves\n";

struct Options {
  std::int64_t from = 1;
  std::int64_t seeds = 2000;
  bool tracing = false;
  bool team = false;
};

std::optional<Options> read_options(Names arguments) {
  Options options{.team = std::erase(arguments, "--team") > 0};
  for (std::size_t index = 0; index < arguments.size(); index += 2) {
    const auto number = index + 1 < arguments.size() ? parse_integer(arguments[index + 1]) : std::nullopt;
    if (!number || *number < 1) return std::nullopt;
    if (arguments[index] == "--seed") {
      options = {*number, 1, true, options.team};
    } else if (arguments[index] == "--seeds") {
      options.seeds = *number;
    } else if (arguments[index] == "--from") {
      options.from = *number;
    } else {
      return std::nullopt;
    }
  }
  return options;
}

// Made beforehand, since a signal handler can do little more than write.
std::string last_words;

void name_the_seed(int signal) {
  std::signal(signal, SIG_DFL);
  [[maybe_unused]] const auto written = write(STDERR_FILENO, last_words.data(), last_words.size());
  std::raise(signal);
}

std::optional<Violation> try_seed(std::int64_t seed, Tally& tally, const Options& options) {
  last_words = fmt::format("seed {}: the program was ended by a signal\n", seed);
  try {
    (options.team ? team::simulate : simulate)(static_cast<std::uint64_t>(seed), tally, options.tracing);
    return std::nullopt;
  } catch (const Violation& violation) {
    return violation;
  } catch (const BrokenInvariant& broken) {
    return Violation{"invariant", broken.what()};
  } catch (const std::exception& error) {
    return Violation{"exception", error.what()};
  }
}

// A simulation that no longer reaches these would pass without showing anything.
Names never_reached(const Tally& tally, bool team) {
  Names wanted{"passed",
               "rolled back",
               "restore",
               "check",
               "abort",
               "resolve",
               "redo",
               "exclude",
               "include",
               "amend",
               "attest",
               "approve",
               "reject",
               "rejections of a stalled run",
               "waive",
               "edits",
               "signatures",
               "takeovers by another account",
               "rehearsals",
               "renamed steps",
               "swapped steps",
               "reused step ids",
               "returned steps",
               "renamed phases",
               "swapped phases",
               "renamed items",
               "reused item names",
               "renamed hosts",
               "swapped hosts",
               "new addresses",
               "replaced machines",
               "new owners",
               "late requests",
               "ended foreign",
               "ended lost",
               "ended stopped",
               "ended not_started",
               "Ctrl-C",
               "crash before a commit",
               "crash before sending",
               "crash while sending"};
  if (team) {
    wanted = {"runs side by side",
              "runs that were locked out",
              "crashes beside another run",
              "decisions beside a run",
              "decisions that would disturb a run",
              "found lists",
              "failed items",
              "retried items",
              "restarted items",
              "items left by rule",
              "items left by an owner",
              "rolled back items",
              "rolled back waves",
              "refreshed auto phases",
              "rounds"};
  }
  std::erase_if(wanted, [&](const std::string& name) { return tally.contains(name); });
  return wanted;
}

int run(const Options& options) {
  constexpr std::int64_t kEnoughToReachAll = 1000;
  constexpr std::int64_t kShown = 20;  // of each checker
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  for (const int signal : {SIGSEGV, SIGABRT, SIGINT, SIGTERM}) std::signal(signal, name_the_seed);
  Tally tally;
  std::int64_t failures = 0;
  for (std::int64_t seed = options.from; seed < options.from + options.seeds; ++seed) {
    const auto violation = try_seed(seed, tally, options);
    if (!violation) continue;
    ++failures;
    if (++tally["VIOLATED " + violation->checker] <= kShown)
      fmt::print("seed {}: {}: {}\n", seed, violation->checker, violation->what);
  }
  Names counts;
  for (const auto& [what, count] : tally) counts.push_back(fmt::format("{} {}", what, count));
  fmt::print("{}\n{} of {} seeds failed\n", join(counts, ", "), failures, options.seeds);
  if (failures > 0 && !options.tracing)
    fmt::print("Replay one: simulate {}--seed SEED\n", options.team ? "--team " : "");
  const Names missed = options.seeds >= kEnoughToReachAll ? never_reached(tally, options.team) : Names{};
  if (!missed.empty()) fmt::print("never reached: {}\n", join(missed, ", "));
  return failures > 0 || !missed.empty() ? 1 : 0;
}

}  // namespace
}  // namespace migrate::simulation

int main(int argc, char** argv) {
  const auto options = migrate::simulation::read_options({argv + 1, argv + argc});
  if (!options) fmt::print(stderr, "{}", migrate::simulation::kUsage);
  return options ? migrate::simulation::run(*options) : 2;
}
