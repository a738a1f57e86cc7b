#include "inventory/references.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/yaml.hpp"
#include "inventory/host.hpp"

namespace migrate {
namespace {

// References that name references can double a text at each level.
constexpr std::size_t kMaxBytesAdded = std::size_t{1} << 20;

bool is_plain_data(const Value& value) {
  return !has_template(value.text()) && unsafe_text(value) == nullptr &&
         std::ranges::all_of(value.items(), is_plain_data) &&
         std::ranges::all_of(value.entries(), [](const auto& entry) { return is_plain_data(entry.second); });
}

// As Jinja prints a value within a text.
std::string_view spelling_of(const Value& value) {
  if (value.type() != Value::Type::boolean) return value.text();
  return value.text() == "true" ? "True" : "False";
}

class Resolver {
 public:
  Resolver(const std::string& host, const Value::Map& variables) {
    for (const auto& [name, value] : variables) written_[name] = &value;
    const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
    magic_ = {{"inventory_hostname", host},
              {"inventory_hostname_short", is_address ? host : host.substr(0, host.find('.'))}};
  }

  const Value& value_of(std::string_view name) { return resolve_variable(name).value; }

 private:
  struct Resolved {
    Value value;
    bool complete = false;  // also false while it is being worked out, which ends a circle
  };

  const Resolved& resolve_variable(std::string_view name) {
    const auto [entry, fresh] = resolved_.try_emplace(std::string(name));
    if (fresh) entry->second = resolve(*written_.at(name));
    return entry->second;
  }

  // Null when only Ansible could tell.
  const Value* look_up(std::string_view name) {
    if (const auto magic = magic_.find(name); magic != magic_.end()) return &magic->second;
    if (!written_.contains(name) || depth_ > kMaxNesting) return nullptr;
    const Resolved& found = resolve_variable(name);
    return found.complete && !found.value.is_null() ? &found.value : nullptr;
  }

  Resolved resolve(const Value& value) {
    if (const Value* text = unsafe_text(value)) return {*text, true};
    ++depth_;
    Resolved resolved{value, true};
    const auto part = [&](const Value& written) {
      Resolved own = resolve(written);
      resolved.complete = resolved.complete && own.complete;
      return std::move(own.value);
    };
    if (value.is_list()) {
      Value::List items;
      for (const Value& item : value.items()) items.push_back(part(item));
      resolved.value = std::move(items);
    } else if (value.is_map()) {
      Value::Map entries;
      for (const auto& [key, entry] : value.entries()) entries.emplace_back(key, part(entry));
      resolved.value = std::move(entries);
    } else if (has_template(value.text())) {
      const std::optional<Value> filled = fill_in(value.text());
      resolved = {filled.value_or(value), filled.has_value()};
    }
    --depth_;
    return resolved;
  }

  std::optional<Value> fill_in(std::string_view text) {
    static const Pattern reference(R"(\{\{\s*([A-Za-z_]\w*)\s*\}\})");
    std::vector<std::string_view> pieces;
    std::size_t added = 0;
    std::string_view rest = text;
    while (!rest.empty()) {
      const auto found = reference.search(rest);
      const std::string_view before =
          found ? rest.substr(0, static_cast<std::size_t>((*found)[0].data() - rest.data())) : rest;
      if (has_template(before) || contains(before, "{#") || (found && before.ends_with('{'))) return std::nullopt;
      pieces.push_back(before);
      if (!found) break;
      const Value* value = look_up((*found)[1]);
      if (value == nullptr) return std::nullopt;
      // A reference that stands alone keeps its value's type.
      if ((*found)[0].size() == text.size())
        return spend(weight_of(*value).bytes) ? std::optional(*value) : std::nullopt;
      if (!value->is_scalar() || is_encrypted(*value)) return std::nullopt;
      pieces.push_back(spelling_of(*value));
      added += pieces.back().size();
      rest.remove_prefix(before.size() + (*found)[0].size());
    }
    if (!spend(added)) return std::nullopt;
    std::string filled;
    for (const std::string_view piece : pieces) filled += piece;
    return filled;
  }

  bool spend(std::size_t bytes) {
    if (bytes > bytes_left_) return false;
    bytes_left_ -= bytes;
    return true;
  }

  std::map<std::string_view, const Value*> written_;
  std::map<std::string_view, Value> magic_;
  std::map<std::string, Resolved> resolved_;
  std::size_t depth_ = 0;
  std::size_t bytes_left_ = kMaxBytesAdded;
};

}  // namespace

const Value* unsafe_text(const Value& value) {
  return value.entries().size() == 1 ? value.find("__ansible_unsafe") : nullptr;
}

Value::Map with_references_resolved(const std::string& host, Value::Map variables) {
  if (std::ranges::all_of(variables, [](const auto& entry) { return is_plain_data(entry.second); })) return variables;
  Resolver resolver(host, variables);
  Value::Map resolved;
  resolved.reserve(variables.size());
  for (const auto& [name, value] : variables) resolved.emplace_back(name, resolver.value_of(name));
  return resolved;
}

}  // namespace migrate
