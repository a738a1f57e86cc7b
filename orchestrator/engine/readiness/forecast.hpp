#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/enum_names.hpp"
#include "orchestrator/engine/plan/step_view.hpp"

// Plans in time: what is due, how long production has been down, and whether the work fits its window.
namespace migrate::engine {

// An attestation or a manual step that has a date and is not done.
struct DueItem {
  std::string phase;
  std::string id;
  std::string layer;
  Time due;
  bool late = false;
};

// A lead time counts back from the start of the phase's window, or of the first window after it. Without any, it
// counts forward from the day that the log was opened.
std::vector<DueItem> outstanding(const Situation& situation);

struct DowntimeClock {
  Time since;
  Duration elapsed{0};
  bool running = true;
  std::optional<Duration> budget;
};

std::optional<DowntimeClock> downtime(const Situation& situation);  // nothing before it has started

enum class ForecastSource { none, done, measured, rehearsed, estimate };

struct StepForecast {
  const StepPlan* step = nullptr;
  std::optional<Duration> duration;
  ForecastSource source = ForecastSource::none;
};

struct Forecast {
  std::vector<StepForecast> steps;
  Duration remaining{0};
  std::size_t unknown = 0;  // steps still to run that have no figure
  Time start;
  Time end;
  std::optional<bool> fits_window;  // nothing when the window has no end, or unknown steps could decide it
};

// A measured time wins over a rehearsed one, and that over an estimate. `rehearsal` may be null.
StepForecast forecast(const Situation& situation, const StepPlan& step, const State* rehearsal);
// For every phase, in the plan's order; each starts when its window is open and the phases before it have ended.
std::vector<Forecast> forecast(const Situation& situation, const State* rehearsal);

}  // namespace migrate::engine

namespace migrate {

template <>
inline constexpr auto kEnumNames<engine::ForecastSource> = std::to_array<Named<engine::ForecastSource>>({
    {engine::ForecastSource::none, ""},
    {engine::ForecastSource::done, "done"},
    {engine::ForecastSource::measured, "measured"},
    {engine::ForecastSource::rehearsed, "rehearsed"},
    {engine::ForecastSource::estimate, "estimate"},
});

}  // namespace migrate
