#include "base/pattern.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <stdexcept>

namespace migrate {
namespace {

constexpr std::string_view kEachLine = "(?m)";

struct Compiled : re2::RE2 {
  Compiled(std::string_view text, const Options& options)
      : RE2(std::string(kEachLine).append(text), options), written(text) {}
  std::string written;
};

std::optional<Pattern::Groups> search_from(const re2::RE2& compiled, std::string_view text, std::size_t start) {
  std::vector<re2::StringPiece> pieces(static_cast<std::size_t>(compiled.NumberOfCapturingGroups()) + 1);
  if (!compiled.Match({text.data(), text.size()}, start, text.size(), re2::RE2::UNANCHORED, pieces.data(),
                      static_cast<int>(pieces.size()))) {
    return std::nullopt;
  }
  Pattern::Groups groups;
  groups.reserve(pieces.size());
  for (const re2::StringPiece& piece : pieces) groups.emplace_back(piece.data(), piece.size());
  return groups;
}

}  // namespace

Pattern::Pattern(std::shared_ptr<const re2::RE2> compiled) : compiled_(std::move(compiled)) {}

Pattern::Pattern(std::string_view literal) {
  Result<Pattern> pattern = compile(literal);
  if (!pattern) throw std::invalid_argument(pattern.error().message);
  compiled_ = std::move(pattern->compiled_);
}

Result<Pattern> Pattern::compile(std::string_view expression) {
  re2::RE2::Options options;
  options.set_log_errors(false);
  auto compiled = std::make_shared<const Compiled>(expression, options);
  if (compiled->ok()) return Pattern(std::move(compiled));
  std::string problem = compiled->error();
  if (const std::size_t at = problem.find(kEachLine); at != std::string::npos) problem.erase(at, kEachLine.size());
  return Error{"not a valid regular expression: " + problem};
}

bool Pattern::found_in(std::string_view text) const {
  return compiled_->Match({text.data(), text.size()}, 0, text.size(), re2::RE2::UNANCHORED, nullptr, 0);
}

std::optional<Pattern::Groups> Pattern::search(std::string_view text) const { return search_from(*compiled_, text, 0); }

std::vector<Pattern::Groups> Pattern::search_all(std::string_view text) const {
  std::vector<Groups> matches;
  for (std::size_t start = 0; start <= text.size();) {
    std::optional<Groups> groups = search_from(*compiled_, text, start);
    if (!groups) break;
    const std::string_view whole = groups->front();
    start = static_cast<std::size_t>(whole.data() - text.data()) + std::max<std::size_t>(whole.size(), 1);
    matches.push_back(std::move(*groups));
  }
  return matches;
}

std::string Pattern::erased_from(std::string_view text) const {
  std::string rest(text);
  re2::RE2::GlobalReplace(&rest, *compiled_, "");
  return rest;
}

int Pattern::group_count() const { return compiled_->NumberOfCapturingGroups(); }

const std::string& Pattern::expression() const { return static_cast<const Compiled&>(*compiled_).written; }

}  // namespace migrate
