#include "orchestrator/engine/run/attempts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/sha256.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"
#include "orchestrator/engine/run/attempt_outcome.hpp"
#include "state/event.hpp"

namespace migrate::engine {
namespace {

using How = remote::Finished::How;
using Mode = remote::Launch::Mode;

constexpr const char* kHeldBack = "it was held back before it started here";

steps::CommandResult::Status status_of(How how) {
  using Status = steps::CommandResult::Status;
  switch (how) {
    case How::exited:
      return Status::exited;
    case How::timed_out:
      return Status::timed_out;
    case How::stopped:
      return Status::stopped;
    case How::not_started:
      return Status::unreachable;
    default:
      return Status::unknown;
  }
}

steps::CommandResult result_from(const CommandEnded& ended, std::string out, std::string err) {
  return {status_of(ended.how), ended.exit_code, std::move(out), std::move(err),
          ended.out_cut,        ended.reason,    ended.ended};
}

steps::Done failure(std::string message) { return {.findings = {{.message = std::move(message)}}}; }

bool has_changed_something(const CommandEnded& command) {
  return command.effect != Effect::read && command.how != How::not_started;
}

// The window may close while an attempt connects, or looks around before its first change.
bool has_missed_its_window(const Situation& situation, const OpenAttempt& attempt, const StepPlan& step) {
  const auto& window = step.phase.phase.window;
  if (step.reads() || attempt.start.undo || !window || !window->end || situation.now < *window->end) return false;
  const auto is_change = [](const auto& running) { return running.second.effect != Effect::read; };
  return std::ranges::none_of(attempt.ended, has_changed_something) &&
         std::ranges::none_of(attempt.running, is_change) && !may_change(situation, step);
}

}  // namespace

void Attempts::record(const Active& active, Record record) {
  const OpenAttempt& attempt = open(active);
  journal_.record({attempt.phase, attempt.step, std::move(record)});
}

void Attempts::start(Work work, int tries) {
  const StepPlan& step = *work.step;
  AttemptStarted start{.hosts = work.hosts,
                       .item = work.item.key,
                       .tries = tries,
                       .effect = step.step.effect,
                       .undo = work.undo,
                       .together = step.together() && !work.is_script(),
                       .keep_results = !work.undo && step.kind != nullptr && step.kind->undo != nullptr,
                       .definition = step.digest,
                       .inputs = work.inputs};
  const StepRecord& past = journal_.state().step(step.id());
  for (const auto& host : work.hosts) {
    const Unit& unit = journal_.state().unit(past, host, work.item.key);
    start.number = std::max(start.number, unit.number + 1);
    start.repeat = start.repeat || (unit.changed && !work.undo);
  }
  load_forward(work);
  const Seq id = journal_.record({step.phase.id(), step.id(), std::move(start)});
  active_.emplace(
      id, Active{.id = id, .work = std::move(work), .deadline = journal_.now() + step.step.timeout, .round = -1});
  stirred_.insert(id);
}

void Attempts::adopt(Seq id, Leeway leeway) {
  if (journal_.state().attempts.at(id).has_released_hosts()) leeway = Leeway::nothing;
  Active& active = active_.emplace(id, Active{.id = id, .leeway = leeway}).first->second;
  record(active, AttemptResumed{id});
  restore_work(active);
  const bool edited = !active.work || active.work->step->digest != open(active).start.definition;
  if (edited && leeway == Leeway::anything) active.leeway = Leeway::once_changed;
  if (active.leeway == Leeway::once_changed && !edited &&
      std::ranges::any_of(open(active).ended, has_changed_something)) {
    active.leeway = Leeway::anything;
  }
  restore_round(active);
  stirred_.insert(id);
}

void Attempts::restore_work(Active& active) {
  const OpenAttempt& attempt = open(active);
  const AttemptStarted& start = attempt.start;
  const StepPlan* step = plan_.find_step(attempt.step);
  active.trouble = "its step has been removed or replaced since it started";
  if (step == nullptr || step->manual() != nullptr || (start.undo && !step->can_undo())) return;
  const auto item = std::ranges::find(step->items, start.item, &Item::key);
  Inputs inputs(situation(), settings_.secrets, start.undo ? Purpose::undoing : Purpose::judging);
  auto work = prepare(situation(), inputs, *step, attempt.began_on,
                      item == step->items.end() ? Item{start.item, start.item} : *item, start.undo, start.inputs);
  if (!work) active.trouble = work.error().message;
  if (!work || start.together != (step->together() && !work->is_script())) return;
  load_forward(*work);
  active.work = std::move(*work);
  active.deadline = journal_.now() + step->step.timeout;
}

// The kind is asked again for the round that was under way, and the log says how far each of its commands got.
void Attempts::restore_round(Active& active) {
  const OpenAttempt& attempt = open(active);
  for (const CommandEnded& ended : attempt.ended) active.round = std::max(active.round, ended.round);
  for (const auto& [id, intent] : attempt.running) active.round = std::max(active.round, intent.round);
  for (const CommandEnded& ended : attempt.ended) {
    if (ended.round < active.round) active.results.add(ended.host, ended.key, result_of(ended));
  }
  if (active.work) begin_round(active);
  std::map<std::string, std::size_t> positions;
  for (const Task& task : active.tasks)
    positions.emplace(command_id(task.command.host, task.command.key), positions.size());
  const auto position_of = [&](const std::string& host, const std::string& key) {
    const auto [found, is_new] = positions.emplace(command_id(host, key), active.tasks.size());
    if (is_new) active.tasks.push_back({{.key = key, .host = host}});
    return found->second;
  };
  for (const CommandEnded& ended : attempt.ended) {
    if (ended.round != active.round) continue;
    Task& task = active.tasks[position_of(ended.host, ended.key)];
    task.stage = Task::Stage::ended;
    task.result = result_of(ended);
  }
  for (const auto& [id, intent] : attempt.running) {
    const std::size_t index = position_of(intent.claim.host, intent.key);
    steps::Command& command = active.tasks[index].command;
    command.effect = intent.effect;
    command.service = intent.service;
    const bool as_intended = !command.script.empty() && sha256(command.script) == intent.script;
    send(active, index, intent, as_intended && active.leeway == Leeway::anything ? Mode::resume : Mode::collect);
  }
}

steps::CommandResult Attempts::result_of(const CommandEnded& ended) const {
  return result_from(ended, journal_.evidence(ended.out), journal_.evidence(ended.err));
}

void Attempts::load_forward(Work& work) const {
  if (!work.undo || work.is_script()) return;
  const std::set<std::string> hosts(work.hosts.begin(), work.hosts.end());
  for (const PastAttempt& past : journal_.state().step(work.step->id()).kept) {
    const bool shares_a_host = std::ranges::any_of(past.hosts, [&](const auto& host) { return hosts.contains(host); });
    if (past.item != work.item.key || !shares_a_host) continue;
    steps::Results& results = work.forward.emplace_back();
    for (const CommandEnded& ended : past.commands) results.add(ended.host, ended.key, result_of(ended));
  }
}

void Attempts::stop(Seq id) {
  Active& active = active_.at(id);
  active.stopping = true;
  active.leeway = Leeway::nothing;
  stirred_.insert(id);
}

void Attempts::stop_all() {
  for (const auto& [id, active] : active_) stop(id);
}

void Attempts::drive() {
  while (!waits_.empty() && waits_.begin()->first <= journal_.now()) {
    const auto [id, index] = waits_.extract(waits_.begin()).mapped();
    Active& active = active_.at(id);
    end_task(active, active.tasks[index], {});
  }
  while (!stirred_.empty()) {
    const auto found = active_.find(stirred_.extract(stirred_.begin()).value());
    if (found != active_.end()) drive(found->second);
  }
}

void Attempts::drive(Active& active) {
  while (drive_round(active)) {
    const auto lost = std::ranges::find(active.tasks, Task::Stage::out_of_reach, &Task::stage);
    if (lost != active.tasks.end()) {
      record(active, ContactLost{active.id, lost->command.host, lost->result.reason});
      return retire(active, {open(active).step, open(active).start.hosts});
    }
    bool cut_short = false;
    for (Task& task : std::exchange(active.tasks, {})) {
      cut_short = cut_short || (task.result.status == steps::CommandResult::Status::stopped && !task.command.service);
      active.results.add(task.command.host, task.command.key, std::move(task.result));
    }
    if (!active.work) return finish(active, failure(active.trouble));
    ++active.round;
    if (auto done = begin_round(active)) {
      if (cut_short && !active.work->is_script()) done->findings.push_back({.message = "aborted"});
      return finish(active, std::move(*done));
    }
    if (active.leeway != Leeway::anything && !active.work->is_script()) {
      // On record as never started, so that an attempt that has changed nothing does not count as a failed change.
      for (Task& task : active.tasks) end_unstarted(active, task, kHeldBack);
      return finish(active, failure("it was stopped before it had ended"));
    }
  }
}

// Gives the end of the attempt, or nothing once the next round's tasks are in place.
std::optional<steps::Done> Attempts::begin_round(Active& active) {
  steps::Next next = next_of(*active.work, active.results, open(active).began);
  if (auto* done = std::get_if<steps::Done>(&next)) return std::move(*done);
  std::vector<steps::Command> commands;
  if (const auto* wait = std::get_if<steps::Wait>(&next)) {
    if (journal_.now() > active.deadline) {
      return failure("timed out after " + format_duration(active.work->step->step.timeout));
    }
    commands.push_back({.key = wait->key, .timeout = wait->duration});
  } else {
    commands = std::move(std::get<steps::Round>(next).commands);
  }
  std::set<std::string> ids;
  for (const steps::Command& command : commands) {
    const bool known_host = command.host.empty() || plan_.inventory().find(command.host) != nullptr;
    if (!known_host) return failure(fmt::format("{} is not in the inventory", command.host));
    if (active.results.find(command.host, command.key) != nullptr ||
        !ids.insert(command_id(command.host, command.key)).second) {
      return failure(fmt::format("its kind asked twice for the command '{}' on {}", command.key, command.host));
    }
  }
  if (commands.empty()) return failure("its kind asked for an empty round");
  for (steps::Command& command : commands) active.tasks.push_back({std::move(command)});
  return std::nullopt;
}

// Starts and stops what is due. True when the round is over.
bool Attempts::drive_round(Active& active) {
  using Stage = Task::Stage;
  std::vector<Task>& tasks = active.tasks;
  const auto count = [&](auto test) { return static_cast<std::size_t>(std::ranges::count_if(tasks, test)); };
  const auto client_in_flight = [](const Task& task) { return task.in_flight() && !task.command.service; };
  if (active.leeway == Leeway::anything && has_missed_its_window(situation(), open(active), *active.work->step)) {
    active.leeway = Leeway::once_changed;
  }
  const bool may_start = active.leeway == Leeway::anything;
  const bool giving_up = !may_start && (active.stopping || count(client_in_flight) == 0);

  for (std::size_t index = 0; index < tasks.size(); ++index) {
    Task& task = tasks[index];
    const bool unsent = task.stage == Stage::queued || task.stage == Stage::connecting;
    if (giving_up && unsent) end_unstarted(active, task, kHeldBack);
    if (may_start && task.stage == Stage::queued && task.command.service) dispatch(active, index);
  }
  const bool services_up =
      count([](const Task& task) {
        return task.command.service && (task.stage == Stage::connecting || task.stage == Stage::launched);
      }) == 0;
  std::size_t busy = count(client_in_flight);
  for (std::size_t index = 0; index < tasks.size() && may_start && services_up && busy < settings_.fanout; ++index) {
    if (tasks[index].stage != Stage::queued) continue;
    dispatch(active, index);
    ++busy;
  }
  const bool clients_done = busy == 0 && count([](const Task& task) { return task.stage == Stage::queued; }) == 0;
  for (Task& task : tasks) {
    const bool sent = task.stage == Stage::launched || task.stage == Stage::serving;
    if (!sent || !(active.stopping || (clients_done && task.command.service))) continue;
    task.stage = Stage::stopping;
    if (!task.command.host.empty()) {
      requests_.emplace_back(remote::Stop{task.claim});
    } else {
      std::erase_if(waits_, [&](const auto& wait) { return wait.second.first == active.id; });
      end_task(active, task, {.how = How::stopped});
    }
  }
  return count([](const Task& task) { return task.in_flight() || task.stage == Stage::queued; }) == 0;
}

void Attempts::end_task(Active& active, Task& task, remote::Finished finished) {
  const CommandEnded ended{.attempt = active.id,
                           .host = task.command.host,
                           .key = task.command.key,
                           .round = active.round,
                           .effect = task.command.effect,
                           .how = finished.how,
                           .exit_code = finished.exit_code,
                           .out = journal_.keep(finished.out),
                           .err = journal_.keep(finished.err),
                           .out_cut = finished.out_cut,
                           .err_cut = finished.err_cut,
                           .ended = journal_.now() - std::max(finished.age, Duration{0}),
                           .foreign_attempt = finished.foreign_attempt,
                           .reason = scrub(finished.reason, settings_.secrets)};
  record(active, ended);
  task.stage = Task::Stage::ended;
  task.result = result_from(ended, std::move(finished.out), std::move(finished.err));
  const bool unedited = active.work && active.work->step->digest == open(active).start.definition;
  if (active.leeway == Leeway::once_changed && unedited && has_changed_something(ended))
    active.leeway = Leeway::anything;
  stirred_.insert(active.id);
}

void Attempts::end_unstarted(Active& active, Task& task, const std::string& reason) {
  if (const auto waiting = waiting_for_link_.find(task.command.host); waiting != waiting_for_link_.end()) {
    std::erase(waiting->second, TaskRef{active.id, static_cast<std::size_t>(&task - active.tasks.data())});
  }
  end_task(active, task, {.how = task.command.host.empty() ? How::stopped : How::not_started, .reason = reason});
}

void Attempts::finish(Active& active, steps::Done done) {
  std::vector<Attachment> artifacts;
  for (steps::Artifact& artifact : std::exchange(done.artifacts, {})) {
    artifacts.push_back({artifact.name, journal_.keep(std::move(artifact.text))});
  }
  const OpenAttempt& attempt = open(active);
  AttemptEnded ended =
      conclude(situation(), attempt, active.work ? &*active.work : nullptr, std::move(done), settings_.secrets);
  ended.attempt = active.id;
  ended.artifacts = std::move(artifacts);
  ended.will_retry = ended.will_retry && !active.stopping;
  Underway over{attempt.step, attempt.start.hosts};
  record(active, std::move(ended));
  retire(active, std::move(over));
}

void Attempts::retire(const Active& active, Underway ended) {
  ended_.push_back(std::move(ended));
  active_.erase(Seq{active.id});
}

std::vector<Attempts::Underway> Attempts::underway() const {
  std::vector<Underway> all;
  all.reserve(active_.size());
  for (const auto& [id, active] : active_) all.push_back({open(active).step, open(active).start.hosts});
  return all;
}

std::optional<Time> Attempts::wake_at() const {
  return waits_.empty() ? std::nullopt : std::optional(waits_.begin()->first);
}

}  // namespace migrate::engine
