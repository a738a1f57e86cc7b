#include "steps/roce/snapshot.hpp"

#include <fmt/core.h>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::roce {

Result<Counters> read_counters(std::string_view output) {
  static const Pattern line(R"(^(\w+) (0|[1-9]\d{0,17})$)");
  if (!trim(output).ends_with("\nend")) return Error{"its list of counters is empty or cut off"};
  Counters counters;
  for (const auto& found : line.search_all(output)) counters.emplace(found[1], *parse_integer(found[2]));
  return counters;
}

std::string write_snapshot(const Snapshot& snapshot) {
  std::string text;
  for (const auto& [port, counters] : snapshot)
    for (const auto& [name, value] : counters) text += fmt::format("{}/{}={} ", port, name, value);
  return text + "end";
}

Result<Snapshot> read_snapshot(std::string_view text) {
  static const Pattern whole(R"(\A(?:[\w.:-]+/\w+=(?:0|[1-9]\d{0,17}) )+end\z)");
  static const Pattern entry(R"(([\w.:-]+)/(\w+)=(\d+))");
  if (!whole.found_in(text)) return Error{"`since` is not the `snapshot` of a roce.counters step"};
  Snapshot snapshot;
  for (const auto& found : entry.search_all(text))
    snapshot[std::string(found[1])].emplace(found[2], *parse_integer(found[3]));
  return snapshot;
}

}  // namespace migrate::steps::roce
