#include "orchestrator/engine/run/rollback.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/log/advice.hpp"

namespace migrate::engine {
namespace {

// Those of today's runbook in their order, then those that only the log still knows.
Names steps_in(const Situation& situation, const Names& phases) {
  Names steps;
  for (const auto& id : phases) {
    for (const StepPlan& step : situation.plan.find_phase(id)->steps) steps.push_back(step.id());
  }
  for (const auto& [id, record] : situation.state.steps) {
    if (has(phases, record.phase) && situation.plan.find_step(id) == nullptr) steps.push_back(id);
  }
  return steps;
}

Names changed_hosts(const State& state, const std::string& step) {
  std::set<std::size_t> indexes;
  for (const auto& [item, units] : state.step(step).units) {
    for (std::size_t index = 0; index < units.size(); ++index) {
      if (units[index].changed) indexes.insert(index);
    }
  }
  Names hosts;
  for (const std::size_t index : indexes) hosts.push_back(state.hosts[index]);
  return hosts;
}

// Taking `irreversible` out of the file does not make a step reversible; only an amendment does.
bool is_irreversible(const State& state, const Undoing& undoing) {
  if (undoing.plan != nullptr && undoing.plan->step.irreversible) return true;
  const auto& recorded = state.phase(state.step(undoing.step).phase).definition.steps;
  const auto found = std::ranges::find(recorded, undoing.step, &StepDefinition::id);
  return found != recorded.end() && found->fields.contains("irreversible") &&
         found->fields.at("irreversible") == "true";
}

class RollbackProgram : public Program {
 public:
  RollbackProgram(const RunContext& run, const PhasePlan& phase)
      : run_(run), phase_(phase), phases_(phases_rolled_back_with(phase)) {
    // What is running ends first. A change is left to finish, since half of one is harder to undo.
    std::vector<std::pair<Seq, AttemptStarted>> open;
    for (const auto& [id, attempt] : run.journal.state().attempts) {
      if (has(phases_, attempt.phase)) open.emplace_back(id, attempt.start);
    }
    for (const auto& [id, start] : open) {
      run.attempts.adopt(id, start.undo ? Leeway::anything : Leeway::nothing);
      if (start.effect == Effect::read) run.attempts.stop(id);
    }
  }

  bool advance(const std::vector<Attempts::Underway>& ended) override {
    for (const auto& attempt : ended) {
      if (todo_) ready_.push_front(attempt.hosts);
    }
    if (!todo_ && run_.attempts.active() > 0) return false;
    if (!todo_) todo_ = changes_to_undo(run_.situation(), phase_);
    while (true) {
      while (!ready_.empty() && run_.attempts.active() < at_once_) {
        const Names hosts = std::move(ready_.front());
        ready_.pop_front();
        undo_next_item(hosts);
      }
      if (run_.attempts.active() > 0) return false;
      if (next_ > 0) close_step();
      if (next_ == todo_->size()) return true;
      open_step((*todo_)[next_++]);
    }
  }

  std::vector<Obstacle> finish() override {
    Names left;
    for (const Obstacle& obstacle : left_) left.push_back(printable(obstacle.message));
    run_.journal.record({phase_.id(), "", RollbackEnded{phases_, steps_in(run_.situation(), phases_), left}});
    return left_;
  }

 private:
  const Undoing& current() const { return (*todo_)[next_ - 1]; }
  const State& state() const { return run_.journal.state(); }
  const Unit& unit(const std::string& host, const std::string& item) const {
    return state().unit(state().step(current().step), host, item);
  }

  void open_step(const Undoing& undoing) {
    troubles_.clear();
    if (!undoing.possible()) return;
    const StepPlan& step = *undoing.plan;
    inputs_.emplace(run_.situation(), run_.settings.secrets, Purpose::undoing);
    at_once_ = std::min(run_.settings.fanout, batch_size(step.step, step.step.batch.size(), undoing.hosts.size()));
    for (const auto& host : undoing.hosts) {
      if (stuck_.contains(host)) continue;
      if (ready_.empty() || !step.together() || step.step.undo) ready_.emplace_back();
      ready_.back().push_back(host);
    }
  }

  // An undo is a change too: one that failed or was lost runs again only when a person asks.
  bool may_undo(const Unit& unit) const {
    if (unit.open) return false;
    if (unit.undo == HostState::pending) return true;
    if (unit.undo == HostState::unreachable) return unit.started < run_.started;
    return unit.ended < run_.started && (run_.retry_failed || current().plan->step.effect != Effect::change);
  }

  std::vector<Item> items_last_first() const {
    std::vector<Item> items = current().plan->items;
    for (const auto& [key, units] : state().step(current().step).units) {
      if (std::ranges::find(items, key, &Item::key) == items.end()) items.push_back({key, key});
    }
    std::ranges::reverse(items);
    return items;
  }

  void undo_next_item(Names hosts) {
    for (const Item& item : items_last_first()) {
      std::erase_if(hosts,
                    [&](const auto& host) { return unit(host, item.key).changed && !may_undo(unit(host, item.key)); });
      Names changed = hosts;
      std::erase_if(changed, [&](const auto& host) { return !unit(host, item.key).changed; });
      if (changed.empty()) continue;
      auto work = prepare(run_.situation(), *inputs_, *current().plan, changed, item, true);
      if (!work) {
        for (const auto& host : changed) troubles_[host] = work.error().message;
        return;
      }
      // Hosts that had only earlier items wait for those that have this one.
      if (changed.size() < hosts.size()) {
        std::erase_if(hosts, [&](const auto& host) { return has(changed, host); });
        ready_.push_back(hosts);
      }
      return run_.attempts.start(std::move(*work), 1);
    }
  }

  enum class Cure { roll_back_again, retry, by_hand };
  struct WhyLeft {
    Exit exit = Exit::failed;
    std::string message;
    Cure cure = Cure::roll_back_again;

    auto operator<=>(const WhyLeft&) const = default;
  };

  WhyLeft why_left(const std::string& host) const {
    if (stuck_.contains(host))
      return {Exit::failed, fmt::format("step {} must be undone there first", stuck_.at(host))};
    if (troubles_.contains(host)) return {Exit::failed, troubles_.at(host), Cure::by_hand};
    const StepRecord& record = state().step(current().step);
    for (const auto& [item, units] : record.units) {
      const Unit& left = unit(host, item);
      if (!left.changed || (!left.open && left.undo == HostState::pending)) continue;
      const bool waits_for_change = left.open && !state().attempts.at(left.started).start.undo;
      const HostState how = waits_for_change ? HostState::unreachable : left.undo;
      return {how == HostState::unknown ? Exit::unknown : Exit::failed,
              fmt::format("{}: {}", word(how), reason_of(record, left)),
              left.open || how == HostState::unreachable ? Cure::roll_back_again : Cure::retry};
    }
    return {Exit::failed, "its undo did not run"};
  }

  // `--retry-failed` is advised only where nothing less will do, since it repeats undos.
  std::string advice(Cure cure, const Names& hosts) const {
    std::string again =
        fmt::format("migrate rollback {}{} --reason WHY", phase_.id(), cure == Cure::retry ? " --retry-failed" : "");
    const std::string by_hand = fmt::format("migrate resolve {} --hosts {} --outcome retry --reason 'undone by hand'",
                                            current().step, hosts_word(hosts));
    if (cure == Cure::roll_back_again) return again;
    return cure == Cure::retry ? again + "\n" + by_hand : by_hand + "\n" + again;
  }

  // Lists what is left of the step. On those hosts the steps before it stay as well, to be undone in order later.
  void close_step() {
    const std::string& id = current().step;
    const Names hosts = changed_hosts(state(), id);
    if (hosts.empty()) return;
    if (!current().possible()) {
      const bool repeatable = current().plan != nullptr && current().plan->step.effect != Effect::change;
      left_.push_back({Exit::ok, fmt::format("step {} has no undo, so its change stays on {}", id, fold_nodes(hosts)),
                       repeatable || current().plan == nullptr ? "" : fmt::format("migrate redo {} --reason WHY", id)});
      return;
    }
    std::map<WhyLeft, Names> groups;
    for (const auto& host : hosts) {
      auto why = why_left(host);
      if (state().excluded.contains(host)) why.exit = Exit::ok;
      groups[why].push_back(host);
    }
    for (const auto& [why, names] : groups) {
      left_.push_back({why.exit, fmt::format("step {} was not undone on {}: {}", id, fold_nodes(names), why.message),
                       advice(why.cure, names)});
    }
    for (const auto& host : hosts) stuck_.emplace(host, id);
  }

  const RunContext& run_;
  const PhasePlan& phase_;
  Names phases_;
  std::optional<std::vector<Undoing>> todo_;  // once what was running has ended
  std::size_t next_ = 0;
  std::size_t at_once_ = 1;
  std::optional<Inputs> inputs_;
  std::deque<Names> ready_;
  Texts troubles_;  // by host: why this step's undo cannot be prepared
  Texts stuck_;     // by host: the later step that is not undone
  std::vector<Obstacle> left_;
};

}  // namespace

Names phases_rolled_back_with(const PhasePlan& phase) {
  Names phases{phase.id()};
  for (const PhasePlan* later : phase.after) phases.push_back(later->id());
  return phases;
}

std::vector<Undoing> changes_to_undo(const Situation& situation, const PhasePlan& phase) {
  std::vector<Undoing> undoings;
  for (const auto& id : steps_in(situation, phases_rolled_back_with(phase))) {
    Names hosts = changed_hosts(situation.state, id);
    if (!hosts.empty()) undoings.push_back({id, situation.plan.find_step(id), std::move(hosts)});
  }
  std::ranges::reverse(undoings);
  return undoings;
}

std::vector<Obstacle> points_of_no_return(const Situation& situation, const PhasePlan& phase) {
  std::vector<Obstacle> obstacles;
  for (const Undoing& undoing : changes_to_undo(situation, phase)) {
    if (!is_irreversible(situation.state, undoing)) continue;
    obstacles.push_back({Exit::blocked,
                         fmt::format("step {} is irreversible and has started on {}, so {} cannot be rolled back. "
                                     "Nothing was undone",
                                     undoing.step, fold_nodes(undoing.hosts), phase.id()),
                         "migrate status"});
  }
  return obstacles;
}

std::unique_ptr<Program> rollback_program(const RunContext& run, const PhasePlan& phase) {
  return std::make_unique<RollbackProgram>(run, phase);
}

}  // namespace migrate::engine
