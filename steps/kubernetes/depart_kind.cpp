#include <fmt/core.h>

#include <algorithm>

#include "steps/kubernetes/revival.hpp"
#include "steps/kubernetes/suspension.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

std::vector<std::optional<Job>> jobs_of(Procedure& procedure, const std::vector<JobRecord>& records) {
  std::vector<JobId> ids;
  ids.reserve(records.size());
  for (const JobRecord& record : records) ids.push_back(record.id);
  return read_jobs(procedure, ids);
}

// Empty when it is still to move.
std::string why_it_stays(const JobRecord& record, const std::optional<Job>& job) {
  if (!job) return "has been deleted";
  if (job->uid() != record.uid()) return "has been replaced by another of its name";
  if (record.was != JobRecord::Was::running && job->has_ended()) return "has ended";
  // A queue would admit its copy at once.
  if (job->queue && !job->has_mark(kSuspendedMark)) return "was stopped in its queue by someone else";
  return "";
}

void depart(Procedure& procedure) {
  const std::vector<JobRecord> records = records_in(procedure);
  const auto jobs = jobs_of(procedure, records);
  std::vector<JobRecord> wanted;
  for (std::size_t index = 0; index < records.size(); ++index) {
    const JobRecord& record = records[index];
    const auto& job = jobs[index];
    if (const std::string why = why_it_stays(record, job); !why.empty() || !job) {
      procedure.report(record.was == JobRecord::Was::running ? Severity::error : Severity::warning,
                       fmt::format("{} {}, and does not move", record.id.text(), why),
                       "Ask its owner whether it is still wanted.");
      continue;
    }
    require_stopped(procedure, *job);
    if (!job->has_mark(kMovedMark))
      patch_and_read_back(procedure, "mark", job->address(), job->uid(),
                          annotating(kMovedMark, format_time(procedure.now())));
    wanted.push_back(record);
    wanted.back().is_stopped = true;
  }
  procedure.stop_if_failed();
  procedure.measure("record", to_text(wanted));
  procedure.measure("count", static_cast<double>(wanted.size()));
}

bool was_there(Procedure& procedure, std::size_t index) {
  return std::ranges::any_of(*procedure.context().forward, [&](const Results& attempt) {
    const auto replies = first_replies(procedure, attempt, "job");
    return index < replies.size() && replies[index].ok();
  });
}

// Whoever deletes the suspended job of one that runs elsewhere is tidying up, and a rollback deletes that other one.
void put_back(Procedure& procedure) {
  const std::vector<JobRecord> records = records_in(procedure);
  const auto jobs = jobs_of(procedure, records);
  for (std::size_t index = 0; index < records.size(); ++index) {
    const auto& job = jobs[index];
    if (job && job->has_mark(kMovedMark))
      patch_and_read_back(procedure, "unmark", job->address(), job->uid(), annotating(kMovedMark, {}));
    if (job || !was_there(procedure, index)) continue;
    create_suspended(procedure, records[index]);
    procedure.report(Severity::warning, records[index].id.text() + " was deleted here after it had moved, and is back",
                     "If it is no longer wanted, its owner must delete it again.");
  }
}

}  // namespace

Kind kubernetes_depart_kind() {
  return {.name = "kubernetes.depart",
          .summary = "Proves that recorded jobs cannot run here, and marks them as moved",
          .effect = Effect::idempotent,
          .params = job_params({{.name = "record",
                                 .help = "the stopped jobs: `record` of a kubernetes.jobs or suspend step",
                                 .required = true}}),
          .metrics = {{.name = "record", .help = "the jobs that are still wanted, for kubernetes.resume"},
                      {.name = "count", .help = "how many those are"}},
          .tested_against = kTestedAgainst,
          .next = follow<depart>,
          .undo = follow<put_back>,
          .check = check_record_params,
          .programs = cluster_programs};
}

}  // namespace migrate::steps
