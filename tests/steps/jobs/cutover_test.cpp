// The decisions behind preflight: which jobs move, what a trial may do, on how many GPUs clusters compare, and for how
// long jobs stop.
#include <gmock/gmock.h>

#include "base/json.hpp"
#include "steps/cutover/stop_time.hpp"
#include "steps/slurm/job_choice.hpp"
#include "steps/slurm/trial_job.hpp"
#include "tests/steps/support/drive.hpp"

namespace migrate::steps::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

slurm::QueueEntry job(const std::string& id, std::string name, std::string user, std::string state = "RUNNING",
                      std::string comment = "") {
  return {.job = id,
          .own_id = id,
          .state = std::move(state),
          .user = std::move(user),
          .name = std::move(name),
          .comment = std::move(comment),
          .account = "vision",
          .partitions = "train"};
}

const slurm::Queue kQueue{job("1", "llm", "ana"), job("2", "train", "ana"), job("3", "train", "ben"),
                          job("4", "later", "ben", "PENDING"), job("5", "moved", "cho", "PENDING", "migrate-moved")};

Result<JobChoice> choice(const char* entries, const char* only = "null") {
  return slurm::choose_jobs(kQueue, parse_json(entries)->items(), *parse_json(only));
}

Names ids_of(const Result<JobChoice>& chosen) {
  Names ids;
  for (const auto& one : chosen->jobs) ids.push_back(one.id);
  return ids;
}

TEST(JobChoice, RulesPickRunningJobsAndAWaveNarrowsThem) {
  EXPECT_THAT(ids_of(choice(R"([{"account": "vision"}])")), ElementsAre("1", "2", "3"));
  EXPECT_THAT(ids_of(choice(R"([{"account": "vision"}])", R"(["l*", {"owner": "ben"}])")), ElementsAre("1", "3"));
  EXPECT_THAT(ids_of(choice(R"([{"name": "train", "owner": "ana", "stays": true}, {"name": "*"}])")),
              ElementsAre("1", "3"));
  EXPECT_THAT(choice(R"([{"name": "train"}])")->unpicked, ElementsAre("job 1 (llm) of ana"));
}

TEST(JobChoice, EachSettingComesFromTheFirstEntryThatHasIt) {
  const auto chosen =
      choice(R"([{"name": "llm", "trainer": "nemo"}, {"owner": "ana", "trainer": "custom", "from": "/%u/%x"}])");
  EXPECT_EQ(chosen->jobs.at(0).settings["trainer"].text(), "nemo");
  EXPECT_EQ(chosen->jobs.at(0).settings["from"].text(), "/ana/llm");
  EXPECT_TRUE(chosen->jobs.at(0).facts["id"].is_null());
  EXPECT_EQ(chosen->jobs.at(1).facts["id"].text(), "2") << "it has a namesake";
}

TEST(JobChoice, AMisspeltRuleOfAWaveIsNoticed) {
  const auto chosen = choice(R"([{"name": "*"}])", R"([{"owner": "bne"}, {"owner": "ana"}])");
  EXPECT_EQ(to_json(chosen->unused_rules), R"([{"owner":"bne"}])");
  EXPECT_THAT(chosen->for_other_waves, ElementsAre("job 3 (train) of ben"));
}

TEST(JobChoice, AFolderIsOneJobs) {
  EXPECT_THAT(choice(R"([{"name": "train", "from": "/a"}])").error().message,
              HasSubstr("there are 2 jobs for the folder /a"));
  const auto chosen = choice(R"([{"name": "later", "from": "/a"}, {"name": "moved", "from": "/b"}])");
  ASSERT_EQ(chosen->idle.size(), 1U);
  EXPECT_EQ(chosen->idle.front()["name"].text(), "later");
}

Result<slurm::JobRecord> trial_of(const std::string& script, bool vouched = false) {
  return slurm::kept_apart({.script = "#!/bin/sh\n" + script, .workdir = "/data/llm", .submit_folder = "/data/llm"},
                           {"/data/llm/ckpt"}, vouched);
}

TEST(TrialJob, ItsPathsLeadIntoTheTrialsFolders) {
  const auto trial = trial_of("cd /data/llm && train --save /data/llm/ckpt/run --data /data/llm2");
  EXPECT_THAT(trial->script, HasSubstr("cd /data/llm/ckpt.rehearsal/work && train --save "
                                       "/data/llm/ckpt.rehearsal/checkpoints/run --data /data/llm2"));
  EXPECT_EQ(value_of(trial->options(), "output"), "/data/llm/ckpt.rehearsal/trial.log");
  EXPECT_THAT(trial->environment, testing::Contains(testing::Pair("WANDB_MODE", "disabled")));
  for (const char* script :
       {"train --save=./ckpt", "cd \"$SLURM_SUBMIT_DIR\"; train ckpt/a", "# rm old\ntrain --format ckpt"})
    EXPECT_TRUE(trial_of(script)) << script;
}

TEST(TrialJob, WhatMightReachProductionIsNotStartedWithoutItsOwnersWord) {
  for (const char* script :
       {"train --config run.yaml", "train --save /data/llm/ckpt2", "cd ~/llm\ntrain --save ckpt",
        "train --save ckpt && sbatch next.sh", "train --save ckpt --mirror s3://bucket", "rm -r old; train ckpt"}) {
    EXPECT_FALSE(trial_of(script)) << script;
    EXPECT_TRUE(trial_of(script, true)) << script;
  }
}

TEST(TrialJob, ARecordWithoutAJobIsRefused) {
  EXPECT_EQ(refusal_of({.kind = "slurm.trial", .with = R"({"record": "{\"jobs\": []}", "checkpoints": "/ckpt"})"}),
            "'record' holds no job");
}

std::string refusal_of_baseline(const std::string& more) {
  return refusal_of({.kind = "nccl.bandwidth", .with = R"({"nodes": "cloud[01-04]", )" + more + "}"});
}

TEST(CommonSize, ABaselineThatCouldNeverCompareIsRefused) {
  EXPECT_EQ(refusal_of_baseline(R"("peer_nodes": 3)"), "");
  EXPECT_EQ(refusal_of_baseline(R"("peer_nodes": 5, "peer_gpus_per_node": 4)"), "");
  EXPECT_THAT(refusal_of_baseline(R"("peer_nodes": 3, "gpus": 32)"), HasSubstr("has 3 nodes of 8 GPUs"));
  EXPECT_THAT(refusal_of_baseline(R"("peer_nodes": 9, "gpus": 40)"), HasSubstr("cannot run on the 32"));
  EXPECT_THAT(refusal_of_baseline(R"("peer_nodes": 3, "gpus": 12)"), HasSubstr("no whole number of nodes"));
  EXPECT_THAT(refusal_of_baseline(R"("peer_nodes": 1, "peer_gpus_per_node": 4)"), HasSubstr("could never compare"));
  EXPECT_THAT(refusal_of_baseline(R"("peer_nodes": 3, "peer_gpus_per_node": 4)"), HasSubstr("one node on one side"));
}

TEST(StopTime, TheJobsShareTheLinkAndWaitForTheSlowest) {
  const cutover::Assumed assumed{.link_bytes_per_second = 1e9, .save = 60, .start = 120};
  const auto unrehearsed = cutover::stop_time_of({{.bytes = 10e9}, {.bytes = 30e9}}, assumed);
  EXPECT_EQ(unrehearsed.copy, 40);
  EXPECT_EQ(unrehearsed.total(), 60 + 40 + 120 + 120);
  const auto rehearsed = cutover::stop_time_of({{10e9, 50, 5, 200}, {30e9, 70, 8, 30}}, assumed);
  EXPECT_EQ(rehearsed.total(), 60 + 70 + 16 + 200);
}

}  // namespace
}  // namespace migrate::steps::test
