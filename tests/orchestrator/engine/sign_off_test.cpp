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

class SignOff : public testing::Test, public MigrationInMemory {
 protected:
  void write_phase(const std::string& step, const std::string& gate) {
    write_runbook(fmt::format("phases:\n- {{id: p1, owner: platform, steps: [{{{}}}], gate: {{{}}}}}\n", step, gate));
  }

  std::string approve_as(const std::string& login, const std::string& digest = "", const std::string& step = "") {
    return text_of(
        decide(login, [&](const Authority& by) { approve(by, phase("p1"), plan().find_step(step), digest); }));
  }
  std::string attest_as(const std::string& login, const std::string& id) {
    return text_of(decide(login, [&](const Authority& by) { attest(by, phase("p1"), id); }));
  }
  void redo_mount() {
    ASSERT_THAT(decide("ana", [&](const Authority& by) { redo(by, plan().step("mount"), std::nullopt); }), IsEmpty());
  }

  static constexpr const char* kMount = "id: mount, hosts: gpu, run: mount";
};

TEST_F(SignOff, NobodyApprovesBeforeTheStepsHaveEnded) {
  write_phase(kMount, "approval: {by: platform}");
  EXPECT_THAT(approve_as("ana"), HasSubstr("too early"));
}

TEST_F(SignOff, CountMeansDistinctOwners) {
  write_phase(kMount, "approval: {by: platform, count: 2}");
  run("p1");
  EXPECT_EQ(approve_as("ana"), "");
  EXPECT_THAT(approve_as("ana"), HasSubstr("has already approved"));
  EXPECT_THAT(approve_as("dee"), HasSubstr("may not approve"));
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::awaits_approval));
  EXPECT_EQ(approve_as("ben"), "");
  EXPECT_THAT(run("p1"), IsEmpty());
}

TEST_F(SignOff, WhoRanTheStepsIsNotIndependent) {
  write_phase(kMount, "approval: {by: platform, independent: true}");
  run("p1", "ana");
  EXPECT_THAT(approve_as("ana"), HasSubstr("needs an independent approval"));
  EXPECT_EQ(approve_as("ben"), "");
  EXPECT_THAT(run("p1", "ana"), IsEmpty());
}

TEST_F(SignOff, AnApprovalIsOfOneDigest) {
  write_phase(kMount, "approval: {by: platform}");
  run("p1");
  const std::string reviewed = judge_gate(situation(), phase("p1")).digest;
  EXPECT_EQ(approve_as("ana", reviewed.substr(0, 12)), "");
  decide("ben", [&](const Authority& by) { exclude(by, phase("p1"), {"h3"}); });
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::awaits_approval));
  EXPECT_THAT(approve_as("ana", reviewed), HasSubstr("not what you reviewed"));
}

TEST_F(SignOff, ARejectionHoldsTheGateUntilThatPersonApproves) {
  write_phase(kMount, "approval: {by: platform}");
  run("p1");
  decide("ben", [&](const Authority& by) { reject(by, phase("p1")); });
  EXPECT_EQ(approve_as("ana"), "");
  const std::vector<Obstacle> held = run("p1");
  ASSERT_THAT(causes_of(held), ElementsAre(Cause::rejected));
  EXPECT_EQ(command_line(held[0].next.at(0)), "migrate approve p1 --as ben --reason WHY");
  EXPECT_EQ(approve_as("ben"), "");
  EXPECT_THAT(run("p1"), IsEmpty());
}

TEST_F(SignOff, AnAttestationOutlivesTheFirstRunOfAChangeButNotItsRepeat) {
  write_phase(kMount, "criteria: [{id: power, attest: Power is on, by: facility}]");
  EXPECT_THAT(attest_as("ana", "power"), HasSubstr("may not attest"));
  EXPECT_EQ(attest_as("dee", "power"), "");
  EXPECT_THAT(run("p1"), IsEmpty());
  redo_mount();
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::awaits_attestation));
}

TEST_F(SignOff, AnIrreversibleStepNeedsAnApprovalEachTime) {
  write_phase(std::string(kMount) + ", irreversible: true", "criteria: [{id: ran, value: mount.exit_code, equals: 0}]");
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::awaits_approval));
  EXPECT_THAT(commands_run, IsEmpty());
  EXPECT_EQ(approve_as("ana", "", "mount"), "");
  EXPECT_THAT(run("p1"), IsEmpty());
  redo_mount();
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::awaits_approval));
  EXPECT_THAT(commands_run, IsEmpty());
}

}  // namespace
}  // namespace migrate::engine
