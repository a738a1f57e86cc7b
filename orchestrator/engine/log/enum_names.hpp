#pragma once

#include <array>
#include <string>
#include <string_view>

#include "orchestrator/engine/log/events.hpp"

// The one spelling of each enumerator: in the log, in JSON and on the screen.
namespace migrate::engine {

template <typename... Words>
constexpr auto words(Words... each) {
  return std::array<std::string_view, sizeof...(Words)>{each...};
}

constexpr auto words_for(HostState) {
  return words("pending", "running", "ok", "failed", "unreachable", "unknown", "skipped", "excluded", "undone");
}
constexpr auto words_for(Verdict) {
  return words("pass", "warn", "fail", "missing", "stale", "waived", "not_applicable");
}
constexpr auto words_for(RunMode) { return words("run", "check", "rollback", "abort", "exec"); }
constexpr auto words_for(Resolution) { return words("ok", "failed", "retry"); }
constexpr auto words_for(Lane) { return words("live", "aside"); }
constexpr auto words_for(Better) { return words("", "higher", "lower"); }
constexpr auto words_for(steps::Severity) { return words("note", "warning", "error"); }
constexpr auto words_for(remote::Finished::How) {
  return words("exited", "timed_out", "stopped", "not_started", "lost", "foreign", "out_of_reach");
}

template <typename Enum>
std::string word(Enum value) {
  return std::string(words_for(value).at(static_cast<std::size_t>(value)));
}

}  // namespace migrate::engine
