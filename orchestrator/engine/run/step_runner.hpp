#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "orchestrator/engine/readiness/blockers.hpp"
#include "orchestrator/engine/run/attempts.hpp"

namespace migrate::engine {

// What the parts of one run share.
struct RunContext {
  const Plan& plan;
  Journal& journal;
  Attempts& attempts;
  const RunSettings& settings;
  Seq started = 0;  // the run's first event
  bool retry_failed = false;

  Situation situation() const { return {plan, journal.state(), journal.now()}; }
};

// Takes one step through its batches, starting what may start and nothing else.
class StepRunner {
 public:
  StepRunner(const RunContext& run, const StepPlan& step);

  void note_ended(const Attempts::Underway& ended);
  bool advance();  // true when this run can do no more for the step
  std::optional<Time> wake_at() const;

 private:
  // Hosts that go through the step's items together: one host, or a whole batch for a kind that sees them all.
  struct Track {
    Names hosts;
    std::size_t busy = 0;
    bool begun = false;
  };

  bool may_run(const Unit& unit) const;
  bool has_failed(const std::string& host) const;
  bool too_many_failures() const;
  void open_batch();
  bool work_on(std::size_t track);  // false when it must wait its turn
  int tries_for(const Names& hosts, const Item& item) const;
  Names cleared(const Names& hosts, const Item& item);
  void judge_sameness();

  const RunContext& run_;
  const StepPlan& step_;
  StepView view_;
  Inputs inputs_;
  StartCheck check_;
  std::size_t batches_opened_ = 0;
  std::size_t hosts_opened_ = 0;
  std::vector<Track> tracks_;
  std::map<std::string, std::size_t> track_of_;
  std::deque<std::size_t> ready_;
  std::multimap<Time, std::size_t> delayed_;
  std::size_t busy_ = 0;
  std::set<std::string> failed_;
  bool held_ = false;
};

// The number of hosts in batch `index`, counting from 0.
std::size_t batch_size(const Step& step, std::size_t index, std::size_t hosts);

}  // namespace migrate::engine
