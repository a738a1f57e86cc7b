#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/assert.hpp"

namespace migrate {

template <typename Enum>
struct Named {
  Enum value;
  std::string_view name;
};

// An enum that is stored or shown specialises this with the one spelling of each enumerator.
template <typename Enum>
inline constexpr std::nullptr_t kEnumNames = nullptr;

template <typename Enum>
concept NamedEnum = requires { kEnumNames<Enum>.size(); };

template <NamedEnum Enum>
std::string name_of(Enum value) {
  for (const Named<Enum>& named : kEnumNames<Enum>) {
    if (named.value == value) return std::string(named.name);
  }
  fail_assertion("a name for every enumerator", __FILE__, __LINE__);
}

template <NamedEnum Enum>
std::optional<Enum> enum_named(std::string_view name) {
  for (const Named<Enum>& named : kEnumNames<Enum>) {
    if (named.name == name) return named.value;
  }
  return std::nullopt;
}

}  // namespace migrate
