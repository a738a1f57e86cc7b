#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "steps/checkpoint/contents.hpp"

namespace migrate::steps::checkpoint {

// Which checkpoint to verify, and whether the trainer would load that one.
struct Choice {
  const Candidate* subject = nullptr;  // in the survey
  // A whole checkpoint that the job has saved since the one that was named. It must be sound too.
  const Candidate* successor = nullptr;
  // The checkpoint to blame for an error that may pass, because the trainer could still be writing it.
  const Candidate* unsettled = nullptr;
  std::vector<Finding> findings;  // of other checkpoints; the subject's own faults are the caller's to report
};

using ReadContents = std::function<Contents(const Candidate&)>;

// The survey must have a candidate.
Choice choose(const Survey& survey, const trainers::CheckpointLayout& layout, const ReadContents& read);

}  // namespace migrate::steps::checkpoint
