#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/readiness/edits.hpp"
#include "orchestrator/engine/readiness/forecast.hpp"

// What `run` would do, by the engine's own rules, without doing it.
namespace migrate::app {

// What a run would do with a step on one host. They are shown in this order.
enum class Intention { ask, attach, done, run, skip };

struct StepPreview {
  engine::StepForecast forecast;
  Names hosts;
  std::map<Intention, Names> intentions;
  std::string action;                // its command, script, kind or instructions
  Names touches;                     // what a kind is given, and the hosts that it reaches beyond its own
  std::optional<std::size_t> items;  // nothing without `for_each`, and until a list has been found
  std::size_t rounds = 1;
};

struct CriterionPreview {
  std::string id;
  std::string required;
};

struct PhasePreview {
  const engine::PhasePlan* phase = nullptr;
  engine::Forecast forecast;
  std::vector<StepPreview> steps;
  std::vector<CriterionPreview> criteria;
  Names blocked_by;
};

// Of every phase, unless `only` names some. The times of a rehearsal serve for steps that have not run live.
std::vector<PhasePreview> preview(const engine::Situation& situation, const engine::State& rehearsal,
                                  const std::vector<const engine::PhasePlan*>& only);

Value preview_json(const std::vector<PhasePreview>& phases);

}  // namespace migrate::app

namespace migrate {

template <>
inline constexpr auto kEnumNames<app::Intention> = std::to_array<Named<app::Intention>>({
    {app::Intention::ask, "ask"},
    {app::Intention::attach, "attach"},
    {app::Intention::done, "done"},
    {app::Intention::run, "run"},
    {app::Intention::skip, "skip"},
});

}  // namespace migrate
