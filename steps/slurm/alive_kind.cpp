#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/slurm/job_health.hpp"
#include "steps/slurm/submission.hpp"

namespace migrate::steps {
namespace {

using State = slurm::Health::State;

Names ids_in(const Params& params, const char* name) {
  Names ids;
  for (const std::string& list : leaves_of(params.value(name)))
    for (const auto id : split(list, ','))
      if (!id.empty() && id != kNoJobs) ids.emplace_back(id);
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
  const Names resumed = ids_in(procedure.params(), "job_id");
  Names ids = resumed;
  for (const auto& id : ids_in(procedure.params(), "queued_ids"))
    if (!has(ids, id)) ids.push_back(id);
  const auto healths = slurm::health_of_each(procedure, ids);
  bool all_alive = true;
  for (std::size_t index = 0; index < ids.size(); ++index)
    all_alive = judge(procedure, ids[index], healths[index], !has(resumed, ids[index])) && all_alive;
  procedure.measure("alive", all_alive ? 1.0 : 0.0);
}

std::optional<Error> check(const Params& params) {
  if (!params.has("job_id") && !params.has("queued_ids")) return Error{"give 'job_id', 'queued_ids' or both"};
  const auto is_no_id = [](const std::string& id) { return !parse_integer(id); };
  if (std::ranges::any_of(leaves_of(params.value("job_id")), is_no_id))
    return Error{"'job_id' must be the id of one whole job, such as 12"};
  if (std::ranges::any_of(ids_in(params, "queued_ids"), is_no_id))
    return Error{"'queued_ids' must be ids of whole jobs with commas between, or none"};
  return std::nullopt;
}

}  // namespace

Kind slurm_alive_kind() {
  return {
      .name = "slurm.alive",
      .summary = "Proves that a job, or a later one that carries it on, is running, queued or completed",
      .params = {{.name = "job_id",
                  .type = ParamType::data,
                  .help = "the job or jobs, such as `job_id` of a slurm.submit step"},
                 {.name = "queued_ids",
                  .type = ParamType::data,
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
