// The kinds' decisions, against scripted answers. tests/lab/test_moving.py runs them against real Slurm.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/slurm/job_record.hpp"
#include "tests/steps/support/fail_closed.hpp"
#include "tests/steps/support/slurm_answers.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// For each key, its answers in turn; the last repeats. Any other command succeeds.
using Answers = std::map<std::string, std::vector<CommandResult>>;

CommandResult tool(std::string out) { return printed_sections({{"tool", printed(std::move(out))}}); }

Responder answering(Answers answers) {
  return [answers = std::move(answers)](const Command& command) {
    const auto dash = command.key.rfind('-');
    const auto found = answers.find(command.key.substr(0, dash));
    if (found == answers.end()) return submission_answer(command);
    return found->second[std::min(std::stoul(command.key.substr(dash + 1)), found->second.size()) - 1];
  };
}

std::string changes(const Outcome& outcome) {
  Names keys;
  for (const auto& command : outcome.commands)
    if (command.effect != Effect::read) keys.push_back(command.key);
  return join(keys, " ");
}

Value request(const Outcome& outcome, std::string_view key) {
  return *parse_json(env_of(*std::ranges::find(outcome.commands, key, &Command::key), "INPUT"));
}

Trial trial(std::string kind, std::string with) {
  return {.kind = std::move(kind), .with = std::move(with), .hosts = "login"};
}

Answers listing(const std::vector<ScriptedJob>& jobs) {
  return {{"queue", {queue_answer(jobs)}}, {"record", {record_answer(jobs)}}};
}

// A use of the kind on what slurm.jobs records of those jobs.
Trial moving(std::string kind, const std::vector<ScriptedJob>& jobs, std::string_view more = "") {
  const auto found = drive(trial("slurm.jobs", R"({"job": "llm"})"), answering(listing(jobs)));
  return trial(std::move(kind), fmt::format(R"({{"record": {}, "mapping": {{"paths": {{"/fsx": "/data"}}}}{}}})",
                                            to_json(std::get<std::string>(found.value("record"))), more));
}

CommandResult log_from(std::string_view step, std::string_view loss = "2.5") {
  const auto line =
      fmt::format(" iteration {}/ 900 | elapsed time per iteration (ms): 10.0 | lm loss: {} |\n", step, loss);
  return printed(to_json(Value::Map{{"files", Value::List{}}, {"text", line}}));
}

const Trial kScript =
    trial("slurm.submit", R"({"job": "llm", "script": "/d/run.sh", "resumes_from": 83, "wait": "5s"})");
const CommandResult kEmpty = queue_answer({});
const CommandResult kOurs = queue_answer({{.comment = "migrate-1"}});

Answers resuming(CommandResult log, std::vector<CommandResult> states = {kEmpty, kOurs}) {
  return {{"state", std::move(states)}, {"sbatch", {tool("7;colo\n")}}, {"log", {std::move(log)}}};
}

TEST(SubmitScript, ProvesThatTheJobResumed) {
  EXPECT_EQ(drive(kScript, answering(resuming(log_from("84")))).value("first_step"), Reading(84.0));
  const std::vector<std::pair<Answers, std::string>> cases{
      {resuming(log_from("1")), "that is at step 83, and the job began at step 1"},
      {resuming(log_from("84", "nan")), "is not a number"},
      {resuming(log_from("none")), "has logged no training step"},
      {resuming(log_from("84"), {kEmpty}), "job 7 (llm) is gone"},
      {resuming(log_from("84"), {kEmpty, queue_answer({{.state = "FAILED"}})}), "job 7 (llm) is FAILED"},
      {resuming(log_from("84"), {kEmpty, queue_answer({{.state = "PENDING", .reason = "PartitionDown"}})}),
       "still PENDING (PartitionDown)"}};
  for (const auto& [answers, cause] : cases) EXPECT_THAT(drive(kScript, answering(answers)).errors(), HasSubstr(cause));
}

TEST(SubmitScript, NeverStartsASecondRunAndCancelsOnlyItsOwn) {
  const auto retried = drive(kScript, answering(resuming(log_from("84"), {kOurs})));
  EXPECT_EQ(retried.errors() + changes(retried), "");
  EXPECT_EQ(retried.value("log"), Reading("/d/migrate-1-7.log"));
  const auto foreign = drive(kScript, answering(resuming(log_from("84"), {queue_answer({{}})})));
  EXPECT_THAT(foreign.errors(), HasSubstr("is already RUNNING"));
  EXPECT_EQ(changes(foreign), "");
  const auto others = queue_answer({{}, {.id = "8", .comment = "migrate-from-cloud-3"}});
  EXPECT_EQ(changes(drive_undo(kScript, {foreign.results}, one_by_one(answering({{"state", {others}}})))), "");
  const auto undone =
      drive_undo(kScript, {Results()}, one_by_one(answering({{"state", {kOurs, kOurs, kEmpty}}, {"queue", {kOurs}}})));
  EXPECT_EQ(changes(undone), "scancel-1");
  EXPECT_EQ(env_of(undone.commands.at(2), "WORDS"), "scancel 7");
}

TEST(SubmitScript, ReadsTheQueueAsTheFirstReleaseStoredIt) {
  const auto stored = printed_sections(
      {{"jobs", printed(join({"7", "RUNNING", "None", "ana", "n1", "1", "migrate-1", "llm", "\036\n"}, "\037"))}});
  EXPECT_EQ(drive(kScript, answering(resuming(log_from("84"), {stored}))).value("job_id"), Reading("7"));
}

TEST(SubmitScript, RefusesParametersThatCannotWork) {
  for (const auto& [with, cause] :
       Variables{{R"({"job": "llm"})", "give either `record`"},
                 {R"({"job": "llm", "script": "/s", "mapping": {"qos": {"a": "b"}}})", "'mapping' applies only"},
                 {R"({"record": "12"})", "is not the metric `record` of a slurm.jobs step"},
                 {R"({"record": "{\"jobs\": []}", "mapping": {"path": {}}})", "Did you mean 'paths'?"},
                 {R"({"record": "{\"jobs\": []}", "resumes_from": 3})",
                  "'resumes_from' is for one job, and the record has 0"}})
    EXPECT_THAT(refusal_of(trial("slurm.submit", with)), HasSubstr(cause));
}

const std::string kMark = "migrate-from-cloud-7";

CommandResult submitted(const std::string& more) { return submission_answer({.key = "submit-7-1"}, more); }

Answers arriving(std::vector<CommandResult> submissions, CommandResult queue = kEmpty) {
  return {{"queue", {std::move(queue)}},
          {"submit-7", std::move(submissions)},
          {"state", {queue_answer({{.id = "12", .comment = kMark}})}},
          {"log", {log_from("84")}}};
}

TEST(SubmitRecord, SubmitsAnewOnlyWhatIsKnownToHaveFailed) {
  const auto use = moving("slurm.submit", {{}});
  const auto fresh = submitted(R"("id": "12")");
  const auto receipt = [](std::string_view states) {
    return submitted(fmt::format(R"("id": "11", "receipt": "/r", "states": [{}])", states));
  };
  const auto in_queue = [](std::string state, std::string reason = "None", std::string user = "ana") {
    return queue_answer({{.id = "12",
                          .state = std::move(state),
                          .user = std::move(user),
                          .reason = std::move(reason),
                          .comment = kMark}});
  };
  const std::vector<std::pair<Answers, std::string>> cases{
      {arriving({fresh}), "submit-7-1 start-7-1"},
      {arriving({fresh}, in_queue("RUNNING")), ""},
      {arriving({receipt("")}, in_queue("COMPLETED")), "submit-7-1"},
      {arriving({fresh}, in_queue("COMPLETED")), "submit-7-1 start-7-1"},
      {arriving({fresh}, in_queue("PENDING", "JobHeldUser")), "start-7-1"},
      {arriving({fresh}, in_queue("RUNNING", "None", "ben")), "submit-7-1 start-7-1"},
      {arriving({receipt(R"("COMPLETED")")}), "submit-7-1"},
      {arriving({receipt(R"("COMPLETED", "FAILED")"), fresh}), "submit-7-1 forget-7-1 submit-7-2 start-7-1"}};
  for (const auto& [answers, expected] : cases) {
    const auto outcome = drive(use, answering(answers));
    EXPECT_EQ(outcome.errors() + changes(outcome), expected);
  }
  const auto unknown = drive(use, answering(arriving({receipt("")})));
  EXPECT_THAT(
      unknown.errors(),
      HasSubstr("as job 11, and Slurm cannot say what became of it -> Read its log. If it must run again, remove /r"));
  EXPECT_EQ(changes(unknown), "submit-7-1");
}

const std::vector<ScriptedJob> kChain{
    {},
    {.id = "8", .state = "PENDING", .name = "c", .dependency = "afterok:9(unfulfilled)"},
    {.id = "9", .state = "PENDING", .name = "b", .dependency = "afterany:7(unfulfilled)"},
    {.id = "10", .state = "PENDING", .name = "d", .dependency = "afternotok:7(unfulfilled)"}};

Answers chain_arriving(const std::string& first_state) {
  auto answers = arriving({submitted(R"("id": "12")")});
  answers["queue"].push_back(queue_answer({{.id = "12", .state = first_state, .comment = kMark}}));
  for (const auto& [old_id, id] : Variables{{"9", "13"}, {"8", "14"}, {"10", "15"}})
    answers["submit-" + old_id] = {submitted(fmt::format(R"("id": "{}")", id))};
  return answers;
}

TEST(SubmitRecord, SubmitsEachJobAfterThoseThatItWaitsForAndCancelsInReverse) {
  const auto use = moving("slurm.submit", kChain);
  const auto outcome = drive(use, answering(chain_arriving("RUNNING")));
  EXPECT_EQ(changes(outcome), "submit-7-1 start-7-1 submit-9-1 start-9-1 submit-8-1 start-8-1 submit-10-1 start-10-1");
  EXPECT_THAT(request(outcome, "submit-9-1")["options"].texts(), testing::Contains("--dependency=afterany:12"));
  EXPECT_THAT(request(outcome, "submit-8-1")["options"].texts(), testing::Contains("--dependency=afterok:13"));
  EXPECT_EQ(changes(drive_undo(use, {outcome.results}, one_by_one(answering({{"state", {kEmpty}}})))),
            "forget-10-1 forget-8-1 forget-9-1 forget-7-1");
}

TEST(SubmitRecord, SettlesADependencyOnAJobThatHasCompleted) {
  const auto outcome = drive(moving("slurm.submit", kChain), answering(chain_arriving("COMPLETED")));
  EXPECT_THAT(to_json(request(outcome, "submit-9-1")["options"]), Not(HasSubstr("dependency")));
  EXPECT_THAT(outcome.findings(Severity::warning),
              HasSubstr("job 10 (d) is not submitted: its dependency can never be met"));
  EXPECT_EQ(outcome.value("submitted"), Reading(3.0));
}

TEST(SubmitRecord, FailsForASelectedJobThatWaitsForOneLeftBehind) {
  const auto outcome = drive(moving("slurm.submit", {{.state = "PENDING", .dependency = "afterok:3(unfulfilled)"}}),
                             answering(arriving({kEmpty})));
  EXPECT_THAT(outcome.errors(), HasSubstr("it waits for job 3, which is not here"));
  EXPECT_EQ(changes(outcome), "");
}

// Job 8 came along with job 7, which an earlier step has submitted as job 12, and which Slurm has forgotten.
Outcome submit_behind_forgotten_job(const std::string& dependency, const std::string& state, Answers more = {}) {
  const slurm::JobRecord job{.cluster = "cloud",
                             .id = "8",
                             .name = "eval",
                             .owner = {.name = "ana"},
                             .dependent = true,
                             .departed = true,
                             .dependency = *slurm::read_dependency(dependency),
                             .script = "#!/bin/sh"};
  more.merge(Answers{{"queue", {kEmpty}},
                     {"accounted", {tool(state.empty() ? "" : "12\n")}},
                     {"history", {tool(fmt::format("12\037{}\037ana\0372030-01-01\037llm\037/w\n", state))}},
                     {"submit-8", {submitted(R"("id": "13")")}}});
  return drive(trial("slurm.submit", to_json(Value::Map{{"record", slurm::to_text({job})}})), answering(more));
}

TEST(SubmitRecord, AJobThatIsMarkedAsMovedIsSubmittedOrFailsTheStep) {
  for (const auto& [dependency, state] : Variables{{"afterok:7", "COMPLETED"}, {"afterany:7", "FAILED"}}) {
    const auto outcome = submit_behind_forgotten_job(dependency, state);
    EXPECT_EQ(outcome.errors() + changes(outcome), "submit-8-1 start-8-1");
    EXPECT_THAT(to_json(request(outcome, "submit-8-1")["options"]), Not(HasSubstr("dependency")));
    EXPECT_EQ(outcome.value("queued_ids"), Reading("13"));
  }
  for (const auto& [state, cause] : Variables{{"FAILED", "job 12 (llm) of ana is FAILED"},
                                              {"CANCELLED by 0", "it waits for job 7, which is not here"},
                                              {"", "it waits for job 7, which is not here"}}) {
    const auto outcome = submit_behind_forgotten_job("afterok:7", state);
    EXPECT_THAT(outcome.errors(), HasSubstr(cause));
    EXPECT_EQ(changes(outcome), "");
  }
}

TEST(SubmitRecord, WaitsForTheJobThatCarriesOnAFailedOne) {
  const auto outcome =
      submit_behind_forgotten_job("afterok:7", "FAILED", {{"queue", {queue_answer({{.id = "20", .workdir = "/w"}})}}});
  EXPECT_THAT(request(outcome, "submit-8-1")["options"].texts(), testing::Contains("--dependency=afterok:20"));
}

TEST(SubmitRecord, AJobThatHasCompletedHereNeedsNoWordOfItsParent) {
  const auto receipt = submission_answer({.key = "recall-8-1"}, R"("id": "13", "states": ["COMPLETED"])");
  const auto outcome = submit_behind_forgotten_job("afterok:7", "", {{"recall-8", {receipt}}});
  EXPECT_EQ(outcome.errors() + changes(outcome), "");
  EXPECT_EQ(outcome.value("submitted"), Reading(1.0));
}

TEST(SubmitRecord, TheUndoWarnsOfAJobThatHadEndedAndWillRunAgain) {
  const auto use = moving("slurm.submit", {{}});
  const auto warnings = [&](std::string_view states, std::vector<CommandResult> listings = {kEmpty}) {
    const auto receipt = submission_answer({.key = "forget-7-1"}, fmt::format(R"("id": "12", "states": [{}])", states));
    const Answers answers{{"state", listings}, {"queue", {kEmpty}}, {"scancel", {tool("")}}, {"forget-7", {receipt}}};
    return drive_undo(use, {Results()}, one_by_one(answering(answers))).findings(Severity::warning);
  };
  EXPECT_THAT(warnings(R"("COMPLETED")"), HasSubstr("job 7 (llm) of ana has completed here, and will run again"));
  EXPECT_THAT(warnings(R"("CANCELLED")"), HasSubstr("was cancelled here"));
  EXPECT_THAT(warnings(""), HasSubstr("Slurm cannot say how"));
  EXPECT_EQ(warnings(R"("FAILED")"), "");
  const auto ours = queue_answer({{.id = "12", .comment = kMark}});
  EXPECT_EQ(warnings(R"("CANCELLED")", {ours, kEmpty}), "");
  EXPECT_THAT(warnings(R"("COMPLETED", "CANCELLED")", {ours, kEmpty}), HasSubstr("has completed in part"));
}

TEST(SubmitScript, TheUndoWarnsOfAJobThatHadCompleted) {
  const auto forward = drive(kScript, answering(resuming(log_from("84"))));
  const auto done = queue_answer({{.state = "COMPLETED", .comment = "migrate-1"}});
  const auto back =
      drive_undo(kScript, {forward.results}, one_by_one(answering({{"state", {done}}, {"queue", {done}}})));
  EXPECT_THAT(back.findings(Severity::warning), HasSubstr("job 7 (llm) has completed here"));
}

TEST(SubmitRecord, TheUndoNamesASuccessorThatTheJobSubmittedItself) {
  const auto use = moving("slurm.submit", {{}});
  const auto forward = drive(use, answering(arriving({submitted(R"("id": "12")")})));
  const auto successor = queue_answer({{.id = "13", .workdir = "/data/llm"}});
  EXPECT_THAT(drive_undo(use, {forward.results}, one_by_one(answering({{"state", {successor}}}))).errors(),
              HasSubstr("scancel 13"));
}

Answers site(std::string_view partitions = "train up idle\n", std::string_view refusal = "") {
  return {{"accounting",
           {printed_sections({{"partitions", printed(std::string(partitions))},
                              {"storage", printed("accounting_storage/slurmdbd\n")},
                              {"associations", printed("vision|ana||high,normal\n")},
                              {"qos", printed("normal\n")}})}},
          {"owner",
           {printed_sections({{"user", printed("ana:x:1500:1500::/home/ana:/bin/sh\n")},
                              {"uid", printed("ana:x:1500:1500::/home/ana:/bin/sh\n")},
                              {"groups", printed("ana:1500\n")},
                              {"membership", printed("1500\n")},
                              {"paths", printed("usable\nusable\nusable\nusable\n")}})}},
          {"try-7", {submission_answer({.key = "try-7-1"}, fmt::format(R"("refusal": "{}")", refusal))}}};
}

TEST(SiteIdentity, TakesNodesThatAreNotAvailableForAbsentUnlessSomeAreClosed) {
  const auto use = moving("site.identity", {{}});
  const char* refusal = "Requested node configuration is not available";
  EXPECT_THAT(drive(use, answering(site("train up idle\n", refusal))).errors(), HasSubstr("Slurm would refuse job 7"));
  const auto closed = drive(use, answering(site("train up idle\ntrain up drained\n", refusal)));
  EXPECT_EQ(closed.errors(), "");
  EXPECT_THAT(closed.findings(Severity::warning), HasSubstr("it is not proven that job 7 (llm) fits"));
}

TEST(SiteIdentity, AnImageInARegistryNeedsTheOperatorsWord) {
  const std::vector<ScriptedJob> jobs{{.script = "#!/bin/sh\nsrun --container-image nvcr.io#nvidia/nemo:25.02 true\n"}};
  EXPECT_THAT(drive(moving("site.identity", jobs), answering(site())).errors(),
              HasSubstr("nvcr.io#nvidia/nemo:25.02 of job 7 (llm) is in a registry"));
  EXPECT_EQ(drive(moving("site.identity", jobs, R"(, "ignore": "nvcr.io#nvidia")"), answering(site())).errors(), "");
}

TEST(SiteIdentity, ProvesAScriptOnlyWhereItIsSubmittedAsTheOwner) {
  auto answers = site("train up idle\n", "Invalid partition");
  answers["try"] = {printed("", 1, "Invalid partition")};
  const auto with = [&](std::string_view more) {
    return drive(moving("site.identity", {{}}, more), answering(answers));
  };
  EXPECT_FALSE(with(R"(, "script": "/data/new.sh")").passed());
  const auto tried = with(R"(, "script": "/data/new.sh", "as_owner": false)");
  EXPECT_EQ(tried.errors(), "");
  EXPECT_THAT(tried.findings(Severity::warning), HasSubstr("Slurm would not take /data/new.sh now"));
}

TEST(SiteIdentity, ShowsNoValueThatTheStepGives) {
  const auto outcome =
      drive(moving("site.identity", {{}}, R"(, "environment": {"HF_TOKEN": "hf_private"})"), answering(site()));
  const std::string shown = outcome.findings(Severity::note) + outcome.done.artifacts.at(0).text;
  EXPECT_THAT(shown, HasSubstr("line 2: srun python /fsx/llm/train.py -> srun python /data/llm/train.py"));
  EXPECT_THAT(shown, testing::AllOf(HasSubstr("$HF_TOKEN"), Not(HasSubstr("hf_private"))));
}

TEST(MovingKinds, FailClosed) {
  const std::vector<std::pair<Trial, Answers>> healthy{
      {trial("slurm.jobs", "{}"), listing(kChain)},
      {moving("site.identity", {{}}), site()},
      {kScript, resuming(log_from("84"))},
      {moving("slurm.submit", {{}}, R"(, "resumes_from": 83)"), arriving({submitted(R"("id": "12")")})}};
  for (const auto& [use, answers] : healthy) {
    expect_fails_closed(use, answering(answers));
    // An empty queue is an answer. Who has the uid matters only when the user has another.
    expect_sections_fail_closed(use, answering(answers), {.short_output = {"jobs", "uid"}});
  }
}

}  // namespace
}  // namespace migrate::steps::test
