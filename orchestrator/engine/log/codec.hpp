#pragma once

#include <string>
#include <string_view>

#include "base/value.hpp"
#include "orchestrator/engine/log/events.hpp"

namespace migrate::engine {

// An entry as the log stores it: one line of JSON that starts with its seq.
std::string encode(const Entry& entry);
Result<Entry> decode(std::string_view body);

// Whether decode() failed only because a later version wrote the event.
bool is_from_newer_version(std::string_view body);

std::string_view type_of(const Record& record);
Value to_value(const Record& record);
Value to_value(const JudgedCriterion& criterion);
std::string digest_of(const PhaseDefinition& definition);
std::string digest_of(const StepDefinition& definition);

// The person's act in a record; null for the engine's own records.
const Decision* decision_in(const Record& record);
Decision* decision_in(Record& record);

}  // namespace migrate::engine
