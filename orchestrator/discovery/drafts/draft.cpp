#include "orchestrator/discovery/drafts/draft.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"

namespace migrate::discovery {
namespace {

constexpr std::size_t kLongestMark = 600;
constexpr std::size_t kMostOddities = 12;

// JSON allows these as they are. YAML takes them for line ends, or refuses them.
std::string with_yaml_escapes(std::string text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kEscapes{{{"\u2028", "\\u2028"},
                                                                                   {"\u2029", "\\u2029"},
                                                                                   {"\uFEFF", "\\uFEFF"},
                                                                                   {"\uFFFE", "\\uFFFE"},
                                                                                   {"\uFFFF", "\\uFFFF"}}};
  for (const auto& [character, escape] : kEscapes) text = replace_all(std::move(text), character, escape);
  return text;
}

}  // namespace

std::string_view label_of(Mark::Kind kind) {
  if (kind == Mark::Kind::to_decide) return "TBD";
  return kind == Mark::Kind::guessed ? "guessed" : "odd";
}

void Draft::add(std::string_view lines) {
  text_.append(lines).push_back('\n');
  lines_ += 1 + static_cast<int>(std::ranges::count(lines, '\n'));
}

void Draft::mark(Mark::Kind kind, std::string_view words, std::string_view lines) {
  std::string text = with_yaml_escapes(excerpt_of(words, kLongestMark));
  std::ranges::replace(text, '\n', ' ');
  // In CSV, one at the start of a cell would quote the rows that follow.
  std::ranges::replace(text, '"', '\'');
  const std::size_t indent = lines.empty() ? 0 : lines.find_first_not_of(' ');
  add(fmt::format("{}# {}: {}", std::string(indent, ' '), label_of(kind), text));
  static const Pattern setting(R"(\A *(\w+)[:=])");
  const auto key = setting.search(lines);
  marks_.push_back({kind, lines.empty() ? lines_ : lines_ + 1, key ? std::string((*key)[1]) : "", std::move(text)});
  if (!lines.empty()) add(lines);
}

void Draft::odd_hosts(const HostsByOddity& oddities) {
  std::vector<std::pair<std::string, Names>> ordered(oddities.begin(), oddities.end());
  std::ranges::stable_sort(ordered, std::greater(), [](const auto& entry) { return entry.second.size(); });
  Names others;
  for (std::size_t index = 0; index < ordered.size(); ++index) {
    const auto& [oddity, hosts] = ordered[index];
    if (index >= kMostOddities) {
      append(others, hosts);
      continue;
    }
    odd(fmt::format("{}: {}", excerpt_of(fold_nodes(hosts)), oddity));
  }
  if (!others.empty())
    odd(fold_nodes(others) + ": odd in further ways, which `migrate doctor` and `commission` will name");
}

std::string yaml_text(std::string_view text) {
  static const Pattern plain(R"(\A[A-Za-z/][\w./-]*\z)");
  static const Pattern keyword(R"((?i)\A(true|false|null|yes|no|on|off|y|n)\z)");
  if (plain.found_in(text) && !keyword.found_in(text)) return std::string(text);
  return with_yaml_escapes(to_json(replace_all(std::string(text), "${{", "${{ '${{' }}")));
}

std::string yaml_list(const Names& texts) {
  Names items;
  for (const std::string& text : texts) items.push_back(yaml_text(text));
  return "[" + join(items, ", ") + "]";
}

}  // namespace migrate::discovery
