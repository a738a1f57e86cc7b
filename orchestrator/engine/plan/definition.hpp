#pragma once

#include <optional>
#include <string>

#include "base/value.hpp"
#include "orchestrator/engine/log/events.hpp"

// The log keeps a definition as text by key, so that it can show any edit. This is the one place that knows what the
// keys mean.
namespace migrate::engine {

// The keys that a step's definition gains beyond those in the runbook.
inline constexpr const char* kSelectedHosts = "selected hosts";
inline constexpr const char* kItemKeys = "items";  // one a line, where any item is a map
inline constexpr const char* kHostItems = "hosts as items";
inline constexpr const char* kParameterHosts = "hosts in parameters";

enum class FieldRole {
  behaviour,  // what the step does
  hosts,      // which hosts it has
  items,      // which items
  pace,       // how its items are taken
  safeguard,  // a decision that it leaves to a person
};

FieldRole role_of(const std::string& key);

// A step as it is on record, which may differ from today's runbook.
struct RecordedStep {
  bool irreversible = false;
  bool has_safeguard = false;
  std::optional<Names> map_items;  // their keys, where any item is a map
};

RecordedStep interpret(const StepDefinition& definition);

// The same text, script, kind or instructions.
bool has_same_action(const Texts& one, const Texts& other);
std::string digest_of_action(const Texts& definition);
// What the step does with the item's values filled in, so that it compares across a `for_each` of another shape.
std::string work_for_item(const Texts& definition, const Value& item);
// The keys that differ among those that say what is done on a host: its action, and the values that it is given. The
// values of hosts and items are not among them.
Names differences_in_work(const Texts& one, const Texts& other);
// None differ, or only in the ids of the steps that they take values from, which may be renamed in the same edit.
bool is_same_work(const Texts& one, const Texts& other);
// Whether the two would take this metric from the same output in different ways.
bool reads_differently(const Texts& one, const Texts& other, const std::string& metric);

std::string value_in(const Texts& texts, const std::string& key);  // empty when there is none
const std::string& owner_in(const PhaseDefinition& definition);

}  // namespace migrate::engine
