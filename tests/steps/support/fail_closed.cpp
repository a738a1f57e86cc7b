#include "tests/steps/support/fail_closed.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/common/sections.hpp"

namespace migrate::steps::test {
namespace {

using Status = CommandResult::Status;

bool listed(const std::vector<std::string>& prefixes, std::string_view name) {
  return std::ranges::any_of(prefixes, [&](const auto& prefix) { return name.starts_with(prefix); });
}

NamedResults tool_faults() {
  return {{"tool missing", printed("", 127, "sh: 1: tool: not found\n")},
          {"not executable", printed("", 126, "sh: 1: tool: Permission denied\n")},
          {"no permission", printed("", 1, "Operation not permitted\n")}};
}

void add_short_outputs(NamedResults& faults, const std::string& whole) {
  std::size_t end = 0;
  for (std::size_t lines = 0; !trim(std::string_view(whole).substr(end)).empty(); ++lines) {
    faults.emplace_back(fmt::format("output ends after {}", count_of(lines, "line")), printed(whole.substr(0, end)));
    end = std::min(whole.find('\n', end), whole.size() - 1) + 1;
  }
}

NamedResults command_faults(const Command& command, const CommandResult& good, const Forgiven& forgiven) {
  auto faults = tool_faults();
  faults.emplace_back("unreachable", CommandResult{.status = Status::unreachable, .reason = "connection refused"});
  if (command.service) return faults;
  // These keep the good output: only the status says that it cannot be trusted.
  faults.emplace_back("timed out", CommandResult{.status = Status::timed_out, .out = good.out});
  faults.emplace_back("stopped", CommandResult{.status = Status::stopped, .out = good.out});
  faults.emplace_back("unknown", CommandResult{.status = Status::unknown, .out = good.out, .reason = "host rebooted"});
  faults.emplace_back("over the size limit", CommandResult{.out = good.out, .cut = true});
  if (!listed(forgiven.short_output, command.key)) add_short_outputs(faults, good.out);
  return faults;
}

NamedResults section_faults(const Command& /*command*/, const CommandResult& good, const Forgiven& forgiven) {
  const auto sections = Sections::read(good, "the script");
  if (!sections) return {};
  NamedResults whole;
  for (const auto& section : sections->all()) whole.emplace_back(section.name, section.result);
  NamedResults faults;
  for (std::size_t i = 0; i < whole.size(); ++i) {
    const auto& [name, result] = whole[i];
    if (listed(forgiven.anything, name)) continue;
    auto inner = tool_faults();
    if (!listed(forgiven.short_output, name)) add_short_outputs(inner, result.out);
    for (const auto& [fault, spoiled] : inner) {
      auto changed = whole;
      changed[i].second = spoiled;
      faults.emplace_back(fmt::format("section {}: {}", name, fault), printed_sections(changed));
    }
  }
  return faults;
}

void expect_none_passes(const Trial& trial, const Responder& healthy, const Forgiven& forgiven,
                        NamedResults (*faults_of)(const Command&, const CommandResult&, const Forgiven&)) {
  const auto good = drive(trial, healthy);
  ASSERT_TRUE(good.passed()) << "the healthy case must pass:\n" << good.errors();
  std::size_t tried = 0;
  for (const auto& target : good.commands) {
    if (listed(forgiven.anything, target.key)) continue;
    for (const auto& fault : faults_of(target, *good.results.find(target.host, target.key), forgiven)) {
      const auto outcome = drive(trial, [&](const Command& command) {
        return command.host == target.host && command.key == target.key ? fault.second : healthy(command);
      });
      EXPECT_FALSE(outcome.passed()) << fmt::format("{} passes although {} on {} has this fault: {}", trial.kind,
                                                    target.key, target.host, fault.first);
      ++tried;
    }
  }
  EXPECT_TRUE(tried > 0) << "there was nothing to spoil";
}

}  // namespace

void expect_fails_closed(const Trial& trial, const Responder& healthy, const Forgiven& forgiven) {
  expect_none_passes(trial, healthy, forgiven, command_faults);
}

void expect_sections_fail_closed(const Trial& trial, const Responder& healthy, const Forgiven& forgiven) {
  expect_none_passes(trial, healthy, forgiven, section_faults);
}

Responder replay(const Outcome& outcome) {
  return [results = outcome.results](const Command& command) {
    const auto* result = results.find(command.host, command.key);
    return result != nullptr ? *result : CommandResult{.status = Status::unreachable, .reason = "not recorded"};
  };
}

}  // namespace migrate::steps::test
