#pragma once

namespace migrate {

// What running something does to a host, and so whether it may be repeated unasked.
enum class Effect { read, idempotent, change };

}  // namespace migrate
