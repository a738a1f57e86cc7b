#pragma once

#include "base/enum_names.hpp"

namespace migrate {

// What running something does to a host, and so whether it may be repeated unasked.
enum class Effect { read, idempotent, change };

template <>
inline constexpr auto kEnumNames<Effect> = std::to_array<Named<Effect>>(
    {{Effect::read, "read"}, {Effect::idempotent, "idempotent"}, {Effect::change, "change"}});

}  // namespace migrate
