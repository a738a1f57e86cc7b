#include "steps/common/sections.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "steps/common/sections.sh.hpp"

namespace migrate::steps {
namespace {

constexpr std::string_view kBegin = "@@migrate begin ";
constexpr std::string_view kErrors = "\n@@migrate errors\n";
constexpr std::string_view kExit = "\n@@migrate exit ";
constexpr std::string_view kEnd = "@@migrate end";

// The text before `mark`; `rest` moves past the mark.
std::optional<std::string_view> take_until(std::string_view& rest, std::string_view mark) {
  const auto place = rest.find(mark);
  if (place == std::string_view::npos) return std::nullopt;
  const auto taken = rest.substr(0, place);
  rest.remove_prefix(place + mark.size());
  return taken;
}

std::optional<Section> take_section(std::string_view& rest, Time ended) {
  const auto name = take_until(rest, "\n");
  const auto out = take_until(rest, kErrors);
  const auto err = take_until(rest, kExit);
  const auto code = parse_integer(take_until(rest, "\n").value_or(""));
  if (!name || !out || !err || !code || *code < 0 || *code > 255) return std::nullopt;
  // A lost mark would hand this section the exit code of the next.
  if (contains(*out, kExit) || contains(*err, kErrors)) return std::nullopt;
  return Section{
      std::string(*name),
      {.exit_code = static_cast<int>(*code), .out = std::string(*out), .err = std::string(*err), .ended = ended}};
}

}  // namespace

std::string sectioned(std::string_view script) {
  return fmt::format("{}\n{}\necho '{}'\n", embedded::steps_common_sections_sh, script, kEnd);
}

Result<Sections> Sections::read(const CommandResult& result, std::string_view what) {
  if (auto trouble = trouble_with(result, what)) return Error{std::move(*trouble)};
  if (trim(result.out).empty()) return Error{fmt::format("{} printed nothing", what)};
  const Error cut_off{fmt::format("the output of {} is cut off", what)};
  Sections sections;
  std::string_view rest = result.out;
  while (take_until(rest, kBegin)) {
    auto section = take_section(rest, result.ended);
    if (!section) return cut_off;
    sections.sections_.push_back(std::move(*section));
  }
  if (!trim(rest).ends_with(kEnd)) return cut_off;
  return sections;
}

const CommandResult* Sections::find(std::string_view name) const {
  for (const auto& section : sections_)
    if (section.name == name) return &section.result;
  return nullptr;
}

Result<std::string_view> Sections::output(std::string_view name, std::string_view tool) const {
  const auto* result = find(name);
  if (result == nullptr) return Error{fmt::format("{} was not run", tool)};
  if (auto trouble = trouble_with(*result, tool)) return Error{std::move(*trouble)};
  return std::string_view(result->out);
}

}  // namespace migrate::steps
