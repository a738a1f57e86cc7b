#pragma once

#include <exception>
#include <string>
#include <vector>

#include "orchestrator/engine/log/advice.hpp"

namespace migrate {

// The process's exit code. The log stores these numbers.
enum class Exit {
  ok = 0,
  failed = 1,
  usage = 2,
  blocked = 3,
  unknown = 4,
  state = 5,
  waiting = 6,
  interrupted = 130,
};

// What keeps a phase from passing, for code that must tell obstacles apart without reading their words.
enum class Cause {
  other,
  // Before any host is contacted.
  no_owner,
  no_gate,
  amendment_due,
  looks_renamed,
  rollback_unfinished,
  earlier_gate_open,
  excluded_by_others,
  change_left_over,
  work_under_way,  // in another run
  // At the start of a step.
  too_few_hosts,
  missing_input,
  files_edited,
  window_not_open,
  window_closed,
  // Results.
  step_failed,
  host_unreachable,
  outcome_unknown,
  criterion_missed,
  // People and time.
  rejected,
  awaits_approval,
  awaits_attestation,
  awaits_age,
};

// One reason why things stop here, and what would move them on.
struct Obstacle {
  Exit exit = Exit::blocked;
  std::string message;  // empty when it only says what to do next
  std::vector<Advice> next;
  Cause cause = Cause::other;
};

// The exit code that speaks for them all; ok when there are none.
Exit gravest(const std::vector<Obstacle>& obstacles);

// Ends a command. Its obstacles are shown, as text or as JSON, and the gravest gives the exit code.
class Failure : public std::exception {
 public:
  explicit Failure(std::vector<Obstacle> obstacles);
  Failure(Exit exit, std::string message, Advice next);
  Failure(const Failure&);
  ~Failure() override;

  const char* what() const noexcept override { return obstacles_.front().message.c_str(); }
  const std::vector<Obstacle>& obstacles() const { return obstacles_; }

 private:
  std::vector<Obstacle> obstacles_;
};

}  // namespace migrate
