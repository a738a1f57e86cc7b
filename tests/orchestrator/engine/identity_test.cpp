#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "orchestrator/engine/decisions/amend.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/decisions/sign_off.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/plan/kept_changes.hpp"
#include "tests/orchestrator/engine/migration_in_memory.hpp"

// Rule 10.
namespace migrate::engine {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class EditedMigration : public testing::Test, public MigrationInMemory {
 protected:
  void write(std::string yaml) {
    yaml_ = std::move(yaml);
    write_runbook(yaml_, inventory_);
  }

  // In the runbook and the inventory alike.
  void edit(const std::string& before, const std::string& after) {
    int count = 0;
    for (std::string* text : {&yaml_, &inventory_}) {
      for (auto at = text->find(before); at != std::string::npos; at = text->find(before, at + after.size())) {
        text->replace(at, before.size(), after);
        ++count;
      }
    }
    ASSERT_GT(count, 0) << before;
  }

  void swap(const std::string& one, const std::string& other) {
    edit(one, "\1");
    edit(other, one);
    edit("\1", other);
  }

  void save() { write_runbook(yaml_, inventory_); }

  std::vector<Obstacle> save_and_amend(const Identities& identities = {}, const std::string& login = "ana") {
    save();
    return decide(login, [&](const Authority& by) { amend(by, identities); });
  }

  Verdict verdict_in(const std::string& id) const { return judge_gate(situation(), phase(id)).criteria.at(0).verdict; }

  void reject_as_ben(const std::string& id) {
    ASSERT_THAT(decide("ben", [&](const Authority& by) { reject(by, phase(id)); }), IsEmpty());
  }

  std::string yaml_;
  std::string inventory_ = "[gpu]\nh1 ansible_host=10.0.0.1\nh2 ansible_host=10.0.0.2\n";
};

constexpr const char* kTwoPhases = R"(
phases:
- id: p1
  owner: platform
  steps:
  - {id: look, hosts: gpu, effect: read, run: look}
  - {id: mount, hosts: gpu, run: mount, undo: umount}
  gate: {criteria: [{id: high, value: look.stdout, at_least: 50}]}
- id: p2
  owner: platform
  steps: [{id: later, hosts: gpu, run: later}]
  gate: {approval: {by: platform, independent: true}}
)";

class AfterAPhase : public EditedMigration {
 protected:
  AfterAPhase() {
    write(kTwoPhases);
    run("p1");
  }
};

TEST_F(AfterAPhase, ARenamedPhaseMeasuresAnEditedReadAgainAndKeepsItsChange) {
  edit("id: p1", "id: prep");
  edit("run: look", "run: stare");
  EXPECT_THAT(save_and_amend(), IsEmpty());
  EXPECT_THAT(run("prep"), IsEmpty());
  EXPECT_THAT(commands_run, ElementsAre("stare on h1", "stare on h2"));
  EXPECT_THAT(roll_back("prep"), IsEmpty());
  EXPECT_THAT(commands_run, ElementsAre("umount on h1", "umount on h2"));
}

TEST_F(AfterAPhase, PhasesThatSwapIdsKeepTheirOwnRecords) {
  swap("id: p1", "id: p2");
  EXPECT_THAT(save_and_amend(), IsEmpty());
  EXPECT_FALSE(state().phase("p1").begun());
  EXPECT_THAT(run("p2"), IsEmpty());
  EXPECT_THAT(commands_run, IsEmpty());
}

TEST_F(AfterAPhase, ARejectionFollowsItsPhaseThoughThatHasNotBegun) {
  reject_as_ben("p2");
  edit("id: p2", "id: cutover");
  EXPECT_THAT(save_and_amend(), IsEmpty());
  EXPECT_THAT(causes_of(run("cutover")), Contains(Cause::rejected));
}

TEST_F(AfterAPhase, ARejectionIsNotShedByRenamingEverything) {
  reject_as_ben("p2");
  edit("id: p2", "id: cutover");
  edit("later", "sooner");
  EXPECT_THAT(text_of(save_and_amend()), HasSubstr("ben has rejected p2"));
  EXPECT_THAT(save_and_amend({{{"p2", "cutover"}}}), IsEmpty());
  EXPECT_THAT(causes_of(run("cutover")), Contains(Cause::rejected));
}

TEST_F(AfterAPhase, WhoRanAStepCannotApproveItUnderOtherIds) {
  run("p2", "ben");
  edit("id: p2", "id: cutover");
  edit("id: later", "id: sooner");
  EXPECT_THAT(save_and_amend({{{"later", "sooner"}}}), IsEmpty());
  EXPECT_THAT(text_of(decide("ben", [&](const Authority& by) { approve(by, phase("cutover"), nullptr, ""); })),
              HasSubstr("needs an independent approval"));
}

TEST_F(AfterAPhase, AStepThatTakesARemovedOnesIdRuns) {
  edit("  - {id: mount, hosts: gpu, run: mount, undo: umount}\n", "");
  save_and_amend();
  run("p1");
  edit("id: later", "id: mount");
  save();
  EXPECT_FALSE(StepView(situation(), plan().step("mount")).complete());
  run("p2");
  EXPECT_THAT(commands_run, ElementsAre("later on h1", "later on h2"));
  EXPECT_THAT(text_of(roll_back("p1")), HasSubstr("step mount.removed has no undo"));
}

TEST_F(AfterAPhase, AChangeThatComesBackAfterItsRemovalDoesNotRunAgain) {
  const std::string whole = yaml_;
  edit("  - {id: mount, hosts: gpu, run: mount, undo: umount}\n", "");
  save_and_amend();
  yaml_ = whole;
  edit("id: mount", "id: attach");
  EXPECT_THAT(causes_of(save_and_amend()), ElementsAre(Cause::looks_renamed));
  yaml_ = whole;
  save_and_amend();
  EXPECT_THAT(run("p1"), IsEmpty());
  EXPECT_THAT(commands_run, IsEmpty());
}

TEST_F(AfterAPhase, StepsThatSwapIdsNeitherLendNorRepeat) {
  swap("id: mount", "id: later");
  save();
  EXPECT_THAT(causes_of(roll_back("p1")), ElementsAre(Cause::amendment_due));
  EXPECT_THAT(text_of(save_and_amend()), HasSubstr("--rename mount=later"));
  EXPECT_THAT(save_and_amend({{{"mount", "later"}}}), IsEmpty());
  run("p1");
  EXPECT_THAT(commands_run, IsEmpty());
  run("p2");
  EXPECT_THAT(commands_run, ElementsAre("later on h1", "later on h2"));
}

TEST_F(AfterAPhase, AKeptChangeIsNamedUntilItIsRedoneOrTheEditIsTakenBack) {
  edit("run: mount", "run: mount -a");
  save_and_amend();
  ASSERT_EQ(kept_changes(situation()).size(), 1U);
  EXPECT_THAT(text_of({notice_of(kept_changes(situation())[0])}), HasSubstr("migrate redo mount"));
  decide("ana", [&](const Authority& by) { redo(by, plan().step("mount"), Names{"h1"}); });
  run("p1");
  EXPECT_THAT(kept_changes(situation()).at(0).hosts, ElementsAre("h2"));
  edit("run: mount -a", "run: mount");
  save_and_amend();
  EXPECT_THAT(kept_changes(situation()).at(0).hosts, ElementsAre("h1"));
}

TEST_F(AfterAPhase, AChangeThatBecomesAReadIsMeasured) {
  edit("run: mount, undo: umount", "run: findmnt, effect: read");
  save_and_amend();
  run("p1");
  EXPECT_THAT(commands_run, ElementsAre("findmnt on h1", "findmnt on h2"));
  edit("findmnt", "df");
  save_and_amend();
  run("p1");
  EXPECT_THAT(commands_run, ElementsAre("df on h1", "df on h2"));
}

TEST_F(AfterAPhase, ANewExpectationJudgesWhatAChangePrinted) {
  edit("undo: umount", "expect: [{value: stdout, equals: 100}]");
  save_and_amend();
  EXPECT_THAT(run("p1"), IsEmpty());
  edit("equals: 100", "equals: 8");
  save_and_amend();
  EXPECT_THAT(text_of(run("p1")), HasSubstr("expects stdout equals 8: it is 100"));
  EXPECT_THAT(commands_run, IsEmpty());
}

TEST_F(AfterAPhase, ARenamedHostKeepsItsChangeAndGetsItsUndo) {
  edit("h1 ", "first ");
  EXPECT_THAT(save_and_amend(), IsEmpty());
  EXPECT_THAT(run("p1"), IsEmpty());
  EXPECT_THAT(commands_run, IsEmpty());
  roll_back("p1");
  EXPECT_THAT(commands_run, testing::UnorderedElementsAre("umount on first", "umount on h2"));
}

TEST_F(AfterAPhase, AHostThatLeavesAndComesBackUnderAnotherNameKeepsItsChange) {
  edit("h1 ansible_host=10.0.0.1\n", "");
  save_and_amend();
  inventory_ += "first ansible_host=10.0.0.1\n";
  save_and_amend();
  EXPECT_THAT(run("p1"), IsEmpty());
  EXPECT_THAT(commands_run, IsEmpty());
}

TEST_F(AfterAPhase, AReaddressedHostIsMeasuredAgainAndItsChangeIsInDoubt) {
  edit("10.0.0.1", "10.9.0.1");
  save();
  EXPECT_THAT(causes_of(roll_back("p1")), ElementsAre(Cause::amendment_due));
  EXPECT_THAT(save_and_amend(), IsEmpty());
  EXPECT_THAT(text_of(run("p1")), HasSubstr("migrate amend --same-machines h1"));
  EXPECT_THAT(commands_run, ElementsAre("look on h1"));
  EXPECT_THAT(text_of(roll_back("p1")), HasSubstr("step mount was not undone on h1.former"));
  EXPECT_THAT(commands_run, ElementsAre("umount on h2"));
  EXPECT_THAT(causes_of(run("p1")), Contains(Cause::outcome_unknown));
  EXPECT_THAT(commands_run, testing::Not(Contains("mount on h1")));
}

TEST_F(AfterAPhase, AnOwnerSaysThatItIsTheSameMachineAtOnceOrLater) {
  edit("10.0.0.", "10.9.0.");
  EXPECT_THAT(save_and_amend({.same_machines = {"h1"}}), IsEmpty());
  EXPECT_THAT(text_of(run("p1")), HasSubstr("mount on h2 is unknown"));
  EXPECT_THAT(save_and_amend({.same_machines = {"h2"}}), IsEmpty());
  EXPECT_THAT(run("p1"), IsEmpty());
  EXPECT_THAT(roll_back("p1"), IsEmpty());
  EXPECT_THAT(commands_run, ElementsAre("umount on h1", "umount on h2"));
}

TEST_F(AfterAPhase, PuttingAnAddressBackEndsTheDoubt) {
  edit("10.0.0.1", "10.9.0.1");
  save_and_amend();
  edit("10.9.0.1", "10.0.0.1");
  save_and_amend();
  EXPECT_THAT(run("p1"), IsEmpty());
  EXPECT_THAT(commands_run, ElementsAre("look on h1"));
}

TEST_F(EditedMigration, AnExclusionStaysWithItsMachine) {
  write(kTwoPhases);
  decide("ana", [&](const Authority& by) { exclude(by, phase("p1"), {"h1"}); });
  swap("10.0.0.1", "10.0.0.2");
  save_and_amend();
  run("p1");
  EXPECT_THAT(commands_run, ElementsAre("look on h1", "mount on h1"));
}

TEST_F(EditedMigration, AHostThatGainsADomainIsAskedAbout) {
  inventory_ = "[gpu]\nh1\n";
  write(kTwoPhases);
  run("p1");
  edit("h1", "h1.colo.example");
  output["h1.colo.example"] = "100";
  save_and_amend();
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::outcome_unknown));
  save_and_amend({.same_machines = {"h1.colo.example"}});
  EXPECT_THAT(run("p1"), IsEmpty());
  EXPECT_THAT(commands_run, IsEmpty());
}

TEST_F(EditedMigration, AHostWhoseNewNameTellsNothingIsKnownByItsBootId) {
  inventory_ = "[gpu]\nh1\nh2\n";
  boot_ids = {{"h1", "one"}, {"h2", "two"}, {"alias", "one"}, {"spare", "three"}};
  output["alias"] = output["spare"] = "100";
  write(kTwoPhases);
  run("p1");
  inventory_ = "[gpu]\nalias\nspare\n";
  save_and_amend();
  EXPECT_THAT(text_of(run("p1")), HasSubstr("migrate amend --rename h1=alias"));
  EXPECT_THAT(commands_run, ElementsAre("look on alias", "look on spare", "mount on spare"));
  EXPECT_THAT(save_and_amend({{{"h1", "alias"}}}), IsEmpty());
  EXPECT_THAT(run("p1"), IsEmpty());
  EXPECT_THAT(commands_run, IsEmpty());
}

TEST_F(AfterAPhase, ArgumentsForSshThatLeadElsewhereAreANewAddress) {
  edit("10.0.0.1", "10.0.0.1 ansible_ssh_common_args='-o Compression=yes'");
  save_and_amend();
  EXPECT_THAT(run("p1"), IsEmpty());
  edit("Compression=yes", "HostName=10.9.0.1");
  save_and_amend();
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::outcome_unknown));
}

TEST_F(AfterAPhase, AnsiblesSshArgsCountOnlyWhereTheyLeadElsewhere) {
  edit("10.0.0.1", "10.0.0.1 ansible_ssh_args='-o ControlPersist=60s'");
  save_and_amend();
  EXPECT_THAT(run("p1"), IsEmpty());
  edit("-o ControlPersist=60s", "-J elsewhere");
  save_and_amend();
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::outcome_unknown));
}

TEST_F(AfterAPhase, AStepThatIsSplitByHostsIsRefused) {
  edit("{id: mount, hosts: gpu, run: mount, undo: umount}",
       "{id: mount, hosts: h1, run: mount, undo: umount}\n  - {id: rest, hosts: h2, run: mount}");
  EXPECT_THAT(text_of(save_and_amend()), HasSubstr("step rest takes h2 from mount"));
}

TEST_F(AfterAPhase, AnUndoIsMendedFreelyButNotReplacedWithItsStep) {
  edit("run: mount, undo: umount", "run: format, undo: wipe");
  save();
  EXPECT_THAT(text_of(roll_back("p1")), HasSubstr("may be for another change"));
  edit("run: format", "run: mount");
  save();
  EXPECT_THAT(roll_back("p1"), IsEmpty());
}

TEST_F(AfterAPhase, AnIrreversibleStepThatIsRemovedStillBarsARollback) {
  edit("undo: umount", "irreversible: true");
  save_and_amend();
  edit("  - {id: mount, hosts: gpu, run: mount, irreversible: true}\n", "");
  save_and_amend();
  EXPECT_THAT(text_of(roll_back("p1")), HasSubstr("step mount is irreversible"));
}

TEST_F(AfterAPhase, AnAmendmentShowsTheRejectionThatItEnds) {
  reject_as_ben("p2");
  yaml_.insert(0, "owners: {platform: {people: [ana]}, facility: {people: [dee]}}");
  save();
  EXPECT_THAT(describe(review_edits(situation()).changes()), Contains(HasSubstr("rejection of p2 by ben")));
}

TEST_F(EditedMigration, AForEachThatComesGoesOrChangesShapeRepeatsNothing) {
  write(
      "phases: [{id: p1, owner: platform, gate: {approval: {by: platform}},\n"
      "          steps: [{id: copy, hosts: h1, run: copy, undo: remove, env: {DIR: /data}}]}]");
  run("p1");
  const auto run_after = [&](const std::string& before, const std::string& after) {
    edit(before, after);
    EXPECT_THAT(save_and_amend(), IsEmpty());
    run("p1");
    return commands_run;
  };
  EXPECT_THAT(run_after("{DIR: /data}", "{DIR: '/${{ item }}'}, for_each: [data, home]"),
              ElementsAre("copy /home on h1"));
  EXPECT_THAT(run_after("item }}'}, for_each: [data, home]", "item.dir }}'}, for_each: [{dir: data}, {dir: home}]"),
              IsEmpty());
  EXPECT_THAT(run_after("'/${{ item.dir }}'}, for_each: [{dir: data}, {dir: home}]", "/data}"), IsEmpty());
  roll_back("p1");
  EXPECT_THAT(commands_run, testing::UnorderedElementsAre("remove /data on h1", "remove /home on h1"));
}

class AWaiver : public EditedMigration {
 protected:
  AWaiver() {
    output["h1"] = "10";
    write(std::string("owners: {platform: {people: [ana, ben]}}") + kTwoPhases);
    run("p1");
    decide("ben", [&](const Authority& by) { waive(by, phase("p1"), "high", std::nullopt); });
    EXPECT_EQ(verdict_in("p1"), Verdict::waived);
  }

  Verdict verdict_after(const std::string& before, const std::string& after) {
    edit(before, after);
    EXPECT_THAT(save_and_amend(), IsEmpty());
    run("p1");
    return verdict_in("p1");
  }
};

TEST_F(AWaiver, LapsesWithItsOwner) { EXPECT_EQ(verdict_after("[ana, ben]", "[ana]"), Verdict::fail); }
TEST_F(AWaiver, LapsesWithTheStepsText) { EXPECT_EQ(verdict_after("run: look", "run: stare"), Verdict::fail); }
TEST_F(AWaiver, LapsesWithTheMachine) { EXPECT_EQ(verdict_after("10.0.0.1", "10.9.0.1"), Verdict::fail); }
TEST_F(AWaiver, FollowsARenamedHost) { EXPECT_EQ(verdict_after("h1 ", "first "), Verdict::waived); }

TEST_F(EditedMigration, AnEditedManualStepIsAttestedAgain) {
  write(
      "phases: [{id: p1, owner: platform, steps: [{id: cable, manual: Plug in rack A}], gate: {approval: {by: "
      "facility}}}]");
  decide("ana", [&](const Authority& by) { attest(by, phase("p1"), "cable"); });
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::awaits_approval));
  edit("rack A", "rack B");
  save_and_amend();
  EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::awaits_attestation));
}

TEST_F(EditedMigration, AnEditedCaptureDoesNotKeepWhatTheOldOneTook) {
  write(R"(phases: [{id: p1, owner: platform, steps: [{id: grow, hosts: gpu, run: grow, capture: {size: '(1)00'}}],
                     gate: {criteria: [{id: sized, value: grow.size, equals: 1}]}}])");
  EXPECT_THAT(run("p1"), IsEmpty());
  edit("(1)00", "1(00)");
  save_and_amend();
  EXPECT_EQ(verdict_in("p1"), Verdict::missing);
}

class Jobs : public EditedMigration {
 protected:
  Jobs() {
    write(R"(
vars:
  jobs: [{name: train, user: ana, dir: /a, note: x}, {name: train, user: ben, dir: /b}, {name: eval, dir: /c}]
phases:
- id: p1
  owner: platform
  steps:
  - {id: find, hosts: h1, effect: read, for_each: '${{ vars.jobs }}', env: {DIR: '${{ item.dir }}'}, run: find}
  - {id: hold, hosts: h1, for_each: '${{ vars.jobs }}', env: {DIR: '${{ item.dir }}'}, run: hold, undo: release}
  gate: {criteria: [{id: found, value: find.stdout, equals: 100}]}
)");
    run("p1");
  }

  Names run_after(const std::string& before, const std::string& after) {
    edit(before, after);
    EXPECT_THAT(save_and_amend(), IsEmpty());
    EXPECT_THAT(run("p1"), IsEmpty());
    return commands_run;
  }
};

TEST_F(Jobs, AnEditThatNoStepReadsRunsNothing) {
  EXPECT_THAT(run_after("note: x", "note: y"), IsEmpty());
  EXPECT_THAT(kept_changes(situation()), IsEmpty());
}

TEST_F(Jobs, AnEditMeasuresOnlyItsOwnItemAgainThoughItSharesItsName) {
  EXPECT_THAT(run_after("/b", "/d"), ElementsAre("find /d on h1"));
  EXPECT_THAT(kept_changes(situation()).at(0).items, ElementsAre(HasSubstr("ben")));
  roll_back("p1");
  EXPECT_THAT(commands_run, ElementsAre("release /c on h1", "release /b on h1", "release /a on h1"));
}

TEST_F(Jobs, ANewNamesakeIsTheOnlyOneToRun) {
  EXPECT_THAT(run_after("dir: /c}", "dir: /c}, {name: eval, dir: /e}"), ElementsAre("find /e on h1", "hold /e on h1"));
}

TEST_F(Jobs, ARenamedItemDoesNotRunAgain) { EXPECT_THAT(run_after("name: eval", "name: test"), IsEmpty()); }

TEST_F(Jobs, AnItemThatTakesARemovedOnesNameRuns) {
  run_after(", {name: eval, dir: /c}]", "]");
  EXPECT_THAT(run_after("dir: /b}", "dir: /b}, {name: eval, dir: /e}"), ElementsAre("find /e on h1", "hold /e on h1"));
}

}  // namespace
}  // namespace migrate::engine
