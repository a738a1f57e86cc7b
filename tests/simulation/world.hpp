#pragma once

#include <fmt/core.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace migrate::simulation {

// SplitMix64. The standard distributions differ between libraries, and a seed must mean the same everywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  int below(std::size_t bound) { return static_cast<int>(next() % bound); }
  int between(int least, int most) { return least + below(static_cast<std::size_t>(most - least) + 1); }
  bool chance(int percent) { return below(100) < percent; }
  Duration seconds(int most) { return Duration(between(1, most * 1000)); }

  template <typename T>
  T pick(const std::vector<T>& choices) {
    return choices[static_cast<std::size_t>(below(choices.size()))];
  }

 private:
  std::uint64_t next() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31U);
  }

  std::uint64_t state_;
};

// How often each fault strikes, in percent of its opportunities. All zero is calm.
struct Weather {
  int crash = 0;
  int cut = 0;
  int reboot = 0;
  int spool_loss = 0;
  int bad_command = 0;
  int meddling = 0;  // commands that nothing advised
  int edit = 0;
  int restore = 0;
  int renaming = 0;
  int no_sudo = 0;  // a run may not read or end what other accounts started
};

// Thrown by a checker.
struct Violation {
  std::string checker;
  std::string what;
};

using Tally = std::map<std::string, std::int64_t, std::less<>>;

inline constexpr Time kDawn{std::chrono::sys_days{std::chrono::year{2030} / 1 / 1}};

// What every part of one simulated migration shares.
struct World {
  Dice dice;
  Tally& tally;
  bool tracing = false;
  Time now = kDawn;
  Weather weather;

  template <typename... Args>
  void trace(fmt::format_string<Args...> format, Args&&... args) const {
    if (!tracing) return;
    const double elapsed = std::chrono::duration<double>(now - kDawn).count();
    fmt::print("{:9.3f} {}\n", elapsed, fmt::format(format, std::forward<Args>(args)...));
  }
};

}  // namespace migrate::simulation
