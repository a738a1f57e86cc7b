#include "base/figures.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace migrate::test {
namespace {

TEST(Figures, AnyNumberIsSpelledAsBytes) {
  EXPECT_EQ(format_byte_figure(1536.9), "1.5 KiB");
  EXPECT_EQ(format_byte_figure(-1), "0 B");
  EXPECT_EQ(format_byte_figure(std::nan("")), "0 B");
  EXPECT_EQ(format_byte_figure(HUGE_VAL), format_byte_figure(kLargestFigure));
}

}  // namespace
}  // namespace migrate::test
