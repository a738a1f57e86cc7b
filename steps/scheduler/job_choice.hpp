#pragma once

#include <string>
#include <vector>

#include "base/lists.hpp"
#include "base/value.hpp"

// Which of the running jobs a site's entries and a wave's rules pick.
namespace migrate::steps {

// Each job is a map of the facts that rules look at.
struct Candidates {
  Value::List running;
  Value::List moved;  // are still held here
};

struct PickedJob {
  std::string id;
  Value facts;     // what rules look at; `id` only where the name and the owner would not do
  Value settings;  // each from the first entry that picks the job and has it
};

struct JobChoice {
  std::vector<PickedJob> jobs;
  Value::List idle;          // entries with a `from` that are of this wave, and whose job neither runs nor has moved
  Names unpicked;            // labels of the running jobs that no entry picks
  Names for_other_waves;     // labels too
  Value::List unused_rules;  // of the wave
};

// `only` is a rule, a list of rules, or null for all. A rule may be just a name.
Result<JobChoice> choose_jobs(const Candidates& candidates, const Value::List& entries, const Value& only);
Value::List rules_in(const Value& only);

// A parameter that lists jobs: as it is written, or as the JSON in which an earlier step has measured it.
Value list_of_jobs(const Value& given);

}  // namespace migrate::steps
