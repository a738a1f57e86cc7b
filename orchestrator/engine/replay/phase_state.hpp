#pragma once

#include "orchestrator/engine/log/obstacles.hpp"

// The state machine of one phase. docs/states.md draws it.
namespace migrate::engine {

// What the log says of a phase. `status` refines `open` by the steps' results and the gate; see readiness/status.hpp.
enum class PhaseStage {
  not_begun,       // its definition is not on record, so it may be edited freely
  open,            // begun, and neither passed nor in a run
  run_unfinished,  // a run is under way, or was interrupted or killed
  passed,
  rolling_back,
  rolling_back_unbegun,  // caught up in the rollback of an earlier phase
  rolled_back,
};

class PhaseStateMachine {
 public:
  PhaseStateMachine() = default;
  explicit PhaseStateMachine(PhaseStage stage) : stage_(stage) {}

  PhaseStage stage() const { return stage_; }
  bool begun() const { return stage_ != PhaseStage::not_begun && stage_ != PhaseStage::rolling_back_unbegun; }
  bool passed() const { return stage_ == PhaseStage::passed; }
  bool rolling_back() const { return stage_ == PhaseStage::rolling_back || stage_ == PhaseStage::rolling_back_unbegun; }
  bool rolled_back() const { return stage_ == PhaseStage::rolled_back; }

  void define();  // its definition is put on record, for the first time or again
  void start_run();
  void end_run(Exit exit);
  void abort();  // whatever an unfinished run left running has been stopped
  void pass();
  void reopen();
  void start_rollback();
  void end_rollback();

 private:
  PhaseStage stage_ = PhaseStage::not_begun;
};

}  // namespace migrate::engine
