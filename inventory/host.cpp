#include "inventory/host.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace migrate {
namespace {

// What Ansible would have to do to know the value; null when it is plain data.
const char* needs_ansible(const Value& value) {
  const std::string& text = value.text();
  if (text.starts_with("$ANSIBLE_VAULT;") || value.find("__ansible_vault")) return "is encrypted with Ansible Vault";
  if (contains(text, "{{") || contains(text, "{%")) return "is a Jinja template";
  for (const Value& item : value.items()) {
    if (const char* reason = needs_ansible(item)) return reason;
  }
  for (const auto& entry : value.entries()) {
    if (const char* reason = needs_ansible(entry.second)) return reason;
  }
  return nullptr;
}

}  // namespace

Result<Value> host_variable(const Host& host, std::string_view name) {
  if (name == "name" || name == "inventory_hostname") return Value(host.name);
  const Value* value = host.vars.find(name);
  if (!value || value->is_null()) {
    std::vector<std::string> names{"name"};
    for (const auto& entry : host.vars.entries()) names.push_back(entry.first);
    return Error{fmt::format("{} has no variable '{}'.{}", host.name, name, did_you_mean(name, names))};
  }
  if (const char* reason = needs_ansible(*value)) {
    return Error{fmt::format("variable '{}' of {} {}, which only Ansible can read; give it a plain value", name,
                             host.name, reason)};
  }
  return *value;
}

}  // namespace migrate
