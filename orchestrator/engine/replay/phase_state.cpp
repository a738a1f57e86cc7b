#include "orchestrator/engine/replay/phase_state.hpp"

#include "base/assert.hpp"

namespace migrate::engine {

void PhaseStateMachine::define() {
  if (stage_ == PhaseStage::not_begun) stage_ = PhaseStage::open;
  if (stage_ == PhaseStage::rolling_back_unbegun) stage_ = PhaseStage::rolling_back;
}

void PhaseStateMachine::start_run() {
  MIGRATE_ASSERT(begun());
  if (!passed() && !rolling_back()) stage_ = PhaseStage::run_unfinished;
}

void PhaseStateMachine::end_run(Exit exit) {
  if (stage_ == PhaseStage::run_unfinished && exit != Exit::interrupted) stage_ = PhaseStage::open;
}

void PhaseStateMachine::abort() {
  if (stage_ == PhaseStage::run_unfinished) stage_ = PhaseStage::open;
}

void PhaseStateMachine::pass() {
  MIGRATE_ASSERT(begun() && !rolling_back());
  stage_ = PhaseStage::passed;
}

void PhaseStateMachine::reopen() {
  if (passed()) stage_ = PhaseStage::open;
}

void PhaseStateMachine::start_rollback() {
  stage_ = begun() ? PhaseStage::rolling_back : PhaseStage::rolling_back_unbegun;
}

void PhaseStateMachine::end_rollback() { stage_ = begun() ? PhaseStage::rolled_back : PhaseStage::not_begun; }

}  // namespace migrate::engine
