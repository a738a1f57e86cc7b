#include <map>

#include "tests/steps/gpu/simulated_host.hpp"

namespace migrate::steps::test {
namespace {

// "METRIC=VALUE" or "SUBJECT/METRIC=VALUE" joined by "; ", with "-" for a missing value; or "!CAUSE" for a refusal.
void expect_reads(std::string_view format, std::string_view output, std::string_view expected,
                  const Value& options = {}) {
  const auto parsed = parse_as(format, output, options);
  if (expected.starts_with('!')) {
    EXPECT_TRUE(says(parsed.error, expected.substr(1)));
    return;
  }
  ASSERT_EQ(parsed.error, "");
  for (const auto item : split(expected, ';')) {
    const auto name = split(trim(item.substr(0, item.find('='))), '/');
    const auto shown = std::visit(
        Overloaded{[](const Missing&) { return std::string("-"); }, [](double number) { return format_number(number); },
                   [](const std::string& text) { return text; }},
        parsed.value(name.back(), name.size() > 1 ? name.front() : ""));
    EXPECT_EQ(shown, item.substr(item.find('=') + 1)) << item;
  }
}

void expect_every_cut_refused(std::string_view format, std::string_view whole) {
  ASSERT_EQ(parse_as(format, whole).error, "");
  for (std::size_t end = 0; end < trim(whole).size(); end = whole.find('\n', end) + 1)
    EXPECT_NE(parse_as(format, whole.substr(0, end)).error, "") << whole.substr(0, end);
}

const std::map<std::string, std::string>& corpus_values() {
  static const std::map<std::string, std::string> values{
      {"dcgmi/diag-3.3.9-runtime-error.json", "!(-35)"},
      {"dcgmi/diag-4.4.2-connection-error.txt", "!(-30)"},
      {"dcgmi/diag-r1-legacy.json", "passed=9; failed=0; skipped=0"},
      {"dcgmi/diag-r3-legacy.json", "passed=15; failed=0; skipped=1"},
      {"dmesg/kmsg-peermem.log", "xids=0; peer_memory_errors=7"},
      {"dmesg/xid-119.log", "xids=5; codes=119; devices=0000:9b:00"},
      {"dmesg/xid-iso-decode.log", "xids=17; codes=13, 43; devices=0000:38:00"},
      {"fabricmanager/fabricmanager.log", "entries=54; errors=1; fatal_errors=0"},
      {"lsmod/nvidia.txt", "nvidia=1; ib_uverbs=1; peer_memory=0"},
      {"lspci/nn-a100-nvswitch.txt", "gpus=8; nvswitches=6; acs_enabled=-; narrow_links=-"},
      {"lspci/vvv-no-acs-lines.txt", "devices=31; gpus=8; acs_enabled=-; narrow_links=0"},
      {"nvidia-smi-csv/h100-state.csv",
       "gpus=8; gpu0/power.draw=279.82; gpu0/memory.used=75688; gpu2/clocks.current.sm=345"},
      {"nvidia-smi-csv/h100-x8.csv",
       "gpus=8; gpu7/driver_version=535.161.07; gpu0/temperature.gpu=26; pcie.link.width.current.min=16"},
      {"nvidia-smi-csv/power-samples.csv", "rows=91; gpus=1; power.draw.max=73.24"},
      {"nvidia-smi-csv/t4-not-available.csv",
       "gpu0/name=Tesla T4; gpu0/temperature.memory=-; gpu0/power.draw.average=-"},
      {"nvidia-smi-nvlink/status-a100-x8.txt", "gpus=8; active_links=96; min_speed=25"},
      {"nvidia-smi-nvlink/status-all-inactive-message.txt",
       "active_links=0; inactive_links=-; degraded_gpus=1; gpu6/links=0"},
      {"nvidia-smi-nvlink/status-h100.txt", "gpus=1; active_links=18; min_speed=26.562"},
      {"nvidia-smi-nvlink/status-inactive.txt", "gpus=7; active_links=36; inactive_links=6; gpu3/links=4"},
      {"nvidia-smi-text/h100-590-multi-command-capture.txt",
       "gpus=1; driver=590.48.01; cuda=13.1; model=NVIDIA H100 80GB HBM3"},
      {"nvidia-smi-text/q-535-161.txt",
       "gpus=8; driver=535.161.08; throttled_gpus=8; gpu7/throttle_reasons=hw_slowdown, hw_power_brake_slowdown"},
      {"nvidia-smi-text/q-535-183-invalid.txt", "!1 GPU of 8"},
      {"nvidia-smi-topo/h100-x8.txt", "gpus=8; nics=12; gpu0/nic_distance=PXB; gpu7/nvlink_peers=7"},
      {"nvidia-smi-xml/a100-570.xml",
       "gpus=1; driver=570.148.08; cuda=12.8; model=NVIDIA A100-SXM4-40GB; gpu0/memory=40960; gpu0/temperature=33; "
       "gpu0/power=49.68; gpu0/power_limit=400; gpu0/fabric_state=-; throttled_gpus=0"},
      {"nvidia-smi-xml/a100-sxm4-mig.xml",
       "gpus=1; attached_gpus=4; driver=535.54.03; gpu0/power=67.03; gpu0/mig=Enabled"},
      {"nvidia-smi-xml/a10g.xml",
       "driver=515.105.01; gpu0/power=25.58; gpu0/pcie_generation=1; gpu0/pcie_width=8; throttled_gpus=0"},
      {"nvidia-smi-xml/gb200-x4-580.xml",
       "gpus=4; model=NVIDIA GB200; gpu0/power_limit=1200; gpu0/fabric_state=Completed"},
      {"nvidia-smi-xml/gtx-1070-ti-minimal.xml",
       "gpus=1; driver=-; model=GeForce GTX 1070 Ti; gpu0/power=-; throttled_gpus=-"},
      {"nvidia-smi-xml/h100-x8-580.xml", "gpus=8; driver=580.105.08; cuda=13.0; gpu0/temperature=29; gpu0/power=68.92"},
      {"nvidia-smi-xml/l40s-595.xml", "driver=595.91.07; model=NVIDIA L40S; gpu0/power=66.16; gpu0/pcie_width=8"},
      {"nvidia-smi-xml/rtx-4000-ada-schema-v13.xml", "driver=595.84; gpu0/power=8.44; gpu0/ecc_uncorrected=-"},
      {"nvidia-smi-xml/tesla-t4.xml", "model=Tesla T4; gpu0/temperature=40; gpu0/power=26.78; gpu0/power_limit=70"},
  };
  return values;
}

TEST(GpuFormats, ReadEveryCapturedOutput) {
  if (!have_corpus()) GTEST_SKIP() << "there is no corpus beside the repository";
  const std::map<std::string, std::string> formats{{"dcgmi", "dcgm-diag"},
                                                   {"dmesg", "dmesg"},
                                                   {"fabricmanager", "fabricmanager"},
                                                   {"lsmod", "lsmod"},
                                                   {"lspci", "lspci"},
                                                   {"nvidia-smi-csv", "nvidia-smi-csv"},
                                                   {"nvidia-smi-nvlink", "nvidia-smi-nvlink"},
                                                   {"nvidia-smi-text", "nvidia-smi"},
                                                   {"nvidia-smi-topo", "nvidia-smi-topo"},
                                                   {"nvidia-smi-xml", "nvidia-smi"}};
  for (const auto& [folder, format] : formats) {
    for (const auto& file : corpus_files(folder)) {
      SCOPED_TRACE(file.name);
      const auto known = corpus_values().find(file.name);
      if (known != corpus_values().end()) expect_reads(format, file.text, known->second);
      const bool has_an_end = folder == "dcgmi" || folder == "nvidia-smi-xml" || folder == "nvidia-smi-topo";
      if (has_an_end) expect_reads(format, file.text.substr(0, file.text.size() / 3), "!cut off");
    }
  }
}

TEST(GpuFormats, RefuseNothingAndTheToolsComplaints) {
  for (const char* format : {"nvidia-smi", "nvidia-smi-topo", "nvidia-smi-nvlink", "nvidia-smi-csv", "dcgm-diag",
                             "lspci", "dmesg", "lsmod", "fabricmanager"}) {
    SCOPED_TRACE(format);
    EXPECT_NE(parse_as(format, " \n").error, "");
    for (const char* complaint : {"No devices were found", "Failed to initialize NVML: Driver/library version mismatch",
                                  "dmesg: read kernel buffer failed: Operation not permitted"})
      expect_reads(format, complaint, fmt::format("!{}", complaint));
  }
}

TEST(SmiFormat, ReadsOldAndNewDriversAndRefusesEveryCut) {
  const std::string text = R"(==============NVSMI LOG==============
Driver Version     : 610.43.02 [Deprecated]
CUDA UMD Version   : 13.3
Attached GPUs      : 1
GPU 00000000:1B:00.0
    Product Name   : Some GPU
    Clocks Throttle Reasons
        HW Slowdown : Active
            HW Thermal Slowdown : Active
    Ecc Errors
        Volatile
            Single Bit
                Total : 9
            Double Bit
                Total : 4
    Processes      : None
)";
  expect_reads(
      "nvidia-smi", text,
      "driver=610.43.02; cuda=13.3; gpu0/ecc_uncorrected=4; gpu0/throttle_reasons=hw_slowdown, hw_thermal_slowdown");
  expect_every_cut_refused("nvidia-smi", text);
  const std::string xml =
      "a warning\n<nvidia_smi_log>\n<kmd_version>615.1</kmd_version>\n<gpu id='0:1:0.0'>\n"
      "<product_name>B</product_name></gpu>\n<gpu><product_name>A</product_name></gpu>\n</nvidia_smi_log>\n";
  expect_reads("nvidia-smi", xml + "another", "gpus=2; driver=615.1; model=A, B");
  expect_every_cut_refused("nvidia-smi", xml);
  expect_reads("nvidia-smi", edited(xml, ">A<", ">GPU is lost<"), "!GPU is lost");
  expect_reads("nvidia-smi", xml + "Unable to determine the device handle for GPU2", "!lost a GPU");
  expect_reads("nvidia-smi", "<nvidia_smi_log><attached_gpus>0</attached_gpus></nvidia_smi_log>", "!no GPU");
}

TEST(TopologyFormat, ReadsOldNamesAndPastedSpaces) {
  const std::string matrix =
      "   [4mGPU0  GPU1  mlx5_0  CPU Affinity[0m\nGPU0  X  NV2  PIX  0-9\nGPU1  NV2  X  SOC  10-19\nmlx5_0  PIX  SOC  "
      "X\n";
  expect_reads("nvidia-smi-topo", matrix,
               "gpus=2; nics=1; gpus_without_nic=1; gpu1/nic_distance=SYS; gpu0/nvlink_peers=1");
  expect_every_cut_refused("nvidia-smi-topo", matrix);
  expect_reads("nvidia-smi-topo", edited(matrix, "PIX", "WHAT"), "!not a known distance");
}

TEST(NvlinkFormat, NoticesACutBetweenLinks) {
  const std::string first = "GPU 0: A\n Link 0: 25 GB/s\n Link 1: <inactive>\nGPU 1: A\n";
  expect_reads("nvidia-smi-nvlink", first, "!no link is listed for GPU 1");
  expect_reads("nvidia-smi-nvlink", first + " Link 0: 25 GB/s\n", "!cut off");
  expect_reads("nvidia-smi-nvlink", first + " Link 0: 25 G", "!expected a link's speed");
  expect_reads("nvidia-smi-nvlink", first + "NVML: as all links are inActive\n",
               "gpus=2; active_links=1; degraded_gpus=2");
}

TEST(QueryFormat, NeedsWholeRowsAndSummarisesOnlyWholeColumns) {
  const std::string header = "index, driver_version, power.draw [W]\n";
  expect_reads("nvidia-smi-csv", header + "0, 595.80, 70.10 W\n1, 595.80, [N/A]\n",
               "gpu0/driver_version=595.80; gpu0/power.draw=70.1; gpu1/power.draw=-; power.draw.max=-");
  expect_reads("nvidia-smi-csv", header, "!no row");
  expect_reads("nvidia-smi-csv", header + "0, 595.80", "!2 cells for 3 columns");
  expect_reads("nvidia-smi-csv", "0, 30\n0, 50\n", "!columns");
  expect_reads("nvidia-smi-csv", "0, 30\n0, 50\n", "rows=2; gpus=1; t.mean=40; gpu0/t=50",
               Value::Map{{"columns", "index,t"}});
}

TEST(DcgmFormat, CountsResultsAndTakesNoDoubtForAPass) {
  const auto run = [](std::string_view test) {
    return fmt::format(
        R"({{"DCGM Diagnostic": {{"test_categories": [{{"tests": [{}]}}]}}, "metadata": {{"version": "4.1"}}}})", test);
  };
  expect_reads("dcgm-diag",
               run(R"({"results": [{"status": "PASS"}, {"status": "Warn"}, {"status": "Not Run"}, {"status": "?"}]})"),
               "passed=1; warned=1; skipped=1; failed=1; version=4.1");
  expect_reads("dcgm-diag", run(R"({"results": [{"status": "Pass"}], "test_summary": {"status": "Fail"}})"),
               "passed=1; failed=1");
  expect_reads("dcgm-diag", run(R"({"results": [{"status": "Fail"}], "test_summary": {"status": "Fail"}})"),
               "failed=1");
  expect_reads("dcgm-diag", run(R"({"results": [{"status": "Skip"}]})"), "!ran no test");
  expect_reads("dcgm-diag", run(""), "!ran no test");
}

TEST(PciFormat, ReadsTheControlLinesNotTheCapabilities) {
  const std::string listing =
      "17:00.0 PCI bridge: A\n\tStatus: Cap+\n\t\tACSCap:\tSrcValid+\n\t\tACSCtl:\tSrcValid- ReqRedir-\n\n"
      "18:00.0 Class 0207: Device 15b3:1021\n\tStatus: Cap+\n\t\tLnkCap:\tWidth x16\n\t\tLnkSta:\tWidth x8 "
      "(downgraded)\n";
  expect_reads("lspci", listing + "\n", "devices=2; adapters=1; acs_enabled=0; narrow_links=1");
  expect_reads("lspci", edited(listing, "SrcValid-", "SrcValid+") + "\n", "acs_enabled=1");
  expect_reads("lspci", listing, "!cut off within 18:00.0");
  expect_reads("lspci", listing + "\t\tACSCap:\tSrcValid+\n", "!cut off");
}

TEST(KernelLogFormat, ReadsEveryFormOfXid) {
  expect_reads(
      "dmesg",
      "[ 1.0] NVRM: Xid (0000:03:00): 14, Channel\n[ 2.0] NVRM: Xid (PCI:0000:04:00 GPU-I:05): 94, pid=1\n"
      "[ 3.0] NVRM: Xid (PCI:0000:05:00): 79, gone\n[ 3.0] NVRM: GPU 0000:05:00.0: GPU has fallen off the bus.\n"
      "[ 4.0] NVRM: GPU 0000:06:00.0: GPU has fallen off the bus.\n[ 5.0] nvidia-nvswitch3: SXid (PCI:0000:07:00.0): "
      "12028, Non-fatal\n"
      "[ 6.0] r8169 eth0: RTL8168h, XID 541, IRQ 127\n",
      "xids=4; sxids=1; codes=14, 79, 94, 12028; devices=0000:03:00, 0000:04:00, 0000:05:00, 0000:06:00, 0000:07:00");
}

TEST(LogFormats, ReadModulesAndTheFabricManager) {
  expect_reads("lsmod", "nv_peer_mem 16384 0 - Live 0x0\nnvidia_drm 1 0 - Live 0x0\n",
               "modules=2; peer_memory=1; nvidia=0");
  expect_reads("lsmod", "Module Size Used by\n", "!no module");
  expect_reads("fabricmanager", "[t] [WARNING] [tid 1] w\n[t] [ERROR] [tid 1] detected NVSwitch fatal error 1\n",
               "entries=2; warnings=1; errors=1; fatal_errors=1; last_error=detected NVSwitch fatal error 1");
}

}  // namespace
}  // namespace migrate::steps::test
