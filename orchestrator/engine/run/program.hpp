#pragma once

#include <optional>
#include <vector>

#include "orchestrator/engine/run/attempts.hpp"

namespace migrate::engine {

// What the parts of one run share.
struct RunContext {
  const Plan& plan;
  Recorder& recorder;
  Attempts& attempts;
  const RunSettings& settings;
  Seq started = 0;  // the run's first event
  bool retry_failed = false;
  bool files_edited = false;  // since the run read them, so nothing more may start

  Situation situation() const { return {plan, recorder.state(), recorder.now()}; }
};

// The order of work in one mode of run: a phase, a check, a rollback or an abort.
class Program {
 public:
  enum class Outlook { more_to_start, nothing_more };

  virtual ~Program() = default;
  // Starts what can start now. `ended` lists the attempts that have ended since the last call.
  virtual Outlook advance(const std::vector<AttemptPlace>& ended) = 0;
  // Called once nothing runs any more, unless the run was aborted.
  virtual std::vector<Obstacle> finish() = 0;
  virtual std::optional<Time> wake_at() const { return std::nullopt; }
};

}  // namespace migrate::engine
