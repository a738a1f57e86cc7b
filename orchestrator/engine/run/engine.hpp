#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/run/step_runner.hpp"

namespace migrate::engine {

// The order of work in one kind of run.
class Program {
 public:
  virtual ~Program() = default;
  // Starts what can start now. True when it will start nothing more.
  virtual bool advance(const std::vector<Attempts::Underway>& ended) = 0;
  // Called once nothing runs any more, unless the run was aborted.
  virtual std::vector<Obstacle> finish() = 0;
  virtual std::optional<Time> wake_at() const { return std::nullopt; }
};

struct Order {
  RunMode mode = RunMode::run;
  std::string phase;  // empty for `abort`
  bool retry_failed = false;
  Decision by;
  RunSettings settings;
};

// One run, with no clock, socket or disk: news in, records and requests out. After each call its owner stores the
// journal's records, and only then sends the requests.
//
// A `check` or `exec` needs a state of its own, made by set_aside(). A rollback follows begin_rollback().
class Engine {
 public:
  Engine(const Plan& plan, Journal& journal, Order order);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  void start();
  void advance(std::vector<remote::Notice> news);
  void interrupt();  // leaves the commands running

  std::vector<remote::Request> take_requests() { return attempts_.take_requests(); }
  std::optional<Time> wake_at() const;  // when it wants advance() though there is no news
  bool finished() const { return outcome_.has_value(); }
  const std::vector<Obstacle>& outcome() const { return *outcome_; }

 private:
  bool admit();
  void end(std::vector<Obstacle> outcome);
  std::string resume_command() const;

  Order order_;
  Attempts attempts_;
  RunContext run_;
  std::unique_ptr<Program> program_;
  bool program_done_ = false;
  bool aborting_ = false;
  std::optional<std::vector<Obstacle>> outcome_;
};

// The steps that this run may have to start, and whose secrets it therefore needs.
std::vector<const StepPlan*> steps_ahead(const Situation& situation, const Order& order);
// Turns a copy of the state into the scratch state on which `phase` is checked or executed.
void set_aside(State& state, const PhasePlan& phase);

void record_refusal(Journal& journal, const std::string& phase, const std::string& action,
                    const std::vector<Obstacle>& obstacles);

std::unique_ptr<Program> phase_program(const RunContext& run, const PhasePlan& phase);
std::unique_ptr<Program> aside_program(const RunContext& run, const PhasePlan& phase, RunMode mode);

}  // namespace migrate::engine
