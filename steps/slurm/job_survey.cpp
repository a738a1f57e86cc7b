#include "steps/slurm/job_survey.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "steps/common/sections.hpp"
#include "steps/slurm/as_owner.hpp"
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

Result<std::vector<JobDescription>> descriptions_in(const CommandResult& result) {
  const auto sections = Sections::read(result, "the survey of jobs");
  if (!sections) return sections.error();
  std::vector<JobDescription> jobs;
  for (const auto& section : sections->all()) {
    if (!section.name.starts_with(kOwnerSection)) continue;
    auto job = description_in(*sections, section.name.substr(kOwnerSection.size()));
    if (!job) return job.error();
    jobs.push_back(std::move(*job));
  }
  return jobs;
}

std::vector<JobRecord> job_and_dependents(const std::vector<JobDescription>& jobs) {
  std::vector<JobRecord> records;
  for (const auto& job : jobs) {
    records.push_back(job.record);
    records.back().dependent = records.size() > 1;
  }
  return records;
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
  const auto& result = procedure.run({.key = "record",
                                      .script = sectioned_with_owner(embedded::steps_slurm_describe_jobs_sh),
                                      .env = {{"JOB_IDS", join(ids, " ")},
                                              {"IN_LOGIN", std::string(embedded::steps_slurm_in_login_environment_py)},
                                              {"DESCRIBE", std::string(embedded::steps_slurm_describe_job_py)},
                                              {"LOOK_INSIDE", std::string(embedded::steps_slurm_look_inside_job_py)}},
                                      .max_output = kMostOutput});
  auto described = procedure.need(descriptions_in(result), remedy);
  if (described.size() != ids.size()) procedure.fail("the survey of jobs left some out", remedy);
  for (auto& job : described) job.record.dependent = has(jobs.dependents, job.record.id);
  return described;
}

std::vector<JobRecord> record_job(Procedure& procedure, const std::string& job_id) {
  SelectedJobs jobs{.selected = {job_id}, .dependents = dependents_of(read_queue(procedure), {job_id})};
  std::erase(jobs.dependents, job_id);
  return job_and_dependents(describe_jobs(procedure, jobs));
}

std::vector<JobRecord> recorded_jobs(const Procedure& procedure) {
  for (const auto& attempt : *procedure.context().forward) {
    const auto* result = attempt.find(procedure.host(), "record-1");
    if (result == nullptr) continue;
    if (const auto jobs = descriptions_in(*result)) return job_and_dependents(*jobs);
  }
  return {};
}

}  // namespace migrate::steps::slurm
