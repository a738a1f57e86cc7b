#include <arpa/inet.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "tests/steps/net/fixture.hpp"
#include "tests/steps/support/fail_closed.hpp"
#include "tests/steps/support/local_shell.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;

double number_of(const Outcome& outcome, const char* metric, const char* subject = "") {
  const auto value = outcome.value(metric, subject);
  return std::holds_alternative<double>(value) ? std::get<double>(value) : -1;
}

// A loopback port that nobody listens on, and that nobody else can take while this lives.
class HeldPort {
 public:
  HeldPort() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    const int reuse = 1;  // so that iperf3, which sets it too, may listen there
    setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse);
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), length), 0);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &length);
    number = ntohs(address.sin_port);
  }
  ~HeldPort() { close(socket_); }
  HeldPort(const HeldPort&) = delete;
  HeldPort& operator=(const HeldPort&) = delete;

  int number = 0;

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

Trial circuit(const HeldPort& port, std::string_view more) {
  return {"net.throughput",
          fmt::format(R"({{"address": "127.0.0.1", "listen": "127.0.0.1", "port": {}, "streams": 1, "duration": "1s",
                          "warm_up": "0s", {}}})",
                      port.number, more)};
}

TEST(NetThroughput, MeasuresBothWaysWithTheRealToolThoughItsServerStartsLate) {
  LocalShell shell;
  shell.install("iperf3", R"([ "$1" != --server ] || sleep 0.5; PATH=${PATH#*:} exec iperf3 "$@")");
  const HeldPort port;
  const auto trial = circuit(port, R"("server": "far", "direction": "both", "connect_wait": "2m")");
  const auto outcome = shell.drive(trial);
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_GT(number_of(outcome, "bits_per_s", "gpu01>far"), 1e5);
  EXPECT_GT(number_of(outcome, "bits_per_s", "far>gpu01"), 1e5);
  EXPECT_THAT(drive(circuit(port, R"("server": "far", "at_least": "90 Tb/s")"), replay(outcome)).errors(),
              HasSubstr("gpu01>far carried"));
}

TEST(NetThroughput, SaysWhyItCouldNotMeasure) {
  LocalShell shell;
  const HeldPort port;
  EXPECT_THAT(shell.drive(circuit(port, R"("connect_wait": "1s")")).errors(), HasSubstr("Connection refused"));
  shell.keep_only({"date", "sleep"});
  EXPECT_THAT(shell.drive(circuit(port, R"("server": "far")")).errors(), HasSubstr("iperf3 is not installed"));
  EXPECT_THAT(shell.drive({"net.throughput", R"({"server": "gpu01"})"}).errors(), HasSubstr("its own server"));
  EXPECT_THAT(refusal_of({"net.throughput"}), HasSubstr("'server'"));
}

Responder client_prints(const std::string& text) {
  return [text](const Command& command) {
    return command.service ? CommandResult{.status = CommandResult::Status::stopped}
                           : printed_sections({{"client", printed(text)}});
  };
}

TEST(PairKinds, FailClosed) {
  const std::vector<std::pair<Trial, const char*>> cases{
      {{"net.throughput", R"({"server": "far"})"}, "iperf3.json"},
      {{"rdma.bandwidth", R"({"devices": "mlx5_0"})", "a,b"}, "ib-write-bw.log"}};
  for (const auto& [trial, file] : cases) {
    expect_fails_closed(trial, client_prints(fixture(file)));
    expect_sections_fail_closed(trial, client_prints(fixture(file)));
  }
}

TEST(RdmaBandwidth, EveryHostWritesAndIsWrittenToOnEveryRail) {
  Trial trial{"rdma.bandwidth", R"({"devices": ["mlx5_0", "mlx5_4:2"], "gpus": [0, 3], "dmabuf": true})", "n[1-5]"};
  trial.vars = {{"n5", R"({"ansible_host": "10.0.0.5"})"}};
  const auto outcome = drive(trial, client_prints(fixture("ib-write-bw.log")));
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.done.measurements.size(), 12);
  for (const char* pair : {"n1>n3", "n3>n1", "n2>n4", "n4>n2", "n5>n1", "n1>n5"})
    for (const char* device : {"/mlx5_0", "/mlx5_4:2"})
      EXPECT_EQ(outcome.value("bandwidth", std::string(pair) + device), Reading(391.5));
  EXPECT_EQ(env_of(outcome.commands.back(), "TOOL_WORDS"),
            "ib_write_bw\n-d\nmlx5_4\n-F\n--report_gbits\n-i\n2\n-s\n8388608\n-D\n5\n-q\n8\n-p\n18515\n--use_cuda=3\n"
            "--use_cuda_dmabuf\n10.0.0.5");
}

TEST(RdmaBandwidth, ClientsTryAgainUntilTheServerListens) {
  LocalShell shell;
  shell.write("report", fixture("ib-write-bw.log"));
  shell.install("ib_write_bw", R"(case $* in *18515) exec sleep 600 ;; esac
[ -e "tried-$MIGRATE_HOST" ] && exec cat report
touch "tried-$MIGRATE_HOST"; echo "Couldn't connect to peer:18515" >&2; exit 1)");
  const auto outcome = shell.drive({"rdma.bandwidth", R"({"devices": "mlx5_0", "connect_wait": "2m"})", "a,b"});
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("bandwidth", "b>a/mlx5_0"), Reading(391.5));
}

TEST(RdmaBandwidth, NamesTheSlowOrBrokenPair) {
  const Trial trial{"rdma.bandwidth", R"({"devices": "mlx5_[0-1]", "pairing": "neighbours"})", "n[1-4]"};
  const auto errors_when_n3_gives = [&](const CommandResult& client) {
    return drive(trial,
                 [&](const Command& command) {
                   if (command.host == "n3" && command.key == "rail2-turn1-client")
                     return printed_sections({{"client", client}});
                   return client_prints(fixture("ib-write-bw.log"))(command);
                 })
        .errors();
  };
  const auto slow = errors_when_n3_gives(printed(fixture("ib-write-bw.log", "391.50", "195.00")));
  EXPECT_THAT(slow, HasSubstr("n3: n3>n4/mlx5_1 reached 195 Gb/s, 50% below the median"));
  EXPECT_EQ(split_lines(trim(slow)).size(), 1);
  EXPECT_THAT(errors_when_n3_gives(printed("Couldn't allocate MR\n Couldn't create IB resources\n", 1)),
              HasSubstr("n3>n4/mlx5_1: on n3: perftest failed: Couldn't allocate MR"));
  const auto healthy = client_prints(fixture("ib-write-bw.log"));
  EXPECT_THAT(drive({"rdma.bandwidth", R"({"devices": "a", "at_least": "50 GB/s"})", "a,b"}, healthy).errors(),
              HasSubstr("below the 400 Gb/s"));
  EXPECT_THAT(drive({"rdma.bandwidth", R"({"devices": "a"})"}, healthy).errors(), HasSubstr("one host"));
  EXPECT_THAT(refusal_of({"rdma.bandwidth", R"({"devices": ["a", "b"], "gpus": [0]})"}),
              HasSubstr("one GPU index for each"));
  EXPECT_THAT(refusal_of({"rdma.bandwidth", R"({"devices": []})"}), HasSubstr("'devices'"));
}

TEST(RdmaBandwidth, SendsInTheLosslessClassFromEachHostsOwnAdapter) {
  const auto run = [](std::string_view fabric, const std::string& report) {
    Trial trial{
        "rdma.bandwidth",
        fmt::format(
            R"({{"devices": "mlx5_0", "devices_variable": "own", "fabric": "{}", "dscp": 26, "gid_index": 3, "mtu": 9000}})",
            fabric),
        "a,b"};
    trial.vars = {{"b", R"({"own": "roce0"})"}};
    return drive(trial, client_prints(report));
  };
  const auto roce = run("roce", fixture("ib-write-bw.log"));
  EXPECT_EQ(roce.errors(), "");
  for (const Command& command : roce.commands) {
    EXPECT_THAT(env_of(command, "TOOL_WORDS"), HasSubstr("-x\n3\n--tclass=106"));
    EXPECT_THAT(env_of(command, "TOOL_WORDS"), HasSubstr(command.host == "b" ? "-d\nroce0" : "-d\nmlx5_0"));
  }
  EXPECT_FALSE(contains(env_of(run("infiniband", fixture("ib-write-bw.log")).commands.back(), "TOOL_WORDS"), "tclass"));
  EXPECT_THAT(run("roce", fixture("ib-write-bw.log", "4096[B]", "1024[B]")).errors(), HasSubstr("RDMA MTU of 1024"));
  for (const char* status : {"Failed status 12:", "Failed status-transport retry counter exceeded (12):"}) {
    const auto errors = run("roce", fmt::format(" Completion with error at client\n {} wr_id 0\n", status)).errors();
    for (const char* words : {status, "GID index", "traffic class", "MTU"}) EXPECT_THAT(errors, HasSubstr(words));
  }
}

Trial scratch_in(const std::string& directory, std::string_view more = R"("size": "2MiB")") {
  return {"storage.throughput",
          fmt::format(R"({{"directory": {}, "jobs": 2, "direct": false, {}}})", to_json(directory), more)};
}

std::string listing(LocalShell& shell, const std::string& folder) {
  return shell.run({.script = R"(cd "$FOLDER"; ls -A; cat ./*)", .env = {{"FOLDER", folder}}}).out;
}

TEST(StorageThroughput, MeasuresWithTheRealToolAndTouchesNothingElse) {
  LocalShell shell;
  const std::string folder = shell.folder() + "/odd: $name 'x'";
  shell.write("odd: $name 'x'/data.0", "precious");
  for (const char* more : {R"("size": "2MiB")", R"("size": "1MiB", "pattern": "random", "block_size": "4KiB")"}) {
    const auto outcome = shell.drive(scratch_in(folder, more));
    EXPECT_EQ(outcome.errors(), "");
    EXPECT_GT(number_of(outcome, "read_bytes_per_s"), 0);
    EXPECT_GT(number_of(outcome, "write_bytes_per_s"), 0);
    EXPECT_EQ(listing(shell, folder), "data.0\nprecious");
    EXPECT_THAT(drive(scratch_in(folder, R"("size": "1MiB", "write_at_least": "9 TB/s")"), replay(outcome)).errors(),
                HasSubstr("writes at"));
    EXPECT_THAT(drive(scratch_in(folder, R"("size": "4MiB")"), replay(outcome)).errors(), HasSubstr("all 8 MiB"));
  }
}

TEST(StorageThroughput, RefusesAnUnfitPlaceBeforeFioRuns) {
  LocalShell shell;
  shell.install("fio", R"(touch "$HOME/ran")");
  const std::string file = shell.write("file", "precious");
  EXPECT_THAT(shell.drive(scratch_in(file)).errors(), HasSubstr("is not a folder"));
  EXPECT_THAT(shell.drive(scratch_in(shell.folder() + "/absent")).errors(), HasSubstr("is not a folder"));
  EXPECT_THAT(shell.drive(scratch_in(shell.folder(), R"("filesystem": "lustre")")).errors(), HasSubstr(", not lustre"));
  EXPECT_THAT(shell.drive(scratch_in(shell.folder(), R"("size": "16TiB")")).errors(), HasSubstr("over half"));
  shell.install("mktemp", "echo 'Permission denied' >&2; exit 1");
  EXPECT_THAT(shell.drive(scratch_in(shell.folder())).errors(), HasSubstr("Permission denied"));
  EXPECT_EQ(shell.run({.script = "test -e ran"}).exit_code, 1);
  EXPECT_THAT(refusal_of(scratch_in("data")), HasSubstr("absolute"));
  EXPECT_THAT(refusal_of(scratch_in("/data", R"("size": "1GB")")), HasSubstr("multiple"));
}

TEST(StorageThroughput, RemovesItsFilesWhenItIsStopped) {
  LocalShell shell;
  shell.install("fio", "touch data.0; kill -TERM 0");
  shell.write("data/kept", "precious");
  EXPECT_FALSE(shell.drive(scratch_in(shell.folder() + "/data")).passed());
  EXPECT_EQ(listing(shell, shell.folder() + "/data"), "kept\nprecious");
}

TEST(StorageThroughput, FailsClosed) {
  const auto trial = scratch_in("/data", R"("size": "4KiB", "block_size": "4KiB")");
  const auto healthy = [](const Command&) { return printed_sections({{"fio", printed(fixture("fio.json"))}}); };
  expect_fails_closed(trial, healthy);
  expect_sections_fail_closed(trial, healthy);
}

}  // namespace
}  // namespace migrate::steps::test
