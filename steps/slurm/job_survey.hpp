#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/common/procedure.hpp"
#include "steps/slurm/job.hpp"
#include "steps/slurm/job_description.hpp"
#include "steps/slurm/job_selection.hpp"

// Asks Slurm about jobs. Of the step's parameters, only `record` is read here.
namespace migrate::steps::slurm {

// Every job that Slurm remembers, or only that user's.
Queue read_queue(Procedure& procedure, const std::string& user = "", std::string key = "queue");

// The selected jobs, and then their dependents.
std::vector<JobDescription> describe_jobs(Procedure& procedure, const SelectedJobs& jobs);

// The jobs ("12", "12_3"), and then the queued jobs that wait for them. Call it before anything disturbs them.
std::vector<JobRecord> record_jobs(Procedure& procedure, const Names& ids);
// The same for whole jobs, and without failing the step. Says why some job was left out.
std::optional<Error> try_to_record_jobs(Procedure& procedure, const Names& ids);
// For an undo: each job that those two recorded, from the first attempt that did.
std::vector<JobRecord> recorded_jobs(const Procedure& procedure);
Names surveyed_ids(const Procedure& procedure);  // theirs, and those of the jobs that could not be recorded
const JobRecord* record_of(const std::vector<JobRecord>& records, const Job& job);  // null when there is none

ParamSpec record_param();  // a record that is given takes the place of a survey

}  // namespace migrate::steps::slurm
