#pragma once

#include <string>
#include <vector>

#include "steps/slurm/job.hpp"

// Finds the job that carries on one which has ended. `earlier` is the listing in which `job` was seen.
namespace migrate::steps::slurm {

// The job in a later listing, or the one that an undo or a person has submitted in its place; null when there is none.
const Job* job_or_successor(const Jobs& queue, const Job& job, const Jobs& earlier);

// The live jobs that have come since, with the job's owner, name and folder. No undo submitted them, nor did the job.
std::vector<const Job*> new_namesakes(const Jobs& queue, const Job& job, const Jobs& earlier);

// The warning, and its remedy, for a successor that a person has submitted.
std::string taken_for(const Job& successor, const Job& job);
inline constexpr const char* kUnlessAnotherRun = "If it is another run, its owner must submit the first one again.";

// The id of the job in whose place submit_again() submitted this one, by the mark in its comment; else empty.
std::string replaced_id(const Job& job);

bool is_namesake(const Job& other, const Job& job);
bool was_submitted_by_undo(const Job& job);
bool was_submitted_by(const Job& other, const Job& job);  // from one of its nodes

}  // namespace migrate::steps::slurm
