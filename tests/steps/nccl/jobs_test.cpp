#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "base/text.hpp"
#include "tests/steps/support/corpus.hpp"
#include "tests/steps/support/fail_closed.hpp"
#include "tests/steps/support/local_shell.hpp"

// What an NCCL job is given, and what is made of its log.
namespace migrate::steps::test {
namespace {

using testing::HasSubstr;
using testing::Not;

Trial all_reduce(std::string_view more = "") {
  return {"nccl.bandwidth", fmt::format(R"({{"nodes": "gpu[01-02]"{}}})", more), "login"};
}

TEST(NcclJob, RanksShareTheCpusOfTheSmallestNodeAndSendInTheLosslessClass) {
  LocalShell shell;
  shell.install("scontrol", R"(echo "MpiDefault = pmix"; echo "${NODE:-}")");
  shell.install("sinfo", R"(case $* in *%c) printf '224\n208\n' ;; esac)");
  shell.install("srun", R"(echo "$* TC=${NCCL_IB_TC:-} GID=${NCCL_IB_GID_INDEX:-}" >words)");
  const auto words = [&](std::string_view more) {
    shell.drive(all_reduce(more));
    return read_file(shell.folder() + "/words");
  };
  EXPECT_THAT(words(""), HasSubstr("--cpus-per-task=26 "));
  EXPECT_THAT(words(R"(, "launcher_args": "--cpus-per-gpu=4")"), Not(HasSubstr("--cpus-per-task")));
  EXPECT_THAT(words(R"(, "fabric": "roce", "dscp": 26, "gid_index": 3)"), HasSubstr("TC=106 GID=3"));
  EXPECT_THAT(words(R"(, "fabric": "infiniband", "dscp": 26)"), HasSubstr("TC= GID=\n"));
  shell.set_env("NODE", "   CPUAlloc=0 CPUEfctv=200 CPUTot=208");
  EXPECT_THAT(words(""), HasSubstr("--cpus-per-task=25 "));
}

TEST(NcclJob, AFailureQuotesItsDecisiveLineAndNamesTheCure) {
  for (const auto& [line, cure] : std::vector<std::pair<std::string, std::string>>{
           {"UCX  ERROR ibv_create_cq(cqe=4096) failed: Please set max locked memory (ulimit -l)", "LimitMEMLOCK"},
           {"NCCL WARN NET/IB : Got completion with error 12, opcode 0", "`gid_index`"},
           {"NCCL WARN NET/IB: Got completion from peer a with status=IBV_WC_RETRY_EXC_ERR(12)", "traffic class"},
           {"NCCL WARN Call to ibv_modify_qp failed with 101", "No route"},
           {"NCCL WARN MNNVL (cliqueSize 8) is available but not working on this system.", "IMEX"},
           {"all_reduce_perf: error while loading shared libraries: libnccl.so.2", "LD_LIBRARY_PATH"},
           {"NCCL WARN Bootstrap : no socket interface found", "NCCL_SOCKET_IFNAME"}}) {
    const auto failed = printed(fmt::format(" 3: {}\n 3: bye\n", line), 1, "srun: error: gpu01: task 3: Exited\n");
    const auto errors =
        drive(all_reduce(), [&](const Command&) { return printed_sections({{"launch", failed}}); }).errors();
    EXPECT_THAT(errors, HasSubstr(line));
    EXPECT_THAT(errors, HasSubstr(cure));
  }
}

TEST(NcclJob, AnUnknownFailureQuotesTheProgramAsWellAsTheLauncher) {
  const auto failed = printed("", 2, " 1: something odd\nsrun: error: gpu01: task 1: Exited with exit code 2\n");
  EXPECT_THAT(drive(all_reduce(), [&](const Command&) { return printed_sections({{"launch", failed}}); }).errors(),
              HasSubstr("exit code 2; the first rank to complain said: something odd"));
}

TEST(NcclJob, SharpsChannelsCount) {
  const auto parsed = parse_as("nccl-debug",
                               "a:1:2 [0] NCCL INFO CollNet 00/0 : 0 [send] via COLLNET/SHARP/0/GDRDMA\n"
                               "b:1:2 [0] NCCL INFO CollNet 00/0 : 8 [receive] via COLLNET/SHARP/1\n");
  EXPECT_EQ(parsed.value("net_channels"), Reading(2.0));
  EXPECT_EQ(parsed.value("hosts_without_gdrdma"), Reading(1.0));
}

TEST(NcclJob, GarbledNamesAreNoFurtherHosts) {
  const std::vector<std::string> hosts{"gpu1", "gpu11", "biggpu1"};
  const std::vector<std::string> debris{"GDRDMA", "0", "loss", "gpu11", "1.5e-3"};
  std::mt19937 random(16);
  for (int round = 0; round < 50; ++round) {
    std::string log;
    const auto write = [&](const std::string& name, std::size_t host) {
      log += fmt::format("{}:{}:9 [0] NCCL INFO Channel 00 : [send] via NET/IB/0/GDRDMA\n", name, 100 + host);
    };
    for (std::size_t line = 0; line < 30; ++line) {
      const std::size_t host = line % hosts.size();
      write(hosts[host], host);
      if (random() % 10 == 0) write(debris[random() % debris.size()] + hosts[host], host);
    }
    write("pu11", 1);
    ASSERT_EQ(parse_as("nccl-debug", log).value("hosts"), Reading(3.0)) << log;
  }
}

TEST(NcclMemlock, NamesTheNodesWhoseJobsAreLimited) {
  const Trial trial{"nccl.memlock", R"({"nodes": "gpu[01-02]"})", "login"};
  const auto answers = [](const std::string& second) -> Responder {
    return [=](const Command&) {
      return printed_sections({{"launch", printed("0: memlock gpu01 unlimited\n1: memlock gpu02 " + second + "\n")}});
    };
  };
  expect_fails_closed(trial, answers("unlimited"));
  expect_sections_fail_closed(trial, answers("unlimited"));
  EXPECT_THAT(drive(trial, answers("")).errors(), HasSubstr("1 of 2 nodes told their limit"));

  LocalShell shell;
  shell.install("scontrol", R"(echo "MpiDefault = pmix")");
  shell.install("sinfo", "true");
  shell.install("srun", R"(while [ "$1" != sh ]; do shift; done
for node in gpu01 gpu02; do SLURMD_NODENAME=$node prlimit --memlock=32768 "$@"; done)");
  EXPECT_THAT(shell.drive(trial).errors(), HasSubstr("gpu[01-02]: memlock is 32 KiB inside a job"));
}

}  // namespace
}  // namespace migrate::steps::test
