#include "orchestrator/report/short_changes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "orchestrator/report/line_diff.hpp"

namespace migrate::report {
namespace {

constexpr std::size_t kLongestValue = 160;
constexpr std::size_t kMostParts = 6;
constexpr std::size_t kMostChanges = 20;

std::string shown(std::string_view value) { return value.empty() ? "nothing" : excerpt_of(value, kLongestValue); }

// A list's entry goes by its name where it has one, so that an insertion does not shift the others.
std::string label_of(const Value& entry) {
  const Value& named = entry["for"].is_map() ? entry["for"] : entry;
  return named["name"].text().empty() ? named["id"].text() : named["name"].text();
}

void flatten(const Value& value, const std::string& path, engine::Texts& leaves) {
  const auto below = [&](const std::string& key) { return path.empty() ? key : path + "." + key; };
  if (value.is_scalar()) leaves[path] = value.text();
  for (const auto& [key, entry] : value.entries()) flatten(entry, below(key), leaves);
  if (value.is_list() && std::ranges::all_of(value.items(), &Value::is_scalar)) {
    leaves[path] = join(value.texts(), ", ");
    return;
  }
  for (std::size_t index = 0; index < value.items().size(); ++index) {
    const std::string label = label_of(value.items()[index]);
    flatten(value.items()[index], below(label.empty() ? std::to_string(index + 1) : label), leaves);
  }
}

// Text that is no list or map is one leaf.
engine::Texts leaves_of(const std::string& text) {
  const auto value = parse_json(text);
  engine::Texts leaves;
  if (!text.empty()) flatten(value && (value->is_list() || value->is_map()) ? *value : Value(text), "", leaves);
  return leaves;
}

Names parts_that_differ(const engine::Change& change) {
  Names parts;
  if (contains(trim(change.before), "\n") || contains(trim(change.after), "\n")) {
    for (const LineChange& line : diff_lines(split_lines(change.before), split_lines(change.after)))
      parts.push_back(fmt::format("{} {}", line.added ? '+' : '-', excerpt_of(line.text, kLongestValue)));
    return parts;
  }
  engine::Texts before = leaves_of(change.before);
  engine::Texts after = leaves_of(change.after);
  for (const auto& [path, text] : before) after.try_emplace(path);
  for (const auto& [path, now] : after) {
    if (before[path] != now)
      parts.push_back(fmt::format("{}{} -> {}", path.empty() ? "" : path + ": ", shown(before[path]), shown(now)));
  }
  return parts;
}

}  // namespace

Names short_changes(const std::vector<engine::Change>& changes) {
  std::vector<std::pair<Names, Names>> alike;  // the difference, and where it is
  for (const engine::Change& change : changes) {
    const Names parts = abridged(parts_that_differ(change), kMostParts);
    auto same = std::ranges::find(alike, parts, &std::pair<Names, Names>::first);
    if (same == alike.end()) same = alike.insert(same, {parts, {}});
    same->second.push_back(change.what);
  }
  Names lines;
  for (const auto& [parts, places] : alike) {
    const std::string where = join(abridged(places, 3), "; ");
    lines.push_back(parts.empty() ? where : where + (parts.size() == 1 ? ": " : ":\n  ") + join(parts, "\n  "));
  }
  return abridged(std::move(lines), kMostChanges);
}

}  // namespace migrate::report
