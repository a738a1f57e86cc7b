// Turns that few seeds take, set up by hand since no seed keeps its meaning.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/run/engine.hpp"
#include "tests/simulation/book.hpp"

namespace migrate::simulation {
namespace {

using engine::HostState;
using engine::Resolution;
using engine::RunMode;
using How = remote::Finished::How;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Names kHosts{"h1", "h2", "h3"};

// One phase, whose hosts answer at once.
class RareTurn : public testing::Test {
 protected:
  explicit RareTurn(const std::vector<StepSpec>& steps)
      : plan_(load_plan({kHosts, {{.id = "p1", .steps = steps, .criteria = {{.id = "c1"}}}}})) {
    recorder_.record({"", "", engine::MigrationOpened{"simulated", "id"}});
  }

  std::vector<Obstacle> run(RunMode mode, bool retry_failed = false) {
    started.clear();
    if (mode == RunMode::rollback) begin_rollback(authority(), phase());
    engine::Engine engine(*plan_, recorder_, {mode, "p1", retry_failed, {}, {.token = std::to_string(state_.seq)}});
    for (engine.start(); !engine.finished();) {
      std::vector<remote::Notice> news;
      for (const remote::Request& request : engine.take_requests()) {
        news.push_back(std::visit([this](const auto& asked) { return answer(asked); }, request));
      }
      if (news.empty()) recorder_.set_time(engine.wake_at().value());
      engine.advance(std::move(news));
    }
    return engine.outcome();
  }

  engine::Authority authority() { return {*plan_, recorder_, ana_}; }
  const engine::PhasePlan& phase() const { return plan_->phases().front(); }
  const engine::StepPlan& step(const std::string& id) const { return plan_->step(id); }
  std::vector<HostState> states() const {
    const engine::StepView view({*plan_, state_, {}}, phase().steps.back());
    return {view.state_of("h1"), view.state_of("h2"), view.state_of("h3")};
  }

  Names out_of_reach;   // "undo h1": the link is lost while that command runs
  Names never_arrived;  // attaching finds that it did not start
  Names failing;
  bool reads_nothing = false;
  Names started;  // "undo h1 of h1", with the step's input, for each change that the last run started

 private:
  static remote::Notice answer(const remote::Connect& connect) {
    return remote::Connected{connect.host, {"spool", "boot"}};
  }
  static remote::Notice answer(const remote::Withhold& held) { return remote::Finished{held.claim, How::not_started}; }
  static remote::Notice answer(const remote::Stop& stop) { return remote::Finished{stop.claim, How::stopped}; }
  remote::Notice answer(const remote::Launch& launch) {
    const std::string& host = launch.claim.host;
    const std::map env(launch.env.begin(), launch.env.end());
    const std::string what = launch.script + (env.contains("ITEM") ? ":" + env.at("ITEM") : "") + " " + host;
    const bool fresh = launch.mode == remote::Launch::Mode::fresh;
    if (!fresh && has(never_arrived, host)) return remote::Finished{launch.claim, How::not_started};
    if (launch.claim.exclusive && fresh) {
      started.push_back(what + " of " + env.at("INPUT"));
    }
    if (launch.report_start) return remote::Started{launch.claim};
    if (has(out_of_reach, what))
      return remote::Finished{.claim = launch.claim, .how = How::out_of_reach, .reason = "no route"};
    return remote::Finished{
        .claim = launch.claim, .exit_code = has(failing, what) ? 1 : 0, .out = reads_nothing ? "" : host};
  }

  std::shared_ptr<const engine::Plan> plan_;
  engine::State state_;
  engine::Recorder recorder_{state_, "ops", {}};
  engine::Caller ana_{.login = "ana", .reason = "why"};
};

const StepSpec kRead{.job = "read", .id = "read", .effect = Effect::read, .hosts = kHosts};

// A kind that changes all the hosts in one attempt, and takes each host's reading.
class JointAttempt : public RareTurn {
 protected:
  JointAttempt()
      : RareTurn(
            {kRead, {.job = "drain", .id = "drain", .action = Action::drain_all, .hosts = kHosts, .source = "read"}}) {}
};

TEST_F(JointAttempt, ResolvingOneHostKeepsTheOutcomesOfTheOthers) {
  out_of_reach = {"verify h2"};
  EXPECT_EQ(gravest(run(RunMode::run)), Exit::unknown);
  resolve(authority(), step("drain"), {"h2"}, Resolution::failed);
  run(RunMode::run);
  EXPECT_THAT(started, IsEmpty());
  EXPECT_THAT(states(), ElementsAre(HostState::ok, HostState::failed, HostState::ok));

  out_of_reach.clear();
  run(RunMode::run, true);
  EXPECT_THAT(started, ElementsAre("apply h2 of h2"));
}

TEST_F(JointAttempt, AnUndoThatEndedIsNotRepeatedForAnotherHostsSake) {
  run(RunMode::run);
  out_of_reach = {"undo h2"};
  const std::vector<Obstacle> left = run(RunMode::rollback);
  ASSERT_EQ(left.size(), 1);
  EXPECT_THAT(left[0].message, HasSubstr("unknown: contact with h2 was lost: no route"));
  ASSERT_EQ(left[0].next.size(), 1);
  EXPECT_EQ(command_line(left[0].next[0]), "migrate rollback p1 --reason WHY");

  resolve(authority(), step("drain"), {"h2"}, Resolution::retry);
  EXPECT_THAT(run(RunMode::rollback, true), IsEmpty());
  EXPECT_THAT(started, IsEmpty());
  EXPECT_THAT(states(), ElementsAre(HostState::undone, HostState::pending, HostState::undone));
}

TEST_F(JointAttempt, AnUndoSeesWhatEachHostSawThoughItsSourceHasChanged) {
  run(RunMode::run);
  redo(authority(), step("read"), std::nullopt);
  reads_nothing = true;
  run(RunMode::run);
  EXPECT_THAT(run(RunMode::rollback), IsEmpty());
  EXPECT_THAT(started, ElementsAre("undo h1 of h1", "undo h2 of h2", "undo h3 of h3"));
}

StepSpec for_two_items(Action action) {
  return {.job = "hold",
          .id = "hold",
          .action = action,
          .hosts = {"h1"},
          .items = {"a", "b"},
          .source = "read",
          .undo = true};
}

class ItemsOfAKind : public RareTurn {
 protected:
  ItemsOfAKind() : RareTurn({kRead, for_two_items(Action::drain_each)}) {}
};

TEST_F(ItemsOfAKind, AreUndoneThoughAnotherOnesUndoFailed) {
  run(RunMode::run);
  failing = {"undo:b h1"};
  const std::vector<Obstacle> left = run(RunMode::rollback);
  EXPECT_THAT(started, ElementsAre("undo:b h1 of h1", "undo:a h1 of h1"));
  ASSERT_EQ(left.size(), 1);
  EXPECT_THAT(left[0].message, HasSubstr("failed for b"));

  failing.clear();
  EXPECT_THAT(run(RunMode::rollback, true), IsEmpty());
  EXPECT_THAT(started, ElementsAre("undo:b h1 of h1"));
}

TEST_F(ItemsOfAKind, AreEachNamedWhenTheirUndosFail) {
  run(RunMode::run);
  failing = {"undo:a h1", "undo:b h1"};
  const std::vector<Obstacle> left = run(RunMode::rollback);
  ASSERT_EQ(left.size(), 2);
  EXPECT_THAT(left[0].message, HasSubstr("failed for a"));
  EXPECT_THAT(left[1].message, HasSubstr("failed for b"));
}

class ItemsOfAScript : public RareTurn {
 protected:
  ItemsOfAScript() : RareTurn({kRead, for_two_items(Action::run)}) {}
};

TEST_F(ItemsOfAScript, WaitBehindAnUndoThatFailed) {
  run(RunMode::run);
  failing = {"undo:b h1"};
  EXPECT_EQ(gravest(run(RunMode::rollback)), Exit::failed);
  EXPECT_THAT(started, ElementsAre("undo:b h1 of h1"));
}

class FailureLimit : public RareTurn {
 protected:
  FailureLimit()
      : RareTurn({kRead, {.job = "mount", .id = "mount", .hosts = kHosts, .source = "read", .max_failures = 0}}) {}
};

TEST_F(FailureLimit, HoldsBackAHostWhoseOpenAttemptProvesNeverToHaveStarted) {
  failing = {"do mount v0 h1"};
  out_of_reach = {"do mount v0 h2"};
  run(RunMode::run);
  ASSERT_THAT(states(), ElementsAre(HostState::failed, HostState::unknown, HostState::ok));

  out_of_reach.clear();
  never_arrived = {"h2"};
  run(RunMode::run);
  EXPECT_THAT(started, IsEmpty());
  EXPECT_THAT(states(), ElementsAre(HostState::failed, HostState::unreachable, HostState::ok));
}

}  // namespace
}  // namespace migrate::simulation
