// checkpoint.verify judges the checkpoint that each framework would load.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/steps/checkpoint/samples.hpp"
#include "tests/steps/support/corpus.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;

struct Case {
  std::string job;      // a folder below jobs/
  std::string change;   // run in a copy of it
  std::string path;     // below that copy
  std::string trainer;  // empty for none
  std::string words;    // of the error, or of the warning
};

Outcome outcome_of(const Case& tried, const std::string& more = "") {
  copy_job(tried.job, tried.change);
  const std::string trainer = tried.trainer.empty() ? "" : fmt::format(R"(, "trainer": "{}")", tried.trainer);
  return shell().drive(verifying("job/" + tried.path, trainer + more));
}

void expect_refused(const std::vector<Case>& cases) {
  for (const Case& tried : cases) EXPECT_THAT(outcome_of(tried).errors(), HasSubstr(tried.words)) << tried.change;
}

void expect_verified_at(double step, const std::vector<Case>& cases) {
  for (const Case& tried : cases) {
    SCOPED_TRACE(fmt::format("{}/{} after '{}'", tried.job, tried.path, tried.change));
    const auto outcome = outcome_of(tried);
    EXPECT_EQ(outcome.errors(), "");
    EXPECT_EQ(outcome.value("step"), Reading(step));
    EXPECT_THAT(outcome.findings(Severity::warning), HasSubstr(tried.words));
    EXPECT_EQ(outcome.findings(Severity::warning).empty(), tried.words.empty());
  }
}

const std::string kMegatronAt10 = "echo 10 >latest_checkpointed_iteration.txt";
const std::string kNemo20 = "m--val_loss=80.5-step=20-last";

TEST(CheckpointFrameworks, FindsEachOnesLatestInItsFolder) {
  expect_verified_at(20, {{"megatron", "", "", "megatron"},
                          {"older-megatron", "", "", "megatron"},
                          {"experts", "", "", "megatron"},
                          {"nemo", "", "", "nemo"},
                          {"huggingface", "mkdir checkpoint-30.bak runs", "", "huggingface"},
                          {"huggingface-zero", "", "", "huggingface"},
                          {"lightning", "", "", "lightning"},
                          {"zero1", "", "", "deepspeed"},
                          {"zero1", "mv global_step20 final; rm -r global_*; echo final >latest", "", "deepspeed"},
                          {"zero3", "", "global_step*"},
                          {"torchtitan", "", "", "torchtitan"},
                          {"own-indexes", "", "", "periodic"},
                          {"custom", "touch -d 2019-01-01 slurm-999.out", "*"},
                          {"ranks", "", "", "custom"}});
}

TEST(CheckpointFrameworks, HonoursMarkersWithOrWithoutATrainer) {
  const std::string sentinel = "touch checkpoint-20/checkpoint-is-incomplete.txt";
  expect_refused({{"huggingface", sentinel, "", "huggingface", "checkpoint-is-incomplete.txt says so"},
                  {"huggingface", sentinel, "checkpoint-*", "", "checkpoint-is-incomplete.txt says so"},
                  {"huggingface", "rm checkpoint-20/trainer_state.json", "", "huggingface", "no trainer_state.json"},
                  {"huggingface", "rm checkpoint-20/*.index.json", "checkpoint-20", "", "no model.safetensors.index"},
                  {"huggingface", "rm checkpoint-20/*-of-*", "checkpoint-20", "", "names model-00001-of-00002"},
                  {"nemo", "touch " + kNemo20 + "-unfinished", "*-last", "", "-last-unfinished says so"},
                  {"nemo", "touch " + kNemo20 + "-unfinished", kNemo20, "nemo", "-last-unfinished says so"},
                  {"megatron", "rm iter_0000020/metadata.json", "", "megatron", "has no metadata.json beside it"},
                  {"megatron", "rm iter_0000020/metadata.json", "iter_*", "", "has no metadata.json beside it"}});
}

TEST(CheckpointFrameworks, HonoursTrackers) {
  expect_refused({{"megatron", kMegatronAt10, "iter_*", "", "says '10', so the trainer would load"},
                  {"megatron", kMegatronAt10, "", "megatron", "says '10', so the trainer would load"},
                  {"megatron", kMegatronAt10, "iter_0000020", "", "says '10', so the trainer would load"},
                  {"megatron", "echo 30 | tee latest_*", "iter_0000020", "", "says '30', and there is no such"},
                  {"megatron", "truncate -s 0 latest_*", "iter_*", "", "says '', and there is no such"},
                  {"megatron", "rm latest_*", "", "megatron", "there is no latest_checkpointed_iteration.txt"},
                  {"zero1", "echo global_step10 >latest", "global_step*", "", "says 'global_step10'"},
                  {"huggingface-zero", "rm checkpoint-20/latest", "", "huggingface", "no `latest` names that"},
                  {"huggingface-zero", "echo x >checkpoint-20/latest", "", "huggingface", "'x', which is missing"}});
}

TEST(CheckpointFrameworks, CountsRanks) {
  expect_refused(
      {{"zero1", "rm global_step20/zero_pp_rank_1_*", "global_step*", "", "rank 1 of 2 (dp_world_size)"},
       {"zero1", "rm global_step20/*mp_rank_01_*", "global_step*", "", "rank 1 of 2 (mp_world_size)"},
       {"zero3", "rm global_step20/zero_pp_rank_0_mp_rank_01_model*", "", "deepspeed", "rank 0 of 2 (dp_world_size)"},
       {"older-megatron", "rm -r iter_0000020/mp_rank_01_*", "iter_*", "", "rank 1 of 2 (tensor_model"},
       {"older-megatron", "rm -r iter_0000020/mp_rank_*_001", "iter_*", "", "rank 1 of 2 (pipeline_model"},
       {"older-megatron", "rm iter_0000020/mp_rank_01_001/distrib*", "iter_*", "", "distrib_optim.pt is missing"},
       {"experts", "rm -r iter_0000020/mp_rank_*_001", "iter_*", "", "rank 1 of 2 (expert_model"},
       {"huggingface", "rm checkpoint-20/rng_state_1.pth", "checkpoint-*", "", "rank 1 of 2 (num_processes)"},
       {"own-indexes", "rm step-20/__1.metadata", "step-*", "", "__1_0.distcp has no .metadata"},
       {"own-indexes", "rm step-20/__1*", "step-*", "", "hold 2048 of the 4096 elements of layers.0.weight"},
       {"ranks", "rm step-20/rank1.pt", "step-*", "", "rank*.pt is missing for rank 1 of 2 (world_size)"},
       {"../ranks", "rm rank1.pt", "", "", "rank*.pt is missing for rank 1 of 3"}});
  EXPECT_THAT(outcome_of({"../ranks", "rm rank2.pt"}, R"(, "ranks": 3)").errors(), HasSubstr("for 2 ranks, not 3"));
  EXPECT_EQ(outcome_of({"ranks", "rm step-20/rank1.pt", "step-*"}, R"(, "ranks": 1)").errors(), "");
  expect_verified_at(83, {{"../ranks", "mv rank1.pt rank8.pt; mv rank2.pt rank16.pt"}});
}

TEST(CheckpointFrameworks, TheTrainerAndDeepSpeedMayDifferByAStepAnEpoch) {
  expect_refused({{"huggingface-zero", "cp checkpoint-10/trainer_state.json checkpoint-20", "", "huggingface",
                   "mixes files of steps 10, 19"}});
}

TEST(CheckpointFrameworks, RefusesADamagedOneThatWouldBeLoadedWhateverItsDate) {
  const std::string old = "; touch -d 2019-01-01 *-30* *-30*/* 2>/dev/null || true";
  const std::string partial = "mkdir checkpoint-30; cp checkpoint-20/model* checkpoint-30" + old;
  const std::string cut = "head -c 999 step-20.pt >step-30.pt" + old;
  expect_refused(
      {{"huggingface", partial, "checkpoint-20", "huggingface", "checkpoint-30 in place of"},
       {"huggingface", partial, "checkpoint-2*", "huggingface", "checkpoint-30 is unfinished"},
       {"huggingface", partial, "checkpoint-20", "", "checkpoint-30 in place of"},
       {"huggingface", partial, "checkpoint-*", "", "it has no optimiser state"},
       {"huggingface", "mkdir checkpoint-100", "checkpoint-20", "", "checkpoint-100 in place of"},
       {"huggingface", "ln -s /nowhere checkpoint-30", "", "huggingface", "it is a link to nothing"},
       {"custom", cut, "step-20.pt", "", "step-30.pt is cut off"},
       {"custom", cut, "step-*", "", "step-30.pt is cut off"},
       {"custom", "truncate -s 999 step-10.pt", "step-20.pt", "", "step-10.pt is cut off"},
       {"lightning", "touch -d 2019-01-01 hpc_ckpt_10.ckpt", "hpc_ckpt_2.ckpt", "lightning", "hpc_ckpt_10.ckpt is cut"},
       {"torchtitan", "rm step-20/*.distcp", "step-10", "torchtitan", "__0_0.distcp, which is missing"},
       {"custom", flip("step-20.pt", 4000), "step-10.pt", "", "step-20.pt is corrupt"}});
}

TEST(CheckpointFrameworks, RefusesAWholeOneFromAnotherRunThatWouldBeLoaded) {
  expect_refused({{"huggingface", "touch checkpoint-10/*", "checkpoint-10", "huggingface", "from another run"},
                  {"custom", "touch step-10.pt", "step-10.pt", "", "from another run"}});
}

TEST(CheckpointFrameworks, PassesOverWhatTheTrainerPassesOver) {
  expect_verified_at(
      10, {{"torchtitan", "rm step-20/.metadata", "", "torchtitan", "step-20, which is incomplete"},
           {"nemo", "touch " + kNemo20 + "-unfinished", "", "nemo", "-last, which is incomplete"},
           {"megatron", kMegatronAt10 + "; rm iter_0000020/metadata.json", "", "megatron", "which is incomplete"},
           {"megatron", kMegatronAt10 + "; touch iter_0000010/* iter_0000010/.m*", "", "megatron", "which is older"},
           {"custom", "", "step-10.pt", "", "has saved again"},
           {"ranks", "mv step-10 run1; mkdir run2", "run1"}});
  expect_verified_at(20, {{"custom", "touch step-10.pt", "step-*", "", "has the latest step"},
                          {"custom", "mv step-20.pt slot0.pt; mv step-10.pt slot1.pt", "slot*"},
                          {"huggingface", "rm checkpoint-10/optimizer.pt; touch checkpoint-10/*", "", "huggingface"}});
}

TEST(CheckpointFrameworks, WaitsForASaveThatIsUnderWayButNotForAnOldOne) {
  const auto waiting = R"(, "trainer": "huggingface", "wait": "5m")";
  copy_job("huggingface", "touch checkpoint-20/checkpoint-is-incomplete.txt");
  Trial trial = verifying("job", waiting);
  trial.on_wait = [](const Wait&) { must_run("rm job/checkpoint-20/checkpoint-is-incomplete.txt"); };
  EXPECT_EQ(shell().drive(trial).value("step"), Reading(20.0));

  const auto abandoned = outcome_of({"huggingface", "rm checkpoint-20/trainer_state.json"}, waiting);
  EXPECT_THAT(abandoned.errors(), HasSubstr("checkpoint-20 is unfinished"));
  EXPECT_THAT(abandoned.waits, testing::IsEmpty());
}

TEST(CheckpointFrameworks, TakesASitesOwnProfile) {
  const auto own = R"(, "trainers": {"ours": {"extends": "periodic", "checkpoint": {"complete": "../{stem}.done"}}})";
  EXPECT_THAT(outcome_of({"ranks", "", "", "ours"}, own).errors(), HasSubstr("it has no step-20.done"));
  EXPECT_EQ(outcome_of({"ranks", "touch step-20.done", "", "ours"}, own).value("step"), Reading(20.0));
}

TEST(CheckpointFrameworks, GivesTheEpochOfHuggingFacesCheckpoint) {
  EXPECT_EQ(outcome_of({"huggingface", "", "", "huggingface"}).value("saved_steps"), Reading("20@1.5"));
}

TEST(CheckpointFrameworks, VerifiesEachTaskOfAnArray) {
  const std::string tasks = "mkdir 2 10; cp -a step-* 2; cp -a step-10.pt 10";
  const auto whole = outcome_of({"custom", tasks, "%a/step-*"});
  EXPECT_EQ(whole.value("step"), Reading(10.0));
  EXPECT_EQ(whole.value("saved_steps"), Reading("10:10,2:20"));
  EXPECT_EQ(whole.value("files"), Reading(2.0));
  EXPECT_THAT(outcome_of({"custom", tasks + "; truncate -s 9 10/*", "%a", "custom"}).errors(), HasSubstr("is cut off"));
}

TEST(CheckpointFrameworks, VerifiesTheRealSaversCheckpoints) {
  if (!have_corpus()) GTEST_SKIP() << "no corpus";
  const Variables trainers{{"dcp-fsdp2", "torchtitan"},       {"dcp-no-collectives", "periodic"},
                           {"deepspeed-zero1", "deepspeed"},  {"deepspeed-zero3", "deepspeed"},
                           {"huggingface", "huggingface"},    {"megatron-core-0.16", "megatron"},
                           {"megatron-core-0.19", "megatron"}};
  for (const auto& [name, trainer] : trainers) {
    const auto folder = std::filesystem::absolute("../shared/corpus/checkpoints/" + name).string();
    expect_verified_at(20, {{"custom", fmt::format("rm *; cp -R {}/. .", folder), "", trainer},
                            {"custom", fmt::format("rm *; cp -R {}/. .; touch *20/*", folder), "*0"}});
  }
}

}  // namespace
}  // namespace migrate::steps::test
