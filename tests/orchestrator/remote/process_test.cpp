#include <unistd.h>

#include "tests/orchestrator/remote/support.hpp"

namespace migrate::remote {
namespace {

using RunProgram = FleetTest;  // for its folder

TEST_F(RunProgram, GivesBothStreamsAndTellsSignalsFromExitCodes) {
  const auto exited = run_program({"sh", "-c", "echo \"$0\"; echo two >&2; exit 9", "a 'b' $c"}, 60s);
  EXPECT_EQ(std::tie(exited->exit_code, exited->out, exited->err), std::tuple(9, "a 'b' $c\n", "two\n"));
  EXPECT_EQ(run_program({"sh", "-c", "kill -9 $$"}, 60s)->exit_code, 137);
}

TEST_F(RunProgram, FeedsMoreInputThanAPipeHolds) {
  const std::string input = std::string(3'000'000, 'x') + '\0' + "end";
  EXPECT_TRUE(run_program({"cat"}, 60s, {.input = input})->out == input);
  EXPECT_EQ(run_program({"cat", "/dev/stdin"}, 60s, {.input = "by name"})->out, "by name");
  EXPECT_EQ(run_program({"cat"}, 60s)->out, "");
  // Would end this process by SIGPIPE.
  EXPECT_EQ(run_program({"sh", "-c", "exec <&-; sleep 0.2; echo unread"}, 60s, {.input = input})->out, "unread\n");
}

TEST_F(RunProgram, RunsInTheFolderOrNotAtAll) {
  EXPECT_EQ(run_program({"pwd"}, 60s, {.folder = options.folder})->out, options.folder + "\n");
  const auto nowhere = run_program({"pwd"}, 60s, {.folder = path("absent")});
  EXPECT_EQ(std::tie(nowhere->exit_code, nowhere->out), std::tuple(126, ""));
}

TEST_F(RunProgram, ExplainsWhatCannotStart) {
  EXPECT_THAT(run_program({"no-such-program"}, 60s).error().message, HasSubstr("not installed"));
  shell("printf '\\177ELF' >damaged; chmod +x damaged");
  EXPECT_THAT(run_program({path("damaged")}, 60s).error().message, HasSubstr("cannot start"));
  EXPECT_THAT(run_on_terminal({"no-such-program"}).error().message, HasSubstr("not installed"));
}

TEST_F(RunProgram, KillsTheGroupAtTheTimeLimitEvenWithItsStreamsClosed) {
  for (const std::string start : {"", "exec >&- 2>&-; "}) {
    shell("rm -f pid");
    const auto result =
        run_program({"sh", "-c", start + "sleep 200 & echo $! >pid; wait"}, 1s, {.folder = options.folder});
    EXPECT_THAT(result.error().message, HasSubstr("did not end within"));
    if (exists(path("pid"))) serve_until([&] { return !is_running(read_file(path("pid"))); });
  }
}

TEST_F(RunProgram, OnlyAProgramOnTheTerminalSharesTheSession) {
  const std::vector<std::string> same_session{"sh", "-c", "test \"$(cut -d' ' -f6 /proc/self/stat)\" = $0 || exit 7",
                                              std::to_string(getsid(0))};
  EXPECT_EQ(*run_on_terminal(same_session), 0);
  EXPECT_EQ(run_program(same_session, 60s)->exit_code, 7);
}

}  // namespace
}  // namespace migrate::remote
