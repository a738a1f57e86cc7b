#include "orchestrator/engine/replay/apply_runs.hpp"

#include "base/assert.hpp"

namespace migrate::engine {
namespace {

class RunApplier {
 public:
  RunApplier(State& state, const Event& event) : state_(state), event_(event) {}

  void operator()(const RunStarted& started) {
    state_.last_run = event_.seq;
    if (!started.concurrent || event_.phase.empty()) state_.runs.clear();
    // A check may be made beside a run of its own phase.
    if (started.concurrent && event_.lane == Lane::ad_hoc) return;
    state_.runs[event_.phase] = {event_.seq, started.mode, started.by.person, started.by.key, started.concurrent};
  }

  void operator()(const RunEnded& ended) {
    if (state_.run_of(event_.phase).mode == ended.mode) state_.runs.erase(event_.phase);
  }

  void operator()(const RollbackStarted& rollback) {
    for (const auto& id : rollback.phases) {
      if (state_.run_of(id).concurrent) state_.runs.erase(id);
    }
  }

  void operator()(const AbortRequested& abort) {
    state_.aborts[abort.one_phase ? event_.phase : ""] = {event_.seq,
                                                          abort.by.person.empty() ? abort.by.login : abort.by.person};
  }

  void operator()(const Repeated& repeated) {
    MIGRATE_ASSERT(state_.attempts.empty());
    state_.rounds.push_back({repeated.label, event_.seq, repeated.previous_head});
    state_.opened = event_.time;
    state_.phases.clear();
    state_.runs.clear();
    state_.last_phase.clear();
    state_.doubted.clear();
    for (auto& [id, step] : state_.steps) step = {.longest_run = step.longest_run};
  }

  void operator()(const auto& /*of no concern to runs*/) {}

 private:
  State& state_;
  const Event& event_;
};

}  // namespace

void apply_to_runs(State& state, const Event& event) { std::visit(RunApplier(state, event), event.payload); }

}  // namespace migrate::engine
