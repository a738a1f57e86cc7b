#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/enum_names.hpp"
#include "orchestrator/engine/plan/step_view.hpp"

// Plans in time: what is due, and whether the work fits its window.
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
  bool critical = false;            // were it to take longer, so would the whole
  std::optional<bool> fits_window;  // nothing when the window has no end, or unknown steps could decide it
};

// How many times the step's `estimate` comes round: its items, over those that go at a time. 1 until they are known.
std::size_t rounds_of(const StepView& view);
std::optional<Duration> estimate_for_all_items(const Situation& situation, const StepPlan& step);

std::optional<Duration> time_to_repeat(const Situation& situation, const StepPlan& step);  // though it is done

// A measured time wins over a rehearsed one, and that over an estimate. `rehearsal` may be null.
StepForecast forecast(const Situation& situation, const StepPlan& step, const State* rehearsal);
// For every phase, in the plan's order; each starts when its window is open, and when the phases have ended that it
// follows, waits for or shares a lock with.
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
