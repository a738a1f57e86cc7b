#pragma once

#include <string>
#include <string_view>

#include "base/value.hpp"
#include "orchestrator/engine/log/events.hpp"

namespace migrate::engine {

// An event as the log stores it: one line of JSON that starts with its seq.
std::string encode(const Event& event);
Result<Event> decode(std::string_view body);

// Whether decode() failed only because a later version wrote the event.
bool is_from_newer_version(std::string_view body);

Value to_value(const Payload& payload);
Value to_value(const JudgedCriterion& criterion);
std::string digest_of(const PhaseDefinition& definition);
std::string digest_of(const StepDefinition& definition);

// The text that a decision's signature covers.
std::string statement_of(const MigrationOpened& migration, const EventDraft& decision);

}  // namespace migrate::engine
