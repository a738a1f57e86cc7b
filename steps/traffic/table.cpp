#include "steps/traffic/table.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/text.hpp"

namespace migrate::steps::traffic {
namespace {

bool is_among(const std::string& name, const Names& patterns) {
  return std::ranges::any_of(patterns, [&](const auto& one) { return fnmatch(one.c_str(), name.c_str(), 0) == 0; });
}

}  // namespace

Result<std::optional<Side>> side_of(const std::string& name, const Sides& sides) {
  const bool is_old = is_among(name, sides.old_names);
  const bool is_new = is_among(name, sides.new_names);
  if (is_old && is_new) return Error{fmt::format("{} is named as both old and new", printable(name))};
  if (!is_old && !is_new) return std::optional<Side>();
  return std::optional(is_old ? Side::old_side : Side::new_side);
}

bool has_target_up(const Table& table, Side side) {
  return std::ranges::any_of(table.targets,
                             [&](const Target& one) { return one.side == side && one.health == Health::up; });
}

bool could_send_to(const Table& table, Side side) {
  return std::ranges::any_of(table.targets, [&](const Target& one) {
    return one.side == side && one.weight > 0 && one.health != Health::switched_off;
  });
}

std::optional<double> new_share(const Table& table) {
  double all = 0;
  double on_new = 0;
  for (const Target& target : table.targets) {
    if (target.health != Health::up) continue;
    all += target.weight;
    if (target.side == Side::new_side) on_new += target.weight;
  }
  return all > 0 ? std::optional(100 * on_new / all) : std::nullopt;
}

Reading share_reading(const Table& table) {
  const auto share = new_share(table);
  return share ? Reading(*share) : Missing{"no server takes requests"};
}

Table after_reload(Table table) {
  for (Target& target : table.targets) {
    if (!target.after_reload) continue;
    target.weight = *target.after_reload;
    target.health = Health::up;  // a reload also ends maintenance that was set at run time
  }
  return table;
}

bool same_weights(const Table& a, const Table& b) {
  return std::ranges::equal(a.targets, b.targets, [](const Target& one, const Target& other) {
    return one.name == other.name && one.weight == other.weight;
  });
}

std::string describe_weights(const Table& table) {
  constexpr std::size_t kShown = 12;
  Names parts;
  for (const Target& target : table.targets) parts.push_back(fmt::format("{} {}", target.name, target.weight));
  return join(abridged(std::move(parts), kShown), ", ");
}

}  // namespace migrate::steps::traffic
