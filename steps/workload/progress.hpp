#pragma once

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
std::string to_record(const Progress& progress);
Result<Progress> parse_record(std::string_view record);

double first_loss(const std::vector<Loss>& losses);  // the median of the first few; there must be one
double last_loss(const std::vector<Loss>& losses);   // likewise, of the last few

// The losses that a job had around some step.
struct LossBand {
  double middle = 0;
  double margin = 0;  // the tolerance, or the losses' own scatter where that is wider
};

// Of the last losses, where they or the resumed job's have no steps. There must be one.
LossBand band_around(const std::vector<Loss>& losses, std::optional<std::int64_t> step, double tolerance_percent);

}  // namespace migrate::steps::training
