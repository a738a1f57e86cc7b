#include "steps/traffic/haproxy_state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::traffic {
namespace {

constexpr int kRunning = 2;  // srv_op_state; 1 is the slow start before it
constexpr int kStarting = 1;
constexpr int kDisabledInFile = 0x04;  // of srv_admin_state; it stays set after `enable server`
constexpr int kHeaviest = 256;

using Fields = std::vector<std::string_view>;
using Row = std::map<std::string_view, std::string_view>;

// The rows between the heading that starts with `first_column` and the next empty line.
Result<std::vector<Row>> rows_below(const Fields& lines, std::string_view first_column, char separator) {
  const std::string start = fmt::format("# {}{}", first_column, separator);
  auto line = std::ranges::find_if(lines, [&](std::string_view one) { return one.starts_with(start); });
  if (line == lines.end()) return Error{"its answer lists no servers"};
  const Fields heading = split(line->substr(2), separator);
  std::vector<Row> rows;
  for (++line; line != lines.end() && !line->empty(); ++line) {
    const Fields fields = split(*line, separator);
    Row& row = rows.emplace_back();
    for (std::size_t column = 0; column < std::min(heading.size(), fields.size()); ++column)
      row.emplace(heading[column], fields[column]);
  }
  if (line == lines.end()) return Error{"its answer is cut off"};
  return rows;
}

std::optional<int> number_in(Row& row, std::string_view column, int most) {
  const auto number = parse_integer(row[column]);
  return number && *number >= 0 && *number <= most ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

Result<Target> target_from(Row& row) {
  // The name goes back into commands, where a space or a semicolon would begin something else.
  static const Pattern plain_name(R"(\A[\w.:-]+\z)");
  const auto weight = number_in(row, "srv_uweight", kHeaviest);
  const auto in_file = number_in(row, "srv_iweight", kHeaviest);
  const auto running = number_in(row, "srv_op_state", 0xff);
  const auto admin = number_in(row, "srv_admin_state", 0xffff);
  if (!plain_name.found_in(row["srv_name"]) || !weight || !in_file || !running || !admin)
    return Error{"a server's state cannot be read"};
  Target target{.name = std::string(row["srv_name"]),
                .weight = *weight,
                .after_reload = (*admin & kDisabledInFile) != 0 ? 0 : *in_file};
  if (*running != kRunning && *running != kStarting) target.health = Health::down;
  if ((*admin & ~kDisabledInFile) != 0) target.health = Health::switched_off;
  return target;
}

}  // namespace

// Only `show stat` tells backup servers, and only `show servers state` has the file's weights.
std::string haproxy_question(const std::string& backend) {
  return fmt::format("show info; show servers state {0}; show stat {0} 4 -1", backend);
}

Result<Table> read_haproxy_state(std::string_view answer, const Sides& sides) {
  static const Pattern process(R"(^Pid: (\d+)$)");
  if (contains(answer, "\nNo such proxy.")) return Error{"there is no such backend"};
  const auto pid = process.search(answer);
  if (!pid) return Error{fmt::format("the answer is not that of a runtime socket: '{}'", excerpt_of(answer, 80))};
  const Fields lines = split_lines(answer);
  auto states = rows_below(lines, "be_id", ' ');
  auto stats = rows_below(lines, "pxname", ',');
  if (!states || !stats) return (states ? stats : states).error();
  std::set<std::string_view> backups;
  for (Row& row : *stats)
    if (row["bck"] == "1") backups.insert(row["svname"]);

  Table table{.version = std::string((*pid)[1])};
  for (Row& row : *states) {
    auto target = target_from(row);
    if (!target) return target.error();
    if (backups.contains(target->name)) continue;
    const auto side = side_of(target->name, sides);
    if (!side) return side.error();
    if (*side) {
      target->side = **side;
      table.targets.push_back(std::move(*target));
    } else if (target->weight > 0 && target->health != Health::switched_off) {
      return Error{fmt::format("the server {} takes requests, but is named as neither old nor new", target->name)};
    }
  }
  if (table.targets.empty()) return Error{"none of its servers is named as old or new"};
  return table;
}

}  // namespace migrate::steps::traffic
