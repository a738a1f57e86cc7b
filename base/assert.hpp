#pragma once

#include <stdexcept>

namespace migrate {

// A fault in migrate itself. It ends the command, so whatever was being decided is neither committed nor sent. Inside
// a step kind it fails only that step, since a controller that stopped there could never roll the step back.
class BrokenInvariant : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void fail_assertion(const char* condition, const char* file, int line);

}  // namespace migrate

// States what the code itself guarantees, and stays on in every build. Bad input is an Error, never an assertion.
#define MIGRATE_ASSERT(...) \
  ((__VA_ARGS__) ? static_cast<void>(0) : ::migrate::fail_assertion(#__VA_ARGS__, __FILE__, __LINE__))
