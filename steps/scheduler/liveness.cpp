#include "steps/scheduler/liveness.hpp"

namespace migrate::steps {
namespace {

// False when it is dead.
bool judge(Procedure& procedure, const ArrivedJob& job) {
  const auto& [state, words] = job.health;
  if (state != JobHealth::State::dead) {
    if (!job.was_queued)
      procedure.report(state == JobHealth::State::queued ? Severity::warning : Severity::note, words);
    return true;
  }
  // A job that only came along has no checkpoint at stake, and its owner may do with it as they like.
  if (job.was_queued && job.is_stopped_by_owner) {
    procedure.report(Severity::warning, words, "It will not run unless its owner sees to it.");
    return true;
  }
  if (has(procedure.params().list("may_have_ended"), job.id)) {
    procedure.report(Severity::warning, words + ", which `may_have_ended` accepts");
  } else {
    procedure.report(Severity::error, words, job.remedy);
  }
  return false;
}

}  // namespace

void judge_liveness(Procedure& procedure, const std::vector<ArrivedJob>& jobs) {
  bool all_alive = true;
  for (const ArrivedJob& job : jobs) all_alive = judge(procedure, job) && all_alive;
  procedure.measure("alive", all_alive ? 1.0 : 0.0);
}

}  // namespace migrate::steps
