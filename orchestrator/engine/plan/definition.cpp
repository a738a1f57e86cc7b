#include "orchestrator/engine/plan/definition.hpp"

#include <algorithm>

#include "base/flag.hpp"
#include "base/text.hpp"

namespace migrate::engine {
namespace {

constexpr const char* kIrreversible = "irreversible";

}  // namespace

FieldRole role_of(const std::string& key) {
  if (key == kIrreversible || key == "manual" || key == "by") return FieldRole::safeguard;
  if (key == "hosts" || key == kSelectedHosts || key == "for_each" || key == kItemKeys) return FieldRole::membership;
  return FieldRole::behaviour;
}

RecordedStep interpret(const StepDefinition& definition) {
  RecordedStep step;
  for (const auto& [key, text] : definition.fields) {
    step.has_safeguard = step.has_safeguard || role_of(key) == FieldRole::safeguard;
    if (key == kIrreversible) step.irreversible = parse_flag(text).value_or(true);
    if (key == kSelectedHosts) step.selected_hosts = text;
    if (key == kItemKeys) {
      const auto lines = split(text, '\n');
      step.map_items.emplace(lines.begin(), lines.end());
    }
  }
  return step;
}

bool has_same_action(const StepDefinition& one, const StepDefinition& other) {
  return std::ranges::any_of(Names{"run", "script", "uses", "manual"}, [&](const std::string& key) {
    return one.fields.contains(key) && other.fields.contains(key) && one.fields.at(key) == other.fields.at(key);
  });
}

const std::string& owner_in(const PhaseDefinition& definition) { return definition.fields.at("owner"); }

}  // namespace migrate::engine
