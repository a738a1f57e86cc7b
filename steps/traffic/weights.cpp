#include "steps/traffic/weights.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace migrate::steps::traffic {
namespace {

constexpr int kHeaviest = 256;  // HAProxy's limit, and enough for the others
constexpr int kWhole = 100;

const Target* find_target(const Table& table, const Target& like) {
  const auto found = std::ranges::find_if(
      table.targets, [&](const Target& one) { return one.name == like.name && one.position == like.position; });
  return found == table.targets.end() ? nullptr : &*found;
}

// One side's targets, and the part of its requests that each should get.
class Parts {
 public:
  using Measure = std::function<int(const Target&)>;

  // By the first of `measures` that gives something to a target that is up, or else alike.
  Parts(Table& table, Side side, std::vector<Measure> measures) {
    for (Target& target : table.targets)
      if (target.side == side) members_.push_back({&target});
    measures.emplace_back([](const Target&) { return 1; });
    for (const Measure& measure : measures) {
      if (sum_up_ > 0) break;
      for (Member& member : members_) {
        member.part = measure(*member.target);
        if (member.target->health != Health::up) continue;
        sum_up_ += member.part;
        largest_up_ = std::max(largest_up_, member.part);
      }
    }
  }

  bool is_single() const { return members_.size() == 1; }
  // The weight of the targets that are up, when the largest has `weight`.
  double total_at(int weight) const { return sum_up_ > 0 ? sum_up_ / largest_up_ * weight : 0; }

  // Whole weights that add up to `total` over the targets that are up, even if some then get none.
  void deal(double total) {
    double owed = 0;
    long dealt = 0;
    for (const Member& member : members_) {
      const double exact = sum_up_ > 0 ? std::floor(total) * member.part / sum_up_ : 0;
      long weight = std::lround(std::min<double>(exact, kHeaviest));
      if (member.target->health == Health::up) {
        owed += exact;
        weight = std::lround(owed) - std::exchange(dealt, std::lround(owed));
      }
      member.target->weight = static_cast<int>(std::min<long>(weight, kHeaviest));
    }
  }

 private:
  struct Member {
    Target* target = nullptr;
    double part = 0;
  };
  std::vector<Member> members_;
  double sum_up_ = 0;
  double largest_up_ = 0;
};

Error nothing_up(const Table& table, Side side) {
  return {fmt::format("{} has nothing on the {} side that is up", table.place, name_of(side))};
}

}  // namespace

Result<Table> with_share(Table table, const Table& found, int percent) {
  if (percent < kWhole && !has_target_up(table, Side::old_side)) return nothing_up(table, Side::old_side);
  if (percent > 0 && !has_target_up(table, Side::new_side)) return nothing_up(table, Side::new_side);
  const auto in_the_file = [](const Target& target) { return target.after_reload.value_or(0); };
  const auto at_first = [&](const Target& target) {
    const Target* earlier = find_target(found, target);
    return earlier == nullptr ? in_the_file(target) : earlier->weight;
  };
  Parts old_parts(table, Side::old_side, {at_first, in_the_file});
  Parts new_parts(table, Side::new_side, {in_the_file});
  if (percent == 0 || percent == kWhole) {
    old_parts.deal(percent == 0 ? old_parts.total_at(kWhole) : 0);
    new_parts.deal(percent == 0 ? 0 : new_parts.total_at(kWhole));
    return table;
  }
  // Multiples of the percentages keep the share exact, and large ones keep each side's proportions.
  const double times = old_parts.is_single() && new_parts.is_single()
                           ? 1
                           : std::floor(std::min(old_parts.total_at(kHeaviest) / (kWhole - percent),
                                                 new_parts.total_at(kHeaviest) / percent));
  old_parts.deal(times * (kWhole - percent));
  new_parts.deal(times * percent);
  return table;
}

Result<Table> as_found(Table table, const Table& found) {
  for (Target& target : table.targets) {
    if (const Target* earlier = find_target(found, target)) {
      target.weight = earlier->weight;
    } else if (target.side == Side::new_side) {
      target.weight = 0;
    }
  }
  if (!new_share(table)) return Error{fmt::format("none of the servers that {} used before is up", table.place)};
  return table;
}

Result<Table> all_on_old_side(Table table, const Table& found) {
  return could_send_to(found, Side::new_side) ? with_share(std::move(table), found, 0)
                                              : as_found(std::move(table), found);
}

}  // namespace migrate::steps::traffic
