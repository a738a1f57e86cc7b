#pragma once

namespace migrate {

// The direction in which a metric improves.
enum class Better { unknown, higher, lower };

}  // namespace migrate
