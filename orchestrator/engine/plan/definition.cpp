#include "orchestrator/engine/plan/definition.hpp"

#include <algorithm>

#include "base/flag.hpp"
#include "base/json.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"

namespace migrate::engine {
namespace {

constexpr const char* kIrreversible = "irreversible";

bool is_work(const std::string& key) {
  static const Names whole{"run", "script", "uses", "manual", "by", "shell", "sudo", "reboot"};
  return has(whole, key) || key.starts_with("env.") || key.starts_with("with.") || key.starts_with("item_defaults.");
}

std::string without_step_ids(std::string text) {
  constexpr std::string_view kReference = "${{ steps.";
  for (std::size_t at = text.find(kReference); at != std::string::npos; at = text.find(kReference, at)) {
    at += kReference.size();
    text.erase(at, text.find('.', at) - at);
  }
  return text;
}

std::string action_in(const Texts& fields) {
  for (const char* key : {"run", "script", "uses", "manual"}) {
    if (fields.contains(key)) return key + (": " + fields.at(key));
  }
  return "";
}

std::string reader_of(const Texts& fields, const std::string& metric) {
  const auto captures = parse_json(value_in(fields, "capture"));
  const Value* pattern = captures ? captures->find(metric) : nullptr;
  return pattern != nullptr ? "capture " + pattern->text() : "parse " + value_in(fields, "parse");
}

}  // namespace

FieldRole role_of(const std::string& key) {
  if (key == kIrreversible || key == "manual" || key == "by") return FieldRole::safeguard;
  if (key == "hosts" || key == kSelectedHosts) return FieldRole::hosts;
  if (key == "for_each" || key == kItemKeys) return FieldRole::items;
  return FieldRole::behaviour;
}

RecordedStep interpret(const StepDefinition& definition) {
  RecordedStep step;
  for (const auto& [key, text] : definition.fields) {
    step.has_safeguard = step.has_safeguard || role_of(key) == FieldRole::safeguard;
    if (key == kIrreversible) step.irreversible = parse_flag(text).value_or(true);
    if (key == kItemKeys) {
      const auto lines = split(text, '\n');
      step.map_items.emplace(lines.begin(), lines.end());
    }
  }
  return step;
}

bool has_same_action(const Texts& one, const Texts& other) { return action_in(one) == action_in(other); }

std::string digest_of_action(const Texts& definition) { return sha256(action_in(definition)).substr(0, 16); }

Names differences_in_work(const Texts& one, const Texts& other) {
  Names keys;
  for (const auto& [key, text] : one) {
    if (is_work(key) && value_in(other, key) != text) keys.push_back(key);
  }
  for (const auto& [key, text] : other) {
    if (is_work(key) && !one.contains(key) && !text.empty()) keys.push_back(key);
  }
  return keys;
}

bool is_same_work(const Texts& one, const Texts& other) {
  return std::ranges::all_of(differences_in_work(one, other), [&](const std::string& key) {
    return without_step_ids(value_in(one, key)) == without_step_ids(value_in(other, key));
  });
}

bool reads_differently(const Texts& one, const Texts& other, const std::string& metric) {
  if (metric == "stdout" || metric == "exit_code") return false;
  if (value_in(one, "parse") == value_in(other, "parse") && value_in(one, "capture") == value_in(other, "capture")) {
    return false;
  }
  return reader_of(one, metric) != reader_of(other, metric);
}

std::string value_in(const Texts& texts, const std::string& key) {
  const auto found = texts.find(key);
  return found == texts.end() ? "" : found->second;
}

const std::string& owner_in(const PhaseDefinition& definition) { return definition.fields.at("owner"); }

}  // namespace migrate::engine
