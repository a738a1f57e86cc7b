#include "orchestrator/engine/gate/compare.hpp"

#include <gtest/gtest.h>

#include <random>

namespace migrate::engine {
namespace {

constexpr Time kNow{std::chrono::hours(500000)};

Sample bandwidth(const std::string& subject, steps::Reading value, const std::string& basis = "8 GiB, 16 ranks") {
  return {{"busbw", subject, std::move(value), "GB/s", "", basis, Better::higher}, "", kNow};
}

Comparison within(double percent) { return {.baseline = Baseline{{"cloud", "busbw"}, {{percent, "%"}, "x%"}}}; }

Verdict verdict(const Comparison& comparison, const Samples& samples, const Samples& baseline = {}) {
  return overall(compare(comparison, samples, baseline, kNow));
}

TEST(Compare, ABaselineOfAnotherSizeOrRankCountIsMissing) {
  const Samples cloud{bandwidth("cloud[1-2]", 400.0)};
  EXPECT_EQ(verdict(within(5), {bandwidth("gpu[1-2]", 400.0)}, cloud), Verdict::pass);
  EXPECT_EQ(verdict(within(5), {bandwidth("gpu[1-2]", 400.0, "8 GiB, 8 ranks")}, cloud), Verdict::missing);
}

Sample printed(const std::string& text) { return {{"stdout", "h1", text}, "", kNow}; }

TEST(Compare, PrintedValuesMeetOnlyInUnitsThatConvert) {
  const Comparison within_five{.baseline = Baseline{{"cloud", "stdout"}, {{5}, "5"}}};
  const std::vector<std::tuple<Comparison, std::string, std::string, Verdict>> table{
      {within(5), "0.9 s", "900 ms", Verdict::pass},
      {within(5), "900 s", "900 ms", Verdict::fail},
      {within(5), "12 tokens/s", "12 tokens/s", Verdict::pass},
      {within(5), "900 ms", "900", Verdict::missing},
      {within(5), "900", "900 ms", Verdict::missing},
      {within(5), "900 MB", "900 ms", Verdict::missing},
      {within(5), "8 failed", "8", Verdict::missing},
      {within(5), "8", "8 failed", Verdict::missing},
      {within(5), "8 failed", "8 failed", Verdict::missing},
      {within_five, "5 s", "900 ms", Verdict::missing},
      {within_five, "904", "900", Verdict::pass},
      {{.at_least = Quantity{8}}, "8 failed", "", Verdict::missing},
      {{.at_least = Quantity{8, "GPUs"}}, "8 GPUs", "", Verdict::pass},
      {{.equals = Value("400 Gb/s")}, "50 GB/s", "", Verdict::pass},
      {{.equals = Value("400 Gb/s")}, "400 GB/s", "", Verdict::fail},
      {{.at_least = Quantity{80}}, "90%", "", Verdict::pass},
      {{.at_least = Quantity{0.95}}, "90%", "", Verdict::missing}};
  for (const auto& [comparison, value, baseline, expected] : table) {
    EXPECT_EQ(verdict(comparison, {printed(value)}, {printed(baseline)}), expected) << value << " against " << baseline;
  }
}

TEST(Compare, AWaiverCoversOnlyWhatIsNoWorseOnTheSameSide) {
  const Comparison range{.at_least = Quantity{100, "ms"}, .at_most = Quantity{500, "ms"}};
  const auto judged = [&](const std::string& text) { return compare(range, {printed(text)}, {}, kNow).at(0); };
  const WaivedValue waived = as_waived(judged("900 ms"));
  for (const char* text : {"900 ms", "0.9 s", "600000 us"}) EXPECT_TRUE(covers(waived, judged(text))) << text;
  for (const char* text : {"901 ms", "30 s", "2 min", "50 ms", "600", "600 MB"}) {
    EXPECT_FALSE(covers(waived, judged(text))) << text;
  }
}

TEST(Compare, EvidenceDatedInTheFutureIsNotFresh) {
  Sample sample = printed("1");
  sample.measured += std::chrono::hours(24);
  EXPECT_EQ(verdict({.max_age = std::chrono::hours(48)}, {sample}), Verdict::stale);
}

TEST(Compare, AnIncompleteBaselineGivesNoMedian) {
  const Samples cloud{bandwidth("a", 100.0), bandwidth("b", steps::Missing{"unreachable"})};
  EXPECT_EQ(verdict(within(5), {bandwidth("c", 100.0)}, cloud), Verdict::missing);
  EXPECT_EQ(verdict(within(5), {bandwidth("a", 100.0)}, cloud), Verdict::pass);
  EXPECT_EQ(verdict(within(5), {bandwidth("a", 100.0)}, {}), Verdict::missing);
}

TEST(Compare, TheEdgeOfAToleranceIsInsideIt) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const double base = std::uniform_real_distribution(0.001, 1e9)(random);
    const double percent = std::uniform_int_distribution(1, 50)(random);
    const double edge = base * (1 - percent / 100);
    EXPECT_EQ(verdict(within(percent), {bandwidth("a", edge)}, {bandwidth("a", base)}), Verdict::pass) << base;
    EXPECT_EQ(verdict(within(percent), {bandwidth("a", edge * 0.9999)}, {bandwidth("a", base)}), Verdict::fail) << base;
  }
}

TEST(Compare, OneAbsentValueAmongGoodOnesBlocksEveryComparison) {
  const std::vector<Comparison> comparisons{{.equals = Value(100)},
                                            {.at_least = Quantity{1}},
                                            {.at_most = Quantity{1000}},
                                            {.matches = Pattern(".*")},
                                            {.same = true},
                                            within(5)};
  const Samples good{bandwidth("a", 100.0), bandwidth("b", 100.0)};
  for (const Comparison& comparison : comparisons) {
    EXPECT_EQ(verdict(comparison, good, good), Verdict::pass);
    EXPECT_EQ(verdict(comparison, {}, good), Verdict::missing);
    for (const steps::Reading& absent : {steps::Reading(steps::Missing{"gone"}), steps::Reading(std::string())}) {
      EXPECT_EQ(verdict(comparison, {good[0], good[1], bandwidth("c", absent)}, good), Verdict::missing);
    }
  }
}

TEST(Compare, WithoutAMajorityNobodyIsTheSame) {
  const auto judgements = compare({.same = true}, {bandwidth("a", 1.0), bandwidth("b", 2.0)}, {}, kNow);
  EXPECT_EQ(judgements.at(0).verdict, Verdict::fail);
  EXPECT_EQ(judgements.at(1).verdict, Verdict::fail);
}

TEST(Compare, ValuesAreShownAsPeopleWriteThem) {
  const auto shown = [](double number, const std::string& unit) { return describe_value({{"", "", number, unit}}); };
  EXPECT_EQ(shown(1.519472e10, "bit/s"), "15.19 Gb/s");
  EXPECT_EQ(shown(8589934592, "B"), "8 GiB");
  EXPECT_EQ(shown(0.00001234, ""), "0.00001234");
  EXPECT_EQ(shown(300, "GB/s"), "300 GB/s");
}

}  // namespace
}  // namespace migrate::engine
