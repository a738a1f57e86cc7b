#include "orchestrator/app/agenda_run.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "orchestrator/app/load.hpp"
#include "orchestrator/engine/readiness/item_standing.hpp"
#include "orchestrator/engine/readiness/side_by_side.hpp"
#include "orchestrator/engine/readiness/status.hpp"
#include "orchestrator/engine/run/refusal.hpp"

namespace migrate::app {
namespace {

using namespace engine;

// How often a waiting phase is looked at.
constexpr Duration kGlance = std::chrono::milliseconds(250);

// What has become of one phase of the agenda.
struct Turn {
  enum class Stage { due, running, waits_for_its_gate, waits_for_a_run, ended };
  Stage stage = Stage::due;
  std::vector<Obstacle> outcome;
  std::unique_ptr<RunObserver> observer;
  bool had_passed = false;
  bool has_started = false;  // going on afterwards is not a second request to repeat what has failed
  bool refreshed = false;    // once is enough: two phases could otherwise outlast each other's `max_age` for ever

  bool waits() const { return stage == Stage::waits_for_its_gate || stage == Stage::waits_for_a_run; }
};

class AgendaRun {
 public:
  AgendaRun(Workspace& workspace, EditWatch& edits, const AgendaRequest& request, AgendaObserver& observer)
      : workspace_(workspace), edits_(edits), request_(request), observer_(observer), began_(workspace.state().seq) {}

  std::vector<Obstacle> run() {
    while (true) {
      const bool is_busy = driver_ && !driver_->idle();
      // Later phases get new logins, and with them what earlier ones have changed in limits and groups.
      if (!is_busy) driver_.reset();
      const bool should_look = has_news_ || (any_waits() && now() >= looked_at_ + kGlance);
      if (!stopping_ && should_look && (!is_busy || driver_->between_writes())) {
        look();
      } else if (is_busy) {
        driver_->turn();
        collect();
      } else if (!stopping_ && any_waits()) {
        sleep();
      } else {
        return outcome();
      }
    }
  }

 private:
  const State& state() const { return workspace_.state(); }
  bool is_concurrent() const { return workspace_.plan().runbook().concurrent; }

  bool any_waits() const {
    return waits_for_files_ || std::ranges::any_of(turns_, [](const auto& turn) { return turn.second.waits(); });
  }

  // Starts the first phase that can start, if any can.
  void look() {
    has_news_ = waits_for_files_ = false;
    looked_at_ = now();
    workspace_.log().refresh();
    if (!driver_ && edits_.needs_loading() && !read_files_again()) return;
    const std::vector<AgendaEntry> agenda = agenda_for(workspace_.situation(), request_.wanted(workspace_));
    // A phase may have left the files, or somebody else may have passed an `auto` one.
    for (auto& [id, turn] : turns_) {
      const auto is_its = [&, &id = id](const AgendaEntry& entry) { return entry.phase->id() == id; };
      if (turn.waits() && std::ranges::none_of(agenda, is_its)) turn = {};
    }
    std::vector<const PhasePlan*> unfinished;
    for (const AgendaEntry& entry : agenda) {
      if (!turns_.contains(entry.phase->id())) order_.push_back(entry.phase->id());
      Turn& turn = turns_[entry.phase->id()];
      if (is_finished(entry, turn)) continue;
      const auto holds_it_up = [&](const PhasePlan* earlier) { return depends_on(state(), *entry.phase, *earlier); };
      const bool is_next = std::ranges::none_of(unfinished, holds_it_up);
      unfinished.push_back(entry.phase);
      if (turn.stage == Turn::Stage::running || turn.stage == Turn::Stage::ended) continue;
      if (!is_next && turn.waits()) turn = {.has_started = turn.has_started};
      if (is_next && try_to_start(entry, turn)) return;
    }
  }

  bool is_finished(const AgendaEntry& entry, Turn& turn) const {
    if (turn.stage != Turn::Stage::ended || gravest(turn.outcome) != Exit::ok) return false;
    const bool is_too_old = entry.why == AgendaEntry::Why::too_old && !turn.refreshed;
    if (!is_too_old && state().phase(entry.phase->id()).passed()) return true;
    turn.stage = Turn::Stage::due;
    return false;
  }

  // What people have done since this command began, and that it must not run over.
  std::optional<Obstacle> objection_to(const PhasePlan& phase) const {
    const PhaseRecord& record = state().phase(phase.id());
    if (const AbortRequest abort = last_abort(state(), phase.id()); abort.seq > began_) {
      return Obstacle{Exit::failed, "the run was aborted by " + abort.by, {advice::run(phase.id())}};
    }
    if (!state().rounds.empty() && state().rounds.back().began > began_) {
      return Obstacle{Exit::blocked, "the runbook has been begun anew meanwhile", {advice::status()}};
    }
    if (record.last_rollback <= began_) return std::nullopt;
    return Obstacle{
        Exit::blocked, fmt::format("{} has been rolled back meanwhile", phase.id()), {advice::run(phase.id())}};
  }

  // Empty when a run would get further than the last.
  std::vector<Obstacle> still_awaited(const PhasePlan& phase) const {
    Review review = review_edits(workspace_.situation());
    review.leave_out(workspace_.locks().busy_phases());
    const std::vector<Obstacle> obstacles = status_of(workspace_.situation(), phase, review, false).obstacles;
    const bool awaits_amendment = obstacles.size() == 1 && obstacles.front().cause == Cause::amendment_due;
    return awaits_amendment || only_waits(obstacles) ? obstacles : std::vector<Obstacle>{};
  }

  std::optional<Obstacle> run_in_the_way(const PhasePlan& phase, const Order& order) {
    for (const auto& id : request_.wait ? workspace_.locks().busy_phases() : Names{}) {
      const PhasePlan* other = workspace_.plan().find_phase(id);
      if (other != nullptr && depends_on(state(), phase, *other))
        return work_under_way(fmt::format("{} follows {}, which is running", phase.id(), id));
    }
    try {
      workspace_.take_lock();
      take_locks(workspace_, order);
    } catch (const state::LockInUse& in_use) {
      return work_under_way(in_use.what());
    } catch (const Failure& failure) {
      return failure.obstacles().front();
    }
    return std::nullopt;
  }

  // True when the agenda is to be looked at afresh.
  bool try_to_start(const AgendaEntry& entry, Turn& turn) {
    const PhasePlan& phase = *entry.phase;
    if (auto objection = objection_to(phase)) return end(phase, turn, {std::move(*objection)});
    if (turn.stage == Turn::Stage::waits_for_its_gate) {
      if (auto awaited = still_awaited(phase); !awaited.empty())
        return wait(phase, turn, turn.stage, std::move(awaited));
    }
    Order order{RunMode::run, phase.id(), request_.retry_failed && !turn.has_started};
    order.settings.fanout = request_.fanout;
    order.refresh = entry.why == AgendaEntry::Why::too_old && !turn.refreshed;
    turn.had_passed = state().phase(phase.id()).passed() && !order.refresh;
    // It runs nothing, so it need not wait for a lock.
    if (turn.had_passed && is_concurrent() && !review_edits(workspace_.situation()).needs_amend() &&
        unfinished_item_rollbacks(workspace_.situation(), phase).empty()) {
      observer_.on_result(phase, {}, true);
      return end(phase, turn, {});
    }
    if (driver_ && (!is_concurrent() || workspace_.locks().is_in_the_way(locks_for(workspace_.situation(), order))))
      return false;
    if (driver_ && edits_.needs_loading()) return read_files_again();
    if (auto in_the_way = run_in_the_way(phase, order)) {
      turn.has_started = turn.has_started || has(workspace_.locks().busy_phases(), phase.id());
      return request_.wait ? wait(phase, turn, Turn::Stage::waits_for_a_run, {std::move(*in_the_way)})
                           : end(phase, turn, {std::move(*in_the_way)});
    }
    // Only now can nobody roll it back any more.
    if (workspace_.log().refresh() && objection_to(phase)) {
      workspace_.locks().release(lock_owner(order));
      return has_news_ = true;
    }
    start(entry, turn, std::move(order));
    return true;
  }

  void start(const AgendaEntry& entry, Turn& turn, Order order) {
    const std::string owner = lock_owner(order);
    sleeper_.reset();
    if (!driver_) driver_.emplace(workspace_, &edits_);
    turn.stage = Turn::Stage::running;
    turn.has_started = has_news_ = true;
    turn.refreshed = turn.refreshed || order.refresh;
    turn.observer = observer_.on_start(entry);
    try {
      if (!turn.had_passed) order.by = sign_for_run(workspace_, request_.signer, *entry.phase, order.retry_failed);
      driver_->start(std::move(order), *turn.observer);
    } catch (const Failure& failure) {
      workspace_.locks().release(owner);
      end(*entry.phase, turn, failure.obstacles());
    }
    collect();
  }

  bool wait(const PhasePlan& phase, Turn& turn, Turn::Stage stage, std::vector<Obstacle> obstacles) {
    if (!turn.waits() || messages_of(turn.outcome) != messages_of(obstacles)) observer_.on_waiting(phase, obstacles);
    turn.stage = stage;
    turn.outcome = std::move(obstacles);
    return false;
  }

  bool end(const PhasePlan& phase, Turn& turn, std::vector<Obstacle> outcome) {
    const bool others_go_on =
        gravest(outcome) == Exit::ok || is_concurrent() || (!phase.phase.wave.empty() && only_waits(outcome));
    stopping_ = stopping_ || !others_go_on;
    turn.stage = Turn::Stage::ended;
    turn.outcome = std::move(outcome);
    return has_news_ = true;
  }

  void collect() {
    stopping_ = stopping_ || driver_->was_signalled();
    for (auto& [id, result] : driver_->take_ended()) {
      const PhasePlan& phase = *workspace_.plan().find_phase(id);
      Turn& turn = turns_.at(id);
      turn.observer.reset();
      has_news_ = true;
      if (stopped_only_for_an_edit(result.outcome) && !stopping_) {
        observer_.on_edit();
        turn.stage = Turn::Stage::due;
        continue;
      }
      observer_.on_result(phase, result, turn.had_passed);
      if (request_.wait && only_waits(result.outcome)) {
        wait(phase, turn, Turn::Stage::waits_for_its_gate, std::move(result.outcome));
      } else {
        end(phase, turn, std::move(result.outcome));
      }
    }
  }

  // The runs under way point into the old files, so they let go of their commands and attach to them again.
  bool read_files_again() {
    std::optional<Migration> migration;
    try {
      migration = edits_.load();
    } catch (const Failure&) {
      if (!driver_ && !any_waits()) throw;
      waits_for_files_ = true;  // someone may be in the middle of an edit
      return false;
    }
    if (driver_) {
      driver_->interrupt();
      for (const Driver::Ended& ended : driver_->take_ended()) turns_.at(ended.phase) = {.has_started = true};
      driver_.reset();
      has_news_ = true;
    }
    sleeper_.reset();
    workspace_.replace_files(std::move(*migration));
    return true;
  }

  // Without the lock, so that people can amend, redo and exclude meanwhile.
  void sleep() {
    workspace_.locks().release_migration();
    for (auto& [id, turn] : turns_) turn.refreshed = false;
    if (!sleeper_) sleeper_.emplace(workspace_.plan().inventory(), workspace_.fleet_options({}));
    sleeper_->wait(kGlance);
    if (!sleeper_->interrupted()) return;
    stopping_ = true;
    for (auto& [id, turn] : turns_) {
      if (turn.waits()) turn.outcome = {{Exit::interrupted, fmt::format("{} is still waiting", id), {advice::run(id)}}};
    }
  }

  std::vector<Obstacle> outcome() const {
    std::vector<Obstacle> all;
    for (const auto& id : order_) {
      const Turn& turn = turns_.at(id);
      for (const Obstacle& obstacle : turn.stage == Turn::Stage::due ? std::vector<Obstacle>{} : turn.outcome) {
        const auto same = std::ranges::find(all, obstacle.message, &Obstacle::message);
        same == all.end() ? all.push_back(obstacle) : append(same->next, obstacle.next);
      }
    }
    const auto is_due = [](const auto& turn) { return turn.second.stage == Turn::Stage::due; };
    if (all.empty() && stopping_ && std::ranges::any_of(turns_, is_due)) {
      all.push_back({Exit::interrupted, "the next phase was not started", what_follows(workspace_).next});
    }
    return all;
  }

  Workspace& workspace_;
  EditWatch& edits_;
  const AgendaRequest& request_;
  AgendaObserver& observer_;
  Seq began_;
  std::map<std::string, Turn> turns_;  // by phase
  Names order_;
  std::optional<Driver> driver_;          // while any phase runs
  std::optional<remote::Fleet> sleeper_;  // while none does; it has no links, and hears signals
  bool has_news_ = true;
  bool waits_for_files_ = false;
  bool stopping_ = false;
  Time looked_at_;
};

}  // namespace

std::vector<Obstacle> run_agenda(Workspace& workspace, EditWatch& edits, const AgendaRequest& request,
                                 AgendaObserver& observer) {
  return AgendaRun(workspace, edits, request, observer).run();
}

}  // namespace migrate::app
