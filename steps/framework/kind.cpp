#include "steps/framework/kind.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace migrate::steps {
namespace {

std::string result_key(std::string_view host, std::string_view key) { return fmt::format("{}\n{}", host, key); }

std::string last_words(const CommandResult& result) {
  const auto lines = split_lines(trim(trim(result.err).empty() ? result.out : result.err));
  if (lines.empty()) return "";
  return ": " + excerpt_of(lines.back());
}

}  // namespace

void Results::add(const std::string& host, const std::string& key, CommandResult result) {
  results_.insert_or_assign(result_key(host, key), std::move(result));
}

const CommandResult* Results::find(std::string_view host, std::string_view key) const {
  const auto found = results_.find(result_key(host, key));
  return found == results_.end() ? nullptr : &found->second;
}

std::optional<std::string> trouble_with(const CommandResult& result, std::string_view tool) {
  using Status = CommandResult::Status;
  switch (result.status) {
    case Status::timed_out:
      return fmt::format("{} timed out", tool);
    case Status::stopped:
      return fmt::format("{} was stopped before it ended", tool);
    case Status::unreachable:
      return fmt::format("{} could not be started: {}", tool, result.reason);
    case Status::unknown:
      return fmt::format("the outcome of {} is unknown: {}", tool, result.reason);
    case Status::exited:
      break;
  }
  if (result.exit_code == kNotFound)
    return fmt::format("{} is not installed, or not on PATH{}", tool, last_words(result));
  if (result.exit_code == kNotExecutable) return fmt::format("{} may not be run{}", tool, last_words(result));
  if (result.exit_code != 0) return fmt::format("{} exited {}{}", tool, result.exit_code, last_words(result));
  if (result.cut) return fmt::format("the output of {} was over the size limit, and cut", tool);
  return std::nullopt;
}

}  // namespace migrate::steps
