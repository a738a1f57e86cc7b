#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/departure.hpp"
#include "steps/slurm/holding.hpp"
#include "steps/slurm/resubmission.hpp"
#include "steps/slurm/still_wanted.hpp"
#include "steps/slurm/successor.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

std::vector<JobRecord> records_in(Procedure& procedure) {
  return procedure.need(parse_records(procedure.params().text("record")), "Give it as ${{ steps.ID.record }}.");
}

// A job that runs on both clusters has two sets of checkpoints, and one of them will be thrown away.
void keep_from_running(Procedure& procedure, const std::vector<JobRecord>& records, const Jobs& queue) {
  Jobs parts;
  for (const JobRecord& record : records) append(parts, live_parts(queue, record));
  for (const Job& job : parts) {
    if (!job.occupies_nodes()) continue;
    procedure.report(Severity::error, fmt::format("{} of {} is {} here", job.label(), job.user, job.state),
                     fmt::format("Roll back, so that its new work is copied too. Or give that work up with `scontrol "
                                 "requeuehold {}`, and run the step again.",
                                 job.address()));
  }
  procedure.stop_if_failed();
  hold_queued(procedure, parts);
}

// As slurm.submit will decide. `departed` holds the ids of the jobs that are known to move.
bool will_be_submitted(const JobRecord& record, const std::set<std::string>& departed) {
  const auto has_its_job = [&](const Condition& one) {
    return one.job.empty() || one.failed || departed.contains(one.job);
  };
  return record.dependency.can_be_met() && std::ranges::all_of(record.dependency.conditions, has_its_job);
}

// Notes in each record whether it moves now, and gives the lines of those that do.
Jobs choose_departures(std::vector<JobRecord>& records, const Jobs& queue) {
  std::set<std::string> departed;
  for (const Job& job : queue)
    if (has_departed(job)) departed.insert({job.whole_id(), replaced_id(job)});
  Jobs moving;
  for (bool found_one = true; std::exchange(found_one, false);) {
    for (JobRecord& record : records) {
      if (record.departed || !will_be_submitted(record, departed)) continue;
      record.departed = found_one = true;
      departed.insert(record.whole_id());
      append(moving, live_parts(queue, record));
    }
  }
  return moving;
}

void leave_dependents(Procedure& procedure, std::vector<JobRecord>& records) {
  for (const JobRecord& record : records)
    if (record.dependent)
      procedure.report(Severity::warning,
                       fmt::format("{} of {} does not come along with a `script`", record.label(), record.owner.name),
                       "Set `as_owner`, or have its owner submit it on the new cluster.");
  std::erase_if(records, [](const JobRecord& record) { return record.dependent; });
}

// A requeued job's owner may release it. An administrator's hold is not theirs to lift.
void hold_against_owners(Procedure& procedure, const std::vector<JobRecord>& records, const Jobs& queue) {
  Jobs parts;
  for (const JobRecord& record : records)
    if (record.running) append(parts, live_parts(queue, record));
  std::erase_if(parts, [](const Job& job) { return !job.held() || job.restarts.value_or(0) == 0; });
  control_jobs(procedure, "hold", parts);
}

void depart(Procedure& procedure) {
  const Params& params = procedure.params();
  const Jobs queue = list_jobs(procedure);
  std::vector<JobRecord> records = still_wanted(procedure, records_in(procedure), queue);
  if (params.has("script") && !params.flag("as_owner")) leave_dependents(procedure, records);
  keep_from_running(procedure, records, queue);
  hold_against_owners(procedure, records, queue);
  mark_departed(procedure, choose_departures(records, queue), queue);
  procedure.measure("count", static_cast<double>(records.size()));
  procedure.measure("record", to_text(records));
}

// The parts that were there when the job departed, and that nothing here carries on now.
Jobs parts_gone(const JobRecord& record, const std::vector<Jobs>& earlier, const Jobs& queue) {
  std::set<std::string> known;
  for (const Job& job : live_parts(queue, record)) known.insert(job.task());
  Jobs gone;
  for (const Jobs& then : earlier) {
    for (const Job& part : live_parts(then, record)) {
      if (!known.insert(part.task()).second) continue;
      const Job* successor = job_or_successor(queue, part, then);
      if (successor == nullptr || successor->ended()) gone.push_back(part);
    }
  }
  return gone;
}

// Held, as it was. The undo of the step that held it goes on from there.
void submit_held(Procedure& procedure, JobRecord record, const Words& tasks, std::vector<JobRecord>& others) {
  for (auto& options : record.components) set_option(options, {"hold", std::nullopt});
  const auto what = fmt::format("{} of {} was cancelled here after it had moved", record.label(), record.owner.name);
  const auto id = submit_again(procedure, record, tasks, others);
  if (!id)
    return procedure.report(record.running ? Severity::error : Severity::warning,
                            fmt::format("{}, and {}", what, id.error().message), id.error().remedy);
  procedure.report(Severity::warning, fmt::format("{}, and is back as job {}", what, *id),
                   "If it is no longer wanted, its owner must cancel that one too.");
  for (JobRecord& other : others) other.dependency = other.dependency.redirected(record.whole_id(), *id);
}

// Whoever cancels the held job of one that runs elsewhere is tidying up, and a rollback cancels that other one.
void put_back(Procedure& procedure) {
  std::vector<JobRecord> records = records_in(procedure);
  const std::vector<Jobs> earlier = queues_first_seen(procedure);
  if (earlier.empty()) return;
  const Jobs queue = list_jobs(procedure);
  Jobs present;
  for (const JobRecord& record : records) append(present, live_parts(queue, record));
  unmark_departed(procedure, present, queue);

  for (const JobRecord& record : records) {
    const Jobs gone = parts_gone(record, earlier, queue);
    Words tasks;  // none for all of it
    if (!live_parts(queue, record).empty())
      for (const Job& part : gone) tasks.push_back(part.task());
    if (!gone.empty()) submit_held(procedure, record, tasks, records);
  }
  std::erase_if(present, [&](const Job& job) {
    const Job* before = find_job(earlier.front(), job);
    return !job.held() || before == nullptr || !before->queued();
  });
  control_jobs(procedure, "release", present);
}

}  // namespace

Kind slurm_depart_kind() {
  return {
      .name = "slurm.depart",
      .summary = "Proves that recorded jobs cannot run here, marks them as moved, and drops those cancelled since",
      .effect = Effect::idempotent,
      .params = {{.name = "record", .help = "the held jobs: `record` of a slurm.jobs step", .required = true},
                 {.name = "script", .help = "as slurm.submit will get it"},
                 {.name = "as_owner",
                  .type = ParamType::flag,
                  .help = "as slurm.submit will get it; without it, no job comes along with a `script`",
                  .fallback = true}},
      .metrics = {{.name = "record", .help = "the jobs that are still wanted, for slurm.submit"},
                  {.name = "count", .help = "how many those are"}},
      .tested_against = "real Slurm 22.05 with slurmdbd",
      .next = follow<depart>,
      .undo = follow<put_back>,
      .programs = [](const Params&) { return Names{"squeue", "scontrol", "sbatch", "python3"}; },
  };
}

}  // namespace migrate::steps
