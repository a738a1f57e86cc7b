#pragma once

#include <string>

#include "base/value.hpp"

namespace migrate {

struct Host {
  std::string name;
  Value vars;  // a map, with the groups' variables merged in
};

// The controller. Every inventory has it, and `all` leaves it out.
inline constexpr std::string_view kLocalHost = "local";

bool has_template(std::string_view text);  // Jinja's
bool is_vault_text(std::string_view text);
bool is_encrypted(const Value& value);  // with Ansible Vault

// A variable's value; an error when it is absent, or is one that only Ansible can compute (Jinja, vault).
Result<Value> host_variable(const Host& host, std::string_view name);

}  // namespace migrate
