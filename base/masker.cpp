#include "base/masker.hpp"

#include <algorithm>

#include "base/secret_forms.hpp"
#include "base/text.hpp"

namespace migrate {
namespace {

// Shorter lines, such as the braces of a JSON key file, would mask much and hide nothing.
constexpr std::size_t kShortestLine = 4;

void keep_longest_first(Names& texts) {
  std::ranges::sort(texts, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() > b.size() : a < b;
  });
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
}

}  // namespace

Masker::Masker(const std::vector<std::string>& secrets) {
  for (const std::string& secret : secrets) {
    if (trim(secret).empty()) continue;
    needles_.emplace_back(secret.find('\n') == std::string::npos ? secret : trim(secret));
    append(needles_, escaped_forms(secret));
    append(needles_, base64_lines(secret));
    append(base64_, base64_forms(secret));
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
  append(needles_, base64_);
  keep_longest_first(needles_);
  keep_longest_first(base64_);
}

// Gives a byte for each of the text's: 1 where it is part of a secret.
// Marking first, and replacing afterwards, leaves nothing of secrets that overlap.
std::string Masker::find_secrets(std::string_view text, bool open_start, bool open_end) const {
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
  find_wrapped_base64(text, hidden);
  return hidden;
}

void Masker::find_wrapped_base64(std::string_view text, std::string& hidden) const {
  constexpr std::string_view kWrapping = "\r\n ";
  const auto is_wrapping = [&](char byte) { return kWrapping.find(byte) != std::string::npos; };
  std::string joined(text);
  std::erase_if(joined, is_wrapping);
  std::string hidden_in_joined(joined.size(), 0);
  for (const std::string& needle : base64_) {
    for (auto at = joined.find(needle); at != std::string::npos; at = joined.find(needle, at + 1)) {
      hidden_in_joined.replace(at, needle.size(), needle.size(), 1);
    }
  }
  if (hidden_in_joined.find('\1') == std::string::npos) return;
  for (std::size_t at = 0, in_joined = 0; at < text.size(); ++at) {
    if (!is_wrapping(text[at]) && hidden_in_joined[in_joined++] != 0) hidden[at] = 1;
  }
}

std::string Masker::blot(std::string_view text, bool open_start, bool open_end) const {
  const std::string hidden = find_secrets(text, open_start, open_end);
  std::string blotted(text);
  for (auto at = hidden.find('\1'); at != std::string::npos; at = hidden.find('\1', at + 1)) blotted[at] = '*';
  return blotted;
}

std::string Masker::mask(std::string_view text, bool open_start, bool open_end) const {
  if (needles_.empty()) return std::string(text);
  const std::string hidden = find_secrets(text, open_start, open_end);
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
