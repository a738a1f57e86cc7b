#include "orchestrator/cli/terminal/progress_view.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "inventory/node_set.hpp"
#include "orchestrator/app/system.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/phase_view.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/edits.hpp"
#include "orchestrator/engine/readiness/forecast.hpp"
#include "orchestrator/report/narrate.hpp"

namespace migrate::cli {
namespace {

using namespace engine;

constexpr Duration kRedrawEvery = std::chrono::milliseconds(150);
constexpr std::size_t kBarWidth = 20;

std::string whole_seconds(Duration duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return seconds.count() < 60 ? fmt::format("{}s", seconds.count()) : format_duration(seconds);
}

// Open attempts are ordered by when they started.
std::string slowest(const Situation& situation, const StepPlan& step) {
  constexpr int kNamed = 3;
  std::string text;
  int named = 0;
  for (const auto& [id, attempt] : situation.state.attempts) {
    if (attempt.step != step.id() || attempt.out_of_reach) continue;
    Names hosts;
    for (const auto& [key, command] : attempt.running) hosts.push_back(command.claim.host);
    text += fmt::format("{}{} {}", named == 0 ? "" : ", ", fold_nodes(hosts.empty() ? attempt.start.hosts : hosts),
                        whole_seconds(situation.now - attempt.began));
    if (++named == kNamed) break;
  }
  return text;
}

class ProgressView : public app::RunObserver {
 public:
  ProgressView(const app::Workspace& workspace, RunMode mode, bool silent, std::function<void()> on_admitted)
      : workspace_(workspace), mode_(mode), silent_(silent), on_admitted_(std::move(on_admitted)) {}

  void on_admitted() override {
    if (on_admitted_) on_admitted_();
  }
  void on_event(const Event& event) override;
  void on_artifact(const std::string& path) override {
    if (!silent_) print_line("    wrote " + path, Style::faint);
  }
  void on_turn() override;
  void on_end() override { close_step(); }

 private:
  void open_step(const Event& event);
  void close_step();

  const app::Workspace& workspace_;
  RunMode mode_;
  bool silent_;
  std::function<void()> on_admitted_;
  const StepPlan* step_ = nullptr;
  Time step_began_;
  Time step_heard_;
  Time drawn_;
  std::size_t id_width_ = 0;
};

void ProgressView::on_event(const Event& event) {
  if (silent_ || mode_ == RunMode::exec) return;
  const Payload& payload = event.payload;
  if (std::holds_alternative<RunStarted>(payload)) {
    const PhasePlan* phase = workspace_.plan().find_phase(event.phase);
    const std::string verb = mode_ == RunMode::run ? "" : name_of(mode_) + " ";
    if (phase != nullptr)
      print_line((workspace_.folder().rehearsal ? "rehearsal of " : "") + verb + title_of(phase->phase), Style::strong);
    for (const PhasePlan& each : workspace_.plan().phases()) {
      for (const StepPlan& step : each.steps) {
        if (&each == phase || mode_ == RunMode::rollback) id_width_ = std::max(id_width_, step.id().size());
      }
    }
  } else if (std::holds_alternative<Remeasured>(payload) || std::holds_alternative<GateReopened>(payload)) {
    print_wrapped(report::narrate(event), 2, Style::faint);
  } else if (const auto* defined = std::get_if<PhaseDefined>(&payload)) {
    for (const Change& change : defined->changes)
      print_wrapped("recorded an edit: " + describe(change), 0, Style::faint);
  } else if (!event.step.empty()) {
    if (step_ == nullptr || step_->id() != event.step) open_step(event);
    step_heard_ = event.time;
  }
}

void ProgressView::open_step(const Event& event) {
  close_step();
  step_ = workspace_.plan().find_step(event.step);
  step_began_ = event.time;
  if (step_ == nullptr || on_terminal() || std::holds_alternative<Skipped>(event.payload)) return;
  const char* verb = std::holds_alternative<AttemptResumed>(event.payload) ? "attaching"
                     : mode_ == RunMode::rollback                          ? "undoing"
                                                                           : "starting";
  print_line(fmt::format("  {:{}}  {:11}  {}", step_->id(), id_width_, verb,
                         step_->step.title.empty() ? "..." : step_->step.title));
}

void ProgressView::close_step() {
  if (step_ == nullptr) return;
  const Situation situation = workspace_.situation();
  Table table{{}, step_rows(situation, *step_)};
  for (report::Row& row : table.rows) {
    row[0].text.resize(std::max(id_width_, row[0].text.size()), ' ');
    row[1].text.resize(name_of(HostState::unreachable).size(), ' ');
  }
  if (!table.rows.empty() && step_heard_ > step_began_)
    table.rows.front().emplace_back(format_duration(step_heard_ - step_began_), Style::faint);
  print_table(table, 2);
  if (mode_ != RunMode::rollback) print_findings(situation, *step_);
  step_ = nullptr;
}

void ProgressView::on_turn() {
  if (silent_ || app::now() - drawn_ < kRedrawEvery) return;
  drawn_ = app::now();
  const bool live = step_ != nullptr && on_terminal();
  show_live(live ? live_rows(workspace_.situation(), *step_, step_began_, mode_ == RunMode::rollback)
                 : std::vector<report::Row>{});
}

}  // namespace

app::RunResult drive_with_progress(const Invocation& invocation, app::Workspace& workspace, Order order,
                                   const std::function<void()>& on_admitted, app::EditWatch* edits) {
  order.settings.fanout = fanout_of(invocation);
  ProgressView view(workspace, order.mode, invocation.json, on_admitted);
  return app::drive(workspace, std::move(order), view, edits);
}

std::vector<report::Row> live_rows(const Situation& situation, const StepPlan& step, Time began, bool undoing) {
  const StepView view(situation, step);
  std::map<HostState, std::size_t> counts;
  for (const auto& host : view.hosts()) {
    for (const Item& item : step.items) {
      const HostProgress& progress = view.progress(host, item.key);
      ++counts[!undoing ? view.state_of(progress) : progress.changed() ? progress.undo_state() : HostState::undone];
    }
  }
  const std::size_t total = std::max<std::size_t>(1, view.hosts().size() * step.items.size());
  std::size_t over = 0;
  report::Row states{"   "};
  for (const auto& [state, count] : counts) {
    const bool waiting =
        state == HostState::pending || state == HostState::running || (state == HostState::undone && !undoing);
    over += waiting ? 0 : count;
    states.emplace_back(fmt::format(" {} {}", count, name_of(state)), report::style_of(state));
  }
  const std::size_t filled = kBarWidth * over / total;
  const auto expected = undoing              ? std::nullopt
                        : step.step.estimate ? step.step.estimate
                                             : forecast(situation, step, nullptr).duration;
  std::vector<report::Row> rows{
      {{"  " + step.id(), Style::strong},
       fmt::format(" [{}{}] {}/{}  {}{}", std::string(filled, '#'), std::string(kBarWidth - filled, '.'), over, total,
                   whole_seconds(situation.now - began), expected ? " of about " + format_duration(*expected) : "")},
      states};
  if (const std::string hosts = slowest(situation, step); !hosts.empty())
    rows.push_back({{"    slowest: " + hosts, Style::faint}});
  return rows;
}

}  // namespace migrate::cli
