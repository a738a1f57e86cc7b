#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/readiness/edits.hpp"
#include "orchestrator/engine/run/program.hpp"

namespace migrate::engine {

// What a run is to do.
struct Order {
  RunMode mode = RunMode::run;
  std::string phase;  // empty for an `abort` of all
  bool retry_failed = false;
  Decision by;
  RunSettings settings;
  std::string item;      // the only one to roll back
  bool refresh = false;  // an `auto` phase is to be taken again, though it has passed
  Names busy;            // the phases that other runs have locked
};

// One run, with no clock, socket or disk: news in, events and requests out. After each call its owner commits the
// recorder's events, and only then sends the requests.
//
// A `check` or `exec` needs a state of its own, made by forget_reads(). A rollback follows begin_rollback().
class Engine {
 public:
  Engine(const Plan& plan, Recorder& recorder, Order order);
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  void start();
  void advance(std::vector<remote::Notice> news);
  void note_edit();  // rule 11: the files no longer say what it runs by. advance() then starts nothing more
  void interrupt();  // leaves the commands running

  std::vector<remote::Request> take_requests() { return attempts_.take_requests(); }
  bool awaits(const remote::Claim& claim) const { return attempts_.awaits(claim); }
  std::optional<Time> wake_at() const;  // when it wants advance() though there is no news
  bool finished() const { return outcome_.has_value(); }
  const std::vector<Obstacle>& outcome() const { return *outcome_; }

 private:
  bool admit();
  std::vector<Obstacle> obstacles_to_run(const PhasePlan& phase, const Review& review) const;
  AbortRequest last_abort_request() const;
  std::unique_ptr<Program> choose_program();
  bool program_goes_on() const;
  void withhold_what_has_lost_permission();
  std::optional<Time> end_of_window() const;  // while that is to come
  std::vector<Obstacle> outcome_of_abort() const;
  void end(std::vector<Obstacle> outcome);
  Advice how_to_resume() const;

  Order order_;
  Attempts attempts_;
  RunContext run_;
  std::unique_ptr<Program> program_;
  Program::Outlook outlook_ = Program::Outlook::more_to_start;
  Seq abort_before_ = 0;  // the last request from before it started
  bool aborting_ = false;
  // What permission rests on, as it was when last asked for the attempts under way.
  struct Grounds {
    Seq last_decision = 0;
    bool files_edited = false;
    bool window_ends = false;
    bool operator==(const Grounds&) const = default;
  };
  Grounds grounds_;
  std::optional<std::vector<Obstacle>> outcome_;
};

// The steps that this run may have to start, and whose secrets it therefore needs.
std::vector<const StepPlan*> steps_ahead(const Situation& situation, const Order& order);

}  // namespace migrate::engine
