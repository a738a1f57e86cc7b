#include "inventory/node_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace migrate {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kMaxDigits = 18;
constexpr std::size_t kMaxNameLength = 255;

// A run of digits. Its width counts, since n1 and n01 are two hosts.
struct Index {
  std::size_t width = 0;
  std::int64_t number = 0;
  auto operator<=>(const Index&) const = default;

  std::string text() const { return fmt::format("{:0{}}", number, width); }
  bool padded() const { return std::to_string(number).size() < width; }
};

using Axis = std::vector<Index>;
using Block = std::vector<Axis>;  // every combination of one index from each axis

std::string format_axis(const Axis& axis) {
  if (axis.size() == 1) return axis[0].text();
  Names ranges;
  for (std::size_t first = 0; first < axis.size();) {
    const bool padded = axis[first].padded();
    const auto follows = [&](const Index& before, const Index& next) {
      return next.number == before.number + 1 && (padded ? next.width == before.width : !next.padded());
    };
    std::size_t last = first;
    while (last + 1 < axis.size() && follows(axis[last], axis[last + 1])) ++last;
    ranges.push_back(axis[first].text() + (last > first ? "-" + axis[last].text() : ""));
    first = last + 1;
  }
  return "[" + join(ranges, ",") + "]";
}

// Joins the blocks that differ along one axis only.
std::vector<Block> merge_along(std::vector<Block> blocks, std::size_t axis) {
  std::map<Block, Axis> merged;
  for (Block& block : blocks) {
    const Axis own = std::exchange(block[axis], {});
    Axis& all = merged[std::move(block)];
    append(all, own);
  }
  blocks.clear();
  for (auto& [others, all] : merged) {
    std::sort(all.begin(), all.end());
    all.erase(std::unique(all.begin(), all.end()), all.end());
    blocks.push_back(others);
    blocks.back()[axis] = std::move(all);
  }
  return blocks;
}

// The text around a name's numbers, and the numbers.
std::pair<Names, Block> take_apart(std::string_view name) {
  Names texts(1);
  Block block;
  while (!name.empty()) {
    const std::size_t digits = std::min(name.find_first_not_of(kDigits), name.size());
    const std::size_t length = digits ? digits : std::min(name.find_first_of(kDigits), name.size());
    if (digits == 0 || digits > kMaxDigits) {
      texts.back() += name.substr(0, length);
    } else {
      block.push_back({{digits, *parse_integer(name.substr(0, digits))}});
      texts.emplace_back();
    }
    name.remove_prefix(length);
  }
  return {std::move(texts), std::move(block)};
}

Error too_many() { return {fmt::format("it names more than {} hosts", kMaxHosts)}; }

bool is_index(std::string_view text) {
  return !text.empty() && text.size() <= kMaxDigits && text.find_first_not_of(kDigits) == std::string_view::npos;
}

// 7, 01-16 or 1-9/2 as Slurm and ClusterShell write them; 01:16, 1:9:2 or a:f as Ansible does.
std::optional<Error> expand_range(std::string_view range, Names& out) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const bool ansible = contains(range, ":");
  std::vector<std::string_view> parts = split(range, ansible ? ':' : '/');
  if (!ansible) {
    const std::size_t dash = parts[0].find('-');
    parts.insert(parts.begin() + 1, parts[0].substr(dash == std::string_view::npos ? 0 : dash + 1));
    parts[0] = parts[0].substr(0, dash);
  }
  const std::string_view from = ansible && parts[0].empty() ? "0" : parts[0];
  const std::string_view to = parts[1];
  const std::int64_t stride = parts.size() < 3 ? 1 : is_index(parts[2]) ? *parse_integer(parts[2]) : 0;
  const auto is_letter = [&](std::string_view text) { return text.size() == 1 && contains(kLetters, text); };
  const bool letters = ansible && is_letter(from) && is_letter(to);
  if (parts.size() > 3 || stride == 0 || !(letters || (is_index(from) && is_index(to)))) {
    return Error{fmt::format("'{}' is not a range such as 01-16, 1-9/2 or 01:16", range)};
  }
  const std::int64_t first = letters ? static_cast<std::int64_t>(kLetters.find(from)) : *parse_integer(from);
  const std::int64_t last = letters ? static_cast<std::int64_t>(kLetters.find(to)) : *parse_integer(to);
  if (first > last) return Error{fmt::format("the range {} runs backwards", range)};
  if (out.size() + static_cast<std::size_t>((last - first) / stride) >= kMaxHosts) return too_many();
  if (!letters && fmt::format("{:0{}}", last, from.size()) != to) {
    return Error{fmt::format("the ends of the range {} are padded differently", range)};
  }
  for (std::int64_t number = first; number <= last; number += stride) {
    out.push_back(letters ? std::string(1, kLetters[static_cast<std::size_t>(number)])
                          : Index{from.size(), number}.text());
  }
  return std::nullopt;
}

Result<Names> expand_term(std::string_view term) {
  Names names(1);
  while (!term.empty()) {
    Names endings;
    std::size_t length = std::min(term.find_first_of("[]"), term.size());
    if (length) {
      endings.emplace_back(term.substr(0, length));
    } else {
      length = term.find(']') + 1;
      if (length < 2) return Error{"its brackets do not pair up"};
      for (const std::string_view range : split(term.substr(1, length - 2), ',')) {
        if (auto error = expand_range(trim(range), endings)) return *error;
      }
    }
    if (names.size() * endings.size() > kMaxHosts) return too_many();
    if (names.back().size() + endings.back().size() > kMaxNameLength) {
      return Error{fmt::format("a name is longer than {} characters", kMaxNameLength)};
    }
    Names longer;
    for (const std::string& name : names) {
      for (const std::string& ending : endings) longer.push_back(name + ending);
    }
    names = std::move(longer);
    term.remove_prefix(length);
  }
  return names;
}

}  // namespace

std::string fold_nodes(const std::vector<std::string>& names) {
  std::map<Names, std::vector<Block>> families;
  for (const std::string& name : names) {
    auto [texts, block] = take_apart(name);
    families[std::move(texts)].push_back(std::move(block));
  }
  Names terms;
  for (auto& [texts, blocks] : families) {
    const std::size_t axes = texts.size() - 1;
    if (axes == 0) blocks.resize(1);
    for (std::size_t axis = axes; axis-- > 0;) blocks = merge_along(std::move(blocks), axis);
    std::sort(blocks.begin(), blocks.end());
    for (const Block& block : blocks) {
      terms.push_back(texts[0]);
      for (std::size_t axis = 0; axis < axes; ++axis) terms.back() += format_axis(block[axis]) + texts[axis + 1];
    }
  }
  return join(terms, ",");
}

std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> terms;
  bool inside = false;
  std::size_t start = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (!inside && separators.find(text[at]) != std::string_view::npos)) {
      if (const std::string_view term = trim(text.substr(start, at - start)); !term.empty()) terms.push_back(term);
      start = at + 1;
    } else if (text[at] == '[' || text[at] == ']') {
      inside = text[at] == '[';
    }
  }
  return terms;
}

Result<std::vector<std::string>> expand_nodes(std::string_view node_set) {
  const auto refuse = [&](const Error& error) {
    return Error{fmt::format("'{}' is not a valid node set: {}", node_set.substr(0, 200), error.message)};
  };
  Names names;
  std::set<std::string> seen;
  std::size_t written = 0;
  for (const std::string_view term : split_outside_brackets(node_set, ", \t\n")) {
    Result<Names> expanded = expand_term(term);
    if (!expanded) return refuse(expanded.error());
    written += expanded->size();
    if (written > kMaxHosts) return refuse(too_many());
    for (std::string& name : *expanded) {
      if (seen.insert(name).second) names.push_back(std::move(name));
    }
  }
  return names;
}

}  // namespace migrate
