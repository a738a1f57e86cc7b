// The side of Attempts that faces the hosts: claims, requests and notices.
#include <fmt/core.h>

#include <algorithm>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/run/attempt_outcome.hpp"
#include "orchestrator/engine/run/attempts.hpp"
#include "state/event.hpp"

namespace migrate::engine {
namespace {

using How = remote::Finished::How;
using Mode = remote::Launch::Mode;

// A step and its undo share a slot, so the host itself keeps either from starting while the other is alive.
std::string slot_for(const OpenAttempt& attempt, const steps::Command& command, const std::string& claimant,
                     Lane lane) {
  // Several attempts may borrow one host at once, say to run a server for each of theirs.
  const std::string borrower = claimant == command.host ? "" : claimant;
  // A change step's other commands use up no claim numbers, so they keep out of the slots of its changes.
  const bool beside_changes = attempt.start.effect == Effect::change && command.effect != Effect::change;
  const std::string name = fmt::format("{}\n{}\n{}\n{}{}", attempt.step, attempt.start.item, command.key, borrower,
                                       beside_changes ? "\n" : "");
  return fmt::format("{}{}-{}", lane == Lane::live ? "" : "aside-", attempt.step.substr(0, 60),
                     sha256(name).substr(0, 16));
}

// The number rises only past claims that may have run (see apply_steps.cpp), so the token must tell attempts apart.
remote::Claim claim_for(const State& state, Seq id, const steps::Command& command, const RunSettings& settings) {
  const OpenAttempt& attempt = state.attempts.at(id);
  const std::string& claimant = claimant_for(attempt, command.host);
  return {.host = command.host,
          .slot = slot_for(attempt, command, claimant, settings.lane),
          .attempt = state.unit(state.step(attempt.step), claimant, attempt.start.item).number + 1,
          .token = fmt::format("{}x{}", settings.token, id),
          .exclusive = command.effect == Effect::change && settings.lane == Lane::live};
}

}  // namespace

void Attempts::dispatch(Active& active, std::size_t index) {
  Task& task = active.tasks[index];
  const std::string& host = task.command.host;
  if (host.empty()) {
    task.stage = Task::Stage::launched;
    waits_.emplace(journal_.now() + *task.command.timeout, TaskRef{active.id, index});
  } else if (identities_.contains(host)) {
    launch(active, index);
  } else {
    task.stage = Task::Stage::connecting;
    if (!waiting_for_link_.contains(host)) requests_.emplace_back(remote::Connect{host});
    waiting_for_link_[host].emplace_back(active.id, index);
  }
}

void Attempts::launch(Active& active, std::size_t index) {
  const steps::Command& command = active.tasks[index].command;
  const Step& step = active.work->step->step;
  const CommandStarted intent{.attempt = active.id,
                              .key = command.key,
                              .round = active.round,
                              .effect = command.effect,
                              .claim = claim_for(journal_.state(), active.id, command, settings_),
                              .identity = identities_.at(command.host),
                              .script = journal_.keep(command.script),
                              .timeout = std::min(step.timeout, command.timeout.value_or(step.timeout)),
                              .max_output = step.max_output.value_or(command.max_output),
                              .sudo = step.sudo,
                              .reboot = step.reboot && !active.work->undo,
                              .service = command.service};
  record(active, intent);
  send(active, index, intent, Mode::fresh);
}

void Attempts::send(Active& active, std::size_t index, const CommandStarted& intent, Mode mode) {
  Task& task = active.tasks[index];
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
    launch.script = task.command.script;
    launch.interpreter = interpreter_for(*active.work, task.command);
    launch.env = active.work->env_for(task.command.host);
    append(launch.env, task.command.env);
  }
  launched_.insert_or_assign(command_id(intent.claim.host, intent.claim.slot), TaskRef{active.id, index});
  requests_.emplace_back(std::move(launch));
}

void Attempts::hear(remote::Notice notice) {
  std::visit([this](auto& news) { hear(news); }, notice);
}

std::vector<Attempts::TaskRef> Attempts::take_waiting(const std::string& host) {
  auto waiting = waiting_for_link_.extract(host);
  return waiting ? std::move(waiting.mapped()) : std::vector<TaskRef>{};
}

void Attempts::hear(const remote::Connected& connected) {
  identities_[connected.host] = connected.identity;
  for (const auto& [id, index] : take_waiting(connected.host)) {
    Active& active = active_.at(id);
    // Back in the queue rather than launched at once: the attempt may have been stopped meanwhile.
    active.tasks[index].stage = Task::Stage::queued;
    stirred_.insert(id);
  }
}

void Attempts::hear(const remote::Unreachable& unreachable) {
  identities_.erase(unreachable.host);
  const std::string reason = unreachable.reason + (unreachable.remedy.empty() ? "" : "\n" + unreachable.remedy);
  for (const auto& [id, index] : take_waiting(unreachable.host)) {
    Active& active = active_.at(id);
    end_unstarted(active, active.tasks[index], reason);
  }
}

void Attempts::hear(const remote::Started& started) {
  const auto found = launched_.find(command_id(started.claim.host, started.claim.slot));
  if (found == launched_.end()) return;
  Task& task = active_.at(found->second.first).tasks[found->second.second];
  if (task.stage == Task::Stage::launched) task.stage = Task::Stage::serving;
  stirred_.insert(found->second.first);
}

void Attempts::hear(remote::Finished& finished) {
  const auto launched = launched_.extract(command_id(finished.claim.host, finished.claim.slot));
  if (!launched) return;
  Active& active = active_.at(launched.mapped().first);
  Task& task = active.tasks[launched.mapped().second];
  if (finished.how == How::out_of_reach || finished.how == How::not_started) identities_.erase(finished.claim.host);
  // A check of many hosts goes on without the one that it lost. Anything else waits to be attached to again.
  const AttemptStarted& start = open(active).start;
  if (finished.how != How::out_of_reach || (start.together && start.effect == Effect::read)) {
    return end_task(active, task, std::move(finished));
  }
  task.stage = Task::Stage::out_of_reach;
  task.result.reason = scrub(finished.reason, settings_.secrets);
  stirred_.insert(active.id);
}

}  // namespace migrate::engine
