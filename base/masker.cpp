#include "base/masker.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/value.hpp"

namespace migrate {
namespace {

// Shorter lines, such as the braces of a JSON key file, would mask much and hide nothing.
constexpr std::size_t kShortestLine = 4;

std::string in_single_quotes(std::string_view text) {
  std::string quoted;
  for (const char letter : text) quoted += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return quoted;
}

std::string in_json(const std::string& text) {
  const std::string quoted = to_json(text);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

Masker::Masker(const std::vector<std::string>& secrets) {
  for (const std::string& secret : secrets) {
    if (trim(secret).empty()) continue;
    needles_.emplace_back(secret.find('\n') == std::string::npos ? secret : trim(secret));
    // As `set -x` and JSON would print it.
    needles_.push_back(in_single_quotes(needles_.back()));
    needles_.push_back(in_json(secret));
    std::vector<std::string_view> lines = split_lines(secret);
    std::size_t longest = 0;
    for (std::string_view& line : lines) {
      line = trim(line);
      longest = std::max(longest, line.size());
    }
    for (const std::string_view line : lines) {
      if (line.size() >= (longest < kShortestLine ? 1 : kShortestLine)) needles_.emplace_back(line);
    }
  }
  std::ranges::sort(needles_, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() > b.size() : a < b;
  });
  needles_.erase(std::unique(needles_.begin(), needles_.end()), needles_.end());
}

std::string Masker::mask(std::string_view text, bool open_start, bool open_end) const {
  if (needles_.empty()) return std::string(text);
  // Marking first, and replacing afterwards, leaves nothing of secrets that overlap.
  std::string hidden(text.size(), 0);
  for (const std::string_view needle : needles_) {
    for (auto at = text.find(needle); at != std::string::npos; at = text.find(needle, at + 1)) {
      hidden.replace(at, needle.size(), needle.size(), 1);
    }
    for (std::size_t size = 1; open_start && size < needle.size() && size <= text.size(); ++size) {
      if (needle.ends_with(text.substr(0, size))) hidden.replace(0, size, size, 1);
    }
  }
  const std::size_t unfinished = open_end ? unfinished_length(text) : 0;
  hidden.replace(text.size() - unfinished, unfinished, unfinished, 1);

  std::string masked;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(hidden.find_first_not_of(hidden[at], at), text.size());
    masked += hidden[at] != 0 ? "***" : text.substr(at, end - at);
    at = end;
  }
  return masked;
}

std::size_t Masker::unfinished_length(std::string_view text) const {
  std::size_t longest = 0;
  for (const std::string_view needle : needles_) {
    for (std::size_t size = std::min(needle.size() - 1, text.size()); size > longest; --size) {
      if (text.ends_with(needle.substr(0, size))) longest = size;
    }
  }
  return longest;
}

std::size_t Masker::settled_length(std::string_view text) const {
  std::size_t end = text.size() - unfinished_length(text);
  for (bool moved = true; moved;) {
    moved = false;
    for (const std::string& needle : needles_) {
      const std::size_t at = text.find(needle, end - std::min(end, needle.size() - 1));
      if (at < end) {  // the cut would go through it
        end = at;
        moved = true;
      }
    }
  }
  return end;
}

std::vector<std::string> Masker::lines() const {
  std::vector<std::string> found = needles_;
  std::erase_if(found, [](const std::string& needle) { return contains(needle, "\n"); });
  return found;
}

}  // namespace migrate
