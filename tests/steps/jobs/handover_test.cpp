// Marking jobs as moved, and what guards the old cluster's release, against scripted answers.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json.hpp"
#include "steps/slurm/array_tasks.hpp"
#include "steps/slurm/job_record.hpp"
#include "tests/steps/jobs/scripted_slurm.hpp"

namespace migrate::steps::test {
namespace {

using namespace scripted;
using slurm::JobRecord;
using testing::HasSubstr;

JobRecord recorded(std::string id, const std::string& dependency = "") {
  return {.cluster = "c",
          .id = std::move(id),
          .name = "llm",
          .owner = {.name = "ana"},
          .running = dependency.empty(),
          .dependent = !dependency.empty(),
          .dependency = *slurm::read_dependency(dependency),
          .script = "#!/bin/sh"};
}

Trial departing(const std::vector<JobRecord>& records, Value::Map more = {}) {
  more.emplace_back("record", slurm::to_text(records));
  return trial("slurm.depart", to_json(more));
}

std::string held(std::string id, std::string comment = "(null)") {
  return job({.state = "PENDING", .id = std::move(id), .comment = std::move(comment), .priority = 0});
}

// "7 8:afterok:7"
std::string wanted_in(const Outcome& outcome) {
  const auto records = slurm::parse_records(std::get<std::string>(outcome.value("record")));
  Names jobs;
  for (const JobRecord& job : *records)
    jobs.push_back(job.id + (job.dependency.conditions.empty() ? "" : ":" + job.dependency.text()));
  return join(jobs, " ");
}

TEST(Tasks, FoldAndUnfold) {
  EXPECT_THAT(slurm::tasks_in("1-7:3,8-9%2"), testing::ElementsAre("1", "4", "7", "8", "9"));
  EXPECT_EQ(slurm::fold_tasks({"0", "1", "2", "4", "7", "8"}), "0-2,4,7-8");
}

TEST(Depart, MarksTheJobsAndKeepsTheirComments) {
  const auto use = departing({recorded("7"), recorded("8", "afterok:7")});
  const auto gone = run(use, states({held("7", "paper") + job({.state = "PENDING", .id = "8"})}));
  EXPECT_EQ(gone.errors() + changes(gone),
            "scontrol hold 8\nscontrol update JobId=8 Comment=migrate-moved\n"
            "scontrol update JobId=7 Comment=paper migrate-moved\n");
  const auto back = undo(use, {gone.results}, states({held("7", "paper migrate-moved") + held("8", "migrate-moved")}));
  EXPECT_EQ(back.errors() + changes(back),
            "scontrol update JobId=8 Comment=\nscontrol update JobId=7 Comment=paper\nscontrol release 8\n");
}

TEST(Depart, RefusesAJobThatRunsHereAgain) {
  const auto refused = run(departing({recorded("7")}), states({job()}));
  EXPECT_THAT(refused.errors(), HasSubstr("job 7 (llm) of ana is RUNNING here"));
  EXPECT_EQ(changes(refused), "");
}

TEST(Depart, DoesNotMarkAJobThatWillNotBeSubmitted) {
  const auto waits_for_another = run(departing({recorded("7"), recorded("8", "afterok:7,afterok:5")}),
                                     states({held("5") + held("7") + held("8")}));
  EXPECT_EQ(changes(waits_for_another), "scontrol update JobId=7 Comment=migrate-moved\n");
  const auto by_script =
      run(departing({recorded("7"), recorded("8", "afterok:7")}, {{"script", "/s"}, {"as_owner", false}}),
          states({held("7") + held("8")}));
  EXPECT_EQ(changes(by_script), "scontrol update JobId=7 Comment=migrate-moved\n");
  EXPECT_THAT(by_script.findings(Severity::warning), HasSubstr("job 8 (llm) of ana does not come along"));
}

TEST(Depart, DropsAQueuedJobOnlyWhenAPersonCancelledItOrItHasRun) {
  const auto use = departing(
      {recorded("7"), recorded("8", "afterany:7"), recorded("9", "afterok:8"), recorded("10", "afternotok:8")});
  const auto wanted_after = [&](const std::string& line) {
    return wanted_in(run(use, states({held("7") + held("9") + held("10")}, {{"sacct", {tool(line)}}})));
  };
  EXPECT_EQ(wanted_after("8|CANCELLED by 15|15"), "7 9: 10");
  EXPECT_EQ(wanted_after("8|COMPLETED|15"), "7 9 10:");
  EXPECT_EQ(wanted_after("8|CANCELLED|15"), "7 8:afterany:7 9:afterok:8 10:afternotok:8");
  EXPECT_EQ(wanted_after(""), "7 8:afterany:7 9:afterok:8 10:afternotok:8");
}

TEST(Depart, AJobThatWasRunningMovesEvenIfItsHeldCopyIsCancelled) {
  const auto use = departing({recorded("7")});
  const auto gone = run(use, states({""}, {{"sacct", {tool("7|CANCELLED by 15|15")}}}));
  EXPECT_EQ(wanted_in(gone), "7");
  EXPECT_THAT(gone.findings(Severity::warning), HasSubstr("cancelled by its owner, and moves all the same"));
  EXPECT_EQ(changes(undo(use, {gone.results}, states({""}))), "");
}

TEST(Depart, ItsUndoSubmitsAgainWhatWasCancelledAfterTheMove) {
  const auto use = departing({recorded("7")});
  const Results gone = run(use, states({held("7")})).results;
  EXPECT_EQ(changes(undo(use, {gone}, states({""}))), "submit-7-1\n");
  EXPECT_EQ(changes(undo(use, {gone}, states({held("9", "migrate-again-c-7")}))), "");
  EXPECT_EQ(changes(undo(use, {gone}, states({job({.state = "PENDING", .id = "9"})}))), "") << "submitted by hand";
  EXPECT_THAT(undo(use, {gone}, states({""}, {{"submit-7", {printed("", 1, "no such account")}}})).errors(),
              HasSubstr("no such account"));
}

Outcome vacated(const std::string& jobs, const std::string& with = "{}", Answers more = {}) {
  more.try_emplace("config", std::vector{tool("PrivateData = none\nSlurmUser = slurm(64030)\n")});
  return run(trial("slurm.vacated", with), states({jobs}, std::move(more)));
}

TEST(Vacated, NamesEveryJobThatHasNotMoved) {
  const auto moved = held("7", "migrate-moved") + job({.state = "COMPLETED", .id = "6"});
  EXPECT_EQ(vacated(moved).errors(), "");
  EXPECT_THAT(vacated(moved + held("8")).errors(), HasSubstr("1 job has not moved: job 8 (llm) of ana is PENDING"));
  EXPECT_THAT(vacated(job({.comment = "migrate-moved"})).errors(),
              HasSubstr("job 7 (llm) of ana has moved, but is RUNNING here too"));
  const auto given_up = vacated(moved + held("8"), R"({"abandon": [8]})");
  EXPECT_EQ(given_up.errors(), "");
  EXPECT_THAT(given_up.findings(Severity::warning), HasSubstr("job 8 (llm)"));
}

TEST(Vacated, AnEmptyQueueProvesNothingWhereJobsAreHidden) {
  const auto errors_as = [](const std::string& account, const std::string& level) {
    return vacated("", "{}",
                   {{"config", {tool("PrivateData = accounts,jobs\nSlurmUser = slurm(64030)\n")}},
                    {"account", {tool(account + "\n")}},
                    {"level", {tool(level + "\n")}}})
        .errors();
  };
  EXPECT_THAT(errors_as("ops", "None"), HasSubstr("PrivateData hides other people's jobs from ops"));
  EXPECT_EQ(errors_as("ops", "Operator") + errors_as("root", "") + errors_as("slurm", ""), "");
}

// Jobs of ana named llm in /w, each as "ID STATE" or "ID STATE REASON".
Outcome alive(const Names& queue, const Names& accounted, const std::string& with = R"({"job_id": 7})") {
  std::string rows;
  for (const auto& text : queue) {
    const auto words = split_words(text);
    rows += fmt::format("{0}|{1}|{2}|ana||1||llm|{0}|a|p||/w;", words[0], words[1], words.back());
  }
  std::string lines;
  for (const auto& text : accounted)
    lines += fmt::format("{}\037{}\037ana\0372030-01-01T00:00:00\037llm\037/w\n", text.substr(0, text.find(' ')),
                         text.substr(text.find(' ') + 1));
  return run(trial("slurm.alive", with),
             {{"queue", {printed_sections({{"jobs", table(rows)}})}}, {"history", {tool(lines)}}});
}

TEST(Alive, GoesByTheJobOrTheLatestThatCarriesItOn) {
  struct Case {
    Names queue;
    Names accounted;
    std::string error;
  };
  const std::vector<Case> cases{
      {{"7 RUNNING"}, {}, ""},
      {{"7 PENDING Resources"}, {}, ""},
      {{}, {"7 COMPLETED"}, ""},
      {{"9 RUNNING"}, {"7 TIMEOUT", "8 TIMEOUT"}, ""},
      {{}, {"7 TIMEOUT", "8 COMPLETED"}, ""},
      {{"7_1 RUNNING", "9_2 RUNNING"}, {"7_2 FAILED"}, ""},
      {{"7 PENDING JobHeldAdmin"}, {}, "job 7 (llm) of ana is PENDING (JobHeldAdmin)"},
      {{"7 FAILED", "5 RUNNING"}, {}, "job 7 (llm) of ana is FAILED"},
      {{}, {"7 CANCELLED by 0"}, "is CANCELLED"},
      {{}, {"7 TIMEOUT", "8 COMPLETED", "9 FAILED"}, "the later job 9 (llm) of ana is FAILED"},
      {{"8 PENDING DependencyNeverSatisfied"}, {"7 FAILED"}, "DependencyNeverSatisfied"},
      {{"7_1 RUNNING"}, {"7_1 RUNNING", "7_2 OUT_OF_MEMORY"}, "job 7_2 (llm) of ana is OUT_OF_MEMORY"},
      {{}, {"7 RUNNING"}, "known to neither Slurm nor its accounting"},
      {{}, {}, "known to neither Slurm nor its accounting"},
  };
  for (const Case& one : cases) {
    const auto errors = alive(one.queue, one.accounted).errors();
    EXPECT_EQ(errors.empty(), one.error.empty()) << join(one.queue, ", ") << "; " << join(one.accounted, ", ");
    EXPECT_THAT(errors, HasSubstr(one.error));
  }
}

TEST(Alive, AJobThatMovedWhileQueuedMayBeHeldOrCancelledButNotFail) {
  const char* with = R"({"job_id": 5, "queued_ids": "7"})";
  EXPECT_THAT(alive({"5 RUNNING"}, {"7_1 CANCELLED by 15", "7_2 FAILED"}, with).errors(), HasSubstr("7_2"));
  EXPECT_THAT(alive({"5 RUNNING", "7 PENDING DependencyNeverSatisfied"}, {}, with).errors(), HasSubstr("job 7"));
  for (const char* job : {"7 PENDING JobHeldUser", "7 CANCELLED"}) {
    const auto outcome = alive({"5 RUNNING", job}, {}, with);
    EXPECT_EQ(outcome.errors(), "");
    EXPECT_THAT(outcome.findings(Severity::warning), HasSubstr("job 7"));
  }
  EXPECT_EQ(alive({}, {}, R"({"queued_ids": "none"})").errors(), "");
}

TEST(Alive, OnlyWarnsOfAJobThatMayHaveEnded) {
  const auto accepted = alive({"7 FAILED"}, {}, R"({"job_id": 7, "may_have_ended": [7]})");
  EXPECT_EQ(accepted.errors(), "");
  EXPECT_THAT(accepted.findings(Severity::warning), HasSubstr("is FAILED"));
}

}  // namespace
}  // namespace migrate::steps::test
