#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>

#include "base/json.hpp"
#include "tests/steps/checkpoint/samples.hpp"
#include "tests/steps/support/corpus.hpp"
#include "tests/steps/support/fail_closed.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;

TEST(CheckpointVerify, AcceptsEachLayoutAndFindsItsStep) {
  for (const auto& [name, format] : Variables{{"whole.pt", "torch.save"},
                                              {"lightning.ckpt", "torch.save"},
                                              {"ranks", "torch.save"},
                                              {"trainer", "safetensors, torch.save"},
                                              {"distributed", "distributed"}}) {
    const auto outcome = shell().drive(verifying(name));
    EXPECT_EQ(outcome.errors(), "") << name;
    EXPECT_EQ(outcome.value("step"), Reading(83.0)) << name;
    EXPECT_EQ(outcome.value("format"), Reading(format));
  }
}

TEST(CheckpointVerify, NamesWhatIsAbsent) {
  for (const auto& [name, cause] : Variables{{"without-model.pt", "has no model weights"},
                                             {"without-optimizer.pt", "has no optimiser state"},
                                             {"without-lr_scheduler.pt", "has no learning-rate schedule"},
                                             {"without-step.pt", "has no training step"},
                                             {"empty-optimizer.pt", "has no optimiser state"},
                                             {"optimizer-in-settings.pt", "has no optimiser state"},
                                             {"odd-names.pt", "it holds adam, net, tick, warmup"},
                                             {"legacy.pt", "no zip directory"},
                                             {"mixed", "mixes files of steps 82, 83"},
                                             {"nothing-*", "no checkpoint matches"}})
    EXPECT_THAT(shell().drive(verifying(name)).errors(), HasSubstr(cause)) << name;
}

TEST(CheckpointVerify, TakesTheSitesKeysAndNeeds) {
  const auto named = R"(, "keys": {"optimizer": "^\\.adam", "schedule": "^\\.warmup", "step": "tick$"})";
  EXPECT_EQ(shell().drive(verifying("odd-names.pt", named)).value("step"), Reading(83.0));
  EXPECT_EQ(shell().drive(verifying("without-step.pt", R"(, "require": ["model", "optimizer"])")).errors(), "");
  EXPECT_THAT(refusal_of(verifying("x", R"(, "keys": {"weights": "w"})")), HasSubstr("not one of model"));
}

TEST(CheckpointVerify, NamesDamage) {
  const std::vector<std::array<std::string, 3>> cases{
      {"whole.pt", "truncate -s -1000 bad", "bad is cut off"},
      {"whole.pt", "truncate -s 0 bad", "bad is cut off"},
      {"whole.pt", flip("bad", 4000), "Bad CRC-32"},
      {"ranks", flip("bad/rank2.pt", 4000), "rank2.pt is corrupt"},
      {"ranks", "touch bad/rank3.pt.tmp", "rank3.pt.tmp is unfinished"},
      {"ranks", "rm bad/*", "it holds no torch.save archive"},
      {"trainer", "truncate -s -1 bad/model-00002*", "safetensors is cut off"},
      {"trainer", "rm bad/model-00002*", "one of 2 shards, of which only 1"},
      {"distributed", "rm bad/.metadata", "the save has not finished"},
      {"distributed", "truncate -s 200 bad/.metadata", ".metadata is corrupt"},
      {"distributed", "rm bad/*.distcp", "__0_0.distcp, which is missing"},
      {"distributed", "truncate -s -1 bad/*.distcp", "__0_0.distcp, which is cut off"},
      {"distributed", flip("bad/__0_0.distcp", 4000), "__0_0.distcp is corrupt"}};
  for (const auto& [original, damage, cause] : cases) {
    must_run(fmt::format("rm -rf bad; cp -R {} bad; {}", original, damage));
    EXPECT_THAT(shell().drive(verifying("bad", "", "gpu[1-2]")).errors(), HasSubstr(cause)) << damage;
  }
}

TEST(CheckpointVerify, TheDigestIsTheSameOnAnyNumberOfHostsAndCatchesABitInSafetensors) {
  const auto digest = std::get<std::string>(shell().drive(verifying("trainer")).value("digest"));
  const auto copy = verifying("copy", fmt::format(R"(, "digest": "{}")", digest), "gpu[1-3]");
  must_run("cp -R trainer copy");
  EXPECT_EQ(shell().drive(copy).errors(), "");
  must_run(flip("copy/model-00001-of-00002.safetensors", 2000));
  EXPECT_THAT(shell().drive(copy).errors(), HasSubstr("is not the checkpoint that was verified"));
}

TEST(CheckpointVerify, APatternMeansItsNewestMatch) {
  must_run("cp whole.pt step-10; cp without-model.pt step-9; touch -d '1 hour ago' step-9; touch step-11.tmp");
  EXPECT_THAT(std::get<std::string>(shell().drive(verifying("step-*")).value("path")), testing::EndsWith("/step-10"));
}

TEST(CheckpointVerify, NeverUnpickles) {
  EXPECT_EQ(shell().drive(verifying("trap.pt")).errors(), "");
  must_run("test ! -e unpickled");
}

TEST(CheckpointVerify, RefusesStorageThatDoesNotLast) {
  const auto healthy = replay(shell().drive(verifying("whole.pt")));
  const auto errors_on = [&](const std::string& storage, const std::string& path) {
    return drive({.kind = "checkpoint.verify", .with = R"({"path": "/x"})", .hosts = "login"},
                 [&](const Command& command) {
                   if (command.key == "manifest-1") return healthy(command);
                   Value report = *parse_json(healthy(command).out);
                   if (command.key == "survey-1") {
                     Value candidate = report["candidates"].items().front();
                     report.set("candidates", Value::List{candidate.set("path", path)});
                   }
                   return printed(to_json(report.set("storage", *parse_json(storage)).set("path", path)));
                 })
        .errors();
  };
  EXPECT_EQ(errors_on(R"({"type": "lustre"})", "/scratchy/a"), "");
  EXPECT_THAT(errors_on(R"({"type": "lustre"})", "/scratch/a"), HasSubstr("/scratch is scratch space"));
  EXPECT_THAT(errors_on(R"({"type": "tmpfs", "mount": "/dev/shm"})", "/a"), HasSubstr("/dev/shm, is of type 'tmpfs'"));
  EXPECT_THAT(errors_on(R"({"type": "xfs", "drives": ["Amazon EC2 NVMe Instance Storage"]})", "/a"),
              HasSubstr("an instance's own drive"));
}

TEST(CheckpointVerify, FailsClosed) {
  const auto trial = verifying("ranks", "", "gpu[1-2]");
  expect_fails_closed(trial, replay(shell().drive(trial)));
}

}  // namespace
}  // namespace migrate::steps::test
