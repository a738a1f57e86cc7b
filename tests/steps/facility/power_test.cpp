#include <gmock/gmock.h>

#include "tests/steps/support/drive.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;

const std::string kNode = R"({"rack": "r1", "power": "10 kW"})";

std::string rack(const std::string& feeds, const std::string& cooling = R"("50 kW")",
                 const std::string& other = R"("0 kW")") {
  return R"({"feeds": )" + feeds + R"(, "cooling": )" + cooling + R"(, "other_load": )" + other + "}";
}

const std::string kAmple = rack(R"({"A": "50 kW", "B": "50 kW"})");

// Two nodes in one rack, of which the first draws 10 kW.
Trial trial(const std::string& figures, const std::string& second = kNode, const std::string& more = "") {
  return {.kind = "facility.power",
          .with = R"({"nodes": "gpu[1-2]", "racks": {"r1": )" + figures + "}" + more + "}",
          .hosts = "local",
          .vars = {{"gpu1", kNode}, {"gpu2", second}}};
}

Outcome judge(const Trial& trial) {
  return drive(trial, [](const Command&) {
    ADD_FAILURE() << "it ran a command";
    return printed("");
  });
}

TEST(FacilityPower, HoldsTheLoadAgainstTheTightestLimit) {
  struct Case {
    Trial trial;
    double headroom;
    std::string error;
  };
  for (const Case& one : std::vector<Case>{
           {trial(rack(R"({"A": "25 kW", "B": "25 kW"})")), 0, ""},
           {trial(rack(R"({"A": "25 kW", "B": "25 kW"})", R"("50 kW")", R"("1 W")")), -0.001, "one feed is lost"},
           {trial(rack(R"({"A": "100 kW", "B": "20 kW"})")), -4, "over the 16 kW left"},
           {trial(rack(R"({"A": "15 kW", "B": "15 kW", "C": "15 kW"})")), 4, ""},
           {trial(rack(R"({"A": ["15 kW", "15 kW"], "B": "30000 W"})")), 4, ""},
           {trial(rack(R"({"A": "50 kW"})")), -20, "over the 0 kW left"},
           {trial(rack(R"({"A": "50 kW"})"), kNode, R"(, "redundant": false)"), 20, ""},
           {trial(rack(R"({"A": "20 kW"})"), kNode, R"(, "redundant": false)"), -4, "derated circuits"},
           {trial(rack(R"({"A": "20 kW"})"), kNode, R"(, "redundant": false, "derate": "100%")"), 0, ""},
           {trial(rack(R"({"A": {"volts": "200 V", "amps": 150, "phases": 1}, "B": "50 kW"})")), 2.8, ""},
           {trial(rack(R"({"A": "50 kW", "B": "50 kW"})", R"("8 kW")")), -12, "can be cooled"},
       }) {
    SCOPED_TRACE(one.trial.with);
    const Outcome outcome = judge(one.trial);
    EXPECT_EQ(outcome.value("headroom", "r1"), Reading(one.headroom));
    EXPECT_EQ(outcome.passed(), one.error.empty());
    EXPECT_THAT(outcome.errors(), HasSubstr(one.error));
  }
}

TEST(FacilityPower, AMissingFigureBlocksAndIsNeverZero) {
  for (const auto& [lacking, error] : std::vector<std::pair<Trial, std::string>>{
           {trial(kAmple, R"({"rack": "r1"})"), "gpu2: no 'power'"},
           {trial(kAmple, R"({"rack": "r1", "power": "TBD"})"), "gpu2: no 'power'"},
           {trial(kAmple, R"({"rack": "r1", "power": "0 kW"})"), "gpu2: 'power' is zero"},
           {trial(kAmple, R"({"rack": "r1", "power": 10})"), "gpu2: 10 is not a power"},
           {trial(kAmple, R"({"rack": "r1", "power": "-10 kW"})"), "is not a power"},
           {trial(kAmple, R"({"rack": "r1", "power": "10,200 W"})"), "could be a decimal or thousands"},
           {trial(kAmple, R"({"rack": "r1", "power": "10.200 W"})"), "could be a decimal or thousands"},
           {trial(kAmple, R"({"rack": "r1", "power": "1,200 kW"})"), "could be a decimal or thousands"},
           {trial(kAmple, R"({"power": "10 kW"})"), "gpu2: no 'rack'"},
           {trial(kAmple, R"({"rack": "r2", "power": "10 kW"})"), R"(rack "r2" is not among)"},
           {trial("null"), "no figure for feeds, cooling, other_load"},
           {trial(rack(R"({"A": "50 kW", "B": null})")), "no figure for feed B"},
           {trial(rack(R"({"A": {"volts": 415, "phases": 3}})")), "no figure for feed A amps"},
           {trial(rack(R"({"A": "50 kW", "B": "50 kW"})", R"("unknown")")), "no figure for cooling"},
       }) {
    SCOPED_TRACE(error);
    const Outcome outcome = judge(lacking);
    EXPECT_THAT(outcome.errors(), HasSubstr(error));
    EXPECT_TRUE(std::holds_alternative<Missing>(outcome.value("headroom", "r1")));
  }
}

TEST(FacilityPower, TakesEitherMarkForDecimals) {
  const auto headroom_with = [](const std::string& power) {
    const Outcome outcome = judge(trial(kAmple, R"({"rack": "r1", "power": ")" + power + R"("})"));
    EXPECT_EQ(outcome.errors(), "") << power;
    return outcome.value("headroom", "r1");
  };
  for (const char* power : {"10,2 kW", "10,20kW", "10.200 kW"})
    EXPECT_EQ(headroom_with(power), headroom_with("10200 W"));
}

TEST(FacilityPower, MistakesAreFoundBeforeAnythingRuns) {
  for (const auto& [wrong, error] : std::vector<std::pair<Trial, std::string>>{
           {trial(rack(R"({"A": "50 kW"})", "8000")), "rack r1: cooling: 8000 is not a power"},
           {trial(rack(R"({"A": "50 kVA"})")), "cannot be converted"},
           {trial(rack(R"(["50 kW"])")), "map each feed's name"},
           {trial(rack(R"({"A": {"volts": 415, "amps": 60, "phases": 2}})")), "phases is 1 or 3"},
           {trial(R"({"coolng": "8 kW"})"), "Did you mean 'cooling'?"},
           {trial(kAmple, kNode, R"(, "derate": 0.8)"), "such as 80%"},
           {trial(kAmple, kNode, R"(, "power_factor": 95)"), "at most 1"},
       }) {
    EXPECT_THAT(refusal_of(wrong), HasSubstr(error));
  }
}

}  // namespace
}  // namespace migrate::steps::test
