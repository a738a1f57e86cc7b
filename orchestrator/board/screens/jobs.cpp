#include "orchestrator/board/screens/jobs.hpp"

#include <fmt/core.h>

#include "base/figures.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/report/item_table.hpp"
#include "orchestrator/report/job_table.hpp"
#include "orchestrator/report/narrate.hpp"
#include "orchestrator/report/overview.hpp"
#include "orchestrator/report/step_progress.hpp"

namespace migrate::board {
namespace {

using namespace engine;

constexpr std::size_t kMostRows = 100;

// One that has not begun, or that does nothing at this site, takes a line.
Markup group(const View& view, const StepPlan& step) {
  const std::vector<ItemStanding> standings = standings_of(view.situation, step);
  if (standings.empty() || report::was_skipped_whole(view.situation, step)) return {};
  const report::StepProgress progress = report::progress_of_items(standings);
  const std::string& title = step.step.group ? step.step.group->title : step.step.title;
  const Markup heading = element("b", step.group_id()) + " " + title + ": " + joined(progress.counts);
  const auto is_at_rest = [](const ItemStanding& one) {
    return one.state == ItemState::ok || one.state == ItemState::pending;
  };
  const bool is_quiet =
      std::ranges::all_of(standings, is_at_rest) && (progress.over == 0 || progress.over == progress.total);
  Attributes attributes{{"data-key", step.group_id() + (is_quiet ? "" : " at work")}};
  if (!is_quiet) attributes.emplace_back("open", "");
  return element("details.group", attributes,
                 element("summary", heading + progress_bar(static_cast<double>(progress.over),
                                                           static_cast<double>(progress.total), step.group_id())) +
                     table({{"Item", "State", "Step", "Note"}, report::item_rows(standings, kMostRows)}));
}

Markup groups_in_play(const View& view) {
  Markup all;
  for (const PhasePlan& phase : view.plan().phases()) {
    const PhaseRecord& record = view.state().phase(phase.id());
    if (record.passed() || (!record.begun() && !report::is_reached(view.state(), phase))) continue;
    Markup groups;
    for (const StepPlan& step : phase.steps) groups += report::heads_items(step) ? group(view, step) : Markup();
    if (!groups.empty()) all += element("h3", gate_link(phase.id()) + " " + phase.phase.title) + groups;
  }
  return all;
}

std::optional<double> number_in(const Outcome& outcome, std::string_view metric) {
  const auto found = std::ranges::find(outcome.measurements, metric, &steps::Measurement::metric);
  const double* number = found == outcome.measurements.end() ? nullptr : std::get_if<double>(&found->value);
  return number == nullptr ? std::nullopt : std::optional(*number);
}

MarkupRow copy_row(const StepPlan& step, const Item& item, HostState state, const Outcome& outcome) {
  const auto bytes = [&](std::string_view metric, const char* suffix = "") {
    const auto number = number_in(outcome, metric);
    return number ? format_byte_figure(*number) + suffix : "";
  };
  const auto files = number_in(outcome, "sent_files");
  const auto seconds = number_in(outcome, "seconds");
  return {step.id(),
          shortened(item.key, 80),
          report::Cell(name_of(state), report::style_of(state)),
          files ? format_number(*files) : "",
          bytes("sent_bytes"),
          bytes("rate", "/s"),
          seconds ? format_duration(Duration(static_cast<Duration::rep>(*seconds * 1000))) : ""};
}

Markup ended_copies(const View& view) {
  std::vector<std::pair<Seq, MarkupRow>> ended;
  for (const PhasePlan& phase : view.plan().phases()) {
    for (const StepPlan& step : phase.steps) {
      if (step.kind == nullptr || step.kind->name != "data.copy") continue;
      const StepView copy(view.situation, step);
      for (const Item& item : copy.items()) {
        const Names& hosts = copy.hosts_of(item);
        if (hosts.empty()) continue;
        const HostProgress& progress = copy.progress(hosts.front(), item.key);
        const HostState state = copy.state_of(progress, item);
        if (state == HostState::ok || is_bad(state))
          ended.emplace_back(progress.ended, copy_row(step, item, state, outcome_of(copy.record(), progress)));
      }
    }
  }
  std::ranges::sort(ended, std::greater<>(), [](const auto& one) { return one.first; });
  std::vector<MarkupRow> rows;
  for (auto& [seq, row] : std::span(ended).first(std::min(ended.size(), kMostRows))) rows.push_back(std::move(row));
  const Markup more =
      ended.size() > kMostRows ? element("p.faint", fmt::format("and {} earlier ones", ended.size() - kMostRows)) : "";
  return table({"Step", "Item", "State", "Files sent", "Bytes sent", "Rate", "Took"}, rows) + more;
}

}  // namespace

Markup running_copies(const View& view) {
  Markup all;
  for (const app::CommandProgress& command :
       std::span(view.progress).first(std::min(view.progress.size(), kMostRows))) {
    const std::string name = fmt::format(
        "{}{} on {}", command.step, command.item.empty() ? "" : " (" + shortened(command.item, 80) + ")", command.host);
    all += element("p", element("b", name));
    if (command.progress.total) all += progress_bar(command.progress.bytes, *command.progress.total, name);
    all += element("p.small", app::describe_progress(command, view.situation.now));
  }
  return all;
}

Markup jobs_screen(const View& view) {
  return element("h1", "Jobs and copies") + section("Copying now", running_copies(view)) +
         section("Under way and up next", groups_in_play(view)) +
         section("Jobs", table(report::job_table(view.situation, view.clocks)), "No job has been stopped.") +
         section("Copies that have ended", ended_copies(view), "None yet.");
}

}  // namespace migrate::board
