// The kinds' decisions, against scripted answers. tests/lab/test_stopping.py runs them against real Slurm.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/slurm/power_saving.hpp"
#include "tests/steps/jobs/scripted_slurm.hpp"
#include "tests/steps/support/fail_closed.hpp"

namespace migrate::steps::test {
namespace {

using namespace scripted;
using testing::HasSubstr;
using testing::Not;

const Trial kDrain = trial("slurm.drain", R"({"keep": [{"name": "llm"}], "wait": "5s", "restart_wait": "5s"})");

// The site as kDrain leaves it.
Site drained_site() {
  const auto made = changes(run(kDrain, states({""})));
  return {.partition = "down", .reservation = made.substr(made.find("migrate-"), 16)};
}

TEST(SlurmDrain, ClosesWhatIsOpenWithoutDrainingANodeAndReopensOnlyThat) {
  const Site site = drained_site();
  const auto closed = cluster(job(), site);
  const auto first = run(kDrain, {{"state", {cluster(job(), {.second_node = "inval|gpu:8|low"}), closed}}});
  EXPECT_EQ(first.errors(), "");
  EXPECT_EQ(changes(first), fmt::format("scontrol create reservation ReservationName={} Nodes=n[1-2] StartTime=now "
                                        "Duration=infinite Users=root Flags=MAINT,IGNORE_JOBS\n"
                                        "scontrol update PartitionName=train State=DOWN\n",
                                        site.reservation));
  const auto again = run(kDrain, {{"state", {closed}}});
  EXPECT_EQ(again.errors() + changes(again), "");
  EXPECT_EQ(changes(undo(kDrain, {again.results}, {{"state", {closed}}})), "");
  EXPECT_EQ(changes(undo(kDrain, {first.results, again.results}, {{"state", {closed}}})),
            fmt::format("scontrol delete ReservationName={}\nscontrol update PartitionName=train State=UP\n",
                        site.reservation));
}

TEST(SlurmDrain, NamesWhatKeepsTheNodesFromBeingEmpty) {
  Site busy = kClosed;
  busy.first_node = "allocated$|gpu:8|none";
  const std::vector<std::pair<CommandResult, std::string>> cases{
      {cluster(job({.state = "SUSPENDED"}), kClosed), "job 7 (llm) of ana is SUSPENDED on n[1-2]"},
      {cluster(job({.id = "8", .name = "other"}), kClosed), "job 8 (other) of ana is RUNNING"},
      {cluster("", busy), "n1 still run jobs that this account cannot see"},
      {cluster(""), "train, n1, n2 can still take jobs"}};
  for (const auto& [state, cause] : cases) EXPECT_THAT(run(kDrain, {{"state", {state}}}).errors(), HasSubstr(cause));
  for (const auto& [with, cause] :
       Variables{{R"({"partitions": "tran"})", "there is no partition tran; sinfo lists train"},
                 {R"({"nodes": "n[2-3]"})", "the partitions lack n3"},
                 {R"({"jobs": ["lm"]})", "no job named lm is running"}}) {
    const auto outcome = run(trial("slurm.drain", with), states({job()}));
    EXPECT_THAT(outcome.errors(), HasSubstr(cause));
    EXPECT_EQ(changes(outcome), "");
  }
}

TEST(SlurmDrain, ItsUndoNamesAKeptJobThatDoesNotTrain) {
  const auto closing = run(kDrain, {{"state", {cluster(job()), cluster(job(), kClosed)}}});
  const auto errors = [&](const std::vector<std::string>& listings, Answers more = {}) {
    return undo(kDrain, {closing.results}, states(listings, std::move(more))).errors();
  };
  EXPECT_EQ(errors({kRequeued, kRequeued, kRestarted}), "");
  EXPECT_THAT(errors({""}), HasSubstr("it ran when the cluster was closed, and has ended, and Slurm cannot say why"));
  EXPECT_THAT(errors({kHeld}), HasSubstr("is not training again: it is held"));
  EXPECT_THAT(errors({kRequeued}), HasSubstr("after 5s it is still PENDING"));
  EXPECT_THAT(errors({kRequeued, kRestarted}, {{"log", {log_of({9}), log_of({})}}}),
              HasSubstr("has logged no new step"));
  EXPECT_THAT(errors({kRequeued, kRestarted}, {{"log", {printed("", 1, "Permission denied")}}}),
              HasSubstr("cannot read"));
}

TEST(SlurmDrain, ExemptsTheKeptJobsNodesFromPowerSavingUntilItIsUndone) {
  const std::string saving = "SuspendProgram = /bin/off\nSuspendTime = 600 sec\nSuspendExcNodes = ";
  const auto first =
      run(kDrain, {{"state", {cluster(job()), cluster(job(), kClosed)}}, {"config", {tool(saving + "n1\n")}}});
  EXPECT_THAT(changes(first), testing::StartsWith("scontrol update SuspendExcNodes+=n2\n"));
  EXPECT_EQ(changes(undo(kDrain, {first.results}, states({job()}, {{"config", {tool(saving + "n[1-2]\n")}}}))),
            "scontrol update SuspendExcNodes-=n2\n");
}

TEST(PowerSaving, GoesByTheClustersTimeThePartitionsAndTheExemptions) {
  const auto at_risk = [](std::string_view config, std::string_view partition) {
    const auto nodes = slurm::nodes_powered_down_when_idle(
        fmt::format("SuspendProgram = /bin/off\n{}\n", config),
        fmt::format("PartitionName=p AllocNodes=ALL Nodes=n[1-2] State=UP {}\n", partition), {"n1", "n2"});
    return nodes ? slurm::fold(*nodes) : nodes.error().message;
  };
  EXPECT_EQ(at_risk("SuspendTime = INFINITE", ""), "");
  EXPECT_EQ(at_risk("SuspendTime = INFINITE", "SuspendTimeout=GLOBAL SuspendTime=60"), "n[1-2]");
  EXPECT_EQ(at_risk("SuspendTime = 60 sec", "SuspendTimeout=GLOBAL SuspendTime=INFINITE"), "");
  EXPECT_EQ(at_risk("SuspendTime = 60 sec\nSuspendExcParts = q,p", ""), "");
  EXPECT_EQ(at_risk("SuspendTime = 60 sec\nSuspendExcNodes = n[1,5]:1,n2", ""), "n1");
  EXPECT_THAT(at_risk("", ""), HasSubstr("does not say"));
}

const Trial kReady = trial("slurm.ready", R"({"nodes": "n[1-2]", "gpus": 8, "wait": "0s"})");
const char* const kDrained = "drained|gpu:8|migrate";

TEST(SlurmReady, OpensAndClosesAgain) {
  const auto open = cluster("", {.first_node = "idle|gpu:h100:4(S:0),gpu:h100:4(S:1)|none"});
  const auto opened = run(kReady, {{"state", {cluster("", {"down", kDrained, kDrained}), open}}});
  EXPECT_EQ(opened.value("ready_nodes"), Reading(2.0));
  EXPECT_EQ(
      changes(undo(kReady, {opened.results}, {{"state", {open}}})),
      "scontrol update PartitionName=train State=DOWN\nscontrol update NodeName=n[1-2] State=DRAIN Reason=migrate\n");
}

TEST(SlurmReady, NamesANodeThatCannotWorkAndLeavesItAlone) {
  for (const auto& [node, cause] : Variables{{"drained|gpu:8|bad fan", "n2: drained (reason: bad fan)"},
                                             {"drained|gpu:8|quarantined by migrate: hot", "n2 is included, but still"},
                                             {"idle*|gpu:8|none", "n2: idle*"},
                                             {"inval|gpu:8|low", "n2: inval"},
                                             {"idle|gpu:7|none", "n2: 7 GPUs in Slurm, not 8"}}) {
    const auto outcome = run(kReady, {{"state", {cluster("", {.second_node = node})}}});
    EXPECT_THAT(outcome.errors(), HasSubstr(cause));
    EXPECT_EQ(changes(outcome), "");
  }
}

Trial checkpoint(std::string_view more = "") {
  return trial("slurm.checkpoint", fmt::format(R"({{"job": "llm", "checkpoint": "/c/*", "wait": "1m" {}}})", more));
}

const Trial kCheckpoint = checkpoint();
const Trial kQuitting = checkpoint(R"(, "after": "quits")");

TEST(SlurmCheckpoint, SignalsOnceAndWaitsUntilTheFilesAreNewCompleteAndStill) {
  const auto outcome = run(kCheckpoint, states({job()}, {{"survey", {kOld, listing(200, "a", R"("no mark")"), kNew}}}));
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("path"), Reading("/c/200"));
  EXPECT_EQ(outcome.value("job_id"), Reading("7"));
  EXPECT_EQ(outcome.waits.back().duration, std::chrono::seconds(15));
  EXPECT_EQ(changes(outcome), "srun-1\n");
}

TEST(SlurmCheckpoint, NamesWhyNoneCame) {
  const std::vector<std::pair<Answers, std::string>> cases{
      {states({job()}, {{"survey", {kOld}}}),
       "the newest, /c/100, is from before the signal; job 7 (llm) is left running"},
      {states({job()}, {{"survey", {listing(200, "a", R"("no mark")")}}}), "/c/200 is incomplete: no mark"},
      {states({job(), job({.state = "FAILED"}), kHeld}, {{"survey", {kOld}}}), "is FAILED after SIGUSR1"}};
  for (const auto& [answers, cause] : cases) EXPECT_THAT(run(kCheckpoint, answers).errors(), HasSubstr(cause));
}

TEST(SlurmCheckpoint, ChangesNothingUnlessOneJobCanBeSignalledWhole) {
  const std::vector<Answers> cases{
      states({""}),
      states({job({.state = "PENDING"})}),
      states({job({.state = "SUSPENDED"})}),
      states({job() + job({.id = "8"})}),
      states({job({.listed_id = "7_1"}) + job({.id = "8", .listed_id = "7_0"})}),
      states({job({.is_batch = false})}),
      states({job({.may_requeue = false})}, {{"processes", {tool(rank_on("n1"))}}}),
      states({job({.may_requeue = false})}, {{"processes", {tool(rank_on("n1") + rank_on("n2", "00000000"))}}})};
  for (const auto& answers : cases) {
    const auto outcome = run(kQuitting, answers);
    EXPECT_FALSE(outcome.passed());
    EXPECT_EQ(changes(outcome), "");
    EXPECT_TRUE(undo(kQuitting, {outcome.results}, {}).commands.empty());
  }
}

TEST(SlurmCheckpoint, KeepsAJobThatQuitsAndItsDependentsInTheQueueAndPutsThemBack) {
  Row dependent{.state = "PENDING", .id = "8", .name = "eval", .dependency = "afterok:7(unfulfilled)"};
  const auto saved = run(kQuitting, states({job({.may_requeue = false}) + job(dependent), job({.state = "COMPLETING"}),
                                            job({.state = "COMPLETED"}), kHeld}));
  EXPECT_EQ(saved.errors() + changes(saved),
            "scontrol hold 8\nscontrol update JobId=7 Requeue=1\nsrun-1\nscontrol requeuehold 7\n");
  dependent.priority = 0;
  dependent.dependency = "(null)";
  const auto back = undo(kQuitting, {saved.results}, states({kHeld + job(dependent), kRestarted}));
  EXPECT_EQ(back.errors() + changes(back),
            "scontrol update JobId=8 Dependency=afterok:7\nscontrol update JobId=7 StartTime=now\n"
            "scontrol release 7\nscontrol release 8\nscontrol update JobId=7 Requeue=0\n");
}

TEST(SlurmCheckpoint, ItsUndoBringsBackAJobThatQuitsLateOrIsForgotten) {
  const auto saved = run(kCheckpoint, states({job()}));
  const auto ended = job({.state = "COMPLETED"});
  const auto late = undo(kCheckpoint, {saved.results}, states({job(), ended, ended, kHeld, kHeld, kRestarted}));
  EXPECT_EQ(late.errors() + changes(late),
            "srun-1\nscontrol requeuehold 7\nscontrol update JobId=7 StartTime=now\nscontrol release 7\n");
  const auto successor = job({.id = "9", .comment = "mine migrate-again-c-7"});
  const auto forgotten = undo(kCheckpoint, {saved.results}, states({"", successor}));
  EXPECT_EQ(forgotten.errors() + changes(forgotten), "submit-7-1\n");
  const auto again = undo(kCheckpoint, {saved.results}, states({successor}));
  EXPECT_EQ(again.errors() + changes(again), "");
}

TEST(SlurmCheckpoint, ItsUndoNeverStartsAJobBesideACopyThatTheJobSubmitted) {
  const auto saved = run(kQuitting, states({job(), kHeld}));
  Row copy{.state = "PENDING", .id = "9", .submitted_from = "n1"};
  EXPECT_THAT(changes(undo(kQuitting, {saved.results}, states({kHeld + job(copy), kRestarted}))),
              testing::StartsWith("scontrol hold 9\n"));
  copy.state = "RUNNING";
  const auto refused = undo(kQuitting, {saved.results}, states({kHeld + job(copy)}));
  EXPECT_THAT(refused.errors(), HasSubstr("has submitted job 9"));
  EXPECT_EQ(changes(refused), "");
}

TEST(SlurmCheckpoint, SuspendsAJobThatTrainsOnOnlyBetweenSaves) {
  const auto outcome = run(checkpoint(R"(, "save": "periodic")"),
                           states({job()}, {{"survey", {kNew, kNew, listing(300, "a", R"("no mark")"), kNew}}}));
  EXPECT_EQ(outcome.errors() + changes(outcome), "scontrol suspend 7\nscontrol resume 7\nscontrol suspend 7\n");
  EXPECT_EQ(outcome.value("lost_steps"), Reading(30.0));
}

TEST(SlurmCheckpoint, TakesTheNewestOnlyWithinTheAcceptedLoss) {
  const auto errors = [](std::string_view accepted, const std::vector<int>& logged) {
    return run(checkpoint(fmt::format(R"(, "save": "newest", "accept_lost_steps": {})", accepted)),
               states({job()}, {{"list", {kNew}}, {"log", {log_of(logged)}}}))
        .errors();
  };
  EXPECT_THAT(errors("null", {230}), HasSubstr("would lose 30 steps since /c/200"));
  EXPECT_THAT(errors("29", {230}), HasSubstr("would lose 30 steps"));
  EXPECT_EQ(errors("30", {230}), "");
  EXPECT_THAT(errors("30", {}), HasSubstr("an unknown number of steps (/w/out numbers no step)"));
  EXPECT_EQ(errors("\"any\"", {}), "");
}

TEST(SlurmCheckpoint, RefusesParametersThatCannotWork) {
  for (const auto& [more, cause] : Variables{{R"(, "job_id": "7 8")", "'job_id' must be"},
                                             {R"(, "processes": "(")", "no regular expression"},
                                             {R"(, "accept_lost_steps": -1)", "a number of steps"},
                                             {R"(, "trainer": "torchtitan", "save": "signal")", "takes no signal"}})
    EXPECT_THAT(refusal_of(checkpoint(more)), HasSubstr(cause));
  EXPECT_THAT(refusal_of(trial("slurm.checkpoint", R"({"checkpoint": "/c"})")), HasSubstr("'job_id'"));
}

const Trial kHold = trial("slurm.hold", R"({"job": "llm", "job_id": 7, "wait": "5s"})");

TEST(SlurmHold, IsSafeToRepeatAndReleasesOnlyWhatItHeld) {
  const auto completing = job({.state = "COMPLETING"});
  const auto first = run(kHold, states({job(), completing, kHeld}));
  EXPECT_EQ(first.errors() + changes(first), "scontrol requeuehold 7\n");
  const auto again = run(kHold, states({kHeld}));
  EXPECT_EQ(again.errors() + changes(again), "");
  EXPECT_EQ(changes(undo(kHold, {again.results}, states({kHeld}))), "");
  const auto back = undo(kHold, {first.results, again.results}, states({kHeld, kRestarted}));
  EXPECT_EQ(back.errors() + changes(back), "scontrol update JobId=7 StartTime=now\nscontrol release 7\n");
  // slurmd has a job cancelled that starts in the second in which its last run was killed.
  EXPECT_GT(back.waits.at(0).duration, std::chrono::seconds(1));
  EXPECT_THAT(run(kHold, states({job(), completing})).errors(), HasSubstr("is COMPLETING, not held"));
}

TEST(SlurmHold, PassesOverAForgottenJobOnlyWhenTold) {
  EXPECT_THAT(run(kHold, states({""})).errors(), HasSubstr("Slurm knows no job 7 named llm"));
  const auto allowing = trial("slurm.hold", R"({"job": "llm", "job_id": 7, "allow_gone": true})");
  EXPECT_EQ(run(allowing, states({""})).errors(), "");
  EXPECT_FALSE(run(allowing, states({job({.name = "other"})})).passed());
}

TEST(SlurmHold, HoldsAnArraysQueuedTasksFirstAndLeavesFinishedOnesAlone) {
  const auto tasks = job({.state = "COMPLETED", .id = "8", .listed_id = "7_0"}) + job({.id = "9", .listed_id = "7_1"}) +
                     job({.state = "PENDING", .listed_id = "7_2"});
  const auto held = job({.state = "PENDING", .id = "9", .listed_id = "7_1", .priority = 0}) +
                    job({.state = "PENDING", .listed_id = "7_2", .priority = 0});
  const auto outcome = run(kHold, states({tasks, held}));
  EXPECT_EQ(outcome.errors() + changes(outcome), "scontrol hold 7_2\nscontrol requeuehold 7_1\n");
}

TEST(SlurmHold, RecordsEveryJobThatHasStarted) {
  const auto queued = job({.state = "PENDING", .id = "9"});
  const auto held =
      kHeld + job({.state = "PENDING", .id = "8", .priority = 0}) + job({.state = "PENDING", .id = "9", .priority = 0});
  const auto errors_if_surveyed = [&](const Names& ids) {
    return run(trial("slurm.hold", R"({"job_id": "7,8,9"})"),
               states({job() + job({.id = "8"}) + queued, held}, {{"record", {record_of(ids)}}}))
        .errors();
  };
  EXPECT_EQ(errors_if_surveyed({"7", "8"}), "");
  EXPECT_THAT(errors_if_surveyed({"7"}), HasSubstr("left some out"));
}

TEST(SlurmHold, ItsUndoWarnsOfAJobThatBeginsAgain) {
  const auto held = run(kHold, states({job(), kHeld}));
  const auto warnings = [&](const CommandResult& before, const CommandResult& after) {
    const auto outcome = undo(kHold, {held.results}, states({kHeld, kRestarted}, {{"log", {before, before, after}}}));
    EXPECT_EQ(outcome.errors(), "");
    return outcome.findings(Severity::warning);
  };
  EXPECT_EQ(warnings(log_of({80, 90}), log_of({60})), "");
  EXPECT_THAT(warnings(log_of({80, 90}), log_of({10})),
              HasSubstr("has begun again at step 10, though it had reached 90"));
}

TEST(SlurmHold, ItsUndoLeavesTheProofOnlyToADrain) {
  const auto held = run(kHold, states({job(), kHeld}));
  const auto behind = [&](const Site& site) {
    return undo(kHold, {held.results}, {{"state", {cluster(kHeld, site), cluster(kRequeued, site)}}}).errors();
  };
  EXPECT_EQ(behind(kClosed), "");
  EXPECT_THAT(behind({.partition = "down"}), HasSubstr("its partition train starts no jobs"));
}

// The first release listed fewer fields and no reservations, drained the nodes, and kept no record of a job.
TEST(SlurmKinds, ResumeAndUndoWhatTheFirstReleaseDid) {
  const auto old_listing = printed_sections({{"jobs", table(kReleasedRow)},
                                             {"partitions", table("train|up|n[1-2]")},
                                             {"nodes", table("n1|mixed|gpu:8|none;n2|drained|gpu:8|migrate")}});
  Results released;
  released.add("login", "state-1", old_listing);
  released.add("login", "srun-1", tool("sent python3\n"));
  EXPECT_EQ(changes(undo(kDrain, {released}, {{"state", {cluster(job(), {"down", kDrained, kDrained})}}})),
            "scontrol update NodeName=n1 State=RESUME\nscontrol update PartitionName=train State=UP\n");
  const Kind& kind = *find_kind("slurm.checkpoint");
  const auto params = Params::bind(kind.params, *parse_json(kCheckpoint.with), {});
  const Host login{.name = "login"};
  released.add("login", "list-1", printed(R"({"path": "/c/100", "newest": "100", "stamp": "s"})"));
  const auto resumed = kind.next({.params = *params, .hosts = {&login}, .results = released});
  EXPECT_EQ(std::get<Round>(resumed).commands.front().key, "state-2");  // not a second signal
  const auto continued = undo(kCheckpoint, {released}, states({job()}));
  EXPECT_EQ(continued.errors() + changes(continued), "srun-1\n");
  EXPECT_EQ(undo(kHold, {released}, states({kHeld, kRestarted})).errors(), "");
  EXPECT_THAT(undo(kHold, {released}, states({""})).errors(), HasSubstr("there is no record to submit it from"));
  EXPECT_THAT(changes(undo(kHold, {released}, states({""}))), Not(HasSubstr("submit")));
}

TEST(SlurmKinds, FailClosed) {
  const std::vector<std::pair<Trial, Answers>> healthy{
      {kDrain, {{"state", {cluster(job()), cluster(job(), kClosed)}}}},
      {kReady, {{"state", {cluster("", {.partition = "down"}), cluster("")}}}},
      {kCheckpoint, {{"state", {printed_sections({{"jobs", table(job())}})}}}},
      {kHold, {{"state", {printed_sections({{"jobs", table(job())}}), printed_sections({{"jobs", table(kHeld)}})}}}}};
  for (const auto& [use, answers] : healthy) {
    // The drain records its jobs only for the undo, and warns where it cannot.
    const Names forgiven = use.kind == "slurm.drain" ? Names{"record", "cluster", "owner", "job "} : Names{};
    expect_fails_closed(use, answering(answers), {.anything = forgiven});
    // An empty queue, no reservation and a silent scontrol are answers, after which these kinds look again.
    expect_sections_fail_closed(use, answering(answers),
                                {.short_output = {"jobs", "tool", "reservations"}, .anything = forgiven});
  }
}

}  // namespace
}  // namespace migrate::steps::test
