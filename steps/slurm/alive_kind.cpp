#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/slurm/job_health.hpp"

namespace migrate::steps {
namespace {

using State = slurm::Health::State;

void prove_alive(Procedure& procedure) {
  const std::string& id = procedure.params().text("job_id");
  const slurm::Health health = slurm::health_of(procedure, id);
  procedure.measure("alive", health.state == State::dead ? 0.0 : 1.0);
  if (health.state != State::dead)
    return procedure.report(health.state == State::queued ? Severity::warning : Severity::note, health.words);
  if (has(procedure.params().list("may_have_ended"), id))
    return procedure.report(Severity::warning, health.words + ", which `may_have_ended` accepts");
  procedure.fail(health.words,
                 "Have its owner start it again, under its name and from its folder. If it is no longer wanted, list " +
                     id + " in `may_have_ended`. Then run the step again.");
}

std::optional<Error> check(const Params& params) {
  if (parse_integer(params.text("job_id"))) return std::nullopt;
  return Error{"'job_id' must be the id of one whole job, such as 12"};
}

}  // namespace

Kind slurm_alive_kind() {
  return {
      .name = "slurm.alive",
      .summary = "Proves that a job, or a later one that carries it on, is running, queued or completed",
      .params = {{.name = "job_id", .help = "the job, such as `job_id` of a slurm.submit step", .required = true},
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
