#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>

#include "tests/steps/support/corpus.hpp"
#include "tests/steps/support/fail_closed.hpp"
#include "tests/steps/support/local_shell.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;

void must_run(LocalShell& shell, const std::string& script) {
  const auto result = shell.run({.key = "prepare", .host = "local", .script = "cd \"$HOME\"\n" + script});
  ASSERT_TRUE(result.ok()) << script << "\n" << result.err;
}

// Made once, because importing PyTorch takes seconds.
LocalShell& shell() {
  static LocalShell made;
  static const bool filled = [] {
    made.set_env("PATH", "/usr/bin:/bin");
    made.write("make.py", read_file("tests/steps/jobs/make_checkpoints.py"));
    must_run(made, "python3 make.py && findmnt -n -o FSTYPE -T . | tail -n 1 | tr -d '\\n' >type");
    return true;
  }();
  EXPECT_TRUE(filled);
  return made;
}

Trial verifying(const std::string& name, const std::string& more = "", std::string hosts = "login") {
  const auto& folder = shell().folder();
  return {.kind = "checkpoint.verify",
          .with = fmt::format(R"({{"path": "{}/{}", "scratch": [], "filesystems": "{}"{}}})", folder, name,
                              read_file(folder + "/type"), more),
          .hosts = std::move(hosts)};
}

std::string flip(const std::string& file, int offset) {
  return fmt::format(
      "python3 -c \"f = open('{}', 'r+b'); f.seek({}); b = f.read(1)[0]; f.seek(-1, 1); f.write(bytes([b ^ 1]))\"",
      file, offset);
}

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
    must_run(shell(), fmt::format("rm -rf bad; cp -R {} bad; {}", original, damage));
    EXPECT_THAT(shell().drive(verifying("bad", "", "gpu[1-2]")).errors(), HasSubstr(cause)) << damage;
  }
}

TEST(CheckpointVerify, TheDigestIsTheSameOnAnyNumberOfHostsAndCatchesABitInSafetensors) {
  const auto digest = std::get<std::string>(shell().drive(verifying("trainer")).value("digest"));
  const auto copy = verifying("copy", fmt::format(R"(, "digest": "{}")", digest), "gpu[1-3]");
  must_run(shell(), "cp -R trainer copy");
  EXPECT_EQ(shell().drive(copy).errors(), "");
  must_run(shell(), flip("copy/model-00001-of-00002.safetensors", 2000));
  EXPECT_THAT(shell().drive(copy).errors(), HasSubstr("is not the checkpoint that was verified"));
}

TEST(CheckpointVerify, APatternMeansItsNewestMatch) {
  must_run(shell(), "cp whole.pt step-10; cp without-model.pt step-9; touch -d '1 hour ago' step-9; touch step-11.tmp");
  EXPECT_THAT(std::get<std::string>(shell().drive(verifying("step-*")).value("path")), testing::EndsWith("/step-10"));
}

TEST(CheckpointVerify, NeverUnpickles) {
  EXPECT_EQ(shell().drive(verifying("trap.pt")).errors(), "");
  must_run(shell(), "test ! -e unpickled");
}

TEST(CheckpointVerify, RefusesStorageThatDoesNotLast) {
  const auto healthy = replay(shell().drive(verifying("whole.pt")));
  const auto errors_on = [&](const std::string& storage, const std::string& path) {
    return drive({.kind = "checkpoint.verify", .with = R"({"path": "/x"})", .hosts = "login"},
                 [&](const Command& command) {
                   if (command.key != "structure-1") return healthy(command);
                   Value report = *parse_json(healthy(command).out);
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

class DataCopy : public testing::Test {
 protected:
  void SetUp() override {
    shell_.set_env("PATH", shell_.folder() + ":/usr/bin:/bin");
    shell_.write("it's from/a b", "first");
    shell_.write("it's from/deep/$(c)%", "second");
    // In place of ssh; the lab's tests use the real one.
    shell_.write("here", "#!/bin/sh\nshift\nexec \"$@\"\n");
    must_run(shell_, "chmod +x here");
  }

  Trial copying(const std::string& more = "") const {
    return {
        .kind = "data.copy",
        .with = fmt::format(R"({{"from": "{0}/it's from", "to": "{0}/to/new", "target": "colo", "ssh": "here"{1}}})",
                            shell_.folder(), more),
        .hosts = "cloud"};
  }

  LocalShell shell_;
};

TEST_F(DataCopy, CopiesAndMendsAFlippedBitWithEitherTool) {
  for (const char* tool : {"", R"(, "tool": "rclone", "remote": ":local")"}) {
    must_run(shell_, "rm -rf to");
    const auto first = shell_.drive(copying(tool));
    EXPECT_EQ(first.errors(), "");
    EXPECT_EQ(first.value("files"), Reading(2.0));
    EXPECT_EQ(first.value("bytes"), Reading(11.0));
    must_run(shell_, flip("to/new/a b", 1) + "; touch -r \"it's from/a b\" 'to/new/a b'");
    const auto second = shell_.drive(copying(tool));
    EXPECT_THAT(second.findings(Severity::warning), HasSubstr("the copy differed: a%20b"));
    EXPECT_EQ(second.value("digest"), first.value("digest"));
    EXPECT_EQ(read_file(shell_.folder() + "/to/new/a b"), "first");
  }
}

TEST_F(DataCopy, ACopyThatStaysWrongFails) {
  shell_.write("rsync", "#!/bin/sh\n/usr/bin/rsync \"$@\" && printf girst >\"$HOME/to/new/a b\"\n");
  must_run(shell_, "chmod +x rsync");
  EXPECT_THAT(shell_.drive(copying()).errors(), HasSubstr("differs from the source in 1 file: a%20b"));
}

TEST_F(DataCopy, RemovesNothingUnasked) {
  shell_.write("to/new/step-9", "from an earlier attempt");
  EXPECT_THAT(shell_.drive(copying()).errors(), HasSubstr("holds 1 file that the source does not: step-9"));
  EXPECT_EQ(shell_.drive(copying(R"(, "extra": "keep")")).errors(), "");
  must_run(shell_, "test -e to/new/step-9");
  EXPECT_EQ(shell_.drive(copying(R"(, "extra": "delete")")).errors(), "");
  must_run(shell_, "test ! -e to/new/step-9; rm -r \"it's from\"/*");
  EXPECT_THAT(shell_.drive(copying(R"(, "extra": "delete", "pass": "bulk")")).errors(), HasSubstr("holds no files"));
  must_run(shell_, "test -e 'to/new/a b'");
}

TEST_F(DataCopy, ReportsProgressAndTheToolsComplaint) {
  const auto bulk = fmt::format(R"(, "pass": "bulk", "progress_file": "{}/progress")", shell_.folder());
  EXPECT_EQ(shell_.drive(copying(bulk)).errors(), "");
  EXPECT_THAT(read_file(shell_.folder() + "/progress"), HasSubstr("100%"));
  shell_.write("rsync",
               "#!/bin/sh\nprintf '  1,024  40%%\\r'; echo 'file has vanished' >&2; echo 'code 24' >&2; exit 24\n");
  must_run(shell_, "chmod +x rsync");
  EXPECT_EQ(shell_.drive(copying(bulk)).errors(), "");
  EXPECT_THAT(shell_.drive(copying()).errors(), HasSubstr("(file has vanished); it had reached 40%"));
}

TEST_F(DataCopy, ReachesTheTargetAsItsLinkDoes) {
  Trial trial = copying(R"(, "pass": "bulk")");
  trial.vars["colo"] = R"({"ansible_host": "a", "ansible_ssh_host": "b", "ansible_port": 1, "ansible_ssh_port": 2,
                           "ansible_user": "c", "ansible_ssh_user": "d"})";
  const auto outcome = drive(trial, [](const Command&) { return printed_sections({{"tool", printed("")}}); });
  EXPECT_THAT(env_of(outcome.commands.back(), "WORDS"), testing::AllOf(HasSubstr("here -p 2"), HasSubstr("d@b:/")));
}

TEST_F(DataCopy, FailsClosed) {
  const auto healthy = replay(shell_.drive(copying()));
  expect_fails_closed(copying(), healthy);
  // Progress lines prove nothing; the manifests do.
  expect_sections_fail_closed(copying(), healthy, {.short_output = {"copy"}});
}

}  // namespace
}  // namespace migrate::steps::test
