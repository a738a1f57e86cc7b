#include "steps/traffic/weights.hpp"

#include <gmock/gmock.h>

#include "steps/traffic/lasting.hpp"
#include "steps/traffic/verdict.hpp"

namespace migrate::steps::traffic {
namespace {

using testing::HasSubstr;

Table table_of(const std::vector<int>& old_weights, const std::vector<int>& new_weights) {
  Table table{.place = "chat"};
  for (const Side side : {Side::old_side, Side::new_side}) {
    int number = 0;
    for (const int weight : side == Side::old_side ? old_weights : new_weights)
      table.targets.push_back({name_of(side) + std::to_string(++number), side, weight, Health::up, weight});
  }
  return table;
}

TEST(Weights, GiveEveryPercentageExactlyWithinHaproxysLimit) {
  for (const Table& found : {table_of({1}, {0}), table_of({256, 1, 7}, {0, 0}), table_of({30, 10}, {0}),
                             table_of(std::vector(300, 1), {0}), table_of({1}, std::vector(300, 0))}) {
    for (int percent = 0; percent <= 100; ++percent) {
      const auto table = with_share(found, found, percent);
      ASSERT_TRUE(table);
      EXPECT_NEAR(new_share(*table).value_or(-1), percent, 1e-9) << describe_weights(*table);
      for (const Target& target : table->targets) EXPECT_TRUE(target.weight >= 0 && target.weight <= 256);
    }
  }
}

TEST(Weights, KeepTheOldSidesProportionsThroughTheStages) {
  const Table found = table_of({30, 10, 0}, {0});
  const Table all_moved = *with_share(found, found, 100);
  EXPECT_EQ(describe_weights(all_moved), "old1 0, old2 0, old3 0, new1 100");
  EXPECT_EQ(describe_weights(*with_share(all_moved, found, 20)), "old1 240, old2 80, old3 0, new1 80");
  EXPECT_EQ(describe_weights(*as_found(all_moved, found)), "old1 30, old2 10, old3 0, new1 0");
}

TEST(Weights, CountOnlyServersThatAreUp) {
  Table table = table_of({1, 1}, {0, 0});
  table.targets[0].health = table.targets[3].health = Health::down;
  EXPECT_EQ(new_share(*with_share(table, table, 10)), 10);
  table.targets[2].health = Health::switched_off;
  EXPECT_THAT(with_share(table, table, 10).error().message, HasSubstr("nothing on the new side that is up"));
}

TEST(Weights, NeverGoBackToASideThatIsDown) {
  const Table found = table_of({1}, {0});
  Table moved = *with_share(found, found, 100);
  moved.targets[0].health = Health::down;
  EXPECT_FALSE(as_found(moved, found));
  EXPECT_FALSE(all_on_old_side(moved, table_of({1}, {1})));
}

TEST(Weights, AMissEmptiesTheNewSideEvenIfItHadRequestsBefore) {
  const Table found = table_of({70}, {30});
  EXPECT_EQ(new_share(*all_on_old_side(found, found)), 0);
}

TEST(Lasting, ComparesWithTheFile) {
  const Table found = table_of({1}, {0});
  const Table moved = *with_share(found, found, 100);
  EXPECT_THAT(undone_by_a_reload(moved, Side::new_side, Severity::error)->remedy, HasSubstr("old1 0, new1 100"));
  EXPECT_FALSE(undone_by_a_reload(found, Side::old_side, Severity::error));
  EXPECT_FALSE(undone_by_a_reload(table_of({0}, {5}), Side::new_side, Severity::error));
}

TEST(Verdict, ComparesWithTheOldSideUpToACeiling) {
  const Limits limits{.errors_within = 0.5, .max_errors = 5, .latency_within = 25, .latency_slack = 0.25};
  EXPECT_FALSE(miss_on_errors({.error_rate = 1.5}, {.error_rate = 1}, limits));
  EXPECT_TRUE(miss_on_errors({.error_rate = 1.6}, {.error_rate = 1}, limits));
  EXPECT_TRUE(miss_on_errors({.error_rate = 6}, {.error_rate = 50}, limits));
  EXPECT_FALSE(miss_on_latency({.latency = 1.5}, {.latency = 1}, limits));
  EXPECT_TRUE(miss_on_latency({.latency = 1.51}, {.latency = 1}, limits));
  EXPECT_TRUE(miss_on_latency({}, {.latency = 1}, limits));
  EXPECT_TRUE(miss_on_latency({.latency = 1}, {}, limits));
}

}  // namespace
}  // namespace migrate::steps::traffic
