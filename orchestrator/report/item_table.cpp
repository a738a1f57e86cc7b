#include "orchestrator/report/item_table.hpp"

#include <fmt/core.h>

#include <map>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::report {
namespace {

using namespace engine;

constexpr std::size_t kLongestName = 80;

Cell cell_of(ItemState state) {
  const Style style = state == ItemState::ok                                          ? Style::good
                      : state == ItemState::pending                                   ? Style::faint
                      : state <= ItemState::unreachable || state == ItemState::undone ? Style::bad
                                                                                      : Style::warning;
  return {state == ItemState::left_behind ? "left behind" : name_of(state), style};
}

std::string step_of(const ItemStanding& standing) {
  return standing.step == nullptr ? "" : without_wave(standing.step->id());
}

std::string folded(const Names& items) {
  constexpr std::size_t kNamed = 4;
  static const Pattern like_a_host(R"(\A[\w.-]+\z)");
  if (std::ranges::all_of(items, [](const std::string& item) { return like_a_host.found_in(item); })) {
    if (std::string set = fold_nodes(items); set.size() <= kLongestName) return set;
  }
  Names named = abridged(items, kNamed);
  for (std::string& name : named) name = excerpt_of(name, kLongestName / kNamed);
  return join(named, ", ");
}

}  // namespace

bool was_skipped_whole(const Situation& situation, const StepPlan& step) {
  const auto was_skipped = [&](const StepPlan* peer) {
    auto states = StepView(situation, *peer).hosts_by_state();
    states.erase(HostState::excluded);
    return states.size() == 1 && states.contains(HostState::skipped);
  };
  return std::ranges::all_of(step.peers, was_skipped);
}

std::vector<Row> item_rows(const std::vector<ItemStanding>& standings, std::size_t most_rows) {
  std::vector<Row> rows;
  if (standings.size() <= most_rows) {
    for (const ItemStanding& one : standings) {
      rows.push_back(
          {excerpt_of(one.item, kLongestName), cell_of(one.state), step_of(one), {excerpt_of(one.note), Style::faint}});
    }
    return rows;
  }
  std::map<std::pair<ItemState, std::string>, Names> alike;
  for (const ItemStanding& one : standings) alike[{one.state, step_of(one)}].push_back(one.item);
  for (const auto& [place, items] : alike) {
    rows.push_back({folded(items), cell_of(place.first), place.second, {count_of(items.size(), "item"), Style::faint}});
  }
  return rows;
}

Row item_counts(const std::vector<ItemStanding>& standings) {
  std::map<ItemState, std::size_t> counts;
  for (const ItemStanding& one : standings) ++counts[one.state];
  Row row;
  for (const auto& [state, count] : counts) {
    const Cell cell = cell_of(state);
    row.emplace_back(fmt::format("{}{} {}", row.empty() ? "" : ", ", count, cell.text), cell.style);
  }
  return row;
}

}  // namespace migrate::report
