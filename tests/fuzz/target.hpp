#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace migrate::fuzz {

using Reader = std::function<void(std::string_view input)>;

// Adds a target. Define one at namespace scope in any .cpp file of this folder:
//   const Target node_set("node-set", [](std::string_view input) { ... });
struct Target {
  Target(std::string name, Reader read);
};

// Ends the run as a crash, so that libFuzzer keeps the input.
void require(bool holds, std::string_view what);

}  // namespace migrate::fuzz
