#include <fmt/core.h>
#include <gmock/gmock.h>

#include "steps/data/copy/forecast.hpp"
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

std::string flip(const std::string& file, int offset) {
  return fmt::format(
      "python3 -c \"f = open('{}', 'r+b'); f.seek({}); b = f.read(1)[0]; f.seek(-1, 1); f.write(bytes([b ^ 1]))\"",
      file, offset);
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

TEST_F(DataCopy, LeavesASealedFolderAloneUntilTheSealIsUndone) {
  const auto sealing = [&](const std::string& folder) {
    return Trial{.kind = "data.seal", .with = fmt::format(R"({{"path": "{}/{}"}})", shell_.folder(), folder)};
  };
  EXPECT_THAT(shell_.drive(sealing("to/new")).errors(), HasSubstr("could not seal"));
  for (const char* folder : {"to/new/", "to/new/deep", "to"}) {
    EXPECT_EQ(shell_.drive(copying(R"(, "extra": "delete")")).errors(), "");
    const auto sealed = shell_.drive(sealing(folder));
    EXPECT_EQ(sealed.errors() + shell_.drive(sealing(folder)).errors(), "");
    expect_fails_closed(sealing(folder), replay(sealed));
    shell_.write("to/new/deep/step-9", "saved here");
    shell_.write("to/new/a b", "a newer tracker");
    for (const char* more : {R"(, "extra": "delete", "pass": "bulk")", R"(, "extra": "keep")",
                             R"(, "extra": "delete", "tool": "rclone", "remote": ":local")"})
      EXPECT_THAT(shell_.drive(copying(more)).errors(), HasSubstr("is in use there, and is left as it is"));
    must_run(shell_, "test -e to/new/deep/step-9; grep newer 'to/new/a b'");
    const auto on_this_machine = one_by_one([&](const Command& command) { return shell_.run(command); });
    EXPECT_EQ(drive_undo(sealing(folder), {sealed.results}, on_this_machine).errors(), "");
  }
  EXPECT_EQ(shell_.drive(copying(R"(, "extra": "delete")")).errors(), "");
}

TEST_F(DataCopy, ABulkPassFindsLeftoversOnlyWhenAsked) {
  shell_.write("to/new/step-9", "from an earlier attempt");
  EXPECT_THAT(shell_.drive(copying(R"(, "pass": "bulk", "check_extra": true)")).errors(),
              HasSubstr("holds 1 file that the source does not: step-9"));
  must_run(shell_, "test ! -e 'to/new/a b'");
  EXPECT_EQ(shell_.drive(copying(R"(, "pass": "bulk")")).errors(), "");
  EXPECT_EQ(shell_.drive(copying(R"(, "pass": "bulk", "check_extra": true, "extra": "keep")")).errors(), "");
}

TEST_F(DataCopy, ALinkThatLeadsSomewhereOnlyAtTheSourceFailsUntilItIsFollowed) {
  shell_.write("store/blob", "weights");
  must_run(shell_, "cd it*; ln -s ../store/blob file; ln -s ../store folder; ln -s 'a b' inner");
  for (const char* pass : {"", R"(, "pass": "bulk", "check_extra": true)"})
    EXPECT_THAT(shell_.drive(copying(pass)).errors(),
                HasSubstr("holds 2 links to what only the source has: file -> ../store/blob, folder -> ../store"));
  EXPECT_EQ(shell_.drive(copying(R"(, "options": ["--copy-unsafe-links"])")).errors(), "");
  must_run(shell_, "cd to/new; grep weights file && grep weights folder/blob && test -L inner");
  const auto followed = shell_.drive(copying(R"(, "options": ["--copy-links"])"));
  EXPECT_EQ(followed.errors(), "");
  EXPECT_EQ(followed.value("bytes"), Reading(30.0));
}

TEST_F(DataCopy, ALinkThatLeadsNowhereAtTheSourceIsCopiedAsItIs) {
  must_run(shell_, "cd it*; ln -s pruned last; ln -s . loop");
  EXPECT_EQ(shell_.drive(copying()).value("files"), Reading(4.0));
}

TEST_F(DataCopy, ComparesJustTheFilesThatRsyncSends) {
  for (const char* name : {"x.log", "deep/y.log", "deep/tmp/z", "tmp", "logs/1", "deep/logs/2", "deep/logs/more/3"})
    shell_.write(std::string("it's from/") + name, "text");
  for (const std::string pattern : {"*.log", "/*.log", "tmp", "tmp/", "/logs", "logs/*", "deep/*.log", "deep/**",
                                    "**/z", "/deep/*/[1-2]", "?.log", "ogs", "deep/*/"}) {
    must_run(shell_, "rm -rf to");
    const auto outcome = shell_.drive(copying(fmt::format(R"(, "options": ["--exclude={}"])", pattern)));
    EXPECT_EQ(outcome.errors(), "") << pattern;
    const auto sent = shell_.run({.key = "count", .host = "local", .script = "find \"$HOME/to\" -type f | wc -l"});
    EXPECT_EQ(outcome.value("files"), Reading(std::stod(sent.out))) << pattern;
  }
}

TEST_F(DataCopy, AFileThatAnotherRuleTakesBackInIsStillCompared) {
  shell_.write("it's from/x.log", "text");
  EXPECT_EQ(shell_.drive(copying(R"(, "options": ["--include=x.log", "--exclude", "*.log"])")).value("files"),
            Reading(3.0));
}

TEST_F(DataCopy, AFolderThatWasThereKeepsItsModeAndANewOneTakesTheSources) {
  must_run(shell_, "chmod 700 it*");
  EXPECT_NE(shell_.drive(copying(R"(, "options": ["--no-such-option"])")).errors(), "");
  EXPECT_EQ(shell_.drive(copying()).errors(), "");
  must_run(shell_, "test $(stat -c %a to/new) = 700 && chmod 2775 to/new");
  EXPECT_EQ(shell_.drive(copying()).errors(), "");
  must_run(shell_, "test $(stat -c %a to/new) = 2775");
}

TEST_F(DataCopy, ReportsProgressAndTheToolsComplaint) {
  const auto bulk = fmt::format(R"(, "pass": "bulk", "progress_file": "{}/progress")", shell_.folder());
  shell_.write("rsync", "#!/bin/sh\necho 'rsync: open \"a b\": Permission denied (13)' >&2; exit 23\n");
  must_run(shell_, "chmod +x rsync");
  EXPECT_THAT(shell_.drive(copying(bulk)).errors(), HasSubstr("Permission denied (13)"));
  must_run(shell_, "rm rsync progress");
  EXPECT_EQ(shell_.drive(copying(bulk)).errors(), "");
  EXPECT_THAT(read_file(shell_.folder() + "/progress"), HasSubstr("100%"));
}

TEST_F(DataCopy, ReachesEachHostAsItsLinkDoes) {
  Trial trial = copying(R"(, "pass": "bulk", "movers": "cloud,helper")");
  trial.vars["colo"] = R"({"ansible_host": "a", "ansible_ssh_host": "b", "ansible_port": 1, "ansible_ssh_port": 2,
                           "ansible_user": "c", "ansible_ssh_user": "d"})";
  trial.vars["helper"] = R"({"ansible_host": "e", "ansible_user": "f"})";
  const auto outcome = drive(trial, [](const Command&) { return printed_sections({{"tool", printed("opened 1")}}); });
  EXPECT_THAT(env_of(outcome.commands.back(), "COPY"),
              testing::AllOf(HasSubstr(R"(["colo","d@b",["here","-p","2"]])"), HasSubstr(R"(["cloud",["sh"],false])"),
                             HasSubstr(R"(["helper",["here","-l","f","e","sh"],false])")));
}

TEST_F(DataCopy, RefusesParametersThatCannotWork) {
  for (const auto& [more, said] : std::vector<std::pair<std::string, std::string>>{
           {R"("options": ["--remove-source-files"])", "empties the source"},
           {R"("options": ["--delete"], "extra": "keep")", "contradicts"},
           {R"("streams": 0)", "'streams' must be"},
           {R"("bandwidth": "1 GB/s", "options": ["--bwlimit=1M"])", "only one of them"},
           {R"("bandwidth": "1 GB")", "'bandwidth'"},
           {R"("movers_by": "slurm")", "needs 'movers'"},
           {R"("users": {"a": "b,*:root"})", "is neither"},
           {R"("mover_ssh": "ssh 'x")", "quotes closed"}})
    EXPECT_THAT(refusal_of(copying(", " + more)), HasSubstr(said));
  const auto between = [](const char* with) { return refusal_of({.kind = "data.copy", .with = with}); };
  EXPECT_THAT(between(R"({"from": "/a", "to": "/b"})"), HasSubstr("'target' is required"));
  EXPECT_THAT(between(R"({"from": "/a", "to": "s3://"})"), HasSubstr("s3://BUCKET/PATH"));
  EXPECT_THAT(between(R"({"from": "/a", "to": "s3://b/../c"})"), HasSubstr("cannot hold .."));
  EXPECT_EQ(between(R"({"from": "s3://a", "to": "/b"})"), "");
}

TEST_F(DataCopy, FailsClosed) {
  const auto healthy = replay(shell_.drive(copying()));
  expect_fails_closed(copying(), healthy);
  expect_sections_fail_closed(copying(), healthy);
}

TEST(CopyForecast, TakesTheRateFromTheLargestPassAndTheChangesFromTheLatest) {
  const data::PassFigures bulk{.began = 0, .seconds = 1100, .copying_seconds = 1000, .sent_bytes = 1e12};
  const data::PassFigures catch_up{.began = 2000, .seconds = 200, .copying_seconds = 80, .sent_bytes = 2e10};
  const auto measured = data::forecast_final_pass({bulk, catch_up}, 0).value();
  EXPECT_TRUE(measured.is_measured);
  EXPECT_DOUBLE_EQ(measured.change_rate, 1e7);
  EXPECT_DOUBLE_EQ(measured.seconds, 122);
  EXPECT_DOUBLE_EQ(measured.seconds_per_hour_of_delay, 36);

  const auto guessed = data::forecast_final_pass({bulk}, 864e8).value();
  EXPECT_FALSE(guessed.is_measured);
  EXPECT_DOUBLE_EQ(guessed.change_rate, 1e6);
  EXPECT_FALSE(data::forecast_final_pass({{.seconds = 5}}, 0));
}

}  // namespace
}  // namespace migrate::steps::test
