#include "base/assert.hpp"

#include <fmt/core.h>

namespace migrate {

void fail_assertion(const char* condition, const char* file, int line) {
  throw BrokenInvariant(fmt::format("{}:{}: expected {}", file, line, condition));
}

}  // namespace migrate
