#include "orchestrator/cli/run_phases.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/agenda_run.hpp"
#include "orchestrator/app/json_views.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/cli/detach.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/phase_view.hpp"
#include "orchestrator/cli/terminal/progress_view.hpp"
#include "orchestrator/engine/plan/downtime.hpp"
#include "orchestrator/engine/readiness/forecast.hpp"
#include "orchestrator/engine/readiness/item_notices.hpp"
#include "orchestrator/engine/readiness/start_check.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;
using LetGo = std::function<void(const std::string& log)>;

std::string announcement_of(const Situation& situation, const AgendaEntry& entry) {
  const bool too_old = entry.why == AgendaEntry::Why::too_old;
  std::optional<Duration> total;
  std::size_t unknown = 0;
  for (const StepPlan& step : entry.phase->steps) {
    if (too_old && step.step.effect == Effect::change) continue;
    const auto took = too_old ? time_to_repeat(situation, step) : forecast(situation, step, nullptr).duration;
    if (took) total = total.value_or(Duration{0}) + *took;
    unknown += took ? 0 : 1;
  }
  const std::string outlook =
      !total ? "none, since its steps have no `estimate`"
             : format_duration(*total) +
                   (unknown == 0 ? "" : ", plus " + count_of(unknown, "step") + " without an estimate");
  return fmt::format(
      "{} follows {}, {}, so that runs first; forecast: {}", entry.needed_by->id(), entry.phase->id(),
      too_old ? "whose evidence is older than its `max_age`, or than a rollback" : "which is `auto` and has not passed",
      outlook);
}

class AgendaView : public AgendaObserver {
 public:
  AgendaView(const Invocation& invocation, const Workspace& workspace, const LetGo& let_go)
      : invocation_(invocation), workspace_(workspace), let_go_(let_go) {}

  std::unique_ptr<RunObserver> on_start(const AgendaEntry& entry) override {
    if (entry.why != AgendaEntry::Why::asked) say(announcement_of(workspace_.situation(), entry), Style::warning);
    return progress_view(invocation_, workspace_, RunMode::run, screen_, [this] { go_to_background(); });
  }

  void on_result(const PhasePlan& phase, const RunResult& result, bool had_passed) override {
    last_phase_ = phase.id();
    if (invocation_.json) return note_json(phase, result);
    if (result.gate) print_criteria(result.gate->criteria, false);
    std::ranges::for_each(item_notices(workspace_.situation(), phase), print_notice);
    if (workspace_.state().migration.rehearsal) {
      const Names untried = not_rehearsed(workspace_.state(), phase);
      if (!untried.empty()) say(fmt::format("not tried in {}: {}", phase.id(), join(untried, ", ")), Style::warning);
    }
    if (result.outcome.empty()) {
      say(fmt::format("{} {}", phase.id(), verdict_of(had_passed)), Style::good);
    } else if (!screen_.empty() && gravest(result.outcome) != Exit::interrupted &&
               !(invocation_.has("--wait") && only_waits(result.outcome))) {
      print_obstacles(result.outcome, Stream::out);  // the others may take days
    }
  }

  void on_waiting(const PhasePlan& phase, const std::vector<Obstacle>& obstacles) override {
    if (!invocation_.json) {
      std::vector<Obstacle> shown = obstacles;
      for (Obstacle& obstacle : shown) {
        obstacle.exit = Exit::waiting;
        std::erase_if(obstacle.next, [](const Advice& advice) { return advice.action == Advice::Action::run; });
      }
      print_obstacles(shown, Stream::out);
      say(fmt::format("{} goes on by itself once that is so; Ctrl-C stops waiting", phase.id()), Style::faint);
      show_live({});
    }
    go_to_background();
  }

  void on_edit() override { say("the files have been edited; reading them again", Style::warning); }

  const std::string& last_phase() const { return last_phase_; }

  // That of the phase that speaks for the exit code, and beside it those of all.
  Value json() const {
    Value json = telling_;
    Value::List all;
    for (const auto& [phase, its] : by_phase_.entries()) all.push_back(its);
    return all.size() > 1 ? json.set("runs", std::move(all)) : json;
  }

 private:
  std::string verdict_of(bool had_passed) const {
    const std::string verdict = had_passed ? "has already passed" : "passed";
    return workspace_.state().migration.rehearsal ? verdict + " as far as a rehearsal goes" : verdict;
  }

  void say(const std::string& text, Style style) const {
    if (!invocation_.json) print_wrapped(text, 0, style);
  }

  void go_to_background() const {
    if (let_go_) let_go_(workspace_.log().folder() + "/run.log");
  }

  void note_json(const PhasePlan& phase, const RunResult& result) {
    Value its = run_json(workspace_.situation(), phase, result.gate ? &*result.gate : nullptr);
    if (workspace_.state().migration.rehearsal)
      its.set("not_tried", Value::list_of(not_rehearsed(workspace_.state(), phase)));
    by_phase_.set(phase.id(), its);
    if (!result.outcome.empty() || telling_["state"].text() == "passed" || telling_.is_null() ||
        telling_["phase"] == its["phase"])
      telling_ = its;
  }

  const Invocation& invocation_;
  const Workspace& workspace_;
  const LetGo& let_go_;
  LiveRows screen_;
  std::string last_phase_;
  Value by_phase_;
  Value telling_;
};

std::vector<const PhasePlan*> phases_called(const Workspace& workspace, const Names& names) {
  std::vector<const PhasePlan*> phases;
  for (const auto& name : names) append(phases, workspace.waves_of(name));
  if (!names.empty()) return phases;
  for (const PhasePlan& phase : workspace.plan().phases()) phases.push_back(&phase);
  return phases;
}

// A rehearsal has a log of its own, so it would test nodes that are known to be bad.
void warn_of_live_exclusions(const Invocation& invocation, const State& rehearsal) {
  const EventLog live(MigrationFolder{invocation.folder, false}.state_folder(), false);
  Names hosts;
  for (const auto& [host, since] : live.state().excluded) {
    if (!rehearsal.excluded.contains(host)) hosts.push_back(host);
  }
  if (hosts.empty()) return;
  print_warning(fmt::format(
      "the migration goes on without {}, and this rehearsal does not. To leave them out here too: {} --rehearsal",
      fold_nodes(hosts), command_line(advice::exclude(hosts))));
}

// Whoever has run one wave's phase goes on with that wave, unless only another has something stopped.
Obstacle what_follows_in_wave(const Workspace& workspace, const std::string& passed) {
  const PhasePlan* last = workspace.plan().find_phase(passed);
  if (last == nullptr || last->phase.wave.empty()) return what_follows(workspace);
  const auto clocks = downtimes(workspace.situation());
  const bool any_stopped = std::ranges::any_of(clocks, &DowntimeClock::running);
  const Names busy = workspace.locks().busy_phases();
  for (const PhasePlan* phase : last->after) {
    if (phase->phase.wave == last->phase.wave && is_up_next(workspace.state(), *phase) && !has(busy, phase->id()) &&
        (!any_stopped || ends_downtime(clocks, *phase)))
      return {Exit::ok, "", {advice::run(phase->id())}};
  }
  return what_follows(workspace);
}

Exit run_here(const Invocation& invocation, ChoosePhases choose, const LetGo& let_go) {
  // Bad usage is found before the lock is taken or anything is written.
  EditWatch edits(invocation.folder);
  Migration migration = edits.load();
  for (const auto& name : invocation.all("phase")) find_waves(migration.runbook, name);
  for (const Diagnostic& warning : migration.runbook.warnings) print_warning(in_one_line(warning));
  AgendaRequest request{.retry_failed = invocation.has("--retry-failed"),
                        .wait = invocation.has("--wait"),
                        .fanout = fanout_of(invocation),
                        .signer = decision_request(invocation)};

  Workspace workspace(migration_folder(invocation), Access::run, print_warning, std::move(migration));
  request.wanted = [names = choose(invocation, workspace)](const Workspace& now) { return phases_called(now, names); };
  if (invocation.rehearsal) warn_of_live_exclusions(invocation, workspace.state());
  AgendaView view(invocation, workspace, let_go);
  std::vector<Obstacle> outcome = run_agenda(workspace, edits, request, view);
  if (outcome.empty()) outcome.push_back(what_follows_in_wave(workspace, view.last_phase()));
  for (const DowntimeClock& clock : downtimes(workspace.situation())) {
    if (clock.running && !clock.items.empty() && gravest(outcome) != Exit::ok && gravest(outcome) != Exit::state)
      outcome.push_back(way_back(clock));
  }
  return answer(invocation, view.json(), outcome);
}

}  // namespace

std::vector<Argument> run_arguments() {
  return {fanout_argument(),
          {"--retry-failed", "", "Run failed changes again"},
          {"--wait", "", "Wait for people, windows, min_age and locks, and go on by itself"},
          {"--detach", "", "Go on in the background once the run has started"},
          {"--as", "NAME", "Sign for the run, so that others on this account can approve it independently"},
          {"--key", "FILE", "Their private key (default: the SSH agent)"}};
}

Exit run_phases(const Invocation& invocation, ChoosePhases choose) {
  if (!invocation.has("--detach")) return run_here(invocation, choose, {});
  return run_detached(invocation, [&](const LetGo& let_go) { return run_here(invocation, choose, let_go); });
}

}  // namespace migrate::cli
