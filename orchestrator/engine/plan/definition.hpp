#pragma once

#include <optional>
#include <string>

#include "orchestrator/engine/log/events.hpp"

// The log keeps a definition as text by key, so that it can show any edit. This is the one place that knows what the
// keys mean.
namespace migrate::engine {

// The keys that a step's definition gains beyond those in the runbook.
inline constexpr const char* kSelectedHosts = "selected hosts";
inline constexpr const char* kItemKeys = "items";  // one a line, where any item is a map

enum class FieldRole {
  behaviour,   // what the step does
  membership,  // which hosts and items it has
  safeguard,   // a decision that it leaves to a person
};

FieldRole role_of(const std::string& key);

// A step as it is on record, which may differ from today's runbook.
struct RecordedStep {
  bool irreversible = false;
  bool has_safeguard = false;
  std::string selected_hosts;      // a node set
  std::optional<Names> map_items;  // their keys, where any item is a map
};

RecordedStep interpret(const StepDefinition& definition);

bool has_same_action(const StepDefinition& one, const StepDefinition& other);
const std::string& owner_in(const PhaseDefinition& definition);

}  // namespace migrate::engine
