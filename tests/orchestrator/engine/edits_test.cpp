#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "orchestrator/engine/decisions/amend.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/decisions/sign_off.hpp"
#include "tests/orchestrator/engine/migration_in_memory.hpp"

namespace migrate::engine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// After a first run, the read and the change have succeeded, and the rest wait behind the manual step.
constexpr const char* kRunbook = R"(
owners: {platform: {people: [ana, ben]}, facility: {people: [dee]}, storage: {}}
phases:
- id: p1
  title: First
  owner: platform
  steps:
  - {id: kernel, hosts: 'h[1-2]', effect: read, run: uname}
  - {id: mount, hosts: gpu, run: mount}
  - {id: cable, manual: Plug it in, by: facility}
  - {id: wipe, hosts: gpu, run: wipe, irreversible: yes}
  gate: {approval: {by: platform}}
- id: p2
  owner: platform
  steps: [{id: later, hosts: gpu, run: later}]
  gate: {approval: {by: facility}}
)";

class Edits : public testing::Test, public MigrationInMemory {
 protected:
  Edits() {
    write_runbook(kRunbook);
    run("p1");
  }

  void edit(const std::string& before, const std::string& after) {
    std::string yaml = kRunbook;
    write_runbook(yaml.replace(yaml.find(before), before.size(), after));
  }

  std::vector<Obstacle> amend_as(const std::string& login, const Texts& renames = {}) {
    return decide(login, [&](const Authority& by) { amend(by, {renames}); });
  }
};

TEST_F(Edits, EachIsFreeOrNeedsAnAmendment) {
  struct Row {
    const char* before;
    const char* after;
    bool needs_amend;
    Names reset;
  };
  const std::vector<Row> table{
      {"title: First", "title: Other", false},
      {"run: later", "run: sooner", false},
      {"storage: {}", "storage: {people: [cy]}", false},
      {"run: wipe", "run: wipe -f", false, {"wipe"}},
      {"  - {id: cable", "  - {id: new, hosts: gpu, run: new}\n  - {id: cable", false},
      {"run: uname", "run: uname -r", true, {"kernel"}},
      {"run: mount", "run: mount -a", true, {"mount"}},
      {"hosts: 'h[1-2]'", "hosts: gpu", true},
      {", irreversible: yes", "", true, {"wipe"}},
      {"  - {id: cable, manual: Plug it in, by: facility}\n", "", true, {"cable"}},
      {"approval: {by: platform}", "approval: {by: facility}", true},
      {"people: [ana, ben]", "people: [ana, cy]", true},
      {"- id: p1", "- id: first", true},
  };
  for (const Row& row : table) {
    edit(row.before, row.after);
    const Review review = review_edits(situation());
    EXPECT_EQ(review.needs_amend(), row.needs_amend) << row.before << " -> " << row.after;
    EXPECT_EQ(review.phases.empty() ? Names{} : review.phases.front().reset, row.reset) << row.before;
  }
}

TEST_F(Edits, AnAmendmentRepeatsAReadAndKeepsAChange) {
  for (const auto& [before, after, expected] :
       {std::tuple("run: mount", "run: mount -a", Names{}), {"run: uname", "run: id", Names{"id on h1", "id on h2"}}}) {
    edit(before, after);
    EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::amendment_due));
    EXPECT_THAT(amend_as("ana"), IsEmpty());
    EXPECT_THAT(causes_of(run("p1")), ElementsAre(Cause::awaits_attestation));
    EXPECT_EQ(commands_run, expected);
  }
}

TEST_F(Edits, ANewIdDoesNotRepeatAChange) {
  edit("id: mount", "id: attach");
  const std::vector<Obstacle> refusal = amend_as("ana");
  ASSERT_THAT(causes_of(refusal), ElementsAre(Cause::looks_renamed));
  EXPECT_EQ(command_line(refusal[0].next.at(0)), "migrate amend --rename mount=attach --reason WHY");
  EXPECT_THAT(amend_as("ana", {{"mount", "attach"}}), IsEmpty());
  run("p1");
  EXPECT_THAT(commands_run, IsEmpty());
}

TEST_F(Edits, NobodyAmendsThemselvesIntoAnOwner) {
  edit("people: [ana, ben]", "people: [cy]");
  EXPECT_THAT(text_of(amend_as("cy")), HasSubstr("takes an owner on record"));
}

TEST_F(Edits, ANewcomerHasNoPowerOverWhatWasOnRecord) {
  edit("storage: {}", "storage: {people: [cy]}");
  run("p1");
  edit("[ana, ben]}, facility: {people: [dee]}, storage: {}",
       "[cy]}, facility: {people: [dee]}, storage: {people: [cy]}");
  EXPECT_THAT(text_of(amend_as("cy")), HasSubstr("became an owner after this was put on record"));
}

TEST_F(Edits, TakingIrreversibleOutOfTheFileAllowsNoRollback) {
  decide("dee", [&](const Authority& by) { attest(by, phase("p1"), "cable"); });
  decide("ana", [&](const Authority& by) { approve(by, phase("p1"), &plan().step("wipe"), ""); });
  run("p1");
  edit(", irreversible: yes", "");
  EXPECT_THAT(text_of(decide("ana", [&](const Authority& by) { begin_rollback(by, phase("p1")); })),
              HasSubstr("step wipe is irreversible"));
}

}  // namespace
}  // namespace migrate::engine
