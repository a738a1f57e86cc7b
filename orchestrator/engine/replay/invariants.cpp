#include "orchestrator/engine/replay/invariants.hpp"

#include <iterator>

#include "base/assert.hpp"

namespace migrate::engine {
namespace {

void check_host(const State& state, const std::string& step_id, const std::string& item, const std::string& host,
                const HostProgress& progress) {
  const StepRecord& step = state.step(step_id);
  MIGRATE_ASSERT(progress.started <= step.last_result && progress.ended <= step.last_result);
  MIGRATE_ASSERT(progress.outcome < std::ssize(step.outcomes) && progress.reason < std::ssize(step.reasons));
  MIGRATE_ASSERT(progress.definition < std::ssize(step.definitions));
  const auto id = progress.open_attempt();
  if (!id) return;
  MIGRATE_ASSERT(state.attempts.contains(*id));
  const OpenAttempt& attempt = state.attempts.at(*id);
  MIGRATE_ASSERT(attempt.step == step_id && attempt.start.item == item && has(attempt.start.hosts, host));
  MIGRATE_ASSERT(attempt.start.undo == std::holds_alternative<stage::Undoing>(progress.stage()));
  // A rollback must find every host that a change may have reached.
  MIGRATE_ASSERT(!attempt.changing || progress.changed());
  const auto* running = std::get_if<stage::Running>(&progress.stage());
  MIGRATE_ASSERT(running == nullptr || !running->voided || attempt.voided);
}

void check_step(const State& state, const std::string& id, const StepRecord& step) {
  MIGRATE_ASSERT(step.first_change <= step.last_change);
  MIGRATE_ASSERT(std::max({step.last_result, step.last_change, step.last_repeat, step.last_redo}) <= state.seq);
  for (const auto& [item, by_host] : step.by_item) {
    MIGRATE_ASSERT(by_host.first + by_host.cells.size() <= state.hosts.size());
    for (const std::size_t index : by_host.indexes()) {
      check_host(state, id, item, state.hosts[index], by_host[index]);
    }
  }
  for (const PastAttempt& past : step.not_undone) MIGRATE_ASSERT(!past.hosts.empty());
}

void check_attempt(const State& state, Seq id, const OpenAttempt& attempt) {
  MIGRATE_ASSERT(!attempt.start.hosts.empty());
  for (const auto& host : attempt.start.hosts) {
    MIGRATE_ASSERT(has(attempt.began_on, host));
    MIGRATE_ASSERT(state.progress(state.step(attempt.step), host, attempt.start.item).open_attempt() == id);
  }
  for (const auto& [key, intent] : attempt.running) MIGRATE_ASSERT(intent.attempt == id);
  for (const CommandEnded& ended : attempt.ended) {
    MIGRATE_ASSERT(!attempt.running.contains(command_id(ended.host, ended.key)));
  }
}

void check_phase(const PhaseRecord& phase) {
  MIGRATE_ASSERT(phase.begun() == (phase.first_defined != 0));
  const PhaseSignOff& sign_off = phase.sign_off;
  MIGRATE_ASSERT(!phase.passed() || (sign_off.pass.seq > phase.last_rollback));
  for (const auto& approval : sign_off.approvals) {
    const auto rejection = sign_off.rejections.find(approval.act.by.person);
    MIGRATE_ASSERT(approval.seq > phase.last_rollback);
    // One can stand beside the other only where a name has passed to somebody else.
    MIGRATE_ASSERT(rejection == sign_off.rejections.end() ||
                   rejection->second.given.act.by.key != approval.act.by.key ||
                   rejection->second.given.act.by.login != approval.act.by.login);
  }
}

}  // namespace

void check_invariants(const State& state) {
  MIGRATE_ASSERT(state.hosts.size() == state.host_index.size() && state.hosts.size() == state.boots.size());
  for (const auto& [phase, run] : state.runs) MIGRATE_ASSERT(run.started <= state.last_run);
  MIGRATE_ASSERT(state.owner_since.size() == state.roster.people.size());
  MIGRATE_ASSERT(state.excluded.size() == state.excluded_during.size());
  for (const auto& [host, since] : state.excluded) MIGRATE_ASSERT(since <= state.last_exclusion);
  for (const auto& [id, phase] : state.phases) check_phase(phase);
  for (const auto& [id, step] : state.steps) check_step(state, id, step);
  for (const auto& [id, attempt] : state.attempts) check_attempt(state, id, attempt);
}

}  // namespace migrate::engine
