#pragma once

#include <list>
#include <memory>

#include "orchestrator/engine/decisions/authority.hpp"
#include "orchestrator/engine/run/lock_needs.hpp"
#include "tests/simulation/team/referee.hpp"

namespace migrate::simulation::team {

// Several `migrate` processes over one log in memory. They take turns in any order, and any may crash at any turn.
class Office {
 public:
  using Decide = std::function<void(const engine::Authority&)>;

  Office(World& world, const Script& script);
  ~Office();

  const engine::Plan& plan() const { return *plan_; }
  engine::Situation situation() const { return {*plan_, stored_, world_.now}; }
  Site& site() { return site_; }
  std::size_t running() const { return processes_.size(); }

  // Each gives why it was refused; nothing when it was recorded, or has begun.
  std::vector<Obstacle> decide(const Decide& decision, bool needs_the_lock = true);
  std::vector<Obstacle> start(engine::Order order);

  void take_a_turn();  // one process hears what there is to hear; else time passes
  std::vector<Obstacle> take_outcome() { return std::exchange(outcome_, {}); }  // of the last run that ended

 private:
  struct Process;

  Names busy_phases(const Process* except) const;
  bool is_locked_out(const engine::LockNeeds& needs) const;
  void catch_up(Process& process) const;
  void commit(engine::Recorder& recorder);
  void witness(const engine::Event& event);
  void end_turn(Process& process);
  bool crashes(const char* when);

  World& world_;
  const Script& script_;
  std::unique_ptr<const engine::Plan> plan_;
  Referee referee_;
  Site site_;
  std::vector<engine::Event> log_;
  std::map<std::string, std::string> evidence_;
  engine::State stored_;
  std::list<Process> processes_;
  Referee::Errand errand_;  // of the process that is sending
  std::vector<Obstacle> outcome_;
  int started_ = 0;
  bool encodes_;  // every event goes through its stored form
};

}  // namespace migrate::simulation::team
