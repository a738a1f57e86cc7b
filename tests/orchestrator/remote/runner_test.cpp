#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "base/base64.hpp"
#include "base/text.hpp"
#include "orchestrator/remote/wire.hpp"
#include "tests/orchestrator/remote/support.hpp"

namespace migrate::remote {
namespace {

// The real runner, in each shell that hosts have as `sh`.
class Runner : public FleetTest, public testing::WithParamInterface<const char*> {
 protected:
  Runner() : path_("PATH", path("bin") + ":" + getenv("PATH")) {
    shell(std::string("mkdir bin; ln -s \"$(command -v ") + GetParam() + ")\" bin/sh");
    // Where this user has no sudo, a user namespace stands in for it.
    shell(
        R"(sudo -n true || { printf '#!/bin/sh\nshift; exec env -i unshare -r "$@"' >bin/sudo; chmod +x bin/sudo; })");
    add_host("a");
  }

  std::string supervisor_of(const Launch& launch) const {
    return std::string(split_words(read_file(claims() + "/" + launch.claim.slot)).at(3));
  }

 private:
  ScopedVariable path_;
};

INSTANTIATE_TEST_SUITE_P(Shells, Runner, testing::Values("dash", "bash"), [](const auto& info) { return info.param; });

TEST_P(Runner, ReportsExitAndOutput) {
  const struct {
    std::string script;
    int code;
    std::string out, err;
  } cases[] = {
      {"", 0, "", ""},
      {"echo one; echo two >&2; exit 3", 3, "one\n", "two\n"},
      {"printf ' a\\\\b\\t\\n\\n* @@1 end'", 0, " a\\b\t\n\n* @@1 end", ""},
      {"printf 'a\\000b'; printf '\\303\\251\\201' >&2", 0, std::string("a\0b", 3), "\303\251\201"},
      {"false; echo on", 1, "", ""},
      {"exit 124", 124, "", ""},
      {"kill -9 $$", 137, "", ""},
      {"cat; echo $MIGRATE_HOST", 0, "a\n", ""},
      {"echo 1; echo 2 >/dev/stdout; echo 3 >&2; echo 4 >/dev/stderr", 0, "1\n2\n", "3\n4\n"},
      {"#" + std::string(200'000, 'x') + "\necho long", 0, "long\n", ""},
  };
  for (const auto& expected : cases) {
    SCOPED_TRACE(expected.script.substr(0, 80));
    const Finished result = run(expected.script);
    EXPECT_EQ(result.how, How::exited) << result.reason;
    EXPECT_EQ(result.exit_code, expected.code);
    EXPECT_EQ(result.out, expected.out);
    EXPECT_EQ(result.err, expected.err);
    EXPECT_FALSE(result.out_cut || result.err_cut);
  }
}

TEST_P(Runner, RunsEachInterpreter) {
  Launch launch = command("[[ a == a ]]; false | true; echo on");
  launch.interpreter = Launch::Interpreter::bash;
  EXPECT_EQ(run(launch).exit_code, 1);
  launch = command("#!/usr/bin/env python3\nprint(6 * 7)");
  launch.interpreter = Launch::Interpreter::shebang;
  EXPECT_EQ(run(launch).out, "42\n");
}

TEST_P(Runner, LeaksNothingIntoTheCommand) {
  const ScopedVariable locale("LC_ALL", "C.UTF-8");
  const OwnedFd lock(fcntl(OwnedFd(open("/dev/null", O_RDONLY)).get(), F_DUPFD, 40));
  const mode_t old = umask(0027);
  Launch launch = command(R"(umask; pwd; echo $LC_ALL; /bin/ls /proc/self/fd; /usr/bin/env | /bin/grep '^_[a-z]' || :
                             /bin/grep SigIgn /proc/self/status; printf %s "$V")");
  umask(old);
  const std::string value = "a'b\"$(touch x) \\\n*";
  launch.env = {{"V", value}, {"PATH", "/nowhere"}};
  EXPECT_EQ(run(launch).out, "0027\n" + options.folder + "\nC.UTF-8\n0\n1\n2\n3\nSigIgn:\t0000000000000000\n" + value);
  EXPECT_EQ(shell("find spool -perm /077"), "");
  EXPECT_NE(run("cut -d' ' -f6 /proc/self/stat").out, run("cut -d' ' -f6 /proc/self/stat").out);

  launch = command("true");
  launch.env = {{"A;B", "x"}};
  EXPECT_EQ(run(launch).how, How::not_started);
}

TEST_P(Runner, CarriesBinaryOutputOfManyCommandsAtOnce) {
  options.secrets = {"through the relay"};
  std::mt19937 random(1);
  std::vector<std::pair<Launch, std::string>> launches;
  for (const std::size_t size : {1, 892, 893, 894, 2250, 70'000, 70'001, 300'000}) {
    std::string bytes(size, 0);
    for (char& byte : bytes) byte = static_cast<char>(size < 1000 ? "ab \n"[random() % 4] : random());
    write_file(path(std::to_string(size)), bytes);
    launches.emplace_back(command("cat " + std::to_string(size) + "; cat " + std::to_string(size) + " >&2"), bytes);
    if (size == 70'001) launches.back().first.env = {{"SECRET", options.secrets[0]}};
  }
  for (const auto& [launch, bytes] : launches) fleet().send(launch);
  for (const auto& [launch, bytes] : launches) {
    const Finished result = finished(launch.claim);
    EXPECT_TRUE(result.out == bytes && result.err == bytes && !result.out_cut) << bytes.size();
  }
}

TEST_P(Runner, KeepsHeadAndTailBeyondTheCap) {
  Launch launch = command("echo first; head -c 50000000 /dev/zero; echo last; head -c 2000 /dev/zero >&2");
  launch.max_output = 2000;
  for (const Launch& request : {launch, again(launch)}) {
    const Finished result = run(request);
    EXPECT_EQ(result.out, "first\n" + std::string(994, 0) + "\n[... 49998011 bytes left out ...]\n" +
                              std::string(995, 0) + "last\n");
    EXPECT_TRUE(result.out_cut);
    EXPECT_FALSE(result.err_cut);
  }
  EXPECT_LT(std::stoi(shell("du -sm spool")), 10);
}

TEST_P(Runner, OutputThatAProgramTruncatesIsCut) {
  write_file(path("tool"), "echo second >/dev/stdout");
  const Finished result = run("echo first; sh ./tool");
  EXPECT_TRUE(result.out_cut);
  EXPECT_THAT(result.out, HasSubstr("second"));
}

TEST_P(Runner, EndsWithItsProcessAndSparesDaemons) {
  options.secrets = {"hunter2"};
  for (const bool relayed : {false, true}) {
    shell("rm -f go lived");
    Launch launch = command("(until [ -e go ]; do sleep 0.05; done; seq 99999; : >lived) & echo up");
    if (relayed) launch.env = {{"SECRET", "hunter2"}};
    EXPECT_EQ(run(launch).out, "up\n");
    crash();
    shell(": >go");
    await_file("lived");
    EXPECT_EQ(run(again(launch)).out, "up\n");
  }
}

TEST_P(Runner, AttachesAfterACrashAndRunsOnce) {
  Launch launch = command(kHeld);
  launch.report_start = true;
  begin(launch);
  crash();
  fleet().send(again(launch));
  serve_until([&] { return !news.empty() && std::holds_alternative<Started>(news.back()); });
  shell(": >go");
  EXPECT_EQ(finished(launch.claim).out, "before\nafter\n");
  shell("sleep 0.1");
  const Finished later = run(again(launch, Launch::Mode::collect));
  EXPECT_EQ(later.out, "before\nafter\n");
  EXPECT_GE(later.age, 90ms);
  EXPECT_EQ(read_file(path("count")), "x\n");
}

TEST_P(Runner, RacingRequestsRunOnce) {
  const Launch launch = again(command("echo x >>count; echo done"));
  for (int copy = 0; copy < 12; ++copy) fleet().send(launch);
  for (int copy = 0; copy < 12; ++copy) EXPECT_EQ(finished(launch.claim).out, "done\n");
  EXPECT_EQ(read_file(path("count")), "x\n");
}

TEST_P(Runner, CollectSealsAgainstALateRequest) {
  const Launch launch = command(": >ran");
  EXPECT_EQ(run(again(launch, Launch::Mode::collect)).how, How::not_started);
  EXPECT_EQ(run(launch).how, How::not_started);
  EXPECT_FALSE(exists(path("ran")));
  EXPECT_EQ(run(attempt(launch, 1, "t2")).how, How::exited);
}

TEST_P(Runner, AnotherLogsClaimIsForeign) {
  const Launch launch = command("echo x >>count; wc -l <count");
  EXPECT_EQ(run(attempt(launch, 3)).out, "1\n");
  for (const int number : {1, 3, 3}) {
    const Finished result = run(again(attempt(launch, number, "other")));
    EXPECT_EQ(result.how, How::foreign);
    EXPECT_EQ(result.foreign_attempt, 3);
  }
  Launch read = attempt(launch, 3, "reader");
  read.claim.exclusive = false;
  EXPECT_EQ(run(read).out, "2\n");
  EXPECT_EQ(run(attempt(launch, 4, "other")).out, "3\n");
}

TEST_P(Runner, NoAttemptStartsBesideAnEarlierOne) {
  const Launch launch = begin(command(kHeld));
  const Finished refused = run(attempt(launch, 2));
  EXPECT_EQ(refused.how, How::not_started);
  EXPECT_THAT(refused.reason, HasSubstr("attempt 1 is still running"));
  shell(": >go");
  EXPECT_EQ(finished(launch.claim).how, How::exited);
  EXPECT_EQ(run(again(attempt(launch, 2))).how, How::not_started);
  EXPECT_EQ(run(attempt(launch, 3)).how, How::exited);
  EXPECT_EQ(read_file(path("count")), "x\nx\n");
}

TEST_P(Runner, OnlyChecksAreForgotten) {
  Launch step = command("echo read");
  step.claim.exclusive = false;
  Launch check = step;
  check.claim.slot = "aside-look";
  for (int hour = 0; hour < 30; ++hour) {
    for (const Launch& launch : {step, check}) EXPECT_EQ(run(attempt(launch, 1, std::to_string(hour))).out, "read\n");
  }
  EXPECT_EQ(shell("cd " + claims() + "; grep -c ^claim slot1 aside-look; ls aside-look.*.out | wc -l"),
            "slot1:30\naside-look:6\n6\n");
}

TEST_P(Runner, AReusedProcessIdOrAnEarlierBootIsNotAlive) {
  Launch launch = command("true");
  const std::string me = std::to_string(getpid());
  const std::string start = std::string(split_words(read_file("/proc/self/stat")).at(21));
  write_file(claims() + "/" + launch.claim.slot, "claim 1.t1 " + launch.identity.boot + " " + me + " 5 .\nrun 1.t1 " +
                                                     me + " 5 0 9 .\nclaim 2.t1 old " + me + " " + start +
                                                     " .\nexit 2.t1 exited 0 5 7: 7");
  EXPECT_EQ(run(again(launch)).how, How::lost);
  EXPECT_EQ(run(again(attempt(launch, 2))).how, How::lost);  // its exit record is torn
  EXPECT_EQ(run(attempt(launch, 3)).how, How::exited);
}

TEST_P(Runner, LostOnlyOnceTheProcessesAreGone) {
  options.ssh.keepalive_timeout = 12s;
  const Launch launch = begin(command(kHeld));
  shell("kill -9 " + supervisor_of(launch));
  EXPECT_EQ(run(attempt(launch, 2)).how, How::not_started);
  EXPECT_TRUE(fleet().wait(300ms).empty());
  shell(": >go");
  EXPECT_EQ(finished(launch.claim).how, How::lost);
  EXPECT_FALSE(is_running(read_file(path("pid"))));
}

TEST_P(Runner, AHostThatForgotOnlyCollects) {
  const Launch done = command("echo x >>count");
  EXPECT_EQ(run(done).how, How::exited);
  Launch before_reboot = command("echo x >>count");
  before_reboot.identity.boot = "earlier";
  EXPECT_EQ(run(before_reboot).how, How::not_started);
  EXPECT_EQ(run(again(before_reboot)).how, How::lost);
  Launch recorded = again(done);
  recorded.identity.boot = "earlier";
  EXPECT_EQ(run(recorded).how, How::exited);

  const Launch unsent = command("echo x >>count");
  shell("rm -r spool");
  EXPECT_EQ(run(unsent).how, How::not_started);
  EXPECT_EQ(run(again(done)).how, How::lost);
  EXPECT_EQ(run(again(done)).how, How::lost);
  EXPECT_EQ(read_file(path("count")), "x\n");
  EXPECT_EQ(run("true").how, How::exited);
}

TEST_P(Runner, TimesOutWhileTheControllerIsDead) {
  Launch launch = command("timeout 200 sleep 200 & echo $! >pid; echo partial; : >began; sleep 200");
  launch.timeout = 3s;
  begin(launch);
  crash();
  serve_until([&] { return !is_running(read_file(path("pid"))); });
  const Finished result = run(again(launch));
  EXPECT_EQ(result.how, How::timed_out);
  EXPECT_EQ(result.out, "partial\n");
}

// From ten seconds up, time-outs are left to the timekeeper.
TEST_P(Runner, LongTimeOutsOutliveTheControllerAndSpareDaemons) {
  Launch daemon = command("(until [ -e go ]; do sleep 0.1; done; : >lived) &");
  Launch script = command("timeout 200 sleep 200 & echo $! >pid; trap 'exit 0' TERM; : >began; wait");
  Launch plain = command("sleep 200");
  plain.report_start = true;
  for (Launch* launch : {&daemon, &script, &plain}) launch->timeout = 10s;
  EXPECT_THAT(run("cat /proc/$PPID/comm").out, Not(HasSubstr("timeout")));
  const auto began = std::chrono::steady_clock::now();
  run(daemon);
  fleet().send(plain);
  serve_until([&] { return std::holds_alternative<Started>(news.back()); });
  begin(script);
  crash();
  serve_until([&] { return !is_running(read_file(path("pid"))); });
  EXPECT_GE(std::chrono::steady_clock::now() - began, 9900ms);
  EXPECT_EQ(run(again(script)).how, How::timed_out);
  EXPECT_EQ(run(again(plain)).how, How::timed_out);
  shell(": >go");
  await_file("lived");
}

TEST_P(Runner, PlainCommandsBehaveAsUnderAShell) {
  for (const std::string script :
       {"printenv MIGRATE_HOST MIGRATE_SCRIPT PWD", "grep SigIgn /proc/self/status", "echo -e a", "no-such-program x",
        "expr  1 + 1\n", "A=b printenv A", "ls /proc/self/fd", "cd /"}) {
    const Finished plain = run(script);
    const Finished shelled = run(":;" + script);
    EXPECT_EQ(std::tie(plain.exit_code, plain.out, plain.err), std::tie(shelled.exit_code, shelled.out, shelled.err));
  }
}

TEST_P(Runner, StopEndsEverythingEvenWhatIgnoresIt) {
  Launch launch = command("(trap '' TERM; : >began; exec sleep 200) & echo $! >pid; trap 'exit 0' TERM; wait");
  launch.sudo = GetParam() == std::string("dash");
  begin(launch);
  fleet().send(Stop{launch.claim});
  EXPECT_EQ(finished(launch.claim).how, How::stopped);
  EXPECT_FALSE(is_running(read_file(path("pid"))));

  launch = command("sleep 200");
  fleet().send(launch);
  fleet().send(Stop{launch.claim});
  EXPECT_EQ(finished(launch.claim).how, How::stopped);
}

TEST_P(Runner, SudoKeepsTheVariablesAndTheTimeOut) {
  Launch launch = command(R"(id -u; cat; echo "$V $MIGRATE_HOST"; sleep 200)");
  launch.sudo = true;
  launch.timeout = 3s;
  launch.env = {{"V", "a 'b'\n"}};
  const Finished result = run(launch);
  EXPECT_EQ(result.how, How::timed_out) << result.reason;
  EXPECT_EQ(result.out, "0\na 'b'\n a\n");

  shell("printf '#!/bin/sh\\necho sudo: a password is required >&2; exit 1' >bin/sudo; chmod +x bin/sudo");
  const Finished refused = run(attempt(launch, 2));
  EXPECT_EQ(refused.how, How::not_started);
  EXPECT_THAT(refused.reason, HasSubstr("a password is required"));
  EXPECT_EQ(refused.fault, Finished::Fault::sudo);
}

TEST_P(Runner, SecretsReachNeitherSpoolNorArguments) {
  const std::string word = "hunter*" + std::to_string(getpid());
  const std::string lines = "first-line\n}\nsecond-line\n";
  options.secrets = {word, lines};
  for (const bool sudo : {false, true}) {
    Launch launch = command(R"sh(printf %.3s "$W"; sleep 0.1; echo "${W#???} $W" ; printf %s "$L" >&2
                                 printf '%05000d' 0 | tr 0 ' '; echo "$W"
                                 cat /proc/[0-9]*/cmdline >arguments 2>/dev/null || :)sh");
    launch.env = {{"W", word}, {"L", lines}};
    launch.sudo = sudo;
    const Finished result = run(launch);
    EXPECT_EQ(result.out, "*** ***\n" + std::string(5000, ' ') + "***\n");
    EXPECT_EQ(result.err, "***\n}\n***\n");
    EXPECT_FALSE(contains(read_file(path("arguments")), word));
    EXPECT_EQ(shell("grep -rl -e hunter -e -line spool || :"), "");
  }
}

TEST_P(Runner, TheControllerMasksWhatTheHostWasNotTold) {
  options.secrets = {"swordfish"};
  write_file(path("text"), "0123456swordfish and swordfish, then swordfish3456789");
  EXPECT_EQ(run("cat text").out, "0123456*** and ***, then ***3456789");
  Launch launch = command("cat text");
  launch.max_output = 20;
  EXPECT_EQ(run(launch).out, "0123456***\n[... 33 bytes left out ...]\n***3456789");
}

// A controller may be upgraded in mid-migration, while the hosts hold what the old runner wrote.
TEST_P(Runner, ReadsAndWritesTheReleasedJournal) {
  const Launch old = command("echo x >>count");
  const std::string files = claims() + "/" + old.claim.slot;
  write_file(files, "\nclaim 1.t1 " + old.identity.boot + " 9 9 .\n\nrun 1.t1 10 9 1 524288 .\n\nroot 1.t1 yes .\n" +
                        "\nending 1.t1 now .\n\nexit 1.t1 exited 3 12 11: 7: .\n");
  write_file(files + ".1.t1.out", "#spool\nold\n\n");
  write_file(files + ".1.t1.err", "#spool\n\n");
  const Finished result = run(again(old));
  EXPECT_EQ(std::tie(result.how, result.exit_code, result.out), std::tuple(How::exited, 3, "old\n"));
  EXPECT_FALSE(exists(path("count")));

  Launch launch = command("echo new; exit 3");
  launch.sudo = true;
  run(launch);
  EXPECT_THAT(
      read_file(claims() + "/" + launch.claim.slot),
      testing::MatchesRegex(
          "\nclaim 1.t1 [-0-9a-f]{36} [0-9]+ [0-9]+ [0-9]+ [0-9a-f.]+ [.]\n\nrun 1.t1 [0-9]+ [0-9]+ 1 524288 [.]\n"
          "\nroot 1.t1 yes [.]\n\nending 1.t1 now [.]\n\nexit 1.t1 exited 3 [0-9]+ 11: 7: [.]\n"));
  EXPECT_EQ(read_file(claims() + "/" + launch.claim.slot + ".1.t1.out"), "#spool\nnew\n\n");
}

TEST(Wire, DecodesBase64OfEveryLength) {
  for (const auto& [text, bytes] : {std::pair<std::string, std::string>{"", ""},
                                    {"AA==", std::string(1, 0)},
                                    {"YQA=", std::string("a\0", 2)},
                                    {"YWJj", "abc"},
                                    {"/+8AYQ==", std::string("\377\357\000a", 4)},
                                    {"YW*j", ""},
                                    {"=", ""}}) {
    EXPECT_EQ(decode_base64(text).value_or(""), bytes) << text;
  }
}

TEST_P(Runner, ARequestCutOffRunsNothing) {
  Launch launch = command("echo x >>count");
  const std::string hello = wire::hello(path("spool"), {"move"}, "a");
  const std::string request = wire::launch(1, launch, {});
  write_file(path("hello"), hello);
  write_file(path("request"), request);
  const std::string feed = "feed() { { cat hello; head -c $1 request; } | sh 2>&1 | cat; }\n";
  shell(feed + "for n in $(seq " + std::to_string(request.rfind('}')) + " -7 0); do feed $n; done");
  EXPECT_FALSE(exists(path("count")));
  shell(feed + "feed 99999");
  EXPECT_EQ(read_file(path("count")), "x\n");
}

TEST_P(Runner, RefusesASpoolThatIsNotPrivate) {
  shell("mkdir real; ln -s real link; mkdir -m 777 open; : >file");
  const std::string others = getuid() == 0 ? shell("mkdir theirs; chown 12345 theirs; printf %s $PWD/theirs") : "/usr";
  for (const auto& [spool, reason] : {std::pair{path("link/"), "symbolic link"},
                                      {path("open"), "only its owner"},
                                      {others, "another user"},
                                      {path("file/x"), "cannot be written"}}) {
    add_host("b", {{"ansible_connection", "local"}, {"migrate_spool", spool}});
    const auto refusal = std::get<Unreachable>(connect("b"));
    EXPECT_THAT(refusal.reason, HasSubstr(reason));
    EXPECT_EQ(refusal.cause, Unreachable::Cause::spool);
  }
}

TEST_P(Runner, HostsThatShareASpoolKeepApart) {
  add_host("../b", {{"ansible_connection", "local"}});
  Launch first = command("echo $MIGRATE_HOST");
  Launch second = command("echo $MIGRATE_HOST", "../b");
  second.claim.slot = first.claim.slot;
  EXPECT_EQ(run(first).out, "a\n");
  EXPECT_EQ(run(second).out, "../b\n");
  EXPECT_EQ(shell("ls spool"), "move\n");
}

TEST_P(Runner, WatchFollowsOutput) {
  options.secrets = {"ore\naft"};
  const Launch launch = begin(command(kHeld));
  crash();  // or the launch's end would have the spool's copy blotted
  std::string seen;
  bool ended = false;
  fleet().watch(launch.claim, {[&](std::string_view text, bool) { seen += text; },
                               [&](const std::optional<std::string>& trouble) {
                                 EXPECT_EQ(trouble, std::nullopt);
                                 ended = true;
                               }});
  serve_until([&] { return seen == "bef"; });
  shell(": >go");
  serve_until([&] { return ended; });
  EXPECT_EQ(seen, "bef***er\n");
}

TEST_P(Runner, CleanRefusesWhileAnythingIsAlive) {
  const auto clean = [&] {
    std::optional<Result<int>> answer;
    fleet().clean("a", [&](const Result<int>& removed) { answer = removed; });
    serve_until([&] { return answer.has_value(); });
    return *answer;
  };
  const Launch launch = begin(command(kHeld));
  EXPECT_THAT(clean().error().message, HasSubstr("still running"));
  shell(": >go");
  finished(launch.claim);
  EXPECT_EQ(*clean(), 1);
  EXPECT_EQ(shell("ls spool"), "");
  EXPECT_EQ(run(again(launch)).how, How::lost);
}

// The runner in a mount namespace of its own, where its boot id and its disk can be changed.
class PrivateMounts : public FleetTest {
 protected:
  PrivateMounts() : path_("PATH", path("bin") + ":" + getenv("PATH")) {
    shell("mkdir bin spool; echo first >boot");
    add_host("a");
  }
  void mount(const std::string& arguments) {
    write_file(path("bin/sh"),
               "#!/bin/sh\nPATH=${PATH#*:}\n[ $# = 0 ] || exec sh \"$@\"\n[ ! -e down ] || exit\n"
               "echo $$ >link; exec unshare -rm sh -c 'mount " +
                   arguments + " && exec sh'");
    chmod(path("bin/sh").c_str(), 0700);
  }
  Launch reboot(const std::string& script, Duration timeout = 100s) {
    mount("--bind boot /proc/sys/kernel/random/boot_id");
    Launch launch = command(script);
    launch.reboot = true;
    launch.timeout = timeout;
    return launch;
  }

 private:
  ScopedVariable path_;
};

TEST_F(PrivateMounts, RebootSucceedsOnlyWithANewBootId) {
  for (const int code : {3, 255}) EXPECT_EQ(run(reboot("exit " + std::to_string(code))).exit_code, code);
  EXPECT_EQ(run(reboot("true", 1s)).how, How::timed_out);
  int boots = 0;
  for (const char* ending : {"", "kill -9 $(cat link) $$"}) {
    const Launch launch = reboot("echo x >>count; echo boot" + std::to_string(++boots) + " >boot;" + ending);
    for (const Launch& request : {launch, again(launch)}) {
      const Finished result = run(request);
      EXPECT_EQ(result.how, How::exited) << result.reason;
      EXPECT_EQ(result.exit_code, 0);
    }
  }
  EXPECT_EQ(read_file(path("count")), "x\nx\n");

  const Launch never_sent = again(reboot("true"));
  const Launch only_claimed = again(reboot("true"));
  write_file(claims() + "/" + only_claimed.claim.slot, "claim 1.t1 boot2 9 9 .\n");
  shell("echo third >boot");
  crash();
  EXPECT_EQ(run(only_claimed).how, How::exited);
  EXPECT_EQ(run(never_sent).how, How::lost);
  options.ssh.reconnect_timeout = 1s;
  crash();
  EXPECT_EQ(run(reboot(": >down; kill -9 $(cat link)", 3s)).how, How::out_of_reach);
}

TEST_F(PrivateMounts, AFullDiskNeverLooksComplete) {
  mount("-t tmpfs -o size=256k,mode=700 none spool");
  const Finished passing = run("cat /dev/zero >spool/fill || :; seq 5000; sleep 1; rm spool/fill; echo end");
  EXPECT_TRUE(passing.out_cut || contains(passing.out, "\n5000\nend\n"));
  const Finished filled = run("seq 80000");
  EXPECT_TRUE(filled.out_cut);
  EXPECT_THAT(filled.out, HasSubstr("disk was full"));
  const Finished refused = run(": >ran");
  EXPECT_EQ(refused.how, How::not_started);
  EXPECT_THAT(refused.reason, HasSubstr("full"));
  EXPECT_EQ(refused.fault, Finished::Fault::spool);
  EXPECT_FALSE(exists(path("ran")));
}

}  // namespace
}  // namespace migrate::remote
