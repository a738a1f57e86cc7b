#include "orchestrator/report/job_table.hpp"

#include <fmt/core.h>

#include "orchestrator/engine/gate/samples.hpp"

namespace migrate::report {
namespace {

using namespace engine;

// Of an array, the first task's.
const steps::Reading* reading_of(const State& state, const StepPlan* step, const std::string& item,
                                 std::string_view metric) {
  if (step == nullptr) return nullptr;
  const StepRecord& record = state.step(step->id());
  for (const HostProgress& progress : row_of(record, item)) {
    const auto& measured = outcome_of(record, progress).measurements;
    const auto found = std::ranges::find(measured, metric, &steps::Measurement::metric);
    if (found != measured.end()) return &found->value;
  }
  return nullptr;
}

// The first of that kind, from the step's phase on.
const StepPlan* step_that_uses(const StepPlan& from, std::string_view kind) {
  for (const PhasePlan* phase : from.phase.and_after()) {
    for (const StepPlan& step : phase->steps) {
      if (step.kind != nullptr && step.kind->name == kind) return &step;
    }
  }
  return nullptr;
}

Cell cell_of(ItemDowntime::Place place) {
  if (place == ItemDowntime::Place::arrived) return {"moved", Style::good};
  return place == ItemDowntime::Place::back ? Cell("went back", Style::warning) : Cell("stopped", Style::bad);
}

Row row_of_job(const State& state, const DowntimeClock& clock, const ItemDowntime& job) {
  const bool has_moved = job.place == ItemDowntime::Place::arrived;
  const auto text = [&](const StepPlan* step, std::string_view metric) {
    const steps::Reading* reading = reading_of(state, step, job.key, metric);
    return reading == nullptr ? "" : text_of(*reading);
  };
  const auto loss = [&](std::string_view metric) {
    const auto* number =
        std::get_if<double>(reading_of(state, step_that_uses(*clock.to, "workload.resumed"), job.key, metric));
    return has_moved && number != nullptr ? fmt::format("{:.4g}", *number) : "";
  };
  const std::string& owner = job.item["owner"].text();
  return {job.key,
          owner.empty() ? text(clock.to, "user") : owner,
          clock.wave,
          cell_of(job.place),
          text(clock.from, "job_id"),
          has_moved ? text(clock.to, "job_id") : "",
          text(step_that_uses(*clock.from, "checkpoint.verify"), "step"),
          loss("loss_before"),
          loss("loss"),
          Cell(format_duration(job.elapsed) + (job.stops > 1 ? fmt::format(" in {} stops", job.stops) : ""),
               clock.is_over_budget(job.elapsed) ? Style::bad : Style::plain),
          job.gpu_hours() ? fmt::format("{:.2f}", *job.gpu_hours()) : ""};
}

}  // namespace

Table job_table(const Situation& situation, const std::vector<DowntimeClock>& clocks) {
  Table table{{"Job", "Owner", "Wave", "State", "Old id", "New id", "Step", "Loss before", "Loss after", "Downtime",
               "GPU-hours lost"}};
  for (const DowntimeClock& clock : clocks) {
    for (const ItemDowntime& job : clock.items) {
      if (!job.taken_up_later) table.rows.push_back(row_of_job(situation.state, clock, job));
    }
  }
  return table;
}

}  // namespace migrate::report
