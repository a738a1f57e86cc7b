#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/decisions/sign_off.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "tests/orchestrator/engine/migration_in_memory.hpp"

namespace migrate::engine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using std::chrono::minutes;

class Gate : public testing::Test, public MigrationInMemory {
 protected:
  void write_gate(const std::string& criterion) {
    write_runbook(fmt::format(R"(
phases:
- id: p1
  owner: platform
  steps:
  - {{id: mount, hosts: gpu, run: mount}}
  - {{id: speed, hosts: gpu, effect: read, run: fio}}
  gate: {{criteria: [{{id: c1, {}}}]}}
)",
                              criterion));
  }

  Verdict verdict() const { return judge_gate(situation(), phase("p1")).criteria.at(0).verdict; }
  std::vector<Obstacle> waive_as(const std::string& login) {
    return decide(login, [&](const Authority& by) { waive(by, phase("p1"), "c1", std::nullopt); });
  }
  void redo_mount() {
    ASSERT_THAT(decide("ana", [&](const Authority& by) { redo(by, plan().step("mount"), Names{"h1"}); }), IsEmpty());
  }
};

TEST_F(Gate, HasNoVerdictBeforeItsStepHasRun) {
  write_gate("value: speed.stdout, at_least: 90");
  EXPECT_EQ(verdict(), Verdict::missing);
  EXPECT_THAT(run("p1"), IsEmpty());
  EXPECT_EQ(status("p1").state, PhaseState::passed);
}

TEST_F(Gate, OneSilentHostBlocksItAndOnlyTheReadsRunAgain) {
  write_gate("value: speed.stdout, at_least: 90");
  output["h2"] = "";
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::criterion_missed));
  EXPECT_EQ(verdict(), Verdict::missing);
  output["h2"] = "95";
  EXPECT_THAT(run("p1"), IsEmpty());
  EXPECT_THAT(commands_run, ElementsAre("fio on h1", "fio on h2", "fio on h3"));
}

TEST_F(Gate, EvidenceMustBeYoungerThanMaxAge) {
  write_gate("value: speed.stdout, at_least: 90, max_age: 30m");
  run("p1");
  wait(minutes(30));
  EXPECT_EQ(verdict(), Verdict::pass);
  wait(Duration(1));
  EXPECT_EQ(verdict(), Verdict::stale);
  EXPECT_EQ(status("p1").state, PhaseState::passed) << "a gate that has passed stands";
}

TEST_F(Gate, WaitsForMinAgeWithoutMeasuringAgain) {
  write_gate("value: speed.stdout, at_least: 90, min_age: 10m");
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::awaits_age));
  wait(minutes(10));
  EXPECT_THAT(run("p1"), IsEmpty());
  EXPECT_THAT(commands_run, IsEmpty());
}

TEST_F(Gate, RedoingAChangeReopensItAndMakesTheReadStale) {
  write_gate("value: speed.stdout, at_least: 90");
  run("p1");
  redo_mount();
  EXPECT_EQ(verdict(), Verdict::stale);
  EXPECT_EQ(status("p1").state, PhaseState::pending);
  run("p1");
  EXPECT_THAT(commands_run, ElementsAre("mount on h1", "fio on h1", "fio on h2", "fio on h3"));
}

TEST_F(Gate, AWaiverIsTheOwnersAndLapsesWhenTheChangeIsRepeated) {
  write_gate("value: speed.stdout, at_least: 90");
  output["h2"] = "80";
  run("p1");
  EXPECT_THAT(text_of(waive_as("dee")), HasSubstr("may not waive c1"));
  EXPECT_THAT(waive_as("ana"), IsEmpty());
  EXPECT_EQ(verdict(), Verdict::waived);
  EXPECT_THAT(run("p1"), IsEmpty());
  redo_mount();
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::criterion_missed));
}

TEST_F(Gate, AWaiverCoversOnlyWhatWasSeen) {
  for (const auto& [host, value, expected] : {std::tuple("h2", "85", Verdict::waived),
                                              {"h2", "79", Verdict::fail},
                                              {"h3", "85", Verdict::fail},
                                              {"h2", "", Verdict::missing}}) {
    write_gate("value: speed.stdout, at_least: 90");
    output = {{"h1", "100"}, {"h2", "80"}, {"h3", "100"}};
    run("p1");
    waive_as("ana");
    decide("ana", [&](const Authority& by) { redo(by, plan().step("speed"), std::nullopt); });
    output[host] = value;
    run("p1");
    EXPECT_EQ(verdict(), expected) << host << " gave " << value;
    decide("ana", [&](const Authority& by) { redo(by, plan().step("speed"), std::nullopt); });
  }
}

TEST_F(Gate, AMissingInputIsTracedToItsStepAndNotByItsWords) {
  write_runbook(R"(
phases:
- id: p1
  owner: platform
  steps:
  - {id: a, hosts: h1, effect: read, run: look}
  - {id: b, hosts: h2, effect: read, run: look, capture: {disk: 'steps.a. to choose from'}}
  - {id: use, hosts: h1, run: use, env: {A: '${{ steps.a.stdout }}', B: '${{ steps.b.disk }}'}}
  gate: {approval: {by: platform}}
)");
  const std::vector<Obstacle> obstacles = run("p1");
  ASSERT_THAT(causes_of(obstacles), ElementsAre(Cause::missing_input));
  EXPECT_EQ(obstacles[0].next.back().action, Advice::Action::redo);
  EXPECT_EQ(obstacles[0].next.back().step, "b");
}

}  // namespace
}  // namespace migrate::engine
