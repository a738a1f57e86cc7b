#include "orchestrator/cli/terminal/progress_view.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/system.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/phase_view.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/readiness/edits.hpp"
#include "orchestrator/engine/readiness/forecast.hpp"
#include "orchestrator/report/item_table.hpp"
#include "orchestrator/report/narrate.hpp"
#include "orchestrator/report/step_progress.hpp"

namespace migrate::cli {
namespace {

using namespace engine;

constexpr Duration kRedrawEvery = std::chrono::milliseconds(150);
constexpr Duration kPrintProgressEvery = std::chrono::minutes(1);
constexpr std::size_t kBarWidth = 20;
constexpr std::size_t kItemsNamed = 20;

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

// Where an undo has failed, the step's own state is still "ok".
std::vector<report::Row> undo_rows(const Situation& situation, const StepPlan& step,
                                   const std::set<std::string>& items) {
  const StepView view(situation, step);
  Names not_undone;
  std::vector<report::Row> rows;
  for (const auto& [state, hosts] : view.hosts_by_state()) {
    Names others;
    for (const std::string& host : hosts) {
      const auto is_in_place = [&](const std::string& item) { return view.progress(host, item).changed(); };
      (state != HostState::excluded && std::ranges::any_of(items, is_in_place) ? not_undone : others).push_back(host);
    }
    if (!others.empty()) rows.push_back({"", {name_of(state), report::style_of(state)}, fold_nodes(others)});
  }
  if (not_undone.empty()) return step_rows(situation, step);
  rows.push_back({"", {"not undone", Style::bad}, fold_nodes(not_undone)});
  rows.front().front() = step.id();
  return rows;
}

class ProgressView : public app::RunObserver {
 public:
  ProgressView(const app::Workspace& workspace, RunMode mode, bool silent, LiveRows& screen,
               std::function<void()> on_admitted)
      : workspace_(workspace), mode_(mode), silent_(silent), screen_(screen), on_admitted_(std::move(on_admitted)) {}

  void on_admitted() override {
    if (on_admitted_) on_admitted_();
  }
  void on_event(const Event& event) override;
  void on_artifact(const std::string& path) override {
    if (!silent_) print_line("    wrote " + path, Style::faint);
  }
  void on_turn() override;
  void on_end() override {
    if (screen_.erase(phase_) > 0) redraw();
    close_step();
  }

 private:
  void open_step(const Event& event);
  void close_step();
  std::vector<report::Row> rows_of_progress() const;
  void redraw() const;

  const app::Workspace& workspace_;
  RunMode mode_;
  bool silent_;
  LiveRows& screen_;
  std::function<void()> on_admitted_;
  std::string phase_;
  const StepPlan* step_ = nullptr;
  std::set<std::string> undone_;  // the items whose undo of that has begun
  Time step_began_;
  Time step_heard_;
  Time drawn_;
  Time printed_;  // progress, in a pipe
  std::size_t id_width_ = 0;
};

void ProgressView::on_event(const Event& event) {
  if (silent_ || mode_ == RunMode::exec) return;
  const Payload& payload = event.payload;
  if (std::holds_alternative<RunStarted>(payload)) {
    phase_ = event.phase;
    const PhasePlan* phase = workspace_.plan().find_phase(event.phase);
    const std::string verb = mode_ == RunMode::run ? "" : name_of(mode_) + " ";
    if (phase != nullptr)
      print_line((workspace_.folder().rehearsal ? "rehearsal of " : "") + verb + title_of(phase->phase), Style::strong);
    for (const PhasePlan& each : workspace_.plan().phases()) {
      for (const StepPlan& step : each.steps) {
        if (&each == phase || mode_ == RunMode::rollback) id_width_ = std::max(id_width_, step.group_id().size());
      }
    }
  } else if (std::holds_alternative<Remeasured>(payload) || std::holds_alternative<GateReopened>(payload)) {
    print_wrapped(report::narrate(event), 2, Style::faint);
  } else if (std::holds_alternative<ItemFailed>(payload) || std::holds_alternative<ItemRetried>(payload) ||
             std::holds_alternative<ItemLeft>(payload)) {
    print_wrapped(report::narrate(event), 4, Style::warning);
  } else if (const auto* defined = std::get_if<PhaseDefined>(&payload)) {
    for (const Change& change : defined->changes)
      print_wrapped("recorded an edit: " + describe(change), 0, Style::faint);
  } else if (!event.step.empty() && !std::holds_alternative<ItemsListed>(payload)) {
    if (step_ == nullptr || !has(step_->peers, workspace_.plan().find_step(event.step))) open_step(event);
    step_heard_ = event.time;
    if (const auto* start = std::get_if<AttemptStarted>(&payload); start != nullptr && start->undo)
      undone_.insert(start->item);
  }
}

void ProgressView::open_step(const Event& event) {
  close_step();
  step_ = workspace_.plan().find_step(event.step);
  if (step_ != nullptr) step_ = step_->peers.front();
  step_began_ = event.time;
  if (step_ == nullptr || on_terminal() || std::holds_alternative<Skipped>(event.payload)) return;
  const char* verb = std::holds_alternative<AttemptResumed>(event.payload) ? "attaching"
                     : mode_ == RunMode::rollback                          ? "undoing"
                                                                           : "starting";
  const std::string& title = step_->step.group ? step_->step.group->title : step_->step.title;
  print_line(fmt::format("  {:{}}  {:11}  {}", step_->group_id(), id_width_, verb, title.empty() ? "..." : title));
}

void ProgressView::close_step() {
  if (step_ == nullptr) return;
  const Situation situation = workspace_.situation();
  const std::set<std::string> undone = std::exchange(undone_, {});
  if (report::heads_items(*step_) && mode_ == RunMode::rollback) {
    std::map<bool, Names> by_trouble;
    for (const auto& item : undone) by_trouble[has_undo_due(situation.state, step_->peers, item)].push_back(item);
    for (const auto& [is_due, items] : by_trouble) {
      print(fmt::format("  {:{}}  ", step_->group_id(), id_width_));
      print(is_due ? "not undone   " : "undone       ", is_due ? Style::bad : Style::plain);
      print_line(join(abridged(items, kItemsNamed), ", "));
    }
    step_ = nullptr;
    return;
  }
  if (report::heads_items(*step_)) {
    print_items(situation, *step_, id_width_);
    for (const StepPlan* peer : std::exchange(step_, nullptr)->peers) print_findings(situation, *peer);
    return;
  }
  Table table{{}, mode_ == RunMode::rollback ? undo_rows(situation, *step_, undone) : step_rows(situation, *step_)};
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
  screen_[phase_] = live ? live_rows(workspace_.situation(), *step_, step_began_, mode_ == RunMode::rollback)
                         : std::vector<report::Row>{};
  if (live) append(screen_[phase_], rows_of_progress());
  if (step_ != nullptr && !live && drawn_ - std::max(step_began_, printed_) >= kPrintProgressEvery) {
    printed_ = drawn_;
    for (const report::Row& row : rows_of_progress()) print_line(row.front().text);
  }
  redraw();
}

std::vector<report::Row> ProgressView::rows_of_progress() const {
  return progress_rows(workspace_.situation(), phase_,
                       app::read_progress(workspace_.log().folder(), workspace_.state()));
}

void ProgressView::redraw() const {
  std::vector<report::Row> rows;
  for (const auto& [phase, its] : screen_) append(rows, its);
  show_live(rows);
}

report::Row bar_row(const std::string& id, const report::StepProgress& progress, Duration elapsed,
                    std::optional<Duration> expected) {
  const auto& [over, total, counts] = progress;
  const std::size_t filled = kBarWidth * over / std::max<std::size_t>(1, total);
  return {{"  " + id, Style::strong},
          fmt::format(" [{}{}] {}/{}  {}{}", std::string(filled, '#'), std::string(kBarWidth - filled, '.'), over,
                      total, whole_seconds(elapsed), expected ? " of about " + format_duration(*expected) : "")};
}

std::vector<report::Row> live_item_rows(const Situation& situation, const StepPlan& step, Time began) {
  constexpr std::size_t kMostRows = 16;
  const std::vector<ItemStanding> standings = standings_of(situation, step);
  std::vector<report::Row> rows{bar_row(step.group_id(), report::progress_of_items(standings), situation.now - began,
                                        report::expected_time(situation, step))};
  std::vector<report::Row> items = report::item_rows(standings, kMostRows);
  std::size_t width = 0;
  for (const report::Row& row : items) width = std::max(width, row[0].text.size());
  for (report::Row& row : items) {
    row[0].text = fmt::format("    {:{}}  ", row[0].text, width);
    row[1].text = fmt::format("{:11}  ", row[1].text);
    row[2].text += row[2].text.empty() ? "" : "  ";
  }
  append(rows, items);
  return rows;
}

}  // namespace

std::unique_ptr<app::RunObserver> progress_view(const Invocation& invocation, const app::Workspace& workspace,
                                                RunMode mode, LiveRows& screen, std::function<void()> on_admitted) {
  return std::make_unique<ProgressView>(workspace, mode, invocation.json, screen, std::move(on_admitted));
}

app::RunResult drive_with_progress(const Invocation& invocation, app::Workspace& workspace, Order order) {
  order.settings.fanout = fanout_of(invocation);
  LiveRows screen;
  const auto view = progress_view(invocation, workspace, order.mode, screen);
  return app::drive(workspace, std::move(order), *view);
}

std::vector<report::Row> progress_rows(const Situation& situation, const std::string& phase,
                                       const std::vector<app::CommandProgress>& commands) {
  constexpr std::size_t kMostRows = 12;
  Names lines;
  for (const app::CommandProgress& command : commands) {
    const StepPlan* step = situation.plan.find_step(command.step);
    if (step == nullptr || step->phase.id() != phase) continue;
    lines.push_back(fmt::format("{} on {}{}: {}", command.step, command.host,
                                command.item.empty() ? "" : fmt::format(" ({})", excerpt_of(command.item, 40)),
                                app::describe_progress(command, situation.now)));
  }
  std::vector<report::Row> rows;
  for (const std::string& line : abridged(lines, kMostRows)) rows.push_back({"    " + line});
  return rows;
}

std::vector<report::Row> live_rows(const Situation& situation, const StepPlan& step, Time began, bool undoing) {
  if (step.has_separate_items() && !undoing) return live_item_rows(situation, *step.peers.front(), began);
  const report::StepProgress progress = report::progress_on_hosts(situation, step, undoing);
  std::vector<report::Row> rows{bar_row(step.group_id(), progress, situation.now - began,
                                        undoing ? std::nullopt : report::expected_time(situation, step)),
                                {"    "}};
  append(rows.back(), progress.counts);
  if (const std::string hosts = slowest(situation, step); !hosts.empty())
    rows.push_back({{"    slowest: " + hosts, Style::faint}});
  return rows;
}

}  // namespace migrate::cli
