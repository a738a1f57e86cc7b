#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/preview.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/phase_view.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/engine/run/step_runner.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Names traits_of(const StepPlan& step, std::size_t hosts) {
  const Step& source = step.step;
  Names traits{name_of(source.effect)};
  if (source.for_each) traits.push_back(count_of(step.items.size(), "item"));
  Names sizes;
  for (std::size_t index = 0; index < source.batch.size(); ++index)
    sizes.push_back(std::to_string(batch_size(source, index, hosts)));
  if (!sizes.empty()) traits.push_back("batches of " + join(sizes, " then "));
  if (source.sudo) traits.emplace_back("sudo");
  if (source.reboot) traits.emplace_back("reboots");
  if (source.irreversible) traits.emplace_back("irreversible");
  if (source.effect == Effect::change && !source.irreversible && !step.can_undo()) traits.emplace_back("no undo");
  return traits;
}

void print_step(const StepPreview& preview) {
  const StepForecast& forecast = preview.forecast;
  const StepPlan& step = *forecast.step;
  Names where;
  for (const auto& [intention, hosts] : preview.intentions) {
    if (step.manual() == nullptr) {
      where.push_back(fmt::format("{} on {}", name_of(intention), fold_nodes(hosts)));
    } else {
      where.push_back(intention == Intention::run ? "wait" : name_of(intention));
    }
  }
  std::string text = fmt::format("{} ({})", join(where, "; "), join(traits_of(step, preview.hosts.size()), ", "));
  if (forecast.duration && forecast.source != ForecastSource::done) {
    text += fmt::format("; takes {} ({})", format_duration(*forecast.duration), name_of(forecast.source));
  }
  print("  " + step.id(), Style::strong);
  print_line(step.step.title.empty() ? "" : "  " + step.step.title);
  print_wrapped(text, 6);
  print_wrapped(preview.action, 6, Style::faint);
}

void print_forecast(const Phase& phase, const Forecast& forecast) {
  if (forecast.remaining == Duration{0} && !phase.window) return;
  std::string text = fmt::format("forecast: {}", format_duration(forecast.remaining));
  if (forecast.unknown > 0) text += fmt::format(", plus {} without an estimate", count_of(forecast.unknown, "step"));
  if (phase.window && phase.window->end) {
    const char* verdict = !forecast.fits_window   ? "may or may not hold"
                          : *forecast.fits_window ? "holds"
                                                  : "does not hold";
    text += fmt::format("; from {} to {}. The window, which closes at {}, {}",
                        format_time(std::chrono::floor<std::chrono::seconds>(forecast.start)),
                        format_time(std::chrono::floor<std::chrono::seconds>(forecast.end)),
                        format_time(*phase.window->end), verdict);
  }
  print_wrapped(text, 2, forecast.fits_window == false ? Style::bad : Style::plain);
}

void print_phase(const PhasePreview& preview, bool passed) {
  const Phase& phase = preview.phase->phase;
  print_line(fmt::format("{}  (owner: {})", title_of(phase), phase.owner.empty() ? "none" : phase.owner),
             Style::strong);
  for (const StepPreview& step : preview.steps) print_step(step);
  for (const auto& [id, required] : preview.criteria) print_wrapped(fmt::format("gate {}: {}", id, required), 2);
  for (const ApprovalRule& rule : preview.phase->approval_rules()) {
    print_wrapped(fmt::format("gate: {} by {}", describe(rule), rule.by), 2);
  }
  if (!passed) print_forecast(phase, preview.forecast);
  for (const auto& message : preview.blocked_by) print_wrapped("blocked: " + message, 2, Style::warning);
  print_line();
}

Exit plan(const Invocation& invocation) {
  const Workspace workspace = open_workspace(invocation, Access::read);
  const PhasePlan* only = invocation.has("phase") ? &workspace.phase(invocation.text("phase")) : nullptr;
  const EventLog rehearsal(MigrationFolder{invocation.folder, true}.state_folder(), false);
  const std::vector<PhasePreview> phases = preview(workspace.situation(), rehearsal.state(), only);
  std::vector<Advice> next;
  for (const PhasePreview& phase : phases) {
    const bool passed = workspace.state().phase(phase.phase->id()).passed();
    if (!invocation.json) print_phase(phase, passed);
    if (next.empty() && !passed) next = {advice::run(phase.phase->id())};
  }
  return answer(invocation, preview_json(phases), {{Exit::ok, "", next}});
}

}  // namespace

Command plan_command() {
  return {"plan",
          "Show what would run where, and how long it should take",
          {{"phase", "PHASE", "Only this phase"}},
          {"migrate plan", "migrate plan phase4"},
          plan};
}

}  // namespace migrate::cli
