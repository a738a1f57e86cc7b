#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/preview.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/phase_view.hpp"
#include "orchestrator/engine/readiness/explain.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

void add_batches(Names& traits, const std::vector<Share>& batch, std::size_t total) {
  Names sizes;
  for (std::size_t index = 0; index < batch.size(); ++index)
    sizes.push_back(std::to_string(batch_size(batch, index, total)));
  if (!sizes.empty()) traits.push_back("batches of " + join(sizes, " then "));
}

Names item_traits(const StepPreview& preview) {
  const Step& step = preview.forecast.step->step;
  Names traits{preview.items ? count_of(*preview.items, "item") : "the items of " + step.item_source.found->text()};
  if (step.parallel > 1 || step.group) traits.push_back(fmt::format("{} at a time", step.parallel));
  if (!step.group) return traits;
  if (preview.items) add_batches(traits, step.group->batch, *preview.items);
  if (step.group->undoes_failures) traits.emplace_back("a failed one is undone");
  if (const auto& share = step.group->leave_behind) {
    traits.push_back(fmt::format("{}{} may be left behind", format_number(share->amount), share->percent ? "%" : ""));
  }
  return traits;
}

bool is_in_a_group(const StepPlan& step) { return step.group_id() != step.id(); }

Names traits_of(const StepPreview& preview) {
  const StepPlan& step = *preview.forecast.step;
  const Step& source = step.step;
  Names traits{name_of(source.effect)};
  if (source.for_each && !is_in_a_group(step)) append(traits, item_traits(preview));
  add_batches(traits, source.batch, preview.hosts.size());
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
  if (where.empty()) where.emplace_back(step.step.item_hosts ? "run on each item's hosts" : "nothing to do");
  std::string text = fmt::format("{} ({})", join(where, "; "), join(traits_of(preview), ", "));
  if (forecast.duration && *forecast.duration > Duration{0}) {
    const std::string how = forecast.source != ForecastSource::estimate ? ""
                            : step.step.for_each && !preview.items      ? " for each round of items"
                            : preview.rounds > 1
                                ? fmt::format(": {} times {}", preview.rounds, format_duration(*step.step.estimate))
                                : "";
    text += fmt::format("; takes {} ({}{})", format_duration(*forecast.duration), name_of(forecast.source), how);
  }
  if (is_in_a_group(step) && &step == step.peers.front()) {
    print("  " + step.group_id(), Style::strong);
    print_line(step.step.group->title.empty() ? "" : "  " + step.step.group->title);
    print_wrapped(join(item_traits(preview), ", "), 6);
  }
  const std::size_t indent = is_in_a_group(step) ? 4 : 2;
  print(std::string(indent, ' ') + step.id(), Style::strong);
  print_line(step.step.title.empty() ? "" : "  " + step.step.title);
  print_wrapped(text, indent + 4);
  print_wrapped(preview.action, indent + 4, Style::faint);
  if (!preview.touches.empty()) print_wrapped(join(preview.touches, "; "), indent + 6, Style::faint);
}

void print_forecast(const Phase& phase, const Forecast& forecast) {
  if (forecast.remaining == Duration{0} && !phase.window) return;
  std::string text = fmt::format("forecast: {}", format_duration(forecast.remaining));
  if (forecast.unknown > 0) text += fmt::format(", plus {} without an estimate", count_of(forecast.unknown, "step"));
  if (phase.window && phase.window->end) {
    const char* verdict = !forecast.fits_window   ? "may or may not hold"
                          : *forecast.fits_window ? "holds"
                                                  : "does not hold";
    text += fmt::format("; from {} to {}. The window, which closes at {}, {}", format_time(forecast.start),
                        format_time(forecast.end), format_time(*phase.window->end), verdict);
  }
  print_wrapped(text, 2, forecast.fits_window == false ? Style::bad : Style::plain);
}

// Told only where there is another path.
void print_critical_path(const State& state, const std::vector<PhasePreview>& phases) {
  Names path;
  bool is_all = true;
  Time end;
  for (const PhasePreview& preview : phases) {
    if (state.phase(preview.phase->id()).passed()) continue;
    is_all = is_all && preview.forecast.critical;
    if (preview.forecast.critical) path.push_back(preview.phase->id());
    end = std::max(end, preview.forecast.end);
  }
  if (is_all || path.empty()) return;
  print_wrapped(fmt::format("critical path: {}, ending at {}", join(path, " -> "), format_time(end)), 0, Style::strong);
}

void print_phase(const PhasePreview& preview, bool passed) {
  const Phase& phase = preview.phase->phase;
  Names notes{"owner: " + (phase.owner.empty() ? "none" : phase.owner)};
  if (phase.automatic) notes.emplace_back("auto");
  if (!phase.locks.empty()) notes.push_back("locks: " + join(phase.locks, ", "));
  if (!phase.waits_for.empty()) notes.push_back("waits for " + join(phase.waits_for, ", "));
  print_line(fmt::format("{}  ({})", title_of(phase), join(notes, "; ")), Style::strong);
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
  const auto only =
      invocation.has("phase") ? workspace.waves_of(invocation.text("phase")) : std::vector<const PhasePlan*>{};
  const EventLog rehearsal(MigrationFolder{invocation.folder, true}.state_folder(), false);
  const std::vector<PhasePreview> phases = preview(workspace.situation(), rehearsal.state(), only);
  std::vector<Advice> next;
  for (const PhasePreview& phase : phases) {
    const bool passed = workspace.state().phase(phase.phase->id()).passed();
    if (!invocation.json) print_phase(phase, passed);
    if (next.empty() && !passed) next = {advice::run(phase.phase->id())};
  }
  if (!invocation.json && only.empty()) print_critical_path(workspace.state(), phases);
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
