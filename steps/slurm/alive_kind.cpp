#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/scheduler/liveness.hpp"
#include "steps/slurm/job_health.hpp"
#include "steps/slurm/scheduler.hpp"

namespace migrate::steps {
namespace {

bool is_as_its_owner_left_it(const slurm::QueueEntry& entry) {
  const auto awaits_a_failure = [](const slurm::Condition& one) { return !one.failed || one.type == "afternotok"; };
  return entry.state == "CANCELLED" || entry.reason == "JobHeldUser" ||
         (entry.reason == "DependencyNeverSatisfied" && !entry.dependency.can_be_met() &&
          std::ranges::all_of(entry.dependency.conditions, awaits_a_failure));
}

ArrivedJob arrived(const std::string& id, const slurm::Health& health, bool was_queued) {
  return {.id = id,
          .health = {health.state, health.words},
          .was_queued = was_queued,
          .is_stopped_by_owner = is_as_its_owner_left_it(health.entry),
          .remedy = fmt::format("Have its owner start it again, under its name and from its folder. If it is no longer "
                                "wanted, list {} in `may_have_ended`. Then run the step again.",
                                id)};
}

void prove_alive(Procedure& procedure) {
  const Names resumed = ids_in(procedure.params().value("job_id"));
  Names ids = resumed;
  for (const auto& id : ids_in(procedure.params().value("queued_ids")))
    if (!has(ids, id)) ids.push_back(id);
  const auto healths = slurm::health_of_each(procedure, ids);
  std::vector<ArrivedJob> all;
  all.reserve(ids.size());
  for (std::size_t index = 0; index < ids.size(); ++index)
    all.push_back(arrived(ids[index], healths[index], !has(resumed, ids[index])));
  judge_liveness(procedure, all);
}

std::optional<Error> check(const Params& params) {
  if (!params.has("job_id") && !params.has("queued_ids")) return Error{"give 'job_id', 'queued_ids' or both"};
  for (const std::string& id : leaves_of(params.value("job_id")))
    if (auto error = slurm::scheduler().check_job_id(id)) return error;
  if (std::ranges::any_of(ids_in(params.value("queued_ids")), [](const std::string& id) { return !parse_integer(id); }))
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
