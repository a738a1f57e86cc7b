#include "orchestrator/engine/plan/definition.hpp"

#include <algorithm>

#include "base/flag.hpp"
#include "base/json.hpp"
#include "base/pattern.hpp"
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
  if (key == "for_each" || key == "done by" || key == kItemKeys || key == kHostItems) return FieldRole::items;
  if (key == "parallel" || key == "allow_empty" || key == "group" || key.starts_with("group.")) return FieldRole::pace;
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

// Many steps use one kind, and only what they give it tells them apart.
std::string digest_of_action(const Texts& definition) {
  std::string action = action_in(definition);
  for (const auto& [key, text] : definition) {
    if (definition.contains("uses") && is_work(key)) action += "\n" + key + "=" + without_step_ids(text);
  }
  return sha256(action).substr(0, 16);
}

std::string work_for_item(const Texts& definition, const Value& item) {
  static const Pattern reference(R"(\$\{\{ item((?:\.[^ .}]+)*) \}\})");
  std::string work;
  for (const auto& [key, text] : definition) {
    if (!is_work(key)) continue;
    work += "\n" + key + "=";
    std::string_view rest = text;
    for (const auto& groups : reference.search_all(text)) {
      const Value* part = &item;
      for (const std::string_view name : split(groups[1], '.')) part = name.empty() ? part : &(*part)[name];
      const auto at = static_cast<std::size_t>(groups[0].data() - rest.data());
      work.append(rest.substr(0, at)).append(part->is_scalar() ? part->text() : to_json(*part));
      rest.remove_prefix(at + groups[0].size());
    }
    work += rest;
  }
  return work;
}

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
