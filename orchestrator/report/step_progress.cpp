#include "orchestrator/report/step_progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/forecast.hpp"
#include "orchestrator/report/item_table.hpp"
#include "orchestrator/report/narrate.hpp"

namespace migrate::report {

using namespace engine;

StepProgress progress_on_hosts(const Situation& situation, const StepPlan& step, bool undoing) {
  const StepView view(situation, step);
  std::map<HostState, std::size_t> counts;
  for (const Item& item : view.items()) {
    for (const auto& host : view.hosts_of(item)) {
      const HostProgress& progress = view.progress(host, item.key);
      ++counts[!undoing             ? view.state_of(progress, item)
               : progress.changed() ? progress.undo_state()
                                    : HostState::undone];
    }
  }
  StepProgress progress;
  for (const auto& [state, count] : counts) {
    const bool waiting =
        state == HostState::pending || state == HostState::running || (state == HostState::undone && !undoing);
    progress.over += waiting ? 0 : count;
    progress.total += count;
    progress.counts.emplace_back(fmt::format("{}{} {}", progress.counts.empty() ? "" : ", ", count, name_of(state)),
                                 style_of(state));
  }
  return progress;
}

StepProgress progress_of_items(const std::vector<ItemStanding>& standings) {
  const auto over = std::ranges::count_if(standings, [](const ItemStanding& one) {
    return one.state != ItemState::pending && one.state != ItemState::running && one.state != ItemState::undoing;
  });
  return {static_cast<std::size_t>(over), standings.size(), item_counts(standings)};
}

std::optional<Duration> expected_time(const Situation& situation, const StepPlan& step) {
  Duration total{0};
  for (const StepPlan* peer : step.peers) {
    const auto own =
        peer->step.estimate ? estimate_for_all_items(situation, *peer) : forecast(situation, *peer, nullptr).duration;
    if (!own) return std::nullopt;
    total += *own;
  }
  return total;
}

}  // namespace migrate::report
