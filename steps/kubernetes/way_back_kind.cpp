#include <fmt/core.h>

#include "steps/kubernetes/job_record.hpp"
#include "steps/kubernetes/manifest.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

std::vector<JobRecord> irreplaceable_jobs(Procedure& procedure) {
  std::vector<JobRecord> records = records_in(procedure);
  std::erase_if(records,
                [](const JobRecord& record) { return static_cast<bool>(with_environment(record.object, {})); });
  return records;
}

void warn_owners(Procedure& procedure) {
  const std::vector<JobRecord> records = irreplaceable_jobs(procedure);
  for (const JobRecord& record : records)
    procedure.report(Severity::warning,
                     fmt::format("{} spells out a secret, so a rollback could not create it again", record.id.text()),
                     "Ask its owner not to delete it from the old cluster while a rollback is possible.");
  procedure.measure("irreplaceable", static_cast<double>(records.size()));
}

// Undos go last first, so this comes before the running copy is deleted.
void require_way_back(Procedure& procedure) {
  for (const JobRecord& record : irreplaceable_jobs(procedure)) {
    if (read_job(procedure, record.id)) continue;
    procedure.report(Severity::error,
                     fmt::format("{} has been deleted here, and spelled out a secret that was not recorded. So it "
                                 "cannot come back, and is left running on the new cluster",
                                 record.id.text()),
                     "Have its owner create it here again, suspended. Then roll back again.");
  }
}

}  // namespace

Kind kubernetes_way_back_kind() {
  return {
      .name = "kubernetes.way_back",
      .summary =
          "Follows kubernetes.resume, on the old cluster. Keeps a rollback from deleting a job that could not come "
          "back",
      .effect = Effect::idempotent,
      .params = job_params({{.name = "record", .help = "`record` of the kubernetes.depart step", .required = true}}),
      .metrics = {{.name = "irreplaceable", .help = "the jobs that a rollback could not create again"}},
      .tested_against = kTestedAgainst,
      .next = follow<warn_owners>,
      .undo = follow<require_way_back>,
      .check = check_record_params,
      .programs = cluster_programs};
}

}  // namespace migrate::steps
