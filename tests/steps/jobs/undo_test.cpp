// What the undos make of jobs that were cancelled, crashed or replaced meanwhile, against scripted answers.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json.hpp"
#include "steps/slurm/batch_script.hpp"
#include "steps/slurm/job_fate.hpp"
#include "tests/steps/jobs/scripted_slurm.hpp"

namespace migrate::steps::test {
namespace {

using namespace scripted;
using testing::HasSubstr;
using testing::Not;

const Trial kQuits = trial("slurm.checkpoint", R"({"job": "llm", "checkpoint": "/c/*", "after": "quits"})");
const Trial kHolds = trial("slurm.hold", R"({"job_id": 7})");
const Trial kDrains = trial("slurm.drain", R"({"keep": ["llm"], "restart_wait": "1m"})");
const std::string kSuccessor = job({.id = "9", .comment = "migrate-again-c-7"});
const Row kDependent{.state = "PENDING", .id = "8", .name = "eval", .dependency = "afterok:7(unfulfilled)"};

Answers accounting(const std::string& lines, Answers more = {}) {
  more["sacct"] = {tool(lines)};
  return more;
}

Answers on_closed_cluster(const std::vector<std::string>& listings, Answers more = {}) {
  for (const auto& jobs : listings) more["state"].push_back(cluster(jobs, kClosed));
  return more;
}

Results drained(const std::string& jobs = job()) {
  return run(kDrains, {{"state", {cluster(jobs), cluster(jobs, kClosed)}}}).results;
}

std::string warnings(const Outcome& outcome) { return outcome.findings(Severity::warning); }

TEST(Fate, ComesFromTheJobsOwnLine) {
  using slurm::Fate;
  const auto* lines =
      "7_[0,2-4%2]|CANCELLED by 15|15\n7_1|CANCELLED by 0|15\n7_5|CANCELLED|15\n7_6|RUNNING|15\n"
      "77_8|FAILED|15\n7_9|TIMEOUT|15\n";
  const auto of = [&](const std::string& task) { return slurm::fate_in(lines, {.id = "7", .listed_id = "7_" + task}); };
  EXPECT_EQ(of("3"), Fate::cancelled_by_owner);
  EXPECT_EQ(of("1"), Fate::cancelled_by_another);
  EXPECT_EQ(of("5"), Fate::cancelled_by_slurm);
  EXPECT_EQ(of("9"), Fate::timed_out);
  EXPECT_EQ(of("6"), std::nullopt);
  EXPECT_EQ(of("8"), std::nullopt);
}

TEST(Undo, NamesAQueuedJobThatWasCancelledAndGoesOn) {
  const auto saved = run(kQuits, states({job() + job(kDependent), kHeld}));
  const auto back = undo(kQuits, {saved.results}, states({kHeld, kRestarted}));
  EXPECT_EQ(back.errors(), "");
  EXPECT_THAT(warnings(back), HasSubstr("job 8 (eval) of ana is gone"));

  const auto held = run(kHolds, states({job({.state = "PENDING"}), kHeld}));
  const auto released = undo(kHolds, {held.results}, states({job({.state = "CANCELLED"})}));
  EXPECT_EQ(released.errors() + changes(released), "");
  EXPECT_THAT(warnings(released), HasSubstr("job 7 (llm) of ana is CANCELLED"));
}

TEST(Undo, SubmitsAgainADependentOnlyWhenSlurmCancelledIt) {
  const auto queue = printed_sections({{"jobs", table("7|RUNNING|None|ana|n1|1||llm|7|a|p||/w;"
                                                      "8|PENDING|None|ana||1||eval|8|a|p|afterok:7(unfulfilled)|/w")}});
  const auto saved =
      run(kQuits, states({job() + job(kDependent), kHeld}, {{"queue", {queue}}, {"record", {record_of({"7", "8"})}}}));
  const auto changes_after = [&](const char* line) {
    const Answers submitted{{"submit-8", {tool(R"({"done": "submit", "id": "10"})")}}};
    return changes(undo(kQuits, {saved.results}, states({kHeld, kHeld, kRestarted}, accounting(line, submitted))));
  };
  EXPECT_THAT(changes_after("8|CANCELLED|15"), HasSubstr("submit-8-1"));
  EXPECT_THAT(changes_after("8|CANCELLED by 15|15"), Not(HasSubstr("submit")));
}

TEST(Undo, LeavesAJobThatItsOwnerCancelled) {
  const auto saved = run(kQuits, states({job(), kHeld}));
  const auto cancelled = job({.state = "CANCELLED", .restarts = 1});
  for (const auto& [use, forward] : {std::pair(kQuits, saved.results), std::pair(kDrains, drained())}) {
    for (const auto& listing : {cancelled, std::string()}) {
      // The accounting lags.
      const Answers late{{"sacct", {tool("7|PENDING|15"), tool("7|CANCELLED by 15|15")}}};
      const auto back = undo(use, {forward}, states({listing}, late));
      EXPECT_EQ(back.errors() + changes(back), "");
      EXPECT_THAT(warnings(back), HasSubstr("job 7 (llm) of ana was cancelled by its owner"));
    }
  }
  const auto holding = run(kHolds, states({cancelled}, accounting("7|CANCELLED by 15|15")));
  EXPECT_EQ(holding.errors() + changes(holding), "");
}

TEST(Undo, BringsBackAJobThatAnyoneElseMayHaveCancelled) {
  const auto revives = [](const char* script, const CommandResult& sacct) {
    const auto saved = run(kQuits, states({job(), kHeld}, {{"record", {record_of({"7"}, script)}}}));
    const auto back = undo(kQuits, {saved.results}, states({"", kSuccessor}, {{"sacct", {sacct}}}));
    return back.errors() + changes(back);
  };
  EXPECT_EQ(revives("#!/bin/sh", tool("7|CANCELLED by 0|15")), "submit-7-1\n");
  EXPECT_EQ(revives("#!/bin/sh", printed("", 1, "Slurm accounting storage is disabled")), "submit-7-1\n");
  EXPECT_EQ(revives("#!/bin/sh\\ntrap 'scancel $SLURM_JOB_ID' EXIT", tool("7|CANCELLED by 15|15")), "submit-7-1\n");
}

TEST(Undo, OneJobsTroubleDoesNotKeepTheClusterClosed) {
  const auto saved = run(kQuits, states({job(), kHeld}));
  const Answers refused = accounting("7|COMPLETED|15", {{"submit-7", {printed("", 1, "QOSMaxSubmitJobPerUserLimit")}}});
  EXPECT_THAT(undo(kQuits, {saved.results}, states({""}, refused)).errors(), HasSubstr("QOSMaxSubmit"));
  const auto deferred = undo(kQuits, {saved.results}, on_closed_cluster({""}, refused));
  EXPECT_EQ(deferred.errors(), "");
  EXPECT_THAT(warnings(deferred), HasSubstr("job 7 (llm) is not queued again"));
  const auto reopened = undo(kDrains, {drained()}, on_closed_cluster({""}, refused));
  EXPECT_THAT(changes(reopened), HasSubstr("PartitionName=train State=UP"));
  EXPECT_THAT(reopened.errors(), HasSubstr("job 7 (llm) of ana is not training again"));
}

TEST(Undo, OfADrainStartsAgainAJobThatHasCrashed) {
  const auto after = [](const std::vector<std::string>& listings, Answers more) {
    const auto back = undo(kDrains, {drained()}, states(listings, std::move(more)));
    return back.errors() + changes(back);
  };
  const auto crashed = job({.state = "FAILED", .restarts = 1});
  EXPECT_THAT(after({kRequeued, kRequeued, crashed}, {}), HasSubstr("it is FAILED -> Read /w/out"));
  EXPECT_EQ(after({crashed, crashed, kHeld, kHeld, kRestarted}, {}),
            "scontrol requeuehold 7\nscontrol update JobId=7 StartTime=now\nscontrol release 7\n");
  EXPECT_EQ(after({"", "", kSuccessor}, accounting("7|FAILED|15")), "submit-7-1\n");
  // It had quit at the signal, and the job in its place has been forgotten too.
  const Answers receipt{{"recall-7", {tool(R"({"done": "recall", "receipt": "/w/r"})")}}};
  EXPECT_EQ(after({"", "", kSuccessor}, accounting("7|COMPLETED|15", receipt)), "submit-7-1\n");
  const auto finished = after({""}, accounting("7|COMPLETED|15"));
  EXPECT_THAT(finished, testing::AllOf(HasSubstr("has completed"), Not(HasSubstr("submit-7"))));
}

TEST(Undo, OfADrainAnswersForAJobThatHasSinceLeftTheList) {
  const Trial edited = trial("slurm.drain", R"({"keep": ["other"], "restart_wait": "1m"})");
  const auto crashed = job({.state = "FAILED", .restarts = 1});
  EXPECT_THAT(undo(edited, {drained()}, states({kRequeued, kRequeued, crashed})).errors(),
              HasSubstr("job 7 (llm) of ana is not training again"));
}

TEST(Undo, PointsAJobThatWasSubmittedSinceAtTheOneThatRunsAgain) {
  const auto waiting = [](const std::string& dependency) {
    return Answers{
        {"waiting", {printed_sections({{"jobs", table("8|PENDING|None|ben||1||late|8|a|p|" + dependency + "|/w")}})}}};
  };
  const auto after = [](const std::vector<std::string>& listings, Answers more) {
    const auto back = undo(kDrains, {drained()}, states(listings, accounting("7|FAILED|15", std::move(more))));
    return back.errors() + warnings(back) + changes(back);
  };
  EXPECT_EQ(after({"", "", kSuccessor}, waiting("afterok:7(failed)")),
            "submit-7-1\nscontrol update JobId=8 Dependency=afterok:9\n");
  EXPECT_THAT(after({"", "", kSuccessor}, waiting("afterok:7(failed),afterok:5(failed)")),
              HasSubstr("job 8 (late) of ben may never start"));
  const auto late = job({.state = "PENDING", .id = "8", .name = "late", .dependency = "afterok:7(failed)"});
  const auto crashed = job({.state = "FAILED", .restarts = 1}) + late;
  EXPECT_THAT(after({crashed, crashed, kHeld + late, kHeld + late, kRestarted}, waiting("afterok:7(failed)")),
              HasSubstr("scontrol update JobId=8 Dependency=afterok:7\n"));
}

TEST(Undo, AcceptsAJobThatWasSubmittedAgainByHandOnceItTrains) {
  const auto saved = run(kQuits, states({job(), kHeld}));
  const auto by_hand = job({.state = "FAILED", .restarts = 1}) + job({.id = "9"});
  for (const auto& [use, forward] : {std::pair(kQuits, saved.results), std::pair(kDrains, drained())}) {
    const auto back = undo(use, {forward}, states({by_hand}));
    EXPECT_EQ(back.errors() + changes(back), "");
    EXPECT_THAT(warnings(back), HasSubstr("job 9 is taken to carry it on"));
    EXPECT_THAT(undo(use, {forward}, states({by_hand}, {{"log", {log_of({5}), log_of({})}}})).errors(),
                HasSubstr("has logged no new step"));
    const auto doubt = undo(use, {forward}, states({job({.id = "9", .command = "x"})}, accounting("7|FAILED|15")));
    EXPECT_THAT(doubt.errors(), HasSubstr("scontrol update JobId=9 Comment=migrate-again-7"));
    EXPECT_EQ(changes(doubt), "");
    EXPECT_EQ(undo(use, {forward}, states({job({.id = "9", .comment = "migrate-again-7", .command = "x"})})).errors(),
              "");
  }
}

TEST(Undo, TakesNoOlderNamesakeForTheJob) {
  const auto other = job({.id = "5"});
  const auto held = run(kHolds, states({job() + other, kHeld}));
  EXPECT_EQ(changes(undo(kHolds, {held.results}, states({other, other + kSuccessor}))), "submit-7-1\n");
}

TEST(Undo, OfALaterDrainDoesNotAskForAJobThatHadBeenReplaced) {
  const auto back = undo(kDrains, {drained(), drained(job({.id = "9"}))},
                         states({job({.id = "11", .comment = "migrate-again-c-9"})}));
  EXPECT_EQ(back.errors() + changes(back), "");
}

TEST(Undo, ReleasesAnArraysQueuedTasksOnlyOnceTheOthersTrain) {
  const Row queued{.state = "PENDING", .listed_id = "7_0"};
  const auto held_task = job({.state = "PENDING", .listed_id = "7_0", .priority = 0});
  const auto stopped = held_task + job({.state = "PENDING", .id = "8", .listed_id = "7_1", .priority = 0});
  const auto held = run(kHolds, states({job(queued) + job({.id = "8", .listed_id = "7_1"}), stopped}));
  const auto back_as = [&](const char* state) {
    return undo(kHolds, {held.results},
                states({stopped, held_task + job({.state = state, .id = "8", .listed_id = "7_1", .restarts = 1})}));
  };
  EXPECT_THAT(changes(back_as("RUNNING")), testing::EndsWith("scontrol release 7_1\nscontrol release 7_0\n"));
  EXPECT_THAT(changes(back_as("FAILED")), testing::EndsWith("scontrol release 7_1\n"));
}

TEST(Undo, NeverTakesRunningAloneForTraining) {
  const auto held = run(kHolds, states({job(), kHeld}));
  const auto errors = [&](const std::string& text) {
    const auto log = printed(to_json(Value::Map{{"files", Value::List{}}, {"text", text}}));
    return undo(kHolds, {held.results}, states({kHeld, kRestarted}, {{"log", {log}}})).errors();
  };
  EXPECT_THAT(errors(""), HasSubstr("has never shown a step, so there is no proof"));
  EXPECT_THAT(errors("aux_loss: 0.01\nz_loss: 0.001\nbest loss 2.5\n"), HasSubstr("no proof"));
  EXPECT_EQ(errors("[1/9] train_loss 2.51\n[2/9] train_loss 2.43\n[3/9] train_loss 2.40\n"), "");
}

TEST(Undo, OneStepIsNoProofUntilTheJobHasKeptGoing) {
  const auto held = run(kHolds, states({job(), kHeld}));
  const auto crashed = job({.state = "FAILED", .restarts = 1});
  EXPECT_THAT(undo(kHolds, {held.results}, states({kHeld, kRestarted, kRestarted, crashed})).errors(),
              HasSubstr("is not training again: it is FAILED"));
  // A job that logs seldom has to outlast a minute instead.
  const auto seldom = undo(kHolds, {held.results}, states({kHeld, kRestarted}));
  EXPECT_EQ(seldom.errors(), "");
  Duration waited{0};
  for (const Wait& wait : seldom.waits) waited += wait.duration;
  EXPECT_GE(waited, std::chrono::seconds(30)) << "the commands take the rest of it";
}

TEST(Undo, OfADrainReadsTheLogAsTheJobsDefaultsSay) {
  const auto use = trial("slurm.drain", R"j({"keep": ["llm"], "job_defaults": {"log_pattern": "it (.+) in (.+)"}})j");
  const auto log = printed(R"({"files": [], "text": "it 5 in 2\n"})");
  EXPECT_EQ(undo(use, {drained()}, states({kRestarted}, {{"log", {log}}})).errors(), "");
}

TEST(RestOfScript, IsWhatFollowsTheCommandThatTrains) {
  const auto rest = [](const std::string& body) {
    return join(slurm::commands_after_training("#!/bin/bash\n" + body, {"python", "train.py"}), "; ");
  };
  EXPECT_EQ(rest("python prep.py\nsrun python \\\n train.py 2>&1 | tee log && ./publish 'a;b' # rm x\n"),
            "./publish a;b");
  EXPECT_EQ(rest("CMD='python train.py'\nsrun $CMD &\nwait\nif [ $? = 0 ]; then rm -r ckpt; fi\n"), "rm -r ckpt");
  EXPECT_EQ(rest("srun python train.py\npython eval.py"), "python eval.py");
  for (const char* body :
       {"rm -r old; srun python train.py\necho \"END: $(date)\"\nexit $?", "exec python train.py\nrm x",
        "srun python train.py <<-'END'\nrm x\n\tEND\n", "f() {\n  python train.py\n  rm x\n}\necho", "sleep 9"})
    EXPECT_EQ(rest(body), "") << body;
}

TEST(RestOfScript, IsShownAndKeepsTheSignalBackIfItRemovesFiles) {
  const auto with_rest = [](const Trial& use, const char* rest) {
    const auto script = fmt::format("#!/bin/sh\\nsrun python t.py\\n{}", rest);
    return run(use, states({job(), kHeld}, {{"record", {record_of({"7"}, script)}}}));
  };
  EXPECT_THAT(warnings(with_rest(kQuits, "./publish")), HasSubstr("as if it had finished: ./publish"));
  const auto refused = with_rest(kQuits, "rm -r /c");
  EXPECT_THAT(refused.errors(), HasSubstr("its batch script would run rm -r /c"));
  EXPECT_EQ(changes(refused), "");
  for (const char* more : {R"("after": "quits", "run_rest_of_script": true)", R"("save": "periodic")"}) {
    const auto use = trial("slurm.checkpoint", fmt::format(R"({{"job": "llm", "checkpoint": "/c/*", {}}})", more));
    EXPECT_EQ(with_rest(use, "rm -r /c").errors(), "");
  }
}

}  // namespace
}  // namespace migrate::steps::test
