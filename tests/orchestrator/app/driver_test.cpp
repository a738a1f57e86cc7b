// The application layer, used as a second front end would use it.
#include "orchestrator/app/driver.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/assert.hpp"
#include "base/files.hpp"
#include "orchestrator/app/decide.hpp"
#include "orchestrator/app/diagnostic_log.hpp"
#include "orchestrator/app/failures.hpp"
#include "orchestrator/app/json_views.hpp"
#include "orchestrator/app/log_integrity.hpp"
#include "orchestrator/engine/decisions/sign_off.hpp"
#include "tests/support/folder.hpp"

namespace migrate::app {
namespace {

using engine::RunMode;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

class App : public testing::Test, public RunObserver {
 protected:
  App() {
    start_diagnostic_log(nullptr);
    write_file(path("hosts.ini"), fmt::format("n1 ansible_connection=local migrate_spool={}\n", path("spool")));
    write_file(path("migration.yaml"), fmt::format(R"(
version: 1
name: test
inventory: hosts.ini
people: {{me: {{login: '{}'}}}}
owners: {{platform: {{people: [me]}}}}
phases:
- id: p1
  owner: platform
  steps: [{{id: mark, hosts: n1, env: {{FILE: '{}'}}, run: 'touch "$FILE"', undo: 'rm "$FILE"'}}]
  gate: {{approval: {{by: platform}}}}
)",
                                                   os_login(), path("marked")));
  }

  std::string path(const std::string& name) const { return folder_.path() + "/" + name; }
  MigrationFolder folder() const { return {folder_.path()}; }
  Workspace open() const {
    return {folder(), Workspace::Access::run, [](std::string_view warning) { ADD_FAILURE() << warning; }};
  }
  void on_event(const engine::Event& event) override { seen.emplace_back(type_of(event.payload)); }

  Names seen;

 private:
  test::Folder folder_{{}};
};

TEST_F(App, RunsAndDecidesWithoutPrinting) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  Workspace workspace = open();
  const engine::PhasePlan& phase = workspace.phase("p1");
  const Exit first = gravest(drive(workspace, {RunMode::run, "p1"}, *this).outcome);
  decide(workspace, {.reason = "looks right"}, "approve", "p1",
         [&](const engine::Authority& by) { approve(by, phase, nullptr, ""); });
  const Exit second = gravest(drive(workspace, {RunMode::run, "p1"}, *this).outcome);
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");

  EXPECT_EQ(first, Exit::waiting);
  EXPECT_EQ(second, Exit::ok);
  EXPECT_THAT(seen, Contains("gate.passed"));
  EXPECT_EQ(gate_json(phase, review_gate(workspace, phase))["state"].text(), "passed");
  EXPECT_THAT(read_file(path(".migrate/migrate.log")), HasSubstr("log: committed events"));
}

TEST_F(App, ABrokenInvariantRecordsNothingAndSendsNothing) {
  engine::Seq before = 0;
  try {
    Workspace workspace = open();
    drive(workspace, {RunMode::run, "p1"}, *this);
    before = workspace.state().seq;
    drive(workspace, {RunMode::rollback, "p1"}, *this);  // nobody has decided on a rollback
    FAIL() << "it went on";
  } catch (const BrokenInvariant& broken) {
    EXPECT_THAT(obstacles_of(broken).at(0).message, HasSubstr("the audit log is safe"));
  }
  const Verification log = verify_log(folder(), "");
  EXPECT_THAT(log.faults, IsEmpty());
  EXPECT_EQ(log.head.seq, before);
  EXPECT_TRUE(path_exists(path("marked")));
}

}  // namespace
}  // namespace migrate::app
