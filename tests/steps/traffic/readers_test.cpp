#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json.hpp"
#include "steps/traffic/haproxy_state.hpp"
#include "steps/traffic/http_route.hpp"
#include "tests/steps/support/corpus.hpp"

namespace migrate::steps::traffic {
namespace {

using testing::HasSubstr;

const Sides kSides{{"cloud*"}, {"colo*"}};

// From HAProxy 2.6: cloud2 is down, colo1 was given a weight, colo2 is disabled, colo3 drains, and sorry is a backup.
std::string captured() { return test::read_file("tests/steps/traffic/fixtures/haproxy-2.6.txt"); }

TEST(HaproxyState, HasTheWeightsOfNowAndOfTheFile) {
  const auto table = read_haproxy_state(captured(), kSides);
  ASSERT_TRUE(table) << table.error().message;
  EXPECT_EQ(describe_weights(*table), "cloud1 30, cloud2 10, colo1 10, colo2 5, colo3 0");
  EXPECT_EQ(describe_weights(after_reload(*table)), "cloud1 30, cloud2 10, colo1 0, colo2 0, colo3 0");
  EXPECT_EQ(new_share(*table), 25);
  EXPECT_EQ(table->targets.back().health, Health::switched_off);
}

TEST(HaproxyState, RefusesAnAnswerThatEndsEarly) {
  const std::string whole = captured();
  for (std::size_t length = 0; length < whole.size(); ++length)
    EXPECT_FALSE(read_haproxy_state(whole.substr(0, length), kSides)) << length;
}

TEST(HaproxyState, NeedsEveryServingServerOnOneSide) {
  EXPECT_THAT(read_haproxy_state(captured(), {{"cloud1"}, {"colo*"}}).error().message, HasSubstr("cloud2 takes"));
  EXPECT_THAT(read_haproxy_state(captured(), {{"c*"}, {"colo*"}}).error().message, HasSubstr("both old and new"));
}

std::string condition(std::string_view type, std::string_view status = "True", int generation = 7) {
  return fmt::format(R"({{"type": "{}", "status": "{}", "observedGeneration": {}, "message": "no such Service"}})",
                     type, status, generation);
}

Value route_with(const std::string& resolved, std::string_view reporter = "edge") {
  return *parse_json(fmt::format(
      R"({{"metadata": {{"name": "chat", "namespace": "serve", "generation": 7}},
           "spec": {{"parentRefs": [{{"name": "edge"}}], "rules": [
             {{"backendRefs": [{{"name": "docs"}}]}},
             {{"backendRefs": [{{"name": "spare", "weight": 0}}, {{"name": "cloud"}}, {{"name": "colo", "weight": 0}}]}}]}},
           "status": {{"parents": [{{"parentRef": {{"name": "{}", "namespace": "serve"}}, "conditions": [{}, {}]}}]}}}})",
      reporter, condition("Accepted"), resolved));
}

TEST(HttpRoute, PatchesOnlyItsOwnBackendsInTheGenerationThatWasRead) {
  const auto tables = read_route(route_with(condition("ResolvedRefs")), kSides);
  ASSERT_TRUE(tables && tables->size() == 1);
  EXPECT_EQ(describe_weights(tables->front()), "cloud 1, colo 0");
  EXPECT_EQ(tables->front().unsettled, "");
  Table to = tables->front();
  to.targets[1].weight = 9;
  EXPECT_EQ(route_patch({{tables->front(), to}}), *parse_json(R"([
      {"op": "test", "path": "/metadata/generation", "value": 7},
      {"op": "add", "path": "/spec/rules/1/backendRefs/1/weight", "value": 1},
      {"op": "add", "path": "/spec/rules/1/backendRefs/2/weight", "value": 9}])"));
}

TEST(HttpRoute, IsInForceOnlyOnceItsGatewayHasTakenThisGeneration) {
  const auto unsettled = [](const Value& route) { return read_route(route, kSides)->front().unsettled; };
  EXPECT_THAT(unsettled(route_with(condition("ResolvedRefs", "True", 6))), HasSubstr("for its latest edit"));
  EXPECT_THAT(unsettled(route_with(condition("ResolvedRefs", "False"))), HasSubstr("no such Service"));
  EXPECT_THAT(unsettled(route_with(condition("Other"))), HasSubstr("has not reported ResolvedRefs"));
  EXPECT_THAT(unsettled(route_with(condition("ResolvedRefs"), "inner")), HasSubstr("edge has not reported on it"));
}

TEST(HttpRoute, RefusesBackendsThatItCannotPlace) {
  const Value route = route_with(condition("ResolvedRefs"));
  EXPECT_THAT(read_route(route, {{"aws"}, {"colo"}}).error().message, HasSubstr("cloud takes requests"));
  EXPECT_THAT(read_route(route, {{"a"}, {"b"}}).error().message, HasSubstr("none of the route's backends"));
  EXPECT_FALSE(read_route(Value(), kSides));
}

}  // namespace
}  // namespace migrate::steps::traffic
