#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/text.hpp"
#include "steps/common/sections.hpp"
#include "tests/steps/support/corpus.hpp"
#include "tests/steps/support/fail_closed.hpp"
#include "tests/steps/support/local_shell.hpp"

namespace migrate::steps::test {

// A shell whose GPU tools are the lab's simulated ones, with no lab running.
struct SimulatedHost : LocalShell {
  SimulatedHost() {
    for (const std::string part : {"lab/standins/gpu_host.sh", "lab/standins/load.sh"})
      write(part, read_file("runbooks/" + part));
    for (const char* tool :
         {"nvidia-smi", "dcgmi", "nv-fabricmanager", "systemctl", "dmesg", "lsmod", "lspci", "prlimit", "ofed_info"})
      install(tool, "LAB_NODE=$MIGRATE_HOST\n" + read_file(fmt::format("runbooks/lab/standins/{}.sh", tool)));
    install("journalctl", "echo '-- No entries --'");
    set_env("LAB", folder());
    set_env("LAB_RAILS", "4");
  }

  void fault(const std::string& name, const std::string& host = "gpu01") const { write("faults/" + name, host + "\n"); }
};

// Answers as `recorded` was answered, but with the named sections changed.
inline Responder with_sections(const Outcome& recorded, const NamedResults& changes) {
  return [answer = replay(recorded), changes](const Command& command) {
    auto result = answer(command);
    const auto sections = Sections::read(result, "the script");
    if (!sections) return result;
    NamedResults changed;
    for (const auto& section : sections->all()) {
      changed.emplace_back(section.name, section.result);
      for (const auto& [name, replacement] : changes)
        if (name == section.name) changed.back().second = replacement;
    }
    return printed_sections(changed);
  };
}

// The text with the first `from` replaced.
inline std::string edited(std::string text, std::string_view from, std::string_view to) {
  const auto place = text.find(from);
  if (place != std::string::npos) return text.replace(place, from.size(), to);
  ADD_FAILURE() << "there is no '" << from << "' to replace";
  return text;
}

inline std::string section_of(const Outcome& outcome, std::string_view name) {
  for (const auto& command : outcome.commands) {
    const auto sections = Sections::read(*outcome.results.find(command.host, command.key), "the script");
    if (sections && sections->find(name) != nullptr) return sections->find(name)->out;
  }
  return "";
}

inline testing::AssertionResult says(const std::string& text, std::string_view words) {
  if (contains(text, words)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "expected '" << words << "' in: " << text;
}

}  // namespace migrate::steps::test
