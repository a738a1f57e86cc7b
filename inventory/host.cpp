#include "inventory/host.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace migrate {
namespace {

// What Ansible would have to do to know the value; null when it is plain data.
const char* needs_ansible(const Value& value) {
  if (is_encrypted(value)) return "is encrypted with Ansible Vault";
  if (has_template(value.text())) return "is a Jinja template";
  for (const Value& item : value.items()) {
    if (const char* reason = needs_ansible(item)) return reason;
  }
  for (const auto& entry : value.entries()) {
    if (const char* reason = needs_ansible(entry.second)) return reason;
  }
  return nullptr;
}

}  // namespace

bool has_template(std::string_view text) { return contains(text, "{{") || contains(text, "{%"); }

bool is_vault_text(std::string_view text) { return text.starts_with("$ANSIBLE_VAULT;"); }

bool is_encrypted(const Value& value) {
  return is_vault_text(value.text()) || value.find("__ansible_vault") != nullptr;
}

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
