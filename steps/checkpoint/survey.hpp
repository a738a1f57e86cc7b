#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "steps/common/procedure.hpp"
#include "steps/trainers/profile.hpp"

namespace migrate::steps::checkpoint {

using FileTime = std::int64_t;  // nanoseconds, by the file system's clock

// A checkpoint as its name, its marks and its files' dates show it. Nothing in it has been read.
struct Candidate {
  std::string path;
  std::optional<std::int64_t> number;  // in its name
  std::string stamp;                   // changes whenever a file does
  FileTime oldest = 0;                 // of its files of tensors; 0 when it has none
  FileTime newest = 0;                 // of all its files
  Words unfinished;                    // the marks that say so, as clauses
};

// A file in which a trainer notes its latest checkpoint.
struct Tracker {
  std::string file;
  std::string text;
  std::string names;  // a candidate's path; empty when that checkpoint does not exist
};

// The latest few checkpoints at a path, by number and by date.
struct Survey {
  std::vector<Candidate> candidates;  // the highest number first
  std::string named;                  // the candidate's path, when the path was one checkpoint and not a choice
  std::optional<Tracker> tracker;
  FileTime now = 0;

  const Candidate* find(const std::string& path) const;
  std::vector<const Candidate*> by_number() const;  // the highest first
  std::vector<const Candidate*> by_date() const;    // the newest first
  Duration age_of(const Candidate& candidate) const;
};

// `path` is a pattern, one checkpoint, or the folder that holds the layout's checkpoints.
Command survey_command(const std::string& path, const trainers::CheckpointLayout& layout);
Survey read_survey(const Value& report);
Survey take_survey(Procedure& procedure, const std::string& path, const trainers::CheckpointLayout& layout);

bool is_per_task(std::string_view path);  // it has `%a`
// The tasks of an array that `%a` in the path can stand for. Empty when it has no `%a`.
Words array_tasks_in(Procedure& procedure, const std::string& path);
std::string path_of_task(std::string path, const std::string& task);

ParamSpec path_param(std::string name);

}  // namespace migrate::steps::checkpoint
