#include "orchestrator/board/screens/phases.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/board/screens/phase_graph.hpp"
#include "orchestrator/engine/readiness/forecast.hpp"
#include "orchestrator/report/figures.hpp"
#include "orchestrator/report/overview.hpp"

namespace migrate::board {
namespace {

using namespace engine;

// To the largest two units, since a box is narrow.
std::string length_of(const report::Span& span) {
  using namespace std::chrono;
  const Duration length = span.end - span.start;
  if (length >= days(1)) return format_duration(floor<hours>(length));
  return format_duration(length >= minutes(10) ? Duration(floor<minutes>(length)) : round<seconds>(length));
}

std::string actual_beside_planned(const report::Timeline::Bars& bars) {
  if (bars.actual && bars.planned) return length_of(*bars.actual) + " of " + length_of(*bars.planned);
  if (bars.actual) return length_of(*bars.actual) + ", no plan";
  return bars.planned ? length_of(*bars.planned) + " planned" : "no estimate";
}

}  // namespace

Markup phases_screen(const View& view) {
  report::Timeline timeline = report::timeline_of(view.situation, view.assessment.statuses);
  const std::vector<Forecast> forecasts = forecast(view.situation, &view.rehearsal);
  Names times;
  Names critical;
  Markup late;
  Time end;
  std::size_t unknown = 0;
  for (const PhasePlan& phase : view.plan().phases()) {
    const std::size_t index = times.size();
    times.push_back(actual_beside_planned(timeline.bars[index]));
    timeline.table.rows[index][1] = report::shown_state(view.status_of(phase));
    if (view.state().phase(phase.id()).passed()) continue;
    if (forecasts[index].critical) critical.push_back(phase.id());
    if (forecasts[index].fits_window == false)
      late += element("p.bad", phase.id() + " is not expected to fit its window.");
    end = std::max(end, forecasts[index].end);
    unknown += forecasts[index].unknown;
  }
  const std::string path =
      critical.empty()
          ? "No work is left on the critical path."
          : fmt::format("Critical path: {}. It is forecast to end at {}{}.", join(critical, " → "),
                        format_time(std::chrono::ceil<std::chrono::minutes>(end)),
                        unknown == 0 ? ""
                                     : fmt::format(", or later: {} no estimate",
                                                   count_of(unknown, "step") + (unknown == 1 ? " has" : " have")));
  return element("h1", "Phases and waves") + phase_graph(view, times, critical) +
         element("p.legend",
                 "Each box gives the time taken, of the time planned. ◆ and a heavy line mark the critical path; a "
                 "dashed line is a wave waiting for the one before it.") +
         element("p", path) + late + section("Planned beside actual", block(timeline));
}

}  // namespace migrate::board
