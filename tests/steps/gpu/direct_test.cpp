#include "tests/steps/gpu/simulated_host.hpp"

namespace migrate::steps::test {
namespace {

Trial direct(const char* with = R"({"launcher": "env"})") { return {"gpu.direct", with}; }

const Outcome& healthy() {
  static const Outcome outcome = SimulatedHost().drive(direct());
  return outcome;
}

Outcome direct_with(const NamedResults& changes, const Trial& trial = direct()) {
  return drive(trial, with_sections(healthy(), changes));
}

TEST(GpuDirect, PassesWithAcsOnOnlyAtTheRootPorts) {
  EXPECT_EQ(healthy().errors(), "");
  EXPECT_EQ(healthy().value("gpudirect"), Reading("peermem"));
  EXPECT_EQ(healthy().value("acs_bridges"), Reading(0.0));
  EXPECT_EQ(healthy().value("nic_distance", "gpu01/gpu7"), Reading("PXB"));
  EXPECT_EQ(healthy().value("job_memlock"), Reading("unlimited"));
}

TEST(GpuDirect, FailsClosed) {
  expect_fails_closed(direct(), replay(healthy()));
  // The driver and the kernel matter only to DMA-BUF. Nothing in lspci's output marks its end but its exit code.
  const auto named = direct(R"({"launcher": "env", "adapters": ["mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3"]})");
  expect_sections_fail_closed(named, replay(healthy()), {.short_output = {"pci"}, .anything = {"driver", "kernel"}});
}

TEST(GpuDirect, NamesEachSimulatedFault) {
  for (const auto& [fault, words] : std::map<std::string, std::string>{
           {"acs-on", "ACS is on at PCI bridge 0000:12:00.0,"},
           {"numa-misaligned", "GPU 4 has no adapter on its NUMA node: the nearest, mlx5_0, is at SYS"},
           {"low-memlock", "memlock is 64 KiB over SSH"},
           {"no-peermem", "nvidia_peermem is not loaded"}}) {
    SimulatedHost host;
    host.fault(fault);
    host.install("uname", "echo 5.4.0");
    EXPECT_TRUE(says(host.drive(direct()).errors(), words));
  }
}

TEST(GpuDirect, AcceptsDmaBufOnlyWithTheOpenModuleAndANewKernel) {
  const auto judged = [](const char* driver, const char* kernel) {
    return direct_with(
        {{"modules", printed("nvidia 1 0\n")}, {"driver", printed(driver)}, {"kernel", printed(kernel)}});
  };
  const char* open = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.1";
  EXPECT_EQ(judged(open, "5.12.0-1").errors(), "");
  EXPECT_EQ(judged(open, "6.1.0").value("gpudirect"), Reading("dma-buf"));
  EXPECT_TRUE(says(judged(open, "5.4.0").errors(), "Linux 5.4 is older than 5.12"));
  EXPECT_TRUE(says(judged(open, "").errors(), "version is unknown"));
  EXPECT_TRUE(
      says(judged("NVRM version: NVIDIA UNIX x86_64 Kernel Module", "6.1").errors(), "not the open kernel module"));
}

TEST(GpuDirect, TakesUnseenAcsForUnknown) {
  const std::string gpu = "0000:13:00.0 3D controller: NVIDIA GPU\n";
  EXPECT_TRUE(
      says(direct_with({{"pci", printed(gpu + "\tCapabilities: <access denied>\n")}}).errors(), "only to root"));
  EXPECT_TRUE(says(direct_with({{"pci", printed(gpu)}}).errors(), "as in a virtual machine"));
  EXPECT_TRUE(says(direct_with({{"pci", printed("")}}).errors(), "lspci printed nothing"));
  EXPECT_EQ(direct_with({{"pci", printed(gpu)}}, direct(R"({"skip": "acs"})")).errors(), "");
  for (const auto& file : corpus_files("lspci"))
    EXPECT_TRUE(says(direct_with({{"pci", printed(file.text)}}).errors(), "cannot check acs")) << file.name;
}

TEST(GpuDirect, JudgesOnlyBridgesOnAGpusPath) {
  const auto bridge = [](std::string_view address, std::string_view bus, std::string_view port) {
    return fmt::format(
        "{} PCI bridge: B\n\tBus: secondary={}, subordinate={}\n\tCapabilities: Express {} Port\n\t\tACSCtl: "
        "SrcValid+\n",
        address, bus, bus, port);
  };
  const auto listing = section_of(healthy(), "pci");
  const auto errors = [&](const std::string& more) { return direct_with({{"pci", printed(listing + more)}}).errors(); };
  EXPECT_EQ(errors(bridge("0000:a0:00.0", "a1", "Downstream") + "0000:a1:00.0 Ethernet controller: storage\n"), "");
  EXPECT_EQ(errors(bridge("0001:12:00.0", "13", "Downstream")), "");
  EXPECT_TRUE(says(errors(bridge("0000:12:02.0", "14", "Downstream")), "bridge 0000:12:02.0,"));
  EXPECT_TRUE(says(errors(bridge("0000:b0:00.0", "b1", "Root") + "0000:b1:00.0 3D controller: NVIDIA GPU\n"),
                   "bridge 0000:b0:00.0,"));
}

TEST(GpuDirect, CountsOnlyTheNamedAdapters) {
  const auto named = direct_with({}, direct(R"({"adapters": ["mlx5_0", "mlx5_1", "mlx5_2", "mlx5_9"]})"));
  EXPECT_TRUE(says(named.errors(), "adapter mlx5_9 is not in"));
  EXPECT_EQ(named.value("gpus_without_nic"), Reading(2.0));
  EXPECT_TRUE(says(direct_with({}, direct(R"({"max_distance": "PIX"})")).errors(), "GPU 0 has no adapter within PIX"));
  EXPECT_TRUE(
      says(direct_with({{"topology", printed("\tGPU0\tCPU Affinity\nGPU0\t X \t0\n")}}).errors(), "no RDMA adapter"));
  for (const auto& file : corpus_files("nvidia-smi-topo"))
    EXPECT_EQ(direct_with({{"topology", printed(file.text)}}, direct(R"({"max_distance": "PXB"})")).errors(), "");
  EXPECT_TRUE(says(refusal_of(direct(R"({"skip": ["gpudirect", "acs", "numa", "memlock"]})")), "nothing to check"));
}

TEST(GpuDirect, SeesTheRealMemlockInsideAJob) {
  LocalShell shell;
  const auto outcome =
      shell.drive(direct(R"({"launcher": "prlimit --memlock=32768", "skip": ["gpudirect", "acs", "numa"]})"));
  EXPECT_TRUE(says(outcome.errors(), "memlock is 32 KiB inside a job"));
}

}  // namespace
}  // namespace migrate::steps::test
