#pragma once

#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/plan/step_view.hpp"

// How long production has been down. Where both steps of `downtime` take one list, each item has a clock of its own.
namespace migrate::engine {

// An attempt that was rolled back counts whole, because the work that was done meanwhile has been thrown away.
struct ItemDowntime {
  enum class Place { stopped, arrived, back };
  std::string key;
  Value item;
  Place place = Place::stopped;
  Duration elapsed{0};  // with that of its attempts in earlier waves
  std::size_t stops = 0;
  bool taken_up_later = false;  // by another wave, whose figures include these

  std::optional<double> gpu_hours() const;  // by the item's `gpus`
};

struct DowntimeClock {
  Time since;
  Duration elapsed{0};  // the longest of its items'
  bool running = true;
  std::optional<Duration> budget;
  std::string wave;
  const StepPlan* from = nullptr;
  const StepPlan* to = nullptr;
  std::vector<ItemDowntime> items;

  bool is_over_budget(Duration down) const { return budget && down > *budget; }
};

std::vector<DowntimeClock> downtimes(const Situation& situation);  // those that have started

// What `${{ downtime.so_far }}` gives: the seconds of each item that has been stopped and has gone back.
Value downtime_so_far(const Situation& situation);

// Whether something that is stopped waits for the phase, which therefore comes before all other work.
bool ends_downtime(const std::vector<DowntimeClock>& clocks, const PhasePlan& phase);

// For each clock that runs: what is stopped, and the way back.
Obstacle way_back(const DowntimeClock& clock);

// Whether edits leave the phase as it passed, because production has been stopped on the strength of it or since.
bool is_frozen(const Situation& situation, const PhasePlan& phase);

}  // namespace migrate::engine
