#include <arpa/inet.h>
#include <unistd.h>

#include "tests/steps/gpu/simulated_host.hpp"

namespace migrate::steps::test {
namespace {

Trial ready(std::string_view with) { return {"host.ready", fmt::format(R"({{"clock": "none", {}}})", with)}; }

std::string errors_here(std::string_view with) { return LocalShell().drive(ready(with)).errors(); }

// A port on loopback that is ours, and accepts connections once asked to.
class Port {
 public:
  Port() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), size), 0);
    EXPECT_EQ(getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size), 0);
    number_ = ntohs(address.sin_port);
  }
  ~Port() { close(socket_); }
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  void open() const { EXPECT_EQ(listen(socket_, 8), 0); }
  std::string peer() const { return fmt::format("127.0.0.1:{}", number_); }

 private:
  int socket_;
  int number_ = 0;
};

TEST(HostReady, PassesOnThisMachineAndFailsClosed) {
  const Port port;
  port.open();
  LocalShell shell;
  shell.install("systemctl", "echo active");
  const auto trial =
      ready(fmt::format(R"("resolve": "localhost=127.0.0.1", "mounts": "/proc=proc", "services": "slurmd",
      "free_space": {{"/": "1KiB"}}, "peers": ["127.0.0.1", "{}"], "mtu": 9000, "patience": "2m")",
                        port.peer()));
  const auto outcome = shell.drive(trial);
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("mount_type", "gpu01//proc"), Reading("proc"));
  EXPECT_EQ(outcome.value("path_mtu", "gpu01/127.0.0.1"), Reading(9000.0));
  EXPECT_EQ(outcome.value("reachable", "gpu01/" + port.peer()), Reading(1.0));
  expect_fails_closed(trial, replay(outcome));
  // getent repeats each address for each type of socket, so its first line is enough.
  expect_sections_fail_closed(trial, replay(outcome), {.short_output = {"name"}});
  EXPECT_FALSE(drive(trial, with_sections(outcome, {{"name localhost", printed("")}})).passed());
}

TEST(HostReady, NamesWhatThisMachineLacks) {
  EXPECT_TRUE(says(errors_here(R"("resolve": "localhost=127.0.0.9")"), "not 127.0.0.9"));
  EXPECT_TRUE(says(errors_here(R"("mounts": "/proc/sys/kernel")"),
                   "/proc/sys/kernel is not mounted: nothing is mounted there"));
  EXPECT_TRUE(says(errors_here(R"("mounts": "/proc=nfs")"), "/proc is proc from proc, not nfs"));
  EXPECT_TRUE(says(errors_here(R"("free_space": {"/": "900TiB"})"), "less than 900TiB"));
  EXPECT_TRUE(says(errors_here(R"("free_space": {"/": "100%"})"), "less than 100%"));
  EXPECT_TRUE(says(errors_here(R"("free_space": {"/no such": "1%"})"), "cannot measure the free space of /no such"));
  const Port closed;
  EXPECT_TRUE(says(errors_here(fmt::format(R"("peers": "{}")", closed.peer())), ": Connection refused"));
}

TEST(HostReady, KeepsPathsAsData) {
  LocalShell shell;
  const auto path = shell.folder() + "/a b;$(touch ran)*";
  shell.write("a b;$(touch ran)*/file", "");
  const auto outcome = shell.drive(ready(fmt::format(R"("free_space": {{"{}": "1B"}})", path)));
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_TRUE(std::holds_alternative<double>(outcome.value("free_space", "gpu01/" + path)));
  EXPECT_NE(access((shell.folder() + "/ran").c_str(), F_OK), 0);
}

TEST(HostReady, FindsThePathMtuBehindASwitchThatDropsLargePackets) {
  LocalShell shell;
  shell.install("ping", R"(while [ "$1" != -s ]; do shift; done; [ "$2" -le 1472 ])");
  const auto outcome = shell.drive(ready(R"("peers": "127.0.0.1", "mtu": 9000)"));
  EXPECT_TRUE(says(outcome.errors(), "the path MTU to 127.0.0.1 is 1500, not 9000"));
  shell.install("ping", "exit 1");
  EXPECT_TRUE(says(shell.drive(ready(R"("peers": "127.0.0.1")")).errors(), "cannot reach 127.0.0.1: no reply to ping"));
}

TEST(HostReady, NamesHungAndReadOnlyMountsUnknownNamesAndStoppedServices) {
  LocalShell shell;
  shell.install("findmnt", R"(printf 'autofs rw systemd-1\nnfs4 ro,vers=4.2 nfs1:/a\\x20b\n')");
  shell.install("getent", "exit 2");
  shell.install("systemctl", "echo failed; exit 3");
  EXPECT_TRUE(says(shell.drive(ready(R"("mounts": "/=nfs")")).errors(), "/ is mounted read-only"));
  EXPECT_EQ(shell.drive(ready(R"("read_only_mounts": "/=nfs1:/a b")")).errors(), "");
  EXPECT_TRUE(says(shell.drive(ready(R"("resolve": "nfs1")")).errors(), "nfs1 does not resolve: no such name"));
  EXPECT_TRUE(says(shell.drive(ready(R"("services": "slurmd")")).errors(), "the service slurmd is failed"));
  shell.install("stat", "exec sleep 600");
  EXPECT_TRUE(says(shell.drive(ready(R"("mounts": "/", "patience": "1s")")).errors(), "no answer within 1s"));
}

TEST(HostReady, AsksChronyThenSystemdAboutTheClock) {
  const Trial trial{"host.ready"};
  LocalShell shell;
  const auto tracking = [&](std::string_view source, std::string_view offset, std::string_view status) {
    shell.install("chronyc", fmt::format("echo '{},ntp1,3,1.0,{},0,0,0,0,0,0,0,64.0,{}'", source, offset, status));
    return shell.drive(trial);
  };
  shell.install("timedatectl", "echo no");
  const auto good = tracking("0A000001", "-0.002", "Normal");
  EXPECT_EQ(good.value("clock_offset"), Reading(0.002));
  expect_fails_closed(trial, replay(good));
  expect_sections_fail_closed(trial, replay(good), {.anything = {"systemd"}});  // chrony has answered
  EXPECT_TRUE(says(tracking("0A000001", "-3.5", "Normal").errors(), "the clock is 3.500 s from ntp1"));
  EXPECT_TRUE(says(tracking("00000000", "0", "Not synchronised").errors(), "follows no time source"));
  EXPECT_TRUE(says(tracking("7F7F0101", "0", "Normal").errors(), "follows no time source"));
  shell.install("chronyc", "exit 127");
  EXPECT_TRUE(says(shell.drive(trial).errors(), "timedatectl says 'no'"));
  shell.install("timedatectl", "echo yes");
  EXPECT_EQ(shell.drive(trial).errors(), "");
}

TEST(HostReady, ComparesTheClockWithTheControllers) {
  const Trial trial{"host.ready", R"({"clock": "controller"})"};
  // The trial's attempt starts at 1800000000, and its command ends a second later.
  const auto at = [](const char* time) {
    return [time](const Command&) { return printed_sections({{"date", printed(time)}}); };
  };
  expect_sections_fail_closed(trial, at("1800000000.5\n"));
  EXPECT_TRUE(says(drive(trial, at("1800000061.0\n")).errors(), "the clock is 60.000 s from the controller's"));
  EXPECT_TRUE(says(drive(trial, at("1799999990.0\n")).errors(), "the clock is 10.000 s from the controller's"));
}

TEST(HostReady, RefusesParametersThatProveNothingOrAreMalformed) {
  for (const char* with :
       {R"("resolve": [])", R"("resolve": "-x")", R"("resolve": ["a", "a"])", R"("mounts": "data")",
        R"("mounts": "/a\nb")", R"("services": "*")", R"("peers": "a:0")", R"("peers": "a:70000")", R"("peers": "a b")",
        R"("peers": "a:22", "mtu": 9000)", R"("peers": "a", "mtu": 9)", R"("free_space": {"/": 10})",
        R"("free_space": {"/": "200%"})", R"("free_space": {"a": "1%"})", R"("peers": "a", "patience": "0s")"})
    EXPECT_NE(refusal_of(ready(with)), "") << with;
  EXPECT_EQ(refusal_of(ready(R"("peers": ["[fd00::1]:22", "[fd00::1]", "a:22", "a:23"])")), "");
}

}  // namespace
}  // namespace migrate::steps::test
