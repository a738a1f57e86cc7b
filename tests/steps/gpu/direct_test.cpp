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
  // Without the adapters' slots, every adapter beside a GPU is judged.
  expect_sections_fail_closed(named, replay(healthy()),
                              {.short_output = {"pci"}, .anything = {"driver", "kernel", "slots"}});
}

TEST(GpuDirect, NamesEachSimulatedFault) {
  for (const auto& [fault, words] : std::map<std::string, std::string>{
           {"acs-on", "ACS is on at PCI bridge 0000:12:00.0,"},
           {"numa-misaligned", "GPU 4 has no adapter on its NUMA node: the nearest, mlx5_0, is at SYS"},
           {"slow-uplink", "the PCIe link of switch 0000:21:00.0, above GPU 0000:23:00.0, is at 8 GT/s, not 32 GT/s"},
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
  EXPECT_TRUE(
      says(refusal_of(direct(R"({"skip": ["gpudirect", "acs", "pcie", "numa", "memlock"]})")), "nothing to check"));
}

TEST(GpuDirect, AllowsAsFarAsNcclDoes) {
  const auto at_node = printed("\tGPU0\tmlx5_0\tCPU Affinity\nGPU0\t X \tNODE\t0\nmlx5_0\tNODE\t X \n");
  EXPECT_TRUE(says(direct_with({{"topology", at_node}}).errors(), "GPU 0 has no adapter within PXB"));
  EXPECT_EQ(direct_with({{"topology", at_node}}, direct(R"({"max_distance": "NODE"})")).errors(), "");
  const auto grace = printed("0008:00:00.0 PCI bridge: NVIDIA Corporation Device\n\tCapabilities: Express Root Port\n");
  EXPECT_EQ(direct_with({{"topology", at_node}, {"pci", grace}}, direct(R"({"skip": "acs"})")).errors(), "");
}

TEST(GpuDirect, TakesAHostsOwnNamesForItsAdapters) {
  Trial trial = direct(R"({"adapters": "ib[0-3]", "devices_variable": "rdma_devices"})");
  EXPECT_TRUE(says(direct_with({}, trial).errors(), "ib0 is not in `nvidia-smi topo -m`, which has: mlx5_0, mlx5_1"));
  trial.vars = {{"gpu01", R"({"rdma_devices": "mlx5_[0-3]"})"}};
  EXPECT_EQ(direct_with({}, trial).errors(), "");
}

// One device of a listing. `buses` are a bridge's, as "01-06"; a link is "32/16", in GT/s and lanes.
std::string device(std::string_view heading, std::string_view buses = "", std::string_view more = "") {
  if (buses.empty()) return fmt::format("0000:{}\n{}", heading, more);
  return fmt::format("0000:{}\n\tBus: secondary={}, subordinate={}\n{}", heading, buses.substr(0, 2), buses.substr(3),
                     more);
}

std::string link(std::string_view able, std::string_view actual) {
  return fmt::format("\tLnkCap: Speed {}GT/s, Width x{}\n\tLnkSta: Speed {}GT/s, Width x{}\n", split(able, '/')[0],
                     split(able, '/')[1], split(actual, '/')[0], split(actual, '/')[1]);
}

TEST(GpuDirect, JudgesEveryLinkAboveAGpuOrAnAdapter) {
  const auto errors = [](const std::string& slot, const std::string& adapter, const char* more = "",
                         const char* slots = "") {
    const std::string full = link("32/16", "32/16");
    const std::string listing =
        device("00:01.0 PCI bridge: B", "01-04", full) + device("01:00.0 PCI bridge: B", "02-04", full) +
        device("02:00.0 PCI bridge: B", "03-03") + device("02:01.0 PCI bridge: B", "04-04", slot) +
        device("03:00.0 3D controller: NVIDIA", "", link("32/16", "2.5/16")) +
        device("04:00.0 Ethernet controller: A", "", adapter);
    return direct_with({{"pci", printed(listing)}, {"slots", printed(slots)}},
                       {"gpu.direct", fmt::format(R"({{"skip": ["acs", "numa"], "adapters": "mlx5_0"{}}})", more)})
        .errors();
  };
  EXPECT_EQ(errors(link("32/16", "32/16"), link("64/16", "32/16")), "");
  EXPECT_TRUE(says(errors("", link("32/16", "32/8")), "adapter 0000:04:00.0 is x8, not x16"));
  EXPECT_TRUE(says(errors(link("32/8", "32/8"), link("32/16", "32/8")), "x8, not x16"));
  EXPECT_TRUE(says(errors(link("32/16", "16/16"), link("32/16", "16/16")), "at 16 GT/s, not 32 GT/s"));
  EXPECT_EQ(errors(link("16/16", "16/16"), link("32/16", "16/16")), "");
  EXPECT_TRUE(says(errors(link("16/16", "16/16"), link("32/16", "16/16"), R"(, "pcie_generation": 5)"), "not 32 GT/s"));
  EXPECT_EQ(errors("", link("32/16", "32/8"), "", "/sys/devices/pci0000:80/0000:81:00.0\n"), "");
  const auto blind = direct_with({{"pci", printed("", 127)}}, direct(R"({"skip": "acs", "pcie_generation": 5})"));
  EXPECT_TRUE(says(blind.errors(), "cannot check pcie"));
}

TEST(GpuDirect, NeverSaysToTurnAcsOffOnGrace) {
  const auto acs = [](std::string_view signs) {
    return fmt::format("\tACSCtl: SrcValid{} ReqRedir{} CmpltRedir{} UpstreamFwd+\n", signs[0], signs[1], signs[2]);
  };
  const auto root = [&](std::string_view buses, std::string_view signs) {
    return device("00:00.0 PCI bridge: NVIDIA Corporation Device", buses,
                  "\tCapabilities: Express Root Port\n" + acs(signs));
  };
  const auto errors = [](const std::string& listing) {
    return direct_with({{"pci", printed(listing + device("04:00.0 3D controller: NVIDIA"))}}).errors();
  };
  const auto data_direct = [&](const char* at_root, const char* at_engine, const char* at_gpu) {
    return errors(root("01-04", at_root) + device("01:00.0 PCI bridge: M", "02-04") +
                  device("02:00.0 PCI bridge: M", "03-03", acs(at_engine)) +
                  device("02:01.0 PCI bridge: M", "04-04", acs(at_gpu)) +
                  device("03:00.0 DMA controller: [15b3:2100]"));
  };
  EXPECT_EQ(errors(root("04-04", "+++")), "");
  EXPECT_TRUE(says(errors(root("04-04", "---")), "0000:00:00.0 lacks SrcValid+ ReqRedir+"));
  EXPECT_EQ(data_direct("-++", "+-+", "++-"), "");
  const std::string kernel_default = data_direct("+++", "+++", "+++");
  for (const char* words :
       {"00:00.0 lacks SrcValid-", "02:00.0 lacks ReqRedir-", "02:01.0 lacks CmpltRedir-", "rdma_topo"})
    EXPECT_TRUE(says(kernel_default, words));
  EXPECT_FALSE(contains(kernel_default, "setpci"));
}

TEST(GpuDirect, SeesTheRealMemlockInsideAJob) {
  LocalShell shell;
  const auto outcome =
      shell.drive(direct(R"({"launcher": "prlimit --memlock=32768", "skip": ["gpudirect", "acs", "numa"]})"));
  EXPECT_TRUE(says(outcome.errors(), "memlock is 32 KiB inside a job"));
}

}  // namespace
}  // namespace migrate::steps::test
