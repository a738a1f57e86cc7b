// libFuzzer's entry points. FUZZ_TARGET chooses the reader; without it, the program lists them.

#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <map>

#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

std::map<std::string, Reader>& targets() {
  static std::map<std::string, Reader> all;
  return all;
}

Reader chosen;

}  // namespace

Target::Target(std::string name, Reader read) {
  require(targets().emplace(std::move(name), std::move(read)).second, "each target has a name of its own");
}

void require(bool holds, std::string_view what) {
  if (holds) return;
  fmt::print(stderr, "ERROR: broken rule: {}\n", what);
  std::abort();
}

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* name = std::getenv("FUZZ_TARGET");
  if (name == nullptr) {
    for (const auto& target : targets()) fmt::print("{}\n", target.first);
    std::exit(0);
  }
  if (!targets().contains(name)) {
    fmt::print(stderr, "ERROR: there is no target named {}\n", name);
    std::exit(2);
  }
  chosen = targets()[name];
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen({reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // namespace migrate::fuzz
