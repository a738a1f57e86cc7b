#include "orchestrator/engine/run/abort_program.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace migrate::engine {
namespace {

std::string why_still_open(const State& state, const OpenAttempt& attempt) {
  if (attempt.start.hosts.empty()) return "it is out of reach";
  const StepRecord& step = state.step(attempt.step);
  return reason_of(step, state.progress(step, attempt.start.hosts.front(), attempt.start.item));
}

class AbortProgram : public Program {
 public:
  AbortProgram(const RunContext& run, std::string phase) : run_(run), phase_(std::move(phase)) {
    std::vector<Seq> open;
    for (const auto& [id, attempt] : run.recorder.state().attempts) {
      if (covers(attempt)) open.push_back(id);
    }
    for (const Seq id : open) run.attempts.resume(id, MayStart::nothing);
    run.attempts.stop_all();
  }

  Outlook advance(const std::vector<AttemptPlace>& /*ended*/) override { return Outlook::nothing_more; }

  std::vector<Obstacle> finish() override {
    std::vector<Obstacle> obstacles;
    for (const auto& [id, attempt] : run_.recorder.state().attempts) {
      if (!covers(attempt)) continue;
      obstacles.push_back({Exit::unknown,
                           fmt::format("step {} could not be stopped on {}: {}", attempt.step,
                                       join(attempt.start.hosts, ","), why_still_open(run_.recorder.state(), attempt)),
                           {advice::abort(phase_)},
                           Cause::outcome_unknown});
    }
    return obstacles;
  }

 private:
  bool covers(const OpenAttempt& attempt) const { return phase_.empty() || attempt.phase == phase_; }

  const RunContext& run_;
  std::string phase_;
};

}  // namespace

std::unique_ptr<Program> abort_program(const RunContext& run, const std::string& phase) {
  return std::make_unique<AbortProgram>(run, phase);
}

}  // namespace migrate::engine
