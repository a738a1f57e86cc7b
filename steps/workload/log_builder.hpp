#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "steps/workload/log_lines.hpp"
#include "steps/workload/training_log.hpp"

namespace migrate::steps::training {

// What a trainer's line must say about the loss. A NaN is divergence under every rule.
enum class LossRule {
  optional,   // any loss or none: a user's own line, or a pipeline stage that does not know it
  continues,  // once logged it stays, and does not drop to zero: trainers hide a NaN in both ways
  required,   // the same, from the first line
};

// Collects a log's steps and losses, and watches every rank's line for divergence.
class LogBuilder {
 public:
  // A step that was added before is left as it was.
  void add_step(Step step);
  void add_fields(std::optional<std::int64_t> step, const Fields& fields, LossRule rule);
  // For a trainer whose line does not say when fp16's loss scaler has skipped a step. A gradient norm that is not
  // finite is then harmless if a sound line follows: had the step been taken, the next loss would show it.
  void add_fields_that_may_overflow(std::optional<std::int64_t> step, Fields fields, LossRule rule);
  void set_epochs(Epochs epochs) { log_.epochs = epochs; }
  void note_estimated_steps() { log_.has_estimated_steps = true; }
  TrainingLog finish();

 private:
  const Field* training_loss(const Fields& fields);
  bool has_vanished(const Field* loss, LossRule rule) const;
  void add_loss(std::optional<std::int64_t> step, double value);
  void diverge(std::string sign);

  TrainingLog log_;
  std::set<std::int64_t> steps_seen_;
  std::set<std::int64_t> steps_with_loss_;
  std::optional<std::string> overflow_;  // the first sign of one since the last sound line
  std::string loss_name_;                // of the first training loss, so that an auxiliary loss cannot stand in for it
  std::set<std::optional<std::int64_t>> skipped_;  // steps that the loss scaler skipped since the last sound loss
};

// The first line of any rank, a step's or not, that reports a NaN in the loss or the gradients.
std::optional<std::string> reported_divergence(const Lines& lines);

}  // namespace migrate::steps::training
