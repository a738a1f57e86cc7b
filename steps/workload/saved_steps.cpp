#include "steps/workload/saved_steps.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace migrate::steps::training {
namespace {

std::optional<SavedStep> parse_saved_step(std::string_view text) {
  constexpr double kHighest = 1e12;
  const auto at = text.find('@');
  const auto step = parse_number(trim(text.substr(0, at)));
  const auto epoch = at == std::string_view::npos ? 0.0 : parse_number(trim(text.substr(at + 1))).value_or(-1);
  if (!step || *step < 0 || *step > kHighest || *step != std::floor(*step) || epoch < 0) return std::nullopt;
  return SavedStep{static_cast<std::int64_t>(*step), epoch};
}

}  // namespace

SavedStep SavedSteps::of(const std::string& task) const {
  const auto own = by_task.find(task);
  return own != by_task.end() ? own->second : std::ranges::min(by_task | std::views::values, {}, &SavedStep::step);
}

std::string SavedSteps::text() const {
  Names parts;
  for (const auto& [task, saved] : by_task)
    parts.push_back(fmt::format("{}{}{}{}", task, task.empty() ? "" : ":", saved.step,
                                saved.epoch > 0 ? "@" + format_number(saved.epoch) : ""));
  return join(parts, ",");
}

Result<SavedSteps> parse_saved_steps(std::string_view text) {
  const Error malformed{"'resumes_from' must be a step, or one for each task of an array, as in 0:120,1:140"};
  const auto parts = split(text, ',');
  SavedSteps saved;
  for (const auto part : parts) {
    const auto halves = split(part, ':');
    const auto step = halves.empty() ? std::nullopt : parse_saved_step(halves.back());
    const bool is_of_task = halves.size() == 2 && parse_integer(trim(halves.front()));
    if (!step || (!is_of_task && (halves.size() != 1 || parts.size() != 1))) return malformed;
    if (!saved.by_task.emplace(is_of_task ? trim(halves.front()) : "", *step).second) return malformed;
  }
  if (saved.by_task.empty()) return malformed;
  return saved;
}

ParamSpec resumes_from_param(std::string_view meaning) {
  return {.name = "resumes_from",
          .help = fmt::format("the checkpoint's step, or `saved_steps` of a checkpoint.verify step: {}", meaning)};
}

std::optional<Error> check_resumes_from(const Params& params) {
  if (!params.has("resumes_from")) return std::nullopt;
  const auto saved = parse_saved_steps(params.text("resumes_from"));
  return saved ? std::nullopt : std::optional(saved.error());
}

SavedStep saved_step_of(const Params& params, const std::string& task) {
  const auto saved = parse_saved_steps(params.text("resumes_from"));
  return saved ? saved->of(task) : SavedStep{};
}

}  // namespace migrate::steps::training
