#pragma once

#include <optional>
#include <string>
#include <vector>

#include "orchestrator/engine/gate/samples.hpp"

namespace migrate::engine {

struct Miss {
  Quantity measured;
  double shortfall = 0;  // in the same unit
  bool too_high = false;
};

struct Judgement {
  Sample sample;
  Verdict verdict = Verdict::pass;
  std::string note;                   // why it is not a pass, or how it stands to its baseline
  std::optional<Miss> miss;           // set when it fails only by being too high or too low
  std::optional<Time> old_enough_at;  // set when all that it lacks is `min_age`
};

// One judgement for each sample, and one that is `missing` when there are none.
std::vector<Judgement> compare(const Comparison& comparison, const Samples& samples, const Samples& baseline, Time now);

// Rule 7: whether the judgement is the failure that was waived, or one that is no worse.
bool covers(const WaivedValue& waived, const Judgement& judgement);
WaivedValue as_waived(const Judgement& judgement);

// The gravest of them: fail, missing, stale, waived, warn, pass.
Verdict overall(const std::vector<Judgement>& judgements);
// Whether the verdict lets the gate pass.
inline bool is_met(Verdict verdict) {
  return verdict != Verdict::fail && verdict != Verdict::missing && verdict != Verdict::stale;
}

std::string describe_requirement(const Comparison& comparison);  // "at least 300 GB/s"
std::string describe_value(const Sample& sample);                // "412.5 GB/s"
std::string describe_values(const Samples& samples);             // the one value, or their range

// Subjects that share a value and a verdict folded together, the gravest first.
std::vector<JudgedValue> fold(const std::vector<Judgement>& judgements);

}  // namespace migrate::engine
