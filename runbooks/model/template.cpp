#include "runbooks/model/template.hpp"

#include <array>
#include <map>

#include "base/json.hpp"
#include "runbooks/model/item_rule.hpp"

namespace migrate {
namespace {

Result<Value> expand_text(const Template::Text& parts, const Lookup& lookup) {
  std::string text;
  for (const auto& part : parts) {
    const auto* reference = std::get_if<Reference>(&part);
    if (!reference) {
      text += std::get<std::string>(part);
      continue;
    }
    const Result<Value> value = lookup(*reference);
    if (!value) return value.error();
    if (!value->is_scalar()) return Error{reference->text() + " is not a single value, so it cannot be part of a text"};
    text += value->text();
  }
  return Value(std::move(text));
}

Result<Value> substitute(const Template& source, const Lookup& lookup) {
  if (const auto* value = std::get_if<Value>(&source.node)) return *value;
  if (const auto* reference = std::get_if<Reference>(&source.node)) return lookup(*reference);
  if (const auto* parts = std::get_if<Template::Text>(&source.node)) return expand_text(*parts, lookup);
  if (const auto* list = std::get_if<Template::List>(&source.node)) {
    Value::List items;
    for (const Template& item : *list) {
      Result<Value> value = substitute(item, lookup);
      if (!value) return value;
      items.push_back(std::move(*value));
    }
    return Value(std::move(items));
  }
  Value::Map entries;
  for (const auto& [key, entry] : std::get<Template::Map>(source.node)) {
    Result<Value> value = substitute(entry, lookup);
    if (!value) return value;
    entries.emplace_back(key, std::move(*value));
  }
  return Value(std::move(entries));
}

const Value::List kNoEntries;

Result<Value> resolve(const Reference& reference, const Lookup& lookup) {
  if (!reference.fallback) return lookup(reference);
  Result<Value> item = lookup({.root = Reference::Root::item, .place = reference.place});
  if (!item) return item;
  if (const Value& own = part_at(*item, reference.path); !own.is_null()) return own;
  for (const Value& entry : reference.entries ? reference.entries->items() : kNoEntries) {
    if (is_picked_by(entry["for"], *item)) return entry["value"];
  }
  return expand(*reference.fallback, lookup);
}

// Not those in fallbacks. `Source` is Template, const or not.
template <typename Source, typename Visit>
void visit_own_references(Source& source, const Visit& visit) {
  if (auto* reference = std::get_if<Reference>(&source.node)) {
    visit(*reference);
  } else if (auto* parts = std::get_if<Template::Text>(&source.node)) {
    for (auto& part : *parts) {
      if (auto* inner = std::get_if<Reference>(&part)) visit(*inner);
    }
  } else if (auto* items = std::get_if<Template::List>(&source.node)) {
    for (auto& item : *items) visit_own_references(item, visit);
  } else if (auto* entries = std::get_if<Template::Map>(&source.node)) {
    for (auto& entry : *entries) visit_own_references(entry.second, visit);
  }
}

void collect(const Template& source, std::vector<Reference>& found) {
  visit_own_references(source, [&](const Reference& reference) {
    found.push_back(reference);
    if (reference.fallback) collect(*reference.fallback, found);
  });
}

// Keys in order and scalars as text, so that neither the order nor the quoting in the file counts.
Value normalized(const Value& value) {
  if (value.is_list()) {
    Value::List items;
    for (const Value& item : value.items()) items.push_back(normalized(item));
    return items;
  }
  if (!value.is_map()) return value.is_null() ? value : Value(value.text());
  std::map<std::string, const Value*> sorted;
  for (const auto& [key, entry] : value.entries()) sorted.emplace(key, &entry);
  Value::Map entries;
  for (const auto& [key, entry] : sorted) entries.emplace_back(key, normalized(*entry));
  return entries;
}

Result<Value> as_written(const Reference& reference) { return Value("${{ " + reference.text() + " }}"); }

}  // namespace

Template::Template() = default;
Template::Template(Node content, Place written_at) : node(std::move(content)), place(std::move(written_at)) {}
Template::Template(const Template&) = default;
Template::Template(Template&&) noexcept = default;
Template& Template::operator=(const Template&) = default;
Template& Template::operator=(Template&&) noexcept = default;
Template::~Template() = default;

std::string Reference::text() const {
  static constexpr std::array kRoots{"host", "item", "secrets", "steps", "downtime"};
  std::string text = all ? "all" : kRoots.at(static_cast<std::size_t>(root));
  for (const std::string& name : path) text += "." + name;
  return text;
}

const Value& part_at(const Value& whole, const std::vector<std::string>& path) {
  const Value* part = &whole;
  for (const std::string& key : path) part = &(*part)[key];
  return *part;
}

Result<Value> expand(const Template& source, const Lookup& lookup) {
  return substitute(source, [&](const Reference& reference) { return resolve(reference, lookup); });
}

std::vector<Reference> references_in(const Template& source) {
  std::vector<Reference> found;
  collect(source, found);
  return found;
}

void alter_own_references(Template& source, const std::function<void(Reference&)>& visit) {
  visit_own_references(source, visit);
}

void alter_references(Template& source, const std::function<void(Reference&)>& visit) {
  alter_own_references(source, [&](Reference& reference) {
    visit(reference);
    if (!reference.fallback) return;
    auto fallback = std::make_shared<Template>(*reference.fallback);
    alter_references(*fallback, visit);
    reference.fallback = std::move(fallback);
  });
}

std::string describe(const Template& source) {
  const Value value = *substitute(source, as_written);
  return value.is_scalar() ? value.text() : to_json(normalized(value));
}

}  // namespace migrate
