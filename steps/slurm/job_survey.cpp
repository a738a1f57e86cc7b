#include "steps/slurm/job_survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/checkpoint/host_program.hpp"
#include "steps/common/as_owner.hpp"
#include "steps/common/sections.hpp"
#include "steps/scheduler/withheld.py.hpp"
#include "steps/slurm/cluster.hpp"
#include "steps/slurm/describe_job.py.hpp"
#include "steps/slurm/describe_jobs.sh.hpp"
#include "steps/slurm/in_login_environment.py.hpp"
#include "steps/slurm/job_queue.sh.hpp"
#include "steps/slurm/look_inside_job.py.hpp"

namespace migrate::steps::slurm {
namespace {

constexpr std::uint64_t kMostOutput = std::uint64_t{64} << 20;
constexpr std::string_view kOwnerSection = "owner ";

Result<Queue> queue_in(const CommandResult& result) {
  const auto text = sole_output(result, "squeue");
  if (!text) return text.error();
  return parse_queue(*text);
}

Result<JobDescription> description_in(const Sections& sections, const std::string& id) {
  const auto cluster = sections.output("cluster", "scontrol");
  if (!cluster) return cluster.error();
  if (trim(*cluster).empty()) return Error{"scontrol did not give the cluster's name"};
  const auto owner = sections.output(std::string(kOwnerSection) + id, "squeue");
  if (!owner) return Error{fmt::format("job {} cannot be read: {}", id, owner.error().message)};
  if (trim(*owner).empty()) return Error{fmt::format("Slurm no longer knows job {}", id)};
  const auto report = sections.output("job " + id, fmt::format("reading job {} as {}", id, trim(*owner)));
  if (!report) return report.error();
  return read_job_description({std::string(trim(*cluster)), id, std::string(trim(*owner))}, *report);
}

Names ids_surveyed_in(const Sections& sections) {
  Names ids;
  for (const auto& section : sections.all())
    if (section.name.starts_with(kOwnerSection)) ids.push_back(section.name.substr(kOwnerSection.size()));
  return ids;
}

Result<std::vector<JobDescription>> descriptions_in(const CommandResult& result) {
  const auto sections = Sections::read(result, "the survey of jobs");
  if (!sections) return sections.error();
  std::vector<JobDescription> jobs;
  for (const auto& id : ids_surveyed_in(*sections)) {
    auto job = description_in(*sections, id);
    if (!job) return job.error();
    jobs.push_back(std::move(*job));
  }
  return jobs;
}

const CommandResult& survey(Procedure& procedure, const Names& ids) {
  static const std::string program = checkpoint::bundled(
      {{"withheld", embedded::steps_scheduler_withheld_py}, {"describe_job", embedded::steps_slurm_describe_job_py}});
  return procedure.run({.key = "record",
                        .script = sectioned_with_owner(embedded::steps_slurm_describe_jobs_sh),
                        .env = {{"JOB_IDS", join(ids, " ")},
                                {"IN_LOGIN", std::string(embedded::steps_slurm_in_login_environment_py)},
                                {"DESCRIBE", program},
                                {"LOOK_INSIDE", std::string(embedded::steps_slurm_look_inside_job_py)}},
                        .max_output = kMostOutput});
}

// For an undo: each attempt's first survey.
std::vector<Sections> earlier_surveys(const Procedure& procedure) {
  std::vector<Sections> surveys;
  for (const auto& attempt : *procedure.context().forward)
    if (const auto* result = attempt.find(procedure.host(), "record-1"))
      if (auto sections = Sections::read(*result, "the survey of jobs")) surveys.push_back(std::move(*sections));
  return surveys;
}

std::vector<JobRecord> given_records(const Procedure& procedure) {
  auto records = parse_records(procedure.params().text("record"));
  return records ? std::move(*records) : std::vector<JobRecord>{};
}

}  // namespace

Queue read_queue(Procedure& procedure, const std::string& user, std::string key) {
  const auto& result = procedure.run({.key = std::move(key),
                                      .script = sectioned_with_owner(embedded::steps_slurm_job_queue_sh),
                                      .env = {{"JOB_USER", user}},
                                      .timeout = std::chrono::minutes(5),
                                      .max_output = kMostOutput});
  return procedure.need(queue_in(result), kCheckSlurm);
}

std::vector<JobDescription> describe_jobs(Procedure& procedure, const SelectedJobs& jobs) {
  const std::string remedy =
      "A job is read as its owner: give the step `sudo: true`, and this host python3. If the job has just ended, run "
      "the step again.";
  Names ids = jobs.selected;
  append(ids, jobs.dependents);
  if (ids.empty()) return {};
  auto described = procedure.need(descriptions_in(survey(procedure, ids)), remedy);
  if (described.size() != ids.size()) procedure.fail("the survey of jobs left some out", remedy);
  for (auto& job : described) job.record.dependent = has(jobs.dependents, job.record.id);
  return described;
}

std::vector<JobRecord> record_jobs(Procedure& procedure, const Names& ids) {
  std::vector<JobRecord> given = given_records(procedure);
  const auto is_given = [&](const std::string& id) { return std::ranges::count(given, id, &JobRecord::id) > 0; };
  if (std::ranges::all_of(ids, is_given)) return given;
  SelectedJobs jobs{.selected = ids, .dependents = dependents_of(read_queue(procedure), ids)};
  std::erase_if(jobs.dependents, [&](const std::string& id) { return has(ids, id); });
  std::vector<JobRecord> records;
  for (auto& job : describe_jobs(procedure, jobs)) records.push_back(std::move(job.record));
  return records;
}

std::optional<Error> try_to_record_jobs(Procedure& procedure, const Names& ids) {
  if (ids.empty()) return std::nullopt;
  const auto described = descriptions_in(survey(procedure, ids));
  return described ? std::nullopt : std::optional(described.error());
}

std::vector<JobRecord> recorded_jobs(const Procedure& procedure) {
  std::vector<JobRecord> records;
  for (const Sections& sections : earlier_surveys(procedure)) {
    for (const auto& id : ids_surveyed_in(sections)) {
      auto job = description_in(sections, id);
      if (job && std::ranges::count(records, id, &JobRecord::id) == 0) records.push_back(std::move(job->record));
    }
  }
  for (JobRecord& given : given_records(procedure))
    if (std::ranges::count(records, given.id, &JobRecord::id) == 0) records.push_back(std::move(given));
  return records;
}

ParamSpec record_param() {
  return {.name = "record", .help = "`record` of a slurm.jobs step just before, which spares reading the job again"};
}

Names surveyed_ids(const Procedure& procedure) {
  Names ids;
  for (const Sections& sections : earlier_surveys(procedure)) append(ids, ids_surveyed_in(sections));
  return ids;
}

const JobRecord* record_of(const std::vector<JobRecord>& records, const Job& job) {
  const auto found = std::ranges::find(records, job.whole_id(), &JobRecord::id);
  return found == records.end() ? nullptr : &*found;
}

}  // namespace migrate::steps::slurm
