// Replays the files in transcripts/. Each has inputs, and after each input every event and request that it caused.
// docs/development.md describes the inputs. With MIGRATE_REWRITE=1 the files are rewritten; then read the diff.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/source.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/decisions/amend.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/decisions/sign_off.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "tests/orchestrator/engine/migration_in_memory.hpp"

namespace migrate::engine {
namespace {

constexpr const char* kFolder = "tests/orchestrator/engine/transcripts";

std::string describe(const remote::Claim& claim) {
  return fmt::format("{} slot={} attempt={} token={}{}", claim.host, claim.slot, claim.attempt, claim.token,
                     claim.exclusive ? " exclusive" : "");
}

std::string describe(const remote::Request& request) {
  if (const auto* connect = std::get_if<remote::Connect>(&request)) return "connect " + connect->host;
  if (const auto* held = std::get_if<remote::Withhold>(&request)) return "withhold " + describe(held->claim);
  if (const auto* stop = std::get_if<remote::Stop>(&request)) return "stop " + describe(stop->claim);
  const auto& launch = std::get<remote::Launch>(request);
  using Mode = remote::Launch::Mode;
  const char* mode = launch.mode == Mode::fresh ? "fresh" : launch.mode == Mode::resume ? "resume" : "collect";
  std::string text =
      fmt::format("launch {} {} identity={}/{} timeout={} max_output={}{}{} script={}", mode, describe(launch.claim),
                  launch.identity.spool, launch.identity.boot, format_duration(launch.timeout), launch.max_output,
                  launch.sudo ? " sudo" : "", launch.reboot ? " reboot" : "", to_json(launch.script));
  for (const auto& [name, value] : launch.env) text += fmt::format(" {}={}", name, to_json(value));
  return text;
}

class Player {
 public:
  // Gives all that the input caused.
  std::string play(const Names& words, const std::string& body) {
    std::string said;
    if (words[0] == "runbook") {
      migration_.write_runbook(body);
    } else if (words[0].ends_with('$')) {
      said = type(words[0].substr(0, words[0].size() - 1), {words.begin() + 1, words.end()});
    } else if (words[0] == "hosts") {
      answer(*expand_nodes(words.at(1)), {words.begin() + 2, words.end()});
    } else if (words[0] == "wait") {
      migration_.wait(*parse_duration(words.at(1)));
    } else if (words[0] == "ctrl-c") {
      migration_.interrupt();
    } else if (words[0] == "kill") {
      migration_.kill();
    } else {
      throw std::invalid_argument("unknown input " + words[0]);
    }
    return consequences() + said;
  }

 private:
  std::string consequences() {
    std::string text;
    for (const Event& event : migration_.take_events()) text += "event " + encode(event) + "\n";
    for (const remote::Request& request : migration_.take_requests()) {
      if (const auto* launch = std::get_if<remote::Launch>(&request)) claims_[launch->claim.host] = launch->claim;
      text += "request " + describe(request) + "\n";
    }
    if (const auto outcome = migration_.take_outcome()) text += "ended\n" + text_of(*outcome);
    return text;
  }

  std::string status() const {
    std::string text;
    for (const PhasePlan& phase : migration_.plan().phases()) {
      text += fmt::format("{} {}\n", phase.id(), name_of(migration_.status(phase.id()).state));
      for (const StepPlan& step : phase.steps) {
        for (const auto& [state, hosts] : StepView(migration_.situation(), step).hosts_by_state()) {
          text += fmt::format("  {} {} {}\n", step.id(), name_of(state), fold_nodes(hosts));
        }
      }
    }
    return text;
  }

  static void decide(const Authority& authority, const Names& words) {
    const std::string& verb = words[0];
    const PhasePlan* phase = words.size() > 1 ? authority.plan().find_phase(words[1]) : nullptr;
    const auto step = [&](std::size_t index) -> const StepPlan& { return authority.plan().step(words.at(index)); };
    const auto hosts = [&](std::size_t index) { return *expand_nodes(words.at(index)); };
    if (verb == "attest") return attest(authority, *phase, words.at(2));
    if (verb == "approve") return approve(authority, *phase, words.size() > 2 ? &step(2) : nullptr, "");
    if (verb == "reject") return reject(authority, *phase);
    if (verb == "waive") return waive(authority, *phase, words.at(2), std::nullopt);
    if (verb == "resolve") return resolve(authority, step(1), hosts(2), enum_named<Resolution>(words.at(3)).value());
    if (verb == "redo") return redo(authority, step(1), hosts(2));
    if (verb == "exclude") return exclude(authority, current_phase(authority.situation()), hosts(1));
    if (verb == "include") return include(authority, current_phase(authority.situation()), hosts(1));
    if (verb == "amend") return amend(authority, {});
    if (verb == "abort") return request_abort(authority);
    if (verb == "rollback") return begin_rollback(authority, *phase);
    throw std::invalid_argument("unknown command " + verb);
  }

  std::string type(const std::string& login, const Names& words) {
    if (words.at(0) == "status") return status();
    const std::optional<RunMode> mode = enum_named<RunMode>(words[0]);
    if (mode != RunMode::run && mode != RunMode::check) {
      const auto refusal = migration_.decide(login, [&](const Authority& authority) { decide(authority, words); });
      if (!refusal.empty()) return "refused\n" + text_of(refusal);
    }
    if (mode && mode != RunMode::abort) migration_.start({*mode, words.at(1), has(words, "--retry-failed")}, login);
    return "";
  }

  void answer(const Names& hosts, const Names& words) {
    std::vector<remote::Notice> news;
    for (const auto& host : hosts) {
      if (words.at(0) == "connected") {
        news.emplace_back(remote::Connected{host, {"spool", "boot"}});
      } else if (words[0] == "unreachable") {
        news.emplace_back(remote::Unreachable{.host = host, .reason = "no route"});
      } else if (words[0] == "exited") {
        news.emplace_back(remote::Finished{.claim = claims_.at(host),
                                           .exit_code = std::stoi(words.at(1)),
                                           .out = join({words.begin() + 2, words.end()}, " ")});
      } else {
        news.emplace_back(remote::Finished{.claim = claims_.at(host),
                                           .how = enum_named<remote::Finished::How>(words[0]).value(),
                                           .reason = join({words.begin() + 1, words.end()}, " ")});
      }
    }
    migration_.tell(std::move(news));
  }

  MigrationInMemory migration_;
  std::map<std::string, remote::Claim> claims_;  // by host: of the last launch
};

// The same comments and inputs, with what the engine answers now.
std::string replay(const std::string& transcript) {
  Player player;
  std::string result;
  const std::vector<std::string_view> lines = split_lines(transcript);
  for (std::size_t index = 0; index < lines.size(); ++index) {
    if (lines[index].starts_with('#')) result += fmt::format("{}\n", lines[index]);
    if (!lines[index].starts_with("> ")) continue;
    result += fmt::format("{}\n", lines[index]);
    const auto words = split_words(lines[index].substr(2));
    std::string body;
    while (index + 1 < lines.size() && lines[index + 1].starts_with("| ")) {
      result += fmt::format("{}\n", lines[++index]);
      body += fmt::format("{}\n", lines[index].substr(2));
    }
    result += player.play({words.begin(), words.end()}, body) + "\n";
  }
  return std::string(trim(result)) + "\n";
}

class Transcript : public testing::TestWithParam<std::string> {};

TEST_P(Transcript, IsWhatTheEngineAnswers) {
  const std::string path = fmt::format("{}/{}", kFolder, GetParam());
  const std::string written = (*read_source(path))->text;
  if (std::getenv("MIGRATE_REWRITE") != nullptr) {
    const std::string fresh = replay(written);
    std::ofstream(path) << fresh;
    GTEST_SKIP() << "rewrote " << path;
  }
  EXPECT_EQ(replay(written), written);
}

INSTANTIATE_TEST_SUITE_P(Files, Transcript, testing::ValuesIn(names_in_folder(kFolder)),
                         [](const auto& file) { return std::filesystem::path(file.param).stem().string(); });

}  // namespace
}  // namespace migrate::engine
