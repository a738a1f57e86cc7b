#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <random>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/framework/catalog.hpp"
#include "tests/steps/support/corpus.hpp"
#include "tests/steps/support/fail_closed.hpp"
#include "tests/steps/support/local_shell.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using Nodes = std::vector<std::string>;

// A simulated cluster with one GPU a node. As on real ones, smaller groups are faster.
struct Cluster {
  std::map<std::string, double> share_of_speed;
  std::map<std::string, std::string> route;  // in place of NET/IB/0/GDRDMA
  std::set<std::string> broken;
  std::pair<std::string, std::string> slow_together;

  std::string log(const Nodes& nodes, std::uint64_t first_size, std::uint64_t last_size) const {
    std::string text = "# nThread 1 nGpus 1\n";
    const auto count = static_cast<double>(nodes.size());
    double share =
        std::ranges::count(nodes, slow_together.first) && std::ranges::count(nodes, slow_together.second) ? 0.5 : 1;
    for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
      const std::string& node = nodes[rank];
      text += fmt::format("#  Rank {} Group 0 Pid 1 on {} device 0\n{}:1:1 [0] NCCL INFO Channel 00 : [send] via {}\n",
                          rank, node, node, route.contains(node) ? route.at(node) : "NET/IB/0/GDRDMA");
      if (share_of_speed.contains(node)) share = std::min(share, share_of_speed.at(node));
    }
    const double busbw = share * (300 + 320 / count);
    text += "# size count type redop root time algbw busbw #wrong\n";
    for (auto size = first_size; size <= last_size; size *= 2)
      text += fmt::format("{} 1 float sum -1 1.0 {:.2f} {:.2f} 0\n", size, busbw * count / std::max(2 * count - 2, 1.0),
                          busbw);
    return text + "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1\n";
  }

  CommandResult operator()(const Command& command) const {
    const Nodes nodes = *expand_nodes(env_of(command, "LAUNCH_NODES"));
    for (const std::string& node : nodes) {
      if (broken.contains(node))
        return printed_sections({{"launch", printed(node + ": Test CUDA failure common.cu:9 'no device'\n", 2)}});
    }
    const std::string program = env_of(command, "LAUNCH_PROGRAM");
    const auto size = [&](std::size_t word) {
      return static_cast<std::uint64_t>(*parse_integer(split_lines(program)[word]));
    };
    return printed_sections({{"launch", printed(log(nodes, size(2), size(4)))}});
  }
};

Trial trial_of(const char* kind, std::string_view nodes, std::string_view more = "") {
  return {kind, fmt::format(R"({{"nodes": "{}", "gpus_per_node": 1{}}})", nodes, more), "login"};
}

Trial bandwidth(std::string_view more = "") { return trial_of("nccl.bandwidth", "gpu[01-04]", more); }

Outcome judge_saved(const std::string& log, std::string_view more = "") {
  const Trial trial{"nccl.bandwidth", fmt::format(R"({{"saved_log": {}{}}})", to_json(log), more), "local"};
  return drive(trial, [](const Command&) -> CommandResult { throw std::logic_error("nothing may run"); });
}

TEST(NcclBandwidth, MeasuresTheNamedSizeAndTheSweep) {
  const auto outcome = drive(bandwidth(), Cluster{});
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("busbw", "gpu[01-04]"), Reading(380.0));
  EXPECT_EQ(outcome.done.measurements.front().basis, "8 GiB, 4 ranks");
  EXPECT_EQ(outcome.value("sweep", "1048576"), Reading(380.0));
  EXPECT_EQ(std::ranges::count(outcome.done.measurements, "sweep", &Measurement::metric), 14);
  EXPECT_EQ(drive(bandwidth(R"(, "size": "8GB")"), Cluster{}).value("sweep", "8000000000"), Reading(380.0));
  EXPECT_THAT(drive(bandwidth(R"(, "at_least": 400)"), Cluster{}).errors(),
              HasSubstr("380 GB/s (8 GiB, 4 ranks), below"));
}

TEST(NcclBandwidth, JudgesEveryHostsTransportWhateverTheSpeed) {
  struct Case {
    const char *route, *more, *error;
  };
  for (const auto& [route, more, error] : std::vector<Case>{
           {"NET/Socket/0", "", "gpu03: NCCL fell back to TCP sockets"},
           {"NET/FastSocket/0", R"(, "transport": "rdma")", "gpu03: NCCL fell back"},
           {"NET/IB/0", "", "gpu03: no GPUDirect RDMA (GDRDMA) on any"},
           {"NET/IB/0/GDRDMA [send] via NET/IB/1", "", "gpu03: no GPUDirect RDMA (GDRDMA) on the sending side"},
           {"P2P/IPC", "", "gpu03: the log shows no channel"},
           {"NET/UCX/0/GDRDMA", R"(, "network": "IB")", "gpu03: NCCL uses the network UCX, not IB"},
           {"NET/IB/0", R"(, "transport": "rdma")", nullptr},
           {"NET/Socket/0", R"(, "transport": "any")", nullptr},
           {"P2P/MNNVL", "", nullptr},
       }) {
    const auto outcome = drive(bandwidth(more), Cluster{.route = {{"gpu03", route}}});
    EXPECT_EQ(outcome.done.findings.size(), error != nullptr ? 1 : 0) << route;
    EXPECT_THAT(outcome.errors(), HasSubstr(error != nullptr ? error : ""));
  }
}

TEST(NcclBandwidth, NamesHostsAsTheInventoryDoes) {
  auto trial = trial_of("nccl.bandwidth", "a,b");
  trial.vars = {{"b", R"({"slurm_name": "node7"})"}};
  const auto outcome = drive(trial, Cluster{.route = {{"node7", "NET/IB/0"}}});
  EXPECT_EQ(env_of(outcome.commands[0], "LAUNCH_NODES"), "a,node7");
  EXPECT_THAT(outcome.errors(), HasSubstr(": b: no GPUDirect"));
}

TEST(NcclBandwidth, RefusesOtherRanksThanAskedFor) {
  const auto three = [](const Command&) {
    return printed_sections({{"launch", printed(Cluster{}.log({"gpu01", "gpu02", "gpu04"}, 1ULL << 33, 1ULL << 33))}});
  };
  const auto outcome = drive(bandwidth(), three);
  EXPECT_THAT(outcome.errors(), HasSubstr("3 ranks on 3 hosts (gpu[01-02,04]), not 1 on each of 4 hosts"));
  EXPECT_TRUE(std::holds_alternative<Missing>(outcome.value("busbw")));
}

TEST(NcclBandwidth, ExplainsAFailedLaunch) {
  const std::vector<std::pair<CommandResult, std::string>> cases{
      {printed("gpu02:1:1 [0] NCCL INFO Using network Socket\n", 3), "gpu02: NCCL found no RDMA device"},
      {printed("# nThread 1 nGpus 1\n# Out of bounds values : 4 FAILED\n", 1), "4 out of bounds -> The search for"},
      {printed("", 1, "srun: error: Unable to allocate resources: nodes are busy\nsrun: bye\n"), "nodes are busy"},
      {printed("gpu04:1:1 [0] net.cc:1 NCCL WARN NET/IB : status=12\ngpu04: Test NCCL failure a.cu:1 'remote'\n", 3),
       "the last warning was from gpu04: NET/IB : status=12"},
  };
  for (const auto& each : cases) {
    const auto respond = [&](const Command&) { return printed_sections({{"launch", each.first}}); };
    EXPECT_THAT(drive(bandwidth(), respond).errors(), HasSubstr(each.second));
  }
}

TEST(NcclBandwidth, JudgesASavedLogOnTheSameBasis) {
  const auto log = Cluster{}.log({"ip-1", "ip-2", "ip-3", "ip-4"}, 1ULL << 32, 1ULL << 34);
  const auto outcome = judge_saved(log);
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("busbw", "ip-[1-4]"), Reading(380.0));
  EXPECT_EQ(outcome.done.measurements.front().basis, "8 GiB, 4 ranks");
  EXPECT_THAT(judge_saved(log, R"(, "size": "1GiB")").errors(), HasSubstr("no result at 1 GiB"));
  EXPECT_THAT(judge_saved("").errors(), HasSubstr("empty"));
  EXPECT_THAT(judge_saved("# Collective test starting: alltoall_perf\n" + log).errors(),
              HasSubstr("another collective"));
  auto unnamed = log;
  unnamed.replace(unnamed.rfind("253.33"), 6, "506.67");
  EXPECT_THAT(judge_saved(unnamed).errors(), HasSubstr("another collective"));
}

TEST(NcclBandwidth, JudgesRealLogs) {
  if (!have_corpus()) GTEST_SKIP() << "there is no corpus beside the repository";
  std::map<std::string, std::string> logs;
  for (auto& file : corpus_files("nccl-tests")) logs[file.name.substr(file.name.find('/') + 1)] = std::move(file.text);
  const auto& quiet = logs.at("multi-collective-2.17.8-h100-80-ranks.log");
  EXPECT_THAT(judge_saved(quiet).errors(), HasSubstr("transport is unproven"));
  const auto accepted = judge_saved(quiet, R"(, "transport": "any", "size": "16GiB")");
  EXPECT_EQ(accepted.errors(), "");
  EXPECT_EQ(accepted.value("busbw"), Reading(320.54));
  EXPECT_TRUE(std::holds_alternative<Missing>(accepted.value("socket_channels")));
  EXPECT_EQ(judge_saved(logs.at("allreduce-old-error-column.log")).errors(), "");
  EXPECT_EQ(judge_saved(logs.at("allreduce-h100-rows-split-by-debug-lines.log")).errors(), "");
  EXPECT_EQ(judge_saved(logs.at("allreduce-h100-oracle.log"), R"(, "size": 53687091)").value("busbw"), Reading(327.37));
  EXPECT_EQ(judge_saved(logs.at("allreduce-aws-efa-debug-info.log"), R"(, "size": "2GiB", "program": "scatter_perf")")
                .errors(),
            "");
  EXPECT_THAT(judge_saved(logs.at("allgather-old-no-redop-column.log")).errors(), HasSubstr("another collective"));
}

TEST(NcclKinds, FailClosed) {
  for (const auto& trial : {bandwidth(R"(, "sweep_from": "4GiB")"), trial_of("nccl.bisect", "gpu[01-04]")}) {
    expect_fails_closed(trial, Cluster{});
    expect_sections_fail_closed(trial, Cluster{});
  }
}

TEST(NcclKinds, RefuseBadParameters) {
  EXPECT_EQ(refusal_of({"nccl.bandwidth", R"({"nodes": "gpu01", "size": "8GiB"})"}), "");
  EXPECT_THAT(refusal_of({"nccl.bandwidth"}), HasSubstr("'nodes'"));
  EXPECT_THAT(refusal_of({"nccl.bisect"}), HasSubstr("'nodes'"));
  EXPECT_THAT(refusal_of(bandwidth(R"(, "size": 0)")), HasSubstr("'size'"));
  EXPECT_THAT(refusal_of(trial_of("nccl.bisect", "a", R"(, "tolerance": "100%")")), HasSubstr("'tolerance'"));
}

TEST(NcclLaunch, PassesValuesAsWordsAndKeepsWhatTheReadersNeed) {
  LocalShell shell;
  shell.write("log", read_file("tests/steps/nccl/fixtures/two-hosts.log") + " 1: gpu02:202:210 [0] NCCL INFO Trees\n");
  shell.install("scontrol", R"(echo "MpiDefault = ${MPI_DEFAULT:-none}")");
  shell.install("sinfo", "echo gpu:h100:8");
  shell.install("srun", R"([ "$2" != --test-only ] || exec echo "$PMIX_TROUBLE"
printf '<%s>' "$NCCL_DEBUG$NCCL_DEBUG_FILE" "$@" >words; cat log; exit "${CODE:-0}")");
  shell.set_env("NCCL_DEBUG_FILE", "/elsewhere");
  const auto trial = trial_of("nccl.bandwidth", "7a1f,gpu02", R"x(, "launcher_args": ["--comment=a b;$(c) *"])x");
  const auto outcome = shell.drive(trial);
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("busbw"), Reading(47.5));
  EXPECT_THAT(outcome.results.find("login", "sweep")->out, Not(HasSubstr("Trees")));
  const auto words = read_file(shell.folder() + "/words");
  EXPECT_THAT(words,
              HasSubstr("<INFO><--job-name=migrate-nccl><--nodelist=7a1f,gpu02><--nodes=2><--ntasks-per-node=1>"));
  EXPECT_THAT(
      words,
      HasSubstr("<--gres=gpu:1><--mpi=pmix><--comment=a b;$(c) *><all_reduce_perf><-b><1048576><-e><8589934592>"));
  for (const char* reason : {"PMIX_TROUBLE=srun: error: Invalid MPI type", "MPI_DEFAULT=pmi2", "SLURM_MPI_TYPE=pmi2"}) {
    auto command = outcome.commands.front();
    command.env.emplace_back(split(reason, '=')[0], split(reason, '=')[1]);
    shell.run(command);
    EXPECT_THAT(read_file(shell.folder() + "/words"), HasSubstr("<--gres=gpu:1><--comment")) << reason;
  }
  shell.set_env("CODE", "9");
  EXPECT_THAT(shell.drive(trial).errors(), HasSubstr("srun exited 9"));
}

TEST(NcclLaunch, SaysWhenTheLauncherIsMissing) {
  LocalShell shell;
  shell.keep_only({"awk", "grep", "sed", "id"});
  EXPECT_THAT(shell.drive(bandwidth()).errors(), HasSubstr("srun is not installed"));
  const auto search = shell.drive(trial_of("nccl.bisect", "gpu[01-08]", R"(, "launcher": "mpirun")"));
  EXPECT_THAT(search.errors(), HasSubstr("mpirun is not installed"));
  EXPECT_EQ(search.rounds, 1);
}

std::set<std::string> blamed_in(const Outcome& outcome) {
  std::set<std::string> names;
  for (const Finding& finding : outcome.done.findings)
    if (finding.severity == Severity::error) names.emplace(split_words(finding.message).front());
  return names;
}

TEST(NcclBisect, FindsOneSlowNodeAnywhereInAboutLog2Rounds) {
  for (const std::size_t count : {4U, 5U, 6U, 7U, 13U, 16U}) {
    for (std::size_t bad = 1; bad <= count; ++bad) {
      for (const bool floor : {false, true}) {
        const std::string name = fmt::format("n{}", bad);
        const auto more = floor ? fmt::format(R"(, "at_least": {})", 295 + 320 / count) : "";
        const auto outcome =
            drive(trial_of("nccl.bisect", fmt::format("n[1-{}]", count), more), Cluster{{{name, 0.93}}});
        EXPECT_EQ(blamed_in(outcome), std::set{name}) << count << more << outcome.errors();
        EXPECT_EQ(outcome.value("slow_nodes"), Reading(1.0));
        EXPECT_LE(outcome.rounds, std::bit_width(count - 1) + 2);
      }
    }
  }
}

TEST(NcclBisect, FindsSeveralNodesAndBlamesNoGoodOne) {
  std::mt19937 random(4);
  for (int trial = 0; trial < 40; ++trial) {
    const auto count = 16 + random() % 12;
    Cluster cluster;
    std::set<std::string> bad;
    for (int i = 0; i < 3; ++i) {
      const std::string name = fmt::format("n{}", 1 + random() % count);
      bad.insert(name);
      if (random() % 3 == 0) cluster.broken.insert(name);
      cluster.share_of_speed[name] = 0.7;
    }
    const auto outcome =
        drive(trial_of("nccl.bisect", fmt::format("n[1-{}]", count), trial % 2 ? R"(, "at_least": 300)" : ""), cluster);
    EXPECT_EQ(blamed_in(outcome), bad) << count << outcome.errors();
  }
}

TEST(NcclBisect, FollowsAFailedBandwidthRunByItself) {
  const auto trial = [](std::string_view more) { return trial_of("nccl.bandwidth", "n[1-8]", more); };
  const auto slow = drive(trial(R"(, "at_least": 300)"), Cluster{{{"n6", 0.7}}});
  EXPECT_THAT(slow.errors(), HasSubstr("n6 is slow"));
  EXPECT_EQ(slow.done.findings.size(), 2);
  EXPECT_EQ(slow.value("busbw"), Reading(238.0));
  EXPECT_THAT(drive(trial(""), Cluster{.broken = {"n3"}}).errors(), HasSubstr("n3 is at fault"));
  EXPECT_EQ(drive(trial(R"(, "bisect": false)"), Cluster{.broken = {"n3"}}).commands.size(), 1);
  EXPECT_EQ(drive(trial(""), Cluster{}).commands.size(), 1);
}

TEST(NcclBisect, ExplainsAFigureThatAGateWillJudge) {
  const auto explain = [](const char* more) {
    return drive(trial_of("nccl.bisect", "n[1-8]", more), Cluster{{{"n6", 0.7}}});
  };
  EXPECT_EQ(explain(R"(, "measured": 330, "baseline": 340)").commands.size(), 0);
  const auto outcome = explain(R"(, "measured": 238, "baseline": 340)");
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_THAT(outcome.findings(Severity::warning), HasSubstr("n6 is slow"));
}

TEST(NcclBandwidth, StandsForThePlannedRunOnlyWhileTheLossIsNegligible) {
  const auto run_on = [](std::size_t nodes, std::size_t excluded, bool as_planned) {
    const Kind& kind = *find_kind("nccl.bandwidth");
    const Host login{"login"};
    std::vector<Host> hosts;
    std::string log = "# nThread 1 nGpus 1\n";
    for (std::size_t rank = 0; rank < 8 * nodes; ++rank) {
      if (rank % 8 == 0) hosts.push_back({fmt::format("n{}", rank / 8)});
      log += fmt::format("#  Rank {} Group 0 Pid 1 on {} device 0\n", rank, hosts.back().name);
    }
    log +=
        "# size count type redop root time algbw busbw #wrong\n8589934592 1 float sum -1 1.0 150 300 0\n"
        "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1\n";
    HostList selected;
    for (const Host& host : hosts) selected.push_back(&host);
    const Value with =
        Value::Map{{"nodes", "gpu"}, {"transport", "any"}, {"program", "wrapper"}, {"as_planned", as_planned}};
    const auto params = Params::bind(kind.params, with, [&](std::string_view) { return selected; });
    Results results;
    results.add("login", "sweep", printed_sections({{"launch", printed(log)}}));
    const HostList own{&login};
    const Next next = kind.next({.params = *params, .hosts = own, .results = results, .excluded_nodes = excluded});
    return std::get<Done>(next);
  };
  const auto basis = [&](std::size_t nodes, std::size_t excluded, bool as_planned) {
    return run_on(nodes, excluded, as_planned).measurements.at(0).basis;
  };
  EXPECT_THAT(run_on(3, 1, true).findings,
              testing::Contains(testing::Field(&Finding::message, testing::HasSubstr("too many to compare"))));
  EXPECT_EQ(basis(14, 2, true), "8 GiB, 128 ranks");
  EXPECT_EQ(basis(14, 2, false), "8 GiB, 112 ranks");
  EXPECT_EQ(basis(3, 1, true), "8 GiB, 24 ranks");
  EXPECT_EQ(basis(64, 64, true), "8 GiB, 512 ranks");
}

TEST(NcclBisect, AFloorSavesRuns) {
  const auto trial = trial_of("nccl.bisect", "n[1-64]", R"(, "at_least": 300)");
  const auto healthy = drive(trial, Cluster{});
  EXPECT_EQ(healthy.errors(), "");
  EXPECT_EQ(healthy.commands.size(), 1);
  EXPECT_LE(drive(trial, Cluster{{{"n40", 0.7}}}).commands.size(), 21);
}

TEST(NcclBisect, SaysWhenNoNodeIsToBlame) {
  const auto search = [](const Cluster& cluster, std::string_view more) {
    return drive(trial_of("nccl.bisect", "n[1-8]", more), cluster);
  };
  const char* floor = R"(, "at_least": 300)";
  const auto spine = search({.slow_together = {"n1", "n8"}}, floor);
  EXPECT_THAT(spine.errors(), HasSubstr("between the halves n[1-4] and n[5-8]"));
  EXPECT_EQ(spine.value("slow_nodes"), Reading(0.0));
  EXPECT_THAT(search({.slow_together = {"n1", "n8"}}, "").findings(Severity::warning), HasSubstr("between the halves"));
  const auto inner = search({.slow_together = {"n5", "n8"}}, floor);
  EXPECT_THAT(inner.errors(), HasSubstr("between the halves n[5-6] and n[7-8]"));
  EXPECT_EQ(inner.done.findings.size(), 1);
  EXPECT_THAT(search({}, R"(, "at_least": 900)").errors(), HasSubstr("no pair of nodes passed"));
  EXPECT_THAT(drive(trial_of("nccl.bisect", "n[1-3]"), Cluster{}).errors(), HasSubstr("cannot be compared"));
}

}  // namespace
}  // namespace migrate::steps::test
