#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "steps/workload/training_log.hpp"

// How a job was doing before it was moved, and how its losses afterwards compare.
namespace migrate::steps::training {

struct Progress {
  std::optional<double> step_time;
  std::int64_t batches_per_epoch = 0;  // Lightning's
  std::vector<Loss> losses;  // the last ones, and a sample of those before, for a job that resumes from further back
};

Progress progress_of(const TrainingLog& log);

// One line of text, which a metric carries from workload.progress to workload.resumed.
using ProgressByTask = std::map<std::string, Progress>;  // a job that is no array has the task ""
std::string to_record(const ProgressByTask& tasks);
Result<ProgressByTask> parse_record(std::string_view record);

double first_loss(const std::vector<Loss>& losses);  // the median of the first few; there must be one
double last_loss(const std::vector<Loss>& losses);   // likewise, of the last few

// How many losses on each side settle a doubtful comparison.
inline constexpr std::size_t kLossesCompared = 15;

struct LossComparison {
  enum class Verdict {
    same,
    lower,
    higher,
    perhaps_higher,    // more losses would tell
    higher_by_chance,  // the first few were, and the rest are not
  };
  Verdict verdict = Verdict::same;
  double before = 0;  // the median of those nearest the step at which the job resumed
  double margin = 0;  // the tolerance, or their own scatter where that is wider
};

// Each side must have a loss.
LossComparison compare_losses(const std::vector<Loss>& before, const std::vector<Loss>& after,
                              double tolerance_percent);

}  // namespace migrate::steps::training
