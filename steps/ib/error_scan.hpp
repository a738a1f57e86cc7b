#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "steps/ib/fabric.hpp"

namespace migrate::steps::ib {

struct Counter {
  std::uint64_t value = 0;
  bool wide = false;  // 64 bits; the classic counters have 4 to 16, and stop when they are full
};

struct PortErrors {
  std::string name;  // "leaf02 port 3"
  std::string peer;  // the other end of its cable; empty when unknown
  std::map<std::string, Counter, std::less<>> counters;
};

// One run of ibqueryerrors, which lists only the counters that are not zero.
struct ErrorScan {
  std::int64_t nodes = 0;
  std::int64_t ports = 0;
  std::map<End, PortErrors> errors;  // by port GUID and number
};

// An error also when some port's counters could not be read.
Result<ErrorScan> read_ibqueryerrors(std::string_view output);

}  // namespace migrate::steps::ib
