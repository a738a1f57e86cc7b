#include "orchestrator/app/progress.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace migrate::app {
namespace {

using namespace std::chrono_literals;

std::string told(std::string_view line, Duration age = 0s) {
  const auto progress = parse_progress(line);
  return progress ? describe_progress({.progress = *progress}, Time(age)) : "nothing";
}

TEST(Progress, ReadsAsMuchAsTheCommandKnows) {
  EXPECT_EQ(told("bytes=1024"), "1 KiB");
  EXPECT_EQ(told("bytes=1024 total=4096 rate=32"), "1 KiB of 4 KiB (25%), 32 B/s, 1m36s left");
  EXPECT_EQ(told("rate=32 counting=1 total=4096 bytes=1024"), "1 KiB of 4 KiB found so far, 32 B/s, over 1m36s left");
  EXPECT_EQ(told("bytes=1024", 2min), "1 KiB, as of 2m ago");
}

TEST(Progress, PutsUpWithAnyFigures) {
  EXPECT_EQ(told("bytes=9 total=0 rate=0"), "9 B, 0 B/s");
  EXPECT_EQ(told("bytes=9 total=3 rate=1"), "9 B of 3 B (100%), 1 B/s");
  for (const char* line : {"", "total=5", "bytes=-1", "bytes=1e30", "bytes=nan", "bytes==", "50%"})
    EXPECT_EQ(told(line), "nothing") << line;
}

TEST(Progress, NoLineGivesANegativeFigure) {
  const std::array pieces{"bytes=",     " total=", " rate=", " counting=", "1", "0",
                          "9999999999", "e",       ".",      "-",          " ", "\xff"};
  std::seed_seq seed{1};
  std::minstd_rand chance(seed);
  for (int round = 0; round < 20'000; ++round) {
    std::string line = "bytes=";
    for (auto left = chance() % 12; left > 0; --left) line += pieces.at(chance() % pieces.size());
    EXPECT_EQ(told(line).find('-'), std::string::npos) << line;
  }
}

}  // namespace
}  // namespace migrate::app
