#pragma once

#include <string>
#include <vector>

#include "steps/common/procedure.hpp"
#include "steps/workload/training_log.hpp"

// Reads a job's log where it lies. The host goes through all of it, and sends back only an excerpt: the first and last
// steps, every line between them that differs from those in more than its numbers, and NCCL's routes.
// Each call runs one command, which needs python3. A file that does not exist yet is an empty log.
namespace migrate::steps::training {

struct LogPlace {
  std::vector<std::string> paths;  // files or globs; HuggingFace draws its bar on stderr, so give that file too
  std::string user;                // read as this account, through sudo, unless it is empty or our own
  std::string host;                // empty for the step's first
};

// A point in a log, as one line of text. The default is the start. A file that has been truncated or replaced since,
// as by a requeue, is read from its start.
struct LogMark {
  std::string text;
};

struct LogExcerpt {
  std::vector<std::string> files;  // those that exist
  std::string text;
};

Result<LogMark> mark_log(Procedure& procedure, const LogPlace& place);

Result<LogExcerpt> excerpt_since(Procedure& procedure, const LogPlace& place, const LogMark& mark,
                                 const LogReader& reader);
// Only the last steps, which takes no longer in a long log than in a short one.
Result<LogExcerpt> excerpt_of_end(Procedure& procedure, const LogPlace& place, const LogReader& reader);

Result<TrainingLog> read_log_since(Procedure& procedure, const LogPlace& place, const LogMark& mark,
                                   const LogReader& reader);

// For a step that has waited in vain.
std::string why_no_steps(const LogPlace& place, const LogExcerpt& excerpt);
inline constexpr const char* kNameTheLog =
    "See that the job runs, and that `log` names the files that it writes. For a log of another form, give `pattern`. "
    "Lightning needs its TQDMProgressBar.";
inline constexpr const char* kMakeLogReadable = "Give the job's owner as `user`, and the step `sudo: true`.";

}  // namespace migrate::steps::training
