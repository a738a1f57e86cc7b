#include "orchestrator/engine/run/attempt.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/assert.hpp"
#include "base/pattern.hpp"
#include "base/sha256.hpp"
#include "orchestrator/engine/plan/items.hpp"
#include "orchestrator/engine/readiness/moved_hosts.hpp"
#include "orchestrator/engine/run/attempt_outcome.hpp"
#include "orchestrator/engine/run/claims.hpp"

namespace migrate::engine {
namespace {

using How = remote::Finished::How;
using Mode = remote::Launch::Mode;

constexpr const char* kHeldBack = "it was held back before it started here";

// So that one item's file does not replace another's. A key can be any text, even a whole map.
std::string name_for_item(const std::string& name, const std::string& item) {
  constexpr std::size_t kDigits = 8;
  static const Pattern plain(R"(\A[\w.-]{1,60}\z)");
  if (item.empty()) return name;
  return fmt::format("{}-{}", plain.found_in(item) ? item : sha256(item).substr(0, kDigits), name);
}

steps::CommandResult::Status command_status(How how) {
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
  return {command_status(ended.how),
          ended.exit_code,
          std::move(out),
          std::move(err),
          ended.out_cut,
          ended.reason,
          ended.ended};
}

steps::Done failure(std::string message) { return {.findings = {{.message = std::move(message)}}}; }

bool has_changed_something(const CommandEnded& command) {
  return command.effect != Effect::read && command.how != How::not_started;
}

AttemptStarted start_of(const State& state, const AttemptSpec& spec, int tries) {
  const StepPlan& step = *spec.step;
  AttemptStarted start{.hosts = spec.hosts,
                       .item = spec.item.key,
                       .tries = tries,
                       .effect = step.step.effect,
                       .undo = spec.undo,
                       .together = step.together() && !spec.is_script(),
                       .keep_results = !spec.undo && step.kind != nullptr && step.kind->undo != nullptr,
                       .definition = step.digest,
                       .inputs = spec.inputs,
                       .item_value = stored_value(spec.item)};
  for (const auto& host : spec.hosts) {
    const HostProgress& progress = state.progress(state.step(step.id()), host, spec.item.key);
    start.number = std::max(start.number, progress.claim_number + 1);
    start.repeat = start.repeat || (progress.changed() && !spec.undo);
  }
  return start;
}

// What is wrong with a round that a kind has asked for.
std::optional<std::string> fault_in(const std::vector<steps::Command>& commands, const Inventory& inventory,
                                    const steps::Results& results) {
  if (commands.empty()) return "its kind asked for an empty round";
  std::set<std::string> ids;
  for (const steps::Command& command : commands) {
    if (!command.host.empty() && inventory.find(command.host) == nullptr) {
      return fmt::format("{} is not in the inventory", command.host);
    }
    if (results.find(command.host, command.key) != nullptr ||
        !ids.insert(command_id(command.host, command.key)).second) {
      return fmt::format("its kind asked twice for the command '{}' on {}", command.key, command.host);
    }
  }
  return std::nullopt;
}

}  // namespace

Attempt::Attempt(const Shared& shared, AttemptSpec spec, int tries)
    : shared_(shared), deadline_(now() + spec.step->step.timeout), round_(-1) {
  MIGRATE_ASSERT(spec.undo || spec.step->manual() == nullptr);
  load_results_to_undo(spec);
  id_ = shared_.recorder.record({spec.step->phase.id(), spec.step->id(), start_of(situation().state, spec, tries)});
  spec_ = std::move(spec);
}

Attempt::Attempt(const Shared& shared, Seq id, MayStart may_start)
    : shared_(shared), id_(id), may_start_(in_log().has_released_hosts() ? MayStart::nothing : may_start) {
  record(AttemptResumed{id});
  restore_spec();
  if (may_start_ == MayStart::anything && !is_unedited()) may_start_ = MayStart::only_to_finish_a_change;
  if (may_start_ == MayStart::only_to_finish_a_change && is_unedited() &&
      std::ranges::any_of(in_log().ended, has_changed_something)) {
    may_start_ = MayStart::anything;
  }
  restore_round();
}

void Attempt::record(Payload payload) { shared_.recorder.record({in_log().phase, in_log().step, std::move(payload)}); }

void Attempt::restore_spec() {
  const AttemptStarted& start = in_log().start;
  const StepPlan* step = shared_.plan.find_step(in_log().step);
  why_no_spec_ = "its step has been removed or replaced since it started";
  if (step == nullptr || step->manual() != nullptr || (start.undo && !step->can_undo())) return;
  const ItemList items = listed_items(shared_.plan, situation().state, *step);
  const auto item = std::ranges::find(*items, start.item, &Item::key);
  References references(situation(), shared_.settings.secrets, start.undo ? Purpose::undoing : Purpose::judging);
  auto spec = specify_attempt(situation(), references, *step, in_log().began_on,
                              item == items->end() ? item_from_record(start.item, start.item_value) : *item, start.undo,
                              start.inputs);
  if (!spec) why_no_spec_ = spec.error().message;
  if (!spec || start.together != (step->together() && !spec->is_script())) return;
  load_results_to_undo(*spec);
  spec_ = std::move(*spec);
  deadline_ = now() + step->step.timeout;
}

// The kind is asked again for the round that was under way, and the log says how far each of its commands got.
void Attempt::restore_round() {
  const OpenAttempt& attempt = in_log();
  for (const CommandEnded& ended : attempt.ended) round_ = std::max(round_, ended.round);
  for (const auto& [id, intent] : attempt.running) round_ = std::max(round_, intent.round);
  for (const CommandEnded& ended : attempt.ended) {
    if (ended.round < round_) results_.add(ended.host, ended.key, result_of(ended));
  }
  if (spec_) begin_round();

  std::map<std::string, std::size_t> indexes;
  for (const Task& task : tasks_) indexes.emplace(command_id(task.command.host, task.command.key), indexes.size());
  // After an edit the kind may no longer ask for a command that the log has. It gets a task without a script.
  const auto index_of = [&](const std::string& host, const std::string& key) {
    const auto [found, is_new] = indexes.emplace(command_id(host, key), tasks_.size());
    if (is_new) tasks_.push_back({{.key = key, .host = host}});
    return found->second;
  };
  for (const CommandEnded& ended : attempt.ended) {
    if (ended.round != round_) continue;
    Task& task = tasks_[index_of(ended.host, ended.key)];
    task.stage = Task::Stage::ended;
    task.result = result_of(ended);
  }
  for (const auto& [id, intent] : attempt.running) {
    const std::size_t index = index_of(intent.claim.host, intent.key);
    steps::Command& command = tasks_[index].command;
    command.effect = intent.effect;
    command.service = intent.service;
    const bool as_intended = !command.script.empty() && sha256(command.script) == intent.script;
    send(index, intent, as_intended && may_start_ == MayStart::anything ? Mode::resume : Mode::collect);
  }
}

steps::CommandResult Attempt::result_of(const CommandEnded& ended) const {
  return result_from(ended, shared_.recorder.evidence(ended.out), shared_.recorder.evidence(ended.err));
}

void Attempt::load_results_to_undo(AttemptSpec& spec) const {
  if (!spec.undo || spec.is_script()) return;
  const std::set<std::string> hosts(spec.hosts.begin(), spec.hosts.end());
  for (const PastAttempt& past : shared_.recorder.state().step(spec.step->id()).not_undone) {
    const bool shares_a_host = std::ranges::any_of(past.hosts, [&](const auto& host) { return hosts.contains(host); });
    if (past.item != spec.item.key || !shares_a_host) continue;
    steps::Results& results = spec.forward.emplace_back();
    for (const CommandEnded& ended : past.commands) results.add(ended.host, ended.key, result_of(ended));
  }
}

// Back in the queue rather than launched at once: the attempt may have been stopped meanwhile.
void Attempt::on_link(std::size_t task) { tasks_.at(task).stage = Task::Stage::queued; }

void Attempt::on_unreachable(std::size_t task, const std::string& reason) { end_unstarted(task, reason); }

void Attempt::on_started(std::size_t task) {
  if (tasks_.at(task).stage == Task::Stage::launched) tasks_[task].stage = Task::Stage::serving;
}

void Attempt::on_finished(std::size_t task, remote::Finished finished) {
  // A read of many hosts goes on without the one that it lost. Anything else waits to be attached to again.
  const AttemptStarted& start = in_log().start;
  if (finished.how != How::out_of_reach || (start.together && start.effect == Effect::read && !soaks())) {
    return end_task(tasks_.at(task), std::move(finished));
  }
  tasks_.at(task).stage = Task::Stage::out_of_reach;
  tasks_[task].result.reason = scrub(finished.reason, shared_.settings.secrets);
}

void Attempt::on_timer(std::size_t task) { end_task(tasks_.at(task), {}); }

void Attempt::stop() {
  stopping_ = true;
  may_start_ = MayStart::nothing;
}

// Rule 11. It may have been connecting, or looking around before its first change.
void Attempt::withhold() {
  if (may_start_ != MayStart::anything || in_log().start.undo) return;
  if (std::ranges::any_of(in_log().ended, has_changed_something)) return;
  may_start_ = MayStart::only_to_finish_a_change;
  for (const Task& task : tasks_) {
    if (task.stage == Task::Stage::launched && task.command.effect != Effect::read)
      shared_.dispatcher.withhold(task.claim);
  }
}

std::optional<AttemptPlace> Attempt::drive() {
  for (advance_round(); round_is_over(); advance_round()) {
    if (soaks()) go_on_without_a_lost_minority();
    const auto lost = std::ranges::find(tasks_, Task::Stage::out_of_reach, &Task::stage);
    if (lost != tasks_.end()) {
      record(ContactLost{id_, lost->command.host, lost->result.reason});
      return place();
    }
    if (auto done = end_round()) return finish(std::move(*done));
  }
  return std::nullopt;
}

// When most hosts are out of reach, it is the controller that has been cut off, and hours of work wait for it there.
void Attempt::go_on_without_a_lost_minority() {
  if (2 * std::ranges::count(tasks_, Task::Stage::out_of_reach, &Task::stage) > std::ssize(tasks_)) return;
  for (Task& task : tasks_) {
    if (task.stage == Task::Stage::out_of_reach)
      end_task(task, {.how = How::out_of_reach, .reason = task.result.reason});
  }
}

// Gives the end of the attempt, or nothing once the next round's tasks are in place.
std::optional<steps::Done> Attempt::begin_round() {
  MIGRATE_ASSERT(tasks_.empty());
  steps::Next next = next_of(*spec_, results_, in_log().began);
  if (auto* done = std::get_if<steps::Done>(&next)) return std::move(*done);
  std::vector<steps::Command> commands;
  if (const auto* wait = std::get_if<steps::Wait>(&next)) {
    if (now() > deadline_) return failure("timed out after " + format_duration(spec_->step->step.timeout));
    commands.push_back({.key = wait->key, .timeout = wait->duration});
  } else {
    commands = std::move(std::get<steps::Round>(next).commands);
  }
  if (const auto fault = fault_in(commands, shared_.plan.inventory(), results_)) return failure(*fault);
  for (steps::Command& command : commands) tasks_.push_back({std::move(command)});
  return std::nullopt;
}

void Attempt::advance_round() {
  if (may_start_ == MayStart::anything) {
    start_services();
    start_clients();
  } else if (stopping_ || std::ranges::none_of(tasks_, &Task::is_busy_client)) {
    hold_back_unsent();  // not before, since a command that is still running may prove to have changed something
  }
  stop_what_is_due();
}

bool Attempt::round_is_over() const {
  return std::ranges::none_of(tasks_, [](const Task& task) { return task.in_flight() || task.is_queued(); });
}

// Hands the round's results to the kind. Gives the end of the attempt, or nothing once the next round is in place.
std::optional<steps::Done> Attempt::end_round() {
  bool cut_short = false;
  for (Task& task : std::exchange(tasks_, {})) {
    cut_short = cut_short || (task.result.status == steps::CommandResult::Status::stopped && !task.command.service);
    results_.add(task.command.host, task.command.key, std::move(task.result));
  }
  if (!spec_) return failure(why_no_spec_);
  ++round_;
  if (auto done = begin_round()) {
    if (cut_short && !spec_->is_script()) done->findings.push_back({.message = "aborted"});
    return done;
  }
  if (may_start_ == MayStart::anything || spec_->is_script()) return std::nullopt;
  // Recorded as never started, so that an attempt that has changed nothing does not count as a failed change.
  hold_back_unsent();
  return failure("it was stopped before it had ended");
}

AttemptPlace Attempt::finish(steps::Done done) {
  MIGRATE_ASSERT(in_log().running.empty());
  std::vector<Attachment> artifacts;
  for (steps::Artifact& artifact : std::exchange(done.artifacts, {})) {
    artifacts.push_back(
        {name_for_item(artifact.name, in_log().start.item), shared_.recorder.keep_evidence(std::move(artifact.text))});
  }
  AttemptEnded ended =
      judge_attempt(situation(), in_log(), spec_ ? &*spec_ : nullptr, std::move(done), shared_.settings.secrets);
  ended.attempt = id_;
  ended.artifacts = std::move(artifacts);
  ended.will_retry = ended.will_retry && !stopping_;
  AttemptPlace where = place();
  record(std::move(ended));
  return where;
}

void Attempt::hold_back_unsent() {
  for (std::size_t index = 0; index < tasks_.size(); ++index) {
    if (tasks_[index].is_queued() || tasks_[index].stage == Task::Stage::connecting) end_unstarted(index, kHeldBack);
  }
}

void Attempt::start_services() {
  for (std::size_t index = 0; index < tasks_.size(); ++index) {
    if (tasks_[index].is_queued() && tasks_[index].command.service) dispatch(index);
  }
}

// The other commands of a round start once its services are up, and no more of them at a time than the fan-out.
void Attempt::start_clients() {
  if (std::ranges::any_of(tasks_, &Task::is_starting_service)) return;
  auto busy = static_cast<std::size_t>(std::ranges::count_if(tasks_, &Task::is_busy_client));
  for (std::size_t index = 0; index < tasks_.size() && (soaks() || busy < shared_.settings.fanout); ++index) {
    if (!tasks_[index].is_queued()) continue;
    dispatch(index);
    if (tasks_[index].in_flight()) ++busy;
  }
}

// Services are stopped when their clients are done, and everything when the attempt is.
void Attempt::stop_what_is_due() {
  const bool clients_done =
      std::ranges::none_of(tasks_, [](const Task& task) { return task.is_busy_client() || task.is_queued(); });
  for (Task& task : tasks_) {
    const bool sent = task.stage == Task::Stage::launched || task.stage == Task::Stage::serving;
    if (!sent || !(stopping_ || (clients_done && task.command.service))) continue;
    task.stage = Task::Stage::stopping;
    if (task.is_wait()) {
      shared_.dispatcher.cancel_timers(id_);
      end_task(task, {.how = How::stopped});
    } else {
      shared_.dispatcher.stop(task.claim);
    }
  }
}

void Attempt::dispatch(std::size_t index) {
  Task& task = tasks_[index];
  MIGRATE_ASSERT(task.is_queued() && may_start_ == MayStart::anything);
  if (task.is_wait()) {
    task.stage = Task::Stage::launched;
    shared_.dispatcher.set_timer(now() + *task.command.timeout, {id_, index});
  } else if (const remote::HostIdentity* identity = shared_.dispatcher.identity_of(task.command.host)) {
    const auto objection = why_not_there(task.command, *identity);
    objection ? end_unstarted(index, *objection) : launch(index, *identity);
  } else {
    task.stage = Task::Stage::connecting;
    shared_.dispatcher.await_link(task.command.host, {id_, index});
  }
}

// Rule 10.
std::optional<std::string> Attempt::why_not_there(const steps::Command& command,
                                                  const remote::HostIdentity& identity) const {
  const OpenAttempt& attempt = in_log();
  if (command.effect != Effect::change || attempt.start.undo || !has(attempt.began_on, command.host))
    return std::nullopt;
  const auto former = former_name_by_boot(situation(), attempt.step, attempt.start.item, command.host, identity.boot);
  if (!former) return std::nullopt;
  return fmt::format("it is the machine that was called {}, and has had this change\n{}", *former,
                     command_line(advice::amend_renaming({{*former, command.host}})));
}

// Promise 4: the intent is recorded before the request is made.
void Attempt::launch(std::size_t index, const remote::HostIdentity& identity) {
  const steps::Command& command = tasks_[index].command;
  const Step& step = spec_->step->step;
  const RunSettings& settings = shared_.settings;
  MIGRATE_ASSERT(!in_log().running.contains(command_id(command.host, command.key)));
  const CommandStarted intent{.attempt = id_,
                              .key = command.key,
                              .round = round_,
                              .effect = command.effect,
                              .claim = claim_for(situation().state, id_, command, settings.token, settings.lane),
                              .identity = identity,
                              .script = shared_.recorder.keep_evidence(command.script),
                              .timeout = std::min(step.timeout, command.timeout.value_or(step.timeout)),
                              .max_output = step.max_output.value_or(command.max_output),
                              .sudo = step.sudo,
                              .reboot = step.reboot && !spec_->undo,
                              .service = command.service};
  record(intent);
  send(index, intent, Mode::fresh);
}

void Attempt::send(std::size_t index, const CommandStarted& intent, Mode mode) {
  Task& task = tasks_[index];
  task.stage = Task::Stage::launched;
  task.claim = intent.claim;
  remote::Launch launch{.claim = intent.claim,
                        .mode = mode,
                        .identity = intent.identity,
                        .timeout = intent.timeout,
                        .max_output = intent.max_output,
                        .sudo = intent.sudo,
                        .reboot = intent.reboot,
                        .report_start = intent.service};
  if (mode != Mode::collect) {
    MIGRATE_ASSERT(is_unedited() && may_start_ == MayStart::anything);
    launch.script = task.command.script;
    launch.interpreter = interpreter_for(*spec_, task.command);
    launch.env = spec_->env_for(task.command.host);
    append(launch.env, task.command.env);
  }
  shared_.dispatcher.launch(std::move(launch), {id_, index});
}

void Attempt::end_task(Task& task, remote::Finished finished) {
  MIGRATE_ASSERT(task.stage != Task::Stage::ended);
  const CommandEnded ended{.attempt = id_,
                           .host = task.command.host,
                           .key = task.command.key,
                           .round = round_,
                           .effect = task.command.effect,
                           .how = finished.how,
                           .exit_code = finished.exit_code,
                           .out = shared_.recorder.keep_evidence(finished.out),
                           .err = shared_.recorder.keep_evidence(finished.err),
                           .out_cut = finished.out_cut,
                           .err_cut = finished.err_cut,
                           .ended = now() - std::max(finished.age, Duration{0}),
                           .foreign_attempt = finished.foreign_attempt,
                           .reason = scrub(finished.reason, shared_.settings.secrets)};
  record(ended);
  task.stage = Task::Stage::ended;
  task.result = result_from(ended, std::move(finished.out), std::move(finished.err));
  if (may_start_ == MayStart::only_to_finish_a_change && is_unedited() && has_changed_something(ended)) {
    may_start_ = MayStart::anything;
  }
}

void Attempt::end_unstarted(std::size_t index, const std::string& reason) {
  Task& task = tasks_.at(index);
  shared_.dispatcher.stop_awaiting_link(task.command.host, {id_, index});
  end_task(task, {.how = task.is_wait() ? How::stopped : How::not_started, .reason = reason});
}

}  // namespace migrate::engine
