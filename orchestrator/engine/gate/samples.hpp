#pragma once

#include <string>
#include <vector>

#include "orchestrator/engine/plan/step_view.hpp"

namespace migrate::engine {

// A measurement with its full subject, or the lack of one that was expected.
struct Sample : steps::Measurement {
  std::string item;
  Time measured;
  bool stale = false;
};

using Samples = std::vector<Sample>;

enum class Purpose {
  judging,   // the step's present hosts; one without a good result is a missing sample
  baseline,  // the same, but what a passed phase measured stays, though its hosts have been excluded since
  undoing,   // whatever was last measured, though it failed or has been voided
};

Samples samples_of(const Situation& situation, const MetricName& name, Purpose purpose = Purpose::judging);
// Those of one item alone, which may come from another step's list.
Samples samples_for_item(const Situation& situation, const MetricName& name, const Item& item,
                         Purpose purpose = Purpose::judging);

bool lacks_value(const Situation& situation, const MetricName& name);  // for any subject

// Appends the samples of `metric` that one attempt on `hosts` made, or a missing one when it made none.
void add_samples(Samples& samples, const Outcome& outcome, const std::string& metric, const Names& hosts,
                 const std::string& item, Time measured);

// Those that belong to this item or host, or all of them when none does.
Samples nearest(const Samples& samples, const std::string& host, const std::string& item);

std::string text_of(const steps::Reading& reading);  // empty when it is missing

}  // namespace migrate::engine
