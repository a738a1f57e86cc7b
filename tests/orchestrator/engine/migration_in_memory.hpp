#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "orchestrator/engine/decisions/authority.hpp"
#include "orchestrator/engine/readiness/status.hpp"
#include "orchestrator/engine/run/engine.hpp"

namespace migrate::engine {

// The real engine with no store, clock or host behind it. The state's invariants are checked after every event.
//
// The hosts are h1, h2 and h3, in the group `gpu`. Unless the runbook says otherwise, ana and ben own `platform`, and
// dee owns `facility`.
class MigrationInMemory {
 public:
  MigrationInMemory();
  ~MigrationInMemory();

  void write_runbook(const std::string& yaml, const std::string& inventory = "[gpu]\nh1\nh2\nh3\n");

  const Plan& plan() const { return *plan_; }
  const State& state() const { return stored_; }
  Situation situation() const { return {*plan_, stored_, now_}; }
  const PhasePlan& phase(const std::string& id) const { return *plan_->find_phase(id); }
  PhaseStatus status(const std::string& phase) const;

  // Gives why it was refused; nothing when it was recorded.
  std::vector<Obstacle> decide(const std::string& login, const std::function<void(const Authority&)>& decision);

  // A run, one turn at a time.
  void start(Order order, const std::string& login);
  void tell(std::vector<remote::Notice> news);
  void wait(Duration duration);
  void interrupt();
  void kill();
  std::vector<Event> take_events() { return std::exchange(events_, {}); }
  std::vector<remote::Request> take_requests() { return std::exchange(requests_, {}); }
  std::optional<std::vector<Obstacle>> take_outcome() { return std::exchange(outcome_, {}); }

  // A whole run, in which each command exits 0 at once and prints its host's entry in `output`.
  std::vector<Obstacle> run(const std::string& phase, const std::string& login = "ops");
  std::vector<Obstacle> roll_back(const std::string& phase);
  std::map<std::string, std::string> boot_ids;  // by host; they share one unless it is given
  std::map<std::string, std::string> output{{"h1", "100"}, {"h2", "100"}, {"h3", "100"}};
  Names commands_run;  // "SCRIPT on HOST", with its variables after SCRIPT, by the last whole run

 private:
  struct Process;

  void commit(Process& process);
  void end_turn();
  std::vector<Obstacle> see_through();

  std::shared_ptr<const Plan> plan_;
  State stored_;
  std::map<std::string, std::string> evidence_;
  Time now_;
  int runs_ = 0;
  std::unique_ptr<Process> running_;
  std::vector<Event> events_;
  std::vector<remote::Request> requests_;
  std::optional<std::vector<Obstacle>> outcome_;
};

std::vector<Cause> causes_of(const std::vector<Obstacle>& obstacles);
std::string text_of(const std::vector<Obstacle>& obstacles);  // with their advice

}  // namespace migrate::engine
