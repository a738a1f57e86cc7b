#pragma once

#include <array>
#include <string_view>

namespace migrate {

// What running something does to a host, and so whether it may be repeated unasked.
enum class Effect { read, idempotent, change };

constexpr std::array<std::string_view, 3> words_for(Effect) { return {"read", "idempotent", "change"}; }

}  // namespace migrate
