#include "runbooks/load/item_defaults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>

#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "runbooks/model/item_rule.hpp"

namespace migrate::load {
namespace {

// A chain of defaults that each name the one before twice would otherwise double in size at every link.
constexpr std::size_t kMaxReferences = 100;

// The part of a default that `item.KEY.MORE` names; null when it has no such part.
Template part_of(const Template& whole, std::span<const std::string> path) {
  if (path.empty()) return whole;
  if (const auto* value = std::get_if<Value>(&whole.node)) {
    return part_of({(*value)[path.front()], whole.place}, path.subspan(1));
  }
  if (const auto* entries = std::get_if<Template::Map>(&whole.node)) {
    const auto entry = std::ranges::find(*entries, path.front(), &Template::Map::value_type::first);
    if (entry != entries->end()) return part_of(entry->second, path.subspan(1));
  }
  return {Value(), whole.place};
}

class ItemDefaults {
 public:
  // A default may name the item's other keys, and sees the defaults written above it.
  explicit ItemDefaults(const Record& record) : entries_(record.data("item_entries").items()) {
    for (const Setting& setting : record.settings("item_defaults")) {
      Template value = setting.value;
      attach_to(value);
      if (references_in(value).size() > kMaxReferences) {
        record.diagnostics().error(value.place,
                                   fmt::format("this default looks up more than {} values", kMaxReferences));
        value.node = Value();
      }
      defaults_.emplace(setting.name, std::move(value));
    }
  }

  // Only the defaults that a step uses are part of its definition, so steps can share one map of them.
  void apply(Template& source, Fields& definition) const {
    attach_to(source);
    for (const Reference& reference : references_in(source)) {
      if (reference.fallback) definition["item_defaults." + join(reference.path, ".")] = describe(*reference.fallback);
      if (reference.entries)
        definition["item_defaults.by entry." + join(reference.path, ".")] = describe({*reference.entries});
    }
  }

 private:
  void attach_to(Reference& reference) const {
    if (reference.root != Reference::Root::item || reference.path.empty()) return;
    const auto found = defaults_.find(reference.path.front());
    if (found == defaults_.end()) return;
    reference.fallback = std::make_shared<Template>(part_of(found->second, std::span(reference.path).subspan(1)));
    if (has(kRuleKeys, reference.path.front())) return;
    Value given;
    for (const Value& entry : entries_) {
      const Value& value = part_at(entry, reference.path);
      if (!value.is_null()) given.push(Value::Map{{"for", rule_in(entry)}, {"value", value}});
    }
    if (!given.is_null()) reference.entries = std::make_shared<const Value>(std::move(given));
  }

  void attach_to(Template& source) const {
    alter_own_references(source, [this](Reference& reference) { attach_to(reference); });
  }

  const Value::List& entries_;
  std::map<std::string, Template> defaults_;
};

// A misspelt key would otherwise give way to the default without a word. Items may have keys that only other steps
// read, so this goes by likeness, and leaves short keys alone: `to` is as near to `id` as any mistake would be.
void refuse_misspelt_keys(const Record& record, const Value& item) {
  constexpr std::size_t kShortestJudged = 5;
  Names known;
  Names lacking;
  for (const Setting& setting : record.settings("item_defaults")) {
    known.push_back(setting.name);
    if (item.find(setting.name) == nullptr) lacking.push_back(setting.name);
  }
  for (const auto& [key, value] : item.entries()) {
    if (key.size() < kShortestJudged || key.starts_with("x-") || has(known, key)) continue;
    const std::string suggestion = did_you_mean(key, lacking);
    if (suggestion.empty()) continue;
    record.error("for_each", fmt::format("an item has the key '{}'.{}", key, suggestion),
                 "If the key is meant, list it in 'item_defaults' too. The item is " + to_json(item).substr(0, 200));
  }
}

}  // namespace

void apply_item_defaults(const Record& record, Step& step) {
  if (!record.has("item_defaults")) record.refuse({"item_entries"}, "needs 'item_defaults', which declares its keys");
  if (!record.has("item_defaults") || std::holds_alternative<ManualAction>(step.action)) return;
  if (!step.for_each) return record.refuse({"item_defaults"}, "goes only with 'for_each'");
  for (const Value& item : *step.for_each) refuse_misspelt_keys(record, item);
  for (const Value& entry : record.data("item_entries").items()) {
    // A rule's list of names is no item's name.
    Value::Map settings = entry.entries();
    std::erase_if(settings, [](const auto& one) { return has(kRuleKeys, one.first) && one.second.is_list(); });
    step.item_entries.emplace_back(std::move(settings));
  }
  const ItemDefaults defaults(record);
  const auto apply_to_all = [&](Template::Map& settings) {
    for (auto& setting : settings) defaults.apply(setting.second, step.definition);
  };
  apply_to_all(step.env);
  if (step.item_hosts) defaults.apply(*step.item_hosts, step.definition);
  if (step.undo) apply_to_all(step.undo->env);
  if (auto* uses = std::get_if<UsesAction>(&step.action)) apply_to_all(uses->with);
  if (auto* operand = step.when ? std::get_if<Template>(&step.when->value) : nullptr) {
    defaults.apply(*operand, step.definition);
  }
}

}  // namespace migrate::load
