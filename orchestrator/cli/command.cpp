#include "orchestrator/cli/command.hpp"

#include <fmt/core.h>

#include <limits>

#include "base/text.hpp"

namespace migrate::cli {

bool Invocation::has(std::string_view name) const { return given.contains(name); }

std::vector<std::string> Invocation::all(std::string_view name) const {
  const auto found = given.find(name);
  return found == given.end() ? std::vector<std::string>{} : found->second;
}

std::string Invocation::text(std::string_view name) const {
  const auto values = all(name);
  return values.empty() ? "" : values.back();
}

std::optional<std::string> Invocation::optional_text(std::string_view name) const {
  return has(name) ? std::optional(text(name)) : std::nullopt;
}

int Invocation::count(std::string_view name, int fallback) const {
  if (!has(name)) return fallback;
  const auto number = parse_integer(text(name));
  if (!number || *number < 1 || *number > std::numeric_limits<int>::max()) {
    throw Failure(Exit::usage, fmt::format("{} takes a whole number of at least 1, not '{}'", name, text(name)),
                  advice::command("migrate --help"));
  }
  return static_cast<int>(*number);
}

}  // namespace migrate::cli
