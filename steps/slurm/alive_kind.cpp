#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/slurm/job_health.hpp"
#include "steps/slurm/submission.hpp"

namespace migrate::steps {
namespace {

using State = slurm::Health::State;

Names queued_ids(const Params& params) {
  Names ids;
  for (const auto id : split(params.text("queued_ids"), ','))
    if (!id.empty() && id != slurm::kNoJobs) ids.emplace_back(id);
  return ids;
}

// A job that only came along has no checkpoint at stake, and its owner may do with it as they like.
bool is_as_its_owner_left_it(const slurm::QueueEntry& entry) {
  const auto awaits_a_failure = [](const slurm::Condition& one) { return !one.failed || one.type == "afternotok"; };
  return entry.state == "CANCELLED" || entry.reason == "JobHeldUser" ||
         (entry.reason == "DependencyNeverSatisfied" && !entry.dependency.can_be_met() &&
          std::ranges::all_of(entry.dependency.conditions, awaits_a_failure));
}

// False when it is dead.
bool judge(Procedure& procedure, const std::string& id, const slurm::Health& health, bool was_queued) {
  if (health.state != State::dead) {
    if (!was_queued) procedure.report(health.state == State::queued ? Severity::warning : Severity::note, health.words);
    return true;
  }
  if (was_queued && is_as_its_owner_left_it(health.entry)) {
    procedure.report(Severity::warning, health.words, "It will not run unless its owner sees to it.");
    return true;
  }
  if (has(procedure.params().list("may_have_ended"), id)) {
    procedure.report(Severity::warning, health.words + ", which `may_have_ended` accepts");
  } else {
    procedure.report(
        Severity::error, health.words,
        "Have its owner start it again, under its name and from its folder. If it is no longer wanted, list " + id +
            " in `may_have_ended`. Then run the step again.");
  }
  return false;
}

void prove_alive(Procedure& procedure) {
  const std::string& resumed = procedure.params().text("job_id");
  Names ids = queued_ids(procedure.params());
  if (!resumed.empty() && !has(ids, resumed)) ids.insert(ids.begin(), resumed);
  const auto healths = slurm::health_of_each(procedure, ids);
  bool all_alive = true;
  for (std::size_t index = 0; index < ids.size(); ++index)
    all_alive = judge(procedure, ids[index], healths[index], ids[index] != resumed) && all_alive;
  procedure.measure("alive", all_alive ? 1.0 : 0.0);
}

std::optional<Error> check(const Params& params) {
  if (!params.has("job_id") && !params.has("queued_ids")) return Error{"give 'job_id', 'queued_ids' or both"};
  if (params.has("job_id") && !parse_integer(params.text("job_id")))
    return Error{"'job_id' must be the id of one whole job, such as 12"};
  if (std::ranges::any_of(queued_ids(params), [](const std::string& id) { return !parse_integer(id); }))
    return Error{"'queued_ids' must be ids of whole jobs with commas between, or none"};
  return std::nullopt;
}

}  // namespace

Kind slurm_alive_kind() {
  return {
      .name = "slurm.alive",
      .summary = "Proves that a job, or a later one that carries it on, is running, queued or completed",
      .params = {{.name = "job_id", .help = "the job, such as `job_id` of a slurm.submit step"},
                 {.name = "queued_ids",
                  .help = "jobs that moved while queued: `queued_ids` of that step. They may be held or cancelled"},
                 {.name = "may_have_ended",
                  .type = ParamType::list,
                  .help = "the ids of jobs for which it only warns"}},
      .metrics = {{.name = "alive", .better = Better::higher, .help = "1 or 0"}},
      .tested_against = "real Slurm 22.05 with slurmdbd",
      .next = follow<prove_alive>,
      .check = check,
      .programs = [](const Params&) { return Names{"squeue"}; },
  };
}

}  // namespace migrate::steps
