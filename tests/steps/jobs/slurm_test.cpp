// The kinds' decisions, against scripted answers. tests/lab/test_migration.py runs them against real Slurm.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "base/text.hpp"
#include "tests/steps/support/fail_closed.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;

// Rows are written with | between fields and ; between rows.
CommandResult table(std::string_view rows) {
  std::string out;
  for (const auto row : split(rows, ';'))
    if (!row.empty()) out += std::string(row) + "|\036\n";
  std::ranges::replace(out, '|', '\037');
  return printed(out);
}

CommandResult cluster(std::string_view jobs, std::string_view partition = "up",
                      std::string_view first = "idle|gpu:8|none", std::string_view second = "") {
  return printed_sections({{"jobs", table(jobs)},
                           {"partitions", table(fmt::format("train|{}|n[1-2]", partition))},
                           {"nodes", table(fmt::format("n1|{};n2|{}", first, second.empty() ? first : second))}});
}

std::string job(std::string_view state, std::string_view reason = "None", std::string_view comment = "(null)") {
  return fmt::format("7|{}|{}|ana|n[1-2]|2|{}|llm", state, reason, comment);
}

CommandResult queue(std::string_view jobs) { return printed_sections({{"jobs", table(jobs)}}); }
CommandResult tool(std::string out) { return printed_sections({{"tool", printed(std::move(out))}}); }

// For each key, its answers in turn; the last repeats. Any other tool succeeds silently.
using Answers = std::map<std::string, std::vector<CommandResult>>;

Responder answering(Answers answers) {
  return [answers = std::move(answers)](const Command& command) {
    const auto dash = command.key.rfind('-');
    const auto found = answers.find(command.key.substr(0, dash));
    if (found == answers.end()) return tool("");
    return found->second[std::min(std::stoul(command.key.substr(dash + 1)), found->second.size()) - 1];
  };
}

std::string changes(const Outcome& outcome) {
  std::string text;
  for (const auto& command : outcome.commands)
    if (command.effect != Effect::read) text += env_of(command, "WORDS") + "\n";
  std::erase(text, '\'');
  return text;
}

Outcome undo(const Trial& trial, const std::vector<Results>& forward, Answers answers) {
  return drive_undo(trial, forward, one_by_one(answering(std::move(answers))));
}

Trial trial(std::string kind, std::string with) {
  return {.kind = std::move(kind), .with = std::move(with), .hosts = "login"};
}

const char* const kDrained = "drained|gpu:8|migrate";
const char* const kDraining = "draining|gpu:8|migrate";
const Trial kDrain = trial("slurm.drain", R"({"keep": [{"name": "llm"}], "wait": "5s"})");

TEST(SlurmDrain, ClosesWhatIsOpenAndReopensOnlyThat) {
  const auto broken = "drained|gpu:8|bad fan";
  const auto closed = cluster(job("RUNNING"), "down", kDraining, broken);
  const auto first =
      drive(kDrain, answering({{"state", {cluster(job("RUNNING"), "up", "mixed|gpu:8|none", broken), closed}}}));
  EXPECT_EQ(first.errors(), "");
  EXPECT_EQ(changes(first),
            "scontrol update PartitionName=train State=DOWN\nscontrol update NodeName=n1 State=DRAIN Reason=migrate\n");
  const auto again = drive(kDrain, answering({{"state", {closed}}}));
  EXPECT_EQ(changes(again), "");
  EXPECT_EQ(changes(undo(kDrain, {again.results}, {{"state", {closed}}})), "");
  EXPECT_EQ(changes(undo(kDrain, {first.results, again.results}, {{"state", {closed}}})),
            "scontrol update NodeName=n1 State=RESUME\nscontrol update PartitionName=train State=UP\n");
}

TEST(SlurmDrain, NamesWhatKeepsTheNodesFromBeingEmpty) {
  const std::vector<std::pair<CommandResult, std::string>> cases{
      {cluster(job("SUSPENDED"), "down", kDrained), "job 7 (llm) of ana is SUSPENDED on n[1-2]"},
      {cluster("8|RUNNING|None|ben|n2|1|(null)|other", "down", kDrained, kDraining), "job 8 (other) of ben is RUNNING"},
      {cluster("", "down", kDraining), "n[1-2] still run jobs that this account cannot see"},
      {cluster("", "up"), "train, n1, n2 can still take jobs"}};
  for (const auto& [state, cause] : cases)
    EXPECT_THAT(drive(kDrain, answering({{"state", {state}}})).errors(), HasSubstr(cause));
  EXPECT_THAT(drive(trial("slurm.drain", R"({"partitions": "tran"})"), answering({{"state", {cluster("")}}})).errors(),
              HasSubstr("there is no partition tran; sinfo lists train"));
}

const Trial kReady = trial("slurm.ready", R"({"nodes": "n[1-2]", "gpus": 8, "wait": "0s"})");

TEST(SlurmReady, OpensAndClosesAgain) {
  const auto open = cluster("", "up", "idle|gpu:h100:4(S:0),gpu:h100:4(S:1)|none");
  const auto opened = drive(kReady, answering({{"state", {cluster("", "down", kDrained), open}}}));
  EXPECT_EQ(opened.value("ready_nodes"), Reading(2.0));
  EXPECT_EQ(
      changes(undo(kReady, {opened.results}, {{"state", {open}}})),
      "scontrol update PartitionName=train State=DOWN\nscontrol update NodeName=n[1-2] State=DRAIN Reason=migrate\n");
}

TEST(SlurmReady, NamesANodeThatCannotWorkAndLeavesItAlone) {
  for (const auto& [node, cause] : Variables{{"drained|gpu:8|bad fan", "n2: drained (reason: bad fan)"},
                                             {"idle*|gpu:8|none", "n2: idle*"},
                                             {"idle|gpu:7|none", "n2: 7 GPUs in Slurm, not 8"}}) {
    const auto outcome = drive(kReady, answering({{"state", {cluster("", "up", "idle|gpu:8|none", node)}}}));
    EXPECT_THAT(outcome.errors(), HasSubstr(cause));
    EXPECT_EQ(changes(outcome), "");
  }
}

const Trial kCheckpoint = trial("slurm.checkpoint", R"({"job": "llm", "checkpoint": "/c/*", "wait": "1m"})");
const CommandResult kOld = printed(R"({"path": "/c/1", "newest": "100", "stamp": "old"})");

CommandResult saved(std::string_view stamp, std::string_view problems = "") {
  return printed(fmt::format(R"({{"path": "/c/2", "newest": "200", "stamp": "{}", "found": {{}}, "problems": [{}]}})",
                             stamp, problems));
}

Answers saving(std::vector<CommandResult> looks, std::vector<CommandResult> states = {queue(job("RUNNING"))}) {
  return {{"state", std::move(states)},
          {"list", {kOld}},
          {"srun", {tool("sent python3\n")}},
          {"structure", std::move(looks)}};
}

TEST(SlurmCheckpoint, SignalsOnceAndWaitsUntilTheFilesAreNewCompleteAndStill) {
  const auto outcome =
      drive(kCheckpoint, answering(saving({kOld, saved("a", R"("cut off")"), saved("b"), saved("c")})));
  EXPECT_EQ(outcome.value("path"), Reading("/c/2"));
  EXPECT_EQ(outcome.value("job_id"), Reading("7"));
  EXPECT_EQ(outcome.commands.back().key, "structure-5");
  EXPECT_EQ(std::ranges::count(outcome.commands, Effect::change, &Command::effect), 1);
  EXPECT_EQ(
      drive(kCheckpoint, answering(saving({saved("a")}, {queue(job("RUNNING")), queue(job("COMPLETED"))}))).errors(),
      "");
}

TEST(SlurmCheckpoint, NamesWhyNoneCame) {
  std::vector<CommandResult> restless;
  for (char stamp = 'a'; stamp <= 'z'; ++stamp) restless.push_back(saved(std::string(1, stamp)));
  const std::vector<std::pair<Answers, std::string>> cases{
      {saving({kOld}), "the newest, /c/1, is from before the signal; job 7 (llm) is left running"},
      {saving({saved("a", R"("2 is cut off")")}), "/c/2 is incomplete: 2 is cut off"},
      {saving({printed(R"({"path": "/c/2", "newest": "200"})")}), "some that are from before the signal"},
      {saving(restless), "/c/2 keeps changing"},
      {saving({kOld}, {queue(job("RUNNING")), queue(job("FAILED"))}), "is FAILED after SIGUSR1"}};
  for (const auto& [answers, cause] : cases)
    EXPECT_THAT(drive(kCheckpoint, answering(answers)).errors(), HasSubstr(cause));
}

TEST(SlurmCheckpoint, SignalsOnlyOneRunningJob) {
  for (const auto& jobs : {job("PENDING"), job("SUSPENDED"), job("RUNNING") + ";" + job("RUNNING"), std::string()}) {
    const auto outcome = drive(kCheckpoint, answering(saving({saved("a")}, {queue(jobs)})));
    EXPECT_FALSE(outcome.passed());
    EXPECT_EQ(changes(outcome), "");
  }
}

const Trial kHold = trial("slurm.hold", R"({"job": "llm", "job_id": 7, "wait": "5s"})");
const CommandResult kHeld = queue(job("PENDING", "job requeued in held state"));

TEST(SlurmHold, IsSafeToRepeatAndReleasesOnlyWhatItHeld) {
  const auto first = drive(kHold, answering({{"state", {queue(job("RUNNING")), queue(job("COMPLETING")), kHeld}}}));
  EXPECT_EQ(first.value("held"), Reading(1.0));
  const auto again = drive(kHold, answering({{"state", {kHeld}}}));
  EXPECT_EQ(again.errors() + changes(again), "");
  EXPECT_EQ(changes(undo(kHold, {again.results}, {{"state", {kHeld}}})), "");
  EXPECT_EQ(changes(undo(kHold, {first.results, again.results}, {{"state", {kHeld}}})),
            "scontrol release 7\nscontrol update JobId=7 StartTime=now\n");
  EXPECT_THAT(undo(kHold, {first.results}, {{"state", {queue("")}}}).errors(),
              HasSubstr("gone, and cannot be released"));
  EXPECT_THAT(drive(kHold, answering({{"state", {queue(job("RUNNING")), queue(job("COMPLETING"))}}})).errors(),
              HasSubstr("is COMPLETING, not held"));
}

const Trial kSubmit =
    trial("slurm.submit", R"({"job": "llm", "script": "/d/run.sh", "resumes_from": 83, "wait": "5s"})");
const CommandResult kOurs = queue(job("RUNNING", "None", "migrate-1"));

Answers resuming(std::string_view step, std::string_view loss = "2.5",
                 std::vector<CommandResult> states = {queue(""), kOurs}) {
  const auto line =
      fmt::format(" iteration {}/ 900 | elapsed time per iteration (ms): 10.0 | lm loss: {} |\n", step, loss);
  const auto excerpt = printed(to_json(Value::Map{{"files", Value::List{}}, {"text", line}}));
  return {{"state", std::move(states)}, {"sbatch", {tool("7;colo\n")}}, {"log", {excerpt}}};
}

TEST(SlurmSubmit, ProvesThatTheJobResumed) {
  EXPECT_EQ(drive(kSubmit, answering(resuming("84"))).value("first_step"), Reading(84.0));
  const std::vector<std::pair<Answers, std::string>> cases{
      {resuming("1"), "that is at step 83, and the job began at step 1"},
      {resuming("84", "nan"), "is not a number"},
      {resuming("none"), "has logged no training step"},
      {resuming("84", "2.5", {queue(""), queue(job("FAILED"))}), "job 7 (llm) is FAILED"},
      {resuming("84", "2.5", {queue(""), queue(job("PENDING", "PartitionDown"))}), "still PENDING (PartitionDown)"}};
  for (const auto& [answers, cause] : cases) EXPECT_THAT(drive(kSubmit, answering(answers)).errors(), HasSubstr(cause));
}

TEST(SlurmSubmit, NeverStartsASecondRunAndCancelsOnlyItsOwn) {
  const auto retried = drive(kSubmit, answering(resuming("84", "2.5", {kOurs})));
  EXPECT_EQ(retried.errors() + changes(retried), "");
  EXPECT_EQ(retried.value("log"), Reading("/d/migrate-1-7.log"));
  const auto foreign = drive(kSubmit, answering(resuming("84", "2.5", {queue(job("RUNNING"))})));
  EXPECT_THAT(foreign.errors(), HasSubstr("is already RUNNING"));
  EXPECT_EQ(changes(foreign), "");
  EXPECT_EQ(changes(undo(kSubmit, {foreign.results}, {{"state", {queue(job("RUNNING"))}}})), "");
  EXPECT_EQ(changes(undo(kSubmit, {Results()}, {{"state", {kOurs, queue("")}}})), "scancel 7\n");
}

TEST(SlurmKinds, FailClosed) {
  const std::vector<std::pair<Trial, Answers>> healthy{
      {kDrain, {{"state", {cluster(job("RUNNING")), cluster(job("RUNNING"), "down", kDraining)}}}},
      {kReady, {{"state", {cluster("", "down"), cluster("")}}}},
      {kCheckpoint, saving({saved("a")})},
      {kHold, {{"state", {queue(job("RUNNING")), kHeld}}}},
      {kSubmit, resuming("84")}};
  for (const auto& [use, answers] : healthy) {
    expect_fails_closed(use, answering(answers));
    // An empty queue and an empty log are answers, after which these kinds look again.
    expect_sections_fail_closed(use, answering(answers), {.short_output = {"jobs", "tool"}});
  }
}

}  // namespace
}  // namespace migrate::steps::test
