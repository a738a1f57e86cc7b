#include <fmt/core.h>
#include <gmock/gmock.h>

#include <functional>
#include <random>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/burn_in/tools.hpp"
#include "steps/burn_in/trace.hpp"
#include "tests/steps/support/corpus.hpp"
#include "tests/steps/support/fail_closed.hpp"
#include "tests/steps/support/local_shell.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr int kSlices = 8;
constexpr int kSliceSeconds = 1800;

// A simulated GPU over four hours.
struct Gpu {
  double temperature = 65;
  double speed = 49000;
  int throttles_from = kSlices;
  int reasons = 0x20;
  int idle_from = kSlices;
  int uncorrected = 0;
};

struct Node {
  std::vector<Gpu> gpus{4};
  int load_seconds = kSlices * kSliceSeconds;
  std::string verdict = "OK";
  std::string more;  // further lines
  std::string nvlink = R"({"grown":{}})";
  std::string kernel_log;

  std::string load_output() const {
    std::string progress = "99.0%  proc'd: ";
    std::string verdicts = fmt::format("\nTested {} GPUs:\n", gpus.size());
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      progress += fmt::format("9 ({:.0f} Gflop/s) - ", gpus[i].speed);
      verdicts += fmt::format("\tGPU {}: {}\n", i, i == 1 ? verdict : "OK");
    }
    return progress + verdicts;
  }

  std::string each_gpu(const std::function<std::string(const Gpu&)>& cell) const {
    Names cells;
    for (const Gpu& gpu : gpus) cells.push_back(cell(gpu));
    return join(cells, ",");
  }

  CommandResult record() const {
    int bus = 0;
    std::string text =
        fmt::format("{{\"gpus\":[{}]}}\n",
                    each_gpu([&](const Gpu&) { return fmt::format(R"(["00000000:{}3:00.0","H100"])", ++bus); }));
    for (int slice = 0; slice < kSlices; ++slice) {
      const auto row = [&](const Gpu& gpu) {
        const bool slow = slice >= gpu.throttles_from;
        return slice >= gpu.idle_from ? "[]"
                                      : fmt::format("[180,1800,{0},{0},{1},700,{2},{3}]", slow ? 88 : gpu.temperature,
                                                    slow ? 1100 : 1980, slow ? 180 : 0, slow ? gpu.reasons : 0);
      };
      text += fmt::format("{{\"slice\":[{}],\"at\":{}}}\n", each_gpu(row), (slice + 1) * kSliceSeconds);
    }
    const auto log = printed_sections(
        {{"log", printed("[    0.000000] Linux version 6.8\n" + kernel_log)}, {"uptime", printed("20000.0 1\n")}});
    return printed(fmt::format(R"({}{}{{"load":{{"exit":0,"output":{}}},"at":{}}}
{{"ecc":[{}]}}
{{"nvlink":{},"fabric":{{"grown":{{}}}}}}
{{"logs":{{"dmesg":{{"exit":0,"output":{}}}}}}}
{{"end":14401}}
)",
                               text, more, to_json(load_output()), load_seconds,
                               each_gpu([](const Gpu& gpu) { return fmt::format("[3,{},0,0]", 3 + gpu.uncorrected); }),
                               nvlink, to_json(log.out)));
  }
};

// Three racks of four nodes: n1 to n4 are in r1.
struct Site {
  std::map<std::string, Node> nodes;
  Trial trial{"gpu.burn_in", R"({"duration": "4h", "tool": "gpu-burn", "gpus": 4, "max_temperature": 85})", "n[1-12]"};

  Site() {
    for (int i = 0; i < 12; ++i) {
      nodes[fmt::format("n{}", i + 1)];
      trial.vars[fmt::format("n{}", i + 1)] = fmt::format(R"({{"rack": "r{}"}})", i / 4 + 1);
    }
  }
  Responder responder() const {
    return [this](const Command& command) { return nodes.at(command.host).record(); };
  }
  Outcome run() const { return drive(trial, responder()); }
};

TEST(BurnIn, ASoundFleetPassesInOneRoundWhateverItsNoise) {
  std::mt19937 random(16);
  for (int trial = 0; trial < 20; ++trial) {
    Site site;
    for (auto& [name, node] : site.nodes) {
      for (std::size_t i = 0; i < node.gpus.size(); ++i) {
        // The back row is warmer in every node.
        node.gpus[i].temperature = 60 + (i == 3 ? 14 : 0) + static_cast<double>(random() % 4);
        node.gpus[i].speed = 48000 + static_cast<double>(random() % 2000);
      }
    }
    const Outcome outcome = site.run();
    EXPECT_EQ(outcome.errors() + outcome.findings(Severity::warning), "");
    EXPECT_EQ(outcome.rounds, 1U);
  }
}

TEST(BurnIn, NamesLateThrottlingAndAStraggler) {
  Site site;
  site.nodes["n2"].gpus[3] = {.speed = 30000, .throttles_from = 6};
  site.nodes["n7"].gpus[1].speed = 44000;
  const Outcome outcome = site.run();
  EXPECT_THAT(outcome.errors(), HasSubstr("n2: GPU 3 (0000:43:00.0) throttled after 3h30m under load, in 25.0% of "
                                          "samples (software thermal slowdown): its clock fell from 1980 to 1100 MHz"));
  EXPECT_THAT(outcome.errors(), HasSubstr("migrate quarantine n2"));
  EXPECT_THAT(outcome.errors(), HasSubstr("n7: GPU 1 (0000:23:00.0) is a straggler: 44000 Gflop/s, 10% below"));
  EXPECT_EQ(split_lines(trim(outcome.errors())).size(), 2U);
  EXPECT_THAT(outcome.done.artifacts.at(0).text, HasSubstr("n2 GPU 3"));
}

TEST(BurnIn, TellsAHotRackFromAHotNodeAndAHotGpu) {
  Site site;
  for (const char* name : {"n9", "n10", "n11", "n12", "n5"})
    for (Gpu& gpu : site.nodes[name].gpus) gpu.temperature = 77;
  site.nodes["n1"].gpus[2].temperature = 79;
  const Outcome outcome = site.run();
  const std::string warnings = outcome.findings(Severity::warning);
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_THAT(warnings, HasSubstr("rack r3 is hot: n[9-12] held 77 C under load, 12 C above"));
  EXPECT_THAT(warnings, HasSubstr("n5: the whole node is hot"));
  EXPECT_THAT(warnings, HasSubstr("n1: GPU 2 (0000:33:00.0) is hot"));
  EXPECT_EQ(split_lines(trim(warnings)).size(), 3U);
}

TEST(BurnIn, BlamesTheCoolingWhenEveryRackThrottles) {
  Site site;
  for (auto& [name, node] : site.nodes) node.gpus[0].throttles_from = 5;
  const std::string errors = site.run().errors();
  EXPECT_THAT(errors, HasSubstr("cooling's capacity"));
  EXPECT_THAT(errors, Not(HasSubstr("quarantine")));
}

TEST(BurnIn, EachFaultOfOneNodeFailsOnlyThatNode) {
  const std::vector<std::pair<std::function<void(Node&)>, std::string>> faults{
      {[](Node& node) { node.load_seconds = 14000; }, "the load ended after 3h53m of 4h"},
      {[](Node& node) { node.gpus[2].idle_from = 4; }, "GPU 2 (0000:33:00.0) was busy for only 2h of 4h"},
      {[](Node& node) { node.gpus[2].idle_from = 0; }, "was busy for only"},
      {[](Node& node) { node.more = "{\"sampler\":\"GPU is lost\",\"at\":14000}\n"; },
       "sampling failed after 3h53m: GPU is lost"},
      {[](Node& node) { node.gpus.pop_back(); }, "it has 3 GPUs, not 4"},
      {[](Node& node) { node.verdict = "FAULTY"; }, "GPU 1: FAULTY"},
      {[](Node& node) { node.gpus[0].uncorrected = 2; }, "had 2 uncorrected ECC errors"},
      {[](Node& node) { node.gpus[0].temperature = 86; }, "reached 86 C"},
      {[](Node& node) { node.gpus[0] = {.throttles_from = 0, .reasons = 0x80}; }, "power supplies"},
      {[](Node& node) { node.nvlink = R"({"grown":{"GPU 2 link 4 CRC Errors":9}})"; }, "GPU 2 link 4 CRC Errors +9"},
      {[](Node& node) { node.nvlink = R"({"trouble":"no counters"})"; }, "cannot check nvlink: no counters"},
      {[](Node& node) { node.kernel_log = "[9000.0] NVRM: Xid (PCI:0000:23:00): 119, GSP timed out\n"; },
       "logged Xid 119"}};
  for (const auto& [spoil, words] : faults) {
    Site site;
    spoil(site.nodes["n3"]);
    const Outcome outcome = site.run();
    EXPECT_THAT(outcome.errors(), HasSubstr(words));
    for (const Finding& finding : outcome.done.findings) EXPECT_EQ(finding.host, "n3") << finding.message;
  }
}

TEST(BurnIn, AnXidFromBeforeTheLoadIsNotItsBusiness) {
  Site site;
  site.nodes["n3"].kernel_log = "[900.0] NVRM: Xid (PCI:0000:23:00): 119, GSP timed out\n";
  EXPECT_EQ(site.run().errors(), "");
}

TEST(BurnIn, FailsClosed) {
  Site site;
  site.trial.hosts = "n1";
  expect_fails_closed(site.trial, site.responder());
}

TEST(BurnIn, RefusesBadParameters) {
  for (const char* with : {"{}", R"({"duration": "1m"})", R"({"duration": "4h", "tool": "stress"})",
                           R"({"duration": "4h", "max_throttled": 100})", R"({"duration": "4h", "hot_by": 0})"})
    EXPECT_NE(refusal_of({"gpu.burn_in", with}), "") << with;
}

TEST(BurnInTools, GpuBurnCallsADeadWorkerOk) {
  const auto report = burn_in::all_tools()[1].read(
      "60.0%  proc'd: 9 (49000 Gflop/s) - -1 (48000 Gflop/s)   errors: 0 - 0  (DIED!)  temps: 70 C - 71 C \n"
      "Tested 2 GPUs:\n\tGPU 0: OK\n\tGPU 1: OK\n");
  EXPECT_THAT(report->faults, testing::ElementsAre("gpu-burn's worker on GPU 1 died"));
}

TEST(BurnInTools, ReadsDcgmsSpeedInARealCapture) {
  if (!have_corpus()) GTEST_SKIP() << "there is no corpus beside the repository";
  std::vector<double> speeds;
  for (const CorpusFile& file : corpus_files("dcgmi")) {
    const auto report = burn_in::all_tools()[0].read(file.text);
    for (const auto& speed : report ? report->speeds : std::vector<burn_in::Speed>{}) speeds.push_back(speed.value);
  }
  EXPECT_THAT(speeds, testing::Contains(11103.02));
}

TEST(BurnInPlot, KeepsANameAsText) {
  const std::vector<burn_in::Point> points{{1, 60.5, 1980, 700}, {2, 70, 1100, 400}};
  EXPECT_EQ(burn_in::read_points(burn_in::text_of(points)), points);
  EXPECT_THAT(burn_in::svg_of({{"rack <script>", points}}), Not(HasSubstr("<script")));
}

// The real script, on one GPU that is always busy.
class BurnScript : public testing::Test {
 protected:
  BurnScript() {
    shell.install("nvidia-smi", R"(case $1 in
      --query-gpu=pci*) echo '00000000:13:00.0, H100' ;;
      --query-compute*) cat "$HOME/others" ;;
      --query-gpu=*) echo >>"$HOME/samples"; . "$HOME/on-sample"; echo '100, 70, 1980, 699.5, 0x0000000000000004, 0, 0' ;;
      nvlink) printf 'GPU 0: B200\n\t Link 0: Tx packets: %s\n\t Link 0: FEC Errors - 0: %s\n\t Link 0: Symbol Errors: 7\n' $$ $$ ;;
    esac)");
    shell.install("dmesg", "echo '[    0.000000] Linux version 6.8'");
    shell.install("journalctl", "exit 1");
    for (const char* file : {"others", "on-sample", "samples"}) shell.write(file, "");
    shell.write("class/infiniband/mlx5_0/ports/1/counters/symbol_error", "5\n");
    shell.set_env("SYSFS_PATH", shell.folder());
    install_load("");
  }

  void install_load(const std::string& meanwhile) const {
    shell.install("gpu_burn", meanwhile + R"(
      sleep 1
      yes "$(printf '\r')99.0%  proc'd: 9 (49000 Gflop/s)   errors: 0   temps: 70 C " | head -n 50000 | tr -d '\n'
      printf '\nTested 1 GPUs:\n\tGPU 0: OK\n')");
  }

  Outcome run(const std::string& tool = "gpu-burn") {
    return shell.drive(
        {"gpu.burn_in", fmt::format(R"({{"duration": "1s", "sample_every": "1ms", "tool": "{}"}})", tool)});
  }

  LocalShell shell;
};

TEST_F(BurnScript, PassesAndKeepsLittleOfMuchOutput) {
  const Outcome outcome = run();
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("speed"), Reading(49000.0));
  EXPECT_LT(outcome.results.find("gpu01", "burn")->out.size(), 100'000U);  // of 3 MB
}

TEST_F(BurnScript, RepeatsAnAllReduceUntilTheTimeIsUp) {
  shell.install("all_reduce_perf", R"(echo "$*" >>"$HOME/runs"
    echo '# nThread 1 nGpus 1
#  Rank 0 Group 0 Pid 1 on gpu01 device 0
# size count type redop root time algbw busbw #wrong
8589934592 1 float sum -1 1.0 270.0 472.5 0
# Out of bounds values : 0 OK
# Avg bus bandwidth : 472.5')");
  const Outcome outcome = run("nccl");
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("speed"), Reading(472.5));
  EXPECT_THAT(read_file(shell.folder() + "/runs"), HasSubstr("-g 1 -c 1"));
}

TEST_F(BurnScript, ALoadThatIsKilledHasNotPassed) {
  install_load("kill -s KILL $$");
  EXPECT_THAT(run().errors(), HasSubstr("gpu_burn exited 137"));
}

TEST_F(BurnScript, ASamplerThatFailsOnceHasNotPassed) {
  shell.write("on-sample", R"sh(if [ "$(wc -l <"$HOME/samples")" = 2 ]; then echo 'GPU is lost'; exit 15; fi)sh");
  EXPECT_THAT(run().errors(), HasSubstr("nvidia-smi exited 15: GPU is lost"));
}

TEST_F(BurnScript, NamesAPortThatCountsErrors) {
  install_load(R"(echo 8 >"$HOME/class/infiniband/mlx5_0/ports/1/counters/symbol_error")");
  EXPECT_THAT(run().errors(), HasSubstr("mlx5_0 port 1 symbol_error +3"));
}

TEST_F(BurnScript, LeavesGpusThatAreInUseAlone) {
  shell.write("others", "4242, python\n");
  EXPECT_THAT(run().errors(), HasSubstr("the load was not started: the GPUs are in use by process 4242, python"));
}

TEST(HostSerials, ReadsARealReportAndKeepsWhatThereIsOfABrokenOne) {
  if (!have_corpus()) GTEST_SKIP() << "there is no corpus beside the repository";
  const auto answer = [](const CommandResult& gpus) {
    return [gpus](const Command&) {
      return printed_sections({{"sys_vendor", printed("Acme\n")},
                               {"product_name", printed("X8\n")},
                               {"product_serial", printed("S1\n")},
                               {"gpus", gpus}});
    };
  };
  const auto files = corpus_files("nvidia-smi-xml");
  const auto file = std::ranges::find_if(files, [](const CorpusFile& one) {
    return contains(one.name, "h100") && contains(one.text, "<serial>1650000000002");
  });
  ASSERT_NE(file, files.end());
  const Outcome whole = drive({"host.serials"}, answer(printed(file->text)));
  EXPECT_EQ(whole.errors(), "");
  EXPECT_EQ(whole.value("gpu_module", "gpu01/gpu0"), Reading("7"));
  const Outcome broken =
      drive({"host.serials"}, answer(printed(file->text.substr(0, file->text.find("<serial>1650000000002")), 15)));
  EXPECT_EQ(broken.value("gpu_serial", "gpu01/gpu0"), Reading("1650000000001"));
  EXPECT_THAT(broken.errors(), HasSubstr("nvidia-smi exited 15"));
}

}  // namespace
}  // namespace migrate::steps::test
