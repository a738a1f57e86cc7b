#include "base/json.hpp"
#include "tests/steps/gpu/simulated_host.hpp"

namespace migrate::steps::test {
namespace {

Trial health(std::string_view more = "", std::string_view profile = "h100") {
  const auto text = to_json(read_file(fmt::format("runbooks/gpu-colo/profiles/{}.yaml", profile)));
  return {.kind = "gpu.health", .with = fmt::format(R"({{"profile": {}{}{}}})", text, more.empty() ? "" : ", ", more)};
}

const Outcome& healthy() {
  static const Outcome outcome = SimulatedHost().drive(health());
  return outcome;
}

Outcome health_with(const NamedResults& changes, const Trial& trial = health()) {
  return drive(trial, with_sections(healthy(), changes));
}

TEST(GpuHealth, PassesAHealthyHostAndMeasuresEachGpu) {
  EXPECT_EQ(healthy().errors() + healthy().findings(Severity::warning), "");
  EXPECT_EQ(healthy().value("gpus", "gpu01"), Reading(8.0));
  EXPECT_EQ(healthy().value("temperature", "gpu01/gpu7"), Reading(47.0));
  EXPECT_EQ(healthy().value("nvlinks", "gpu01/gpu2"), Reading(18.0));
  EXPECT_EQ(healthy().value("xids"), Reading(0.0));
}

TEST(GpuHealth, FailsClosed) {
  expect_fails_closed(health(), replay(healthy()));
  expect_sections_fail_closed(health(), replay(healthy()));
}

TEST(GpuHealth, NamesEachSimulatedFault) {
  for (const auto& [fault, words] : std::map<std::string, std::string>{
           {"thermal-throttle", "GPU 3 (0000:43:00.0): thermal throttling"},
           {"gpu-missing", "7 GPUs found, not 8"},
           {"ecc-error", "GPU 5 (0000:63:00.0): uncorrected ECC errors"},
           {"nvlink-down", "GPU 2 (0000:33:00.0): 17 of 18 NVLinks are active; inactive: link 4"},
           {"xid", "GPU 1 (0000:23:00.0) logged Xid 119"},
           {"fabric-manager-down", "the fabric manager is not running"}}) {
    SimulatedHost host;
    host.fault(fault);
    EXPECT_TRUE(says(host.drive(health()).errors(), words));
  }
}

TEST(GpuHealth, NamesWhatIsWrongInTheReport) {
  const std::vector<std::array<const char*, 3>> edits{
      {"H100", "A100", "GPU 0 (0000:13:00.0): the model is"},
      {"<current_ecc>Enabled", "<current_ecc>Disabled", "ECC is off"},
      {"<pending_ecc>Enabled", "<pending_ecc>Disabled", "ECC is off"},
      {"<dram_uncorrectable>0", "<dram_uncorrectable>N/A", "does not report ECC errors"},
      {"<dram_correctable>0", "<dram_correctable>20000001", "20000001 corrected ECC errors"},
      {"<remapped_row_pending>No", "<remapped_row_pending>Yes", "repair is pending"},
      {"<remapped_row_pending>No", "<remapped_row_pending>N/A", "does not report remapped rows"},
      {"<remapped_row_failure>No", "<remapped_row_failure>Yes", "remapping has failed"},
      {"<remapped_row_unc>0", "<remapped_row_unc>513", "513 rows remapped"},
      {"hw_slowdown>Not Active", "hw_slowdown>Active", "throttled by the hardware (hw_slowdown)"},
      {"hw_slowdown>Not Active", "hw_slowdown>N/A", "does not report clock throttle reasons"},
      {"<gpu_temp>40", "<gpu_temp>86", "the temperature is 86 C, over the limit of 85 C"},
      {"<gpu_temp_tlimit>47", "<gpu_temp_tlimit>-1", "highest operating temperature"},
      {"<memory_temp>48", "<memory_temp>96", "the memory's temperature is 96 C"},
      {"<current_power_limit>700", "<current_power_limit>500", "the power limit is 500 W, below 700 W"},
      {"<current_link_width>16x", "<current_link_width>8x", "x8, not x16"},
      {"<max_link_gen>5", "<max_link_gen>4", "generation 4, not 5"},
      {"<gpu_recovery_action>None", "<gpu_recovery_action>Reboot", "asks for recovery: Reboot"},
      {"<gpu_temp>40 C", "<gpu_temp>GPU is lost", "GPU is lost"},
      {"<status>Success", "<status>Timeout", "GPU 0: not a sound member of the NVLink fabric"},
      {"<driver_version>580.105.08", "<driver_version>580.1",
       "the fabric manager is 580.105.08 and the driver is 580.1"},
      {"<attached_gpus>8", "<attached_gpus>9", "counts 9 GPUs and describes 8"},
  };
  const auto xml = section_of(healthy(), "gpus");
  for (const auto& [from, to, words] : edits)
    EXPECT_TRUE(says(health_with({{"gpus", printed(edited(xml, from, to))}}).errors(), words));
  const auto lowered_in = [&](std::string_view state) {
    const auto lowered = edited(xml, "<current_link_gen>5", "<current_link_gen>3");
    const auto stated = edited(lowered, "<pci>", fmt::format("<performance_state>{}</performance_state><pci>", state));
    return health_with({{"gpus", printed(stated)}}).errors();
  };
  EXPECT_EQ(lowered_in("P8"), "");
  EXPECT_TRUE(says(lowered_in("P0"), "runs at generation 3, not 5"));
  const auto slow = edited(section_of(healthy(), "nvlinks"), "26.562", "12.5");
  EXPECT_TRUE(says(health_with({{"nvlinks", printed(slow)}}).errors(), "12.5 GB/s, below 25 GB/s"));
}

TEST(GpuHealth, JudgesRealReports) {
  if (!have_corpus()) GTEST_SKIP() << "there is no corpus beside the repository";
  std::map<std::string, std::string> captured;
  for (const char* folder : {"nvidia-smi-xml", "nvidia-smi-text", "nvidia-smi-nvlink"})
    for (const auto& file : corpus_files(folder)) captured[file.name] = file.text;
  const auto errors = [&](const char* name, const Trial& trial) {
    return health_with({{"gpus", printed(captured.at(name))}}, trial).errors();
  };
  EXPECT_EQ(errors("nvidia-smi-xml/h100-x8-580.xml", health()), "");
  EXPECT_EQ(errors("nvidia-smi-xml/a100-570.xml", health(R"("gpus": 1, "fabric_manager": false)", "a100")), "");
  EXPECT_EQ(errors("nvidia-smi-xml/gb200-x4-580.xml", {"gpu.health", R"({"gpus": 4, "fabric_manager": false})"}), "");
  EXPECT_EQ(errors("nvidia-smi-xml/gb200-x4-580.xml", health(R"("imex": false, "skip": "nvlink")", "gb200")), "");
  EXPECT_EQ(errors("nvidia-smi-xml/tesla-t4.xml", {"gpu.health", R"({"gpus": 1, "nvlinks": 0, "pcie_width": 8})"}), "");
  EXPECT_TRUE(says(errors("nvidia-smi-text/q-535-161.txt", health()),
                   "GPUs 0, 1, 2, 3, 4, 5, 6, 7: throttled by the hardware"));
  EXPECT_TRUE(
      says(errors("nvidia-smi-xml/gtx-1070-ti-minimal.xml", {"gpu.health", R"({"gpus": 1})"}), "does not report ECC"));
  const auto dark =
      health_with({{"nvlinks", printed(captured.at("nvidia-smi-nvlink/status-all-inactive-message.txt"))}});
  EXPECT_TRUE(says(dark.errors(), "GPU 6 (0000:73:00.0): every NVLink is inactive"));
}

TEST(GpuHealth, CountsXidsOnlyWithinTheWindowAndNeedsALogThatCoversIt) {
  const auto logged = [](const std::string& lines, const Trial& trial = health()) {
    return health_with({{"log", printed(lines)}, {"uptime", printed("10000.00 1.00\n")}}, trial);
  };
  const std::string boot = "[ 0.000000] Linux\n";
  const std::string fatal = "] NVRM: Xid (PCI:0000:13:00): 79, gone\n";
  EXPECT_EQ(logged(boot + "[2799.0" + fatal).errors(), "");
  EXPECT_TRUE(says(logged(boot + "[2801.0" + fatal).errors(), "GPU 0 (0000:13:00.0) logged Xid 79"));
  EXPECT_TRUE(says(logged(boot + "[Mon 10:00:00" + fatal).errors(), "Xid 79"));
  EXPECT_EQ(logged(boot + "[9000.0" + fatal, health(R"("warn_xids": [79])")).errors(), "");
  EXPECT_TRUE(
      says(logged(boot + "[9000.0] NVRM: Xid (PCI:0000:13:00): 13, x\n").findings(Severity::warning), "Xid 13"));
  EXPECT_TRUE(says(logged(boot + "[9000.0] SXid (PCI:0000:05:00.0): 20034, Fatal\n").errors(),
                   "NVSwitch 0000:05:00 logged SXid 20034"));
  EXPECT_TRUE(says(logged("[9000.0] chatter\n").errors(), "dmesg does not reach back 2h"));
  EXPECT_EQ(logged("[9000.0] chatter\n", health(R"("xid_window": "10m")")).errors(), "");
}

Outcome with_kernel_log(std::string_view lines) {
  SimulatedHost host;
  host.write("log", fmt::format("[ 0.000000] Linux\n{}", lines));
  host.install("dmesg", R"(sed "s/NOW/$(cut -d ' ' -f 1 /proc/uptime)/" "$HOME/log")");
  return host.drive(health());
}

TEST(GpuHealth, OnlyWarnsOfHarmlessXids) {
  const auto logged = [](std::string_view line) { return health_with({{"log", printed(std::string(line))}}); };
  for (const char* line :
       {"NVRM: Xid (PCI:0000:13:00): 63, row remapped", "NVRM: Xid (PCI:0000:13:00): 121, C2C",
        "NVRM: Xid (PCI:0000:13:00): 145, RLW_CTRL Nonfatal XC0",
        "NVRM: Xid (PCI:0000:13:00): 154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)",
        "10:00:00 nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 22013, Non-fatal, Link 12"}) {
    EXPECT_EQ(logged(line).errors(), "");
    EXPECT_TRUE(says(logged(line).findings(Severity::warning), "Xid"));
  }
  EXPECT_TRUE(says(
      logged("NVRM: Xid (PCI:0000:13:00): 145, RLW_CTRL Nonfatal\nNVRM: Xid (PCI:0000:13:00): 145, RLW_RXPIPE Fatal\n")
          .errors(),
      "RLW_RXPIPE Fatal"));
  EXPECT_TRUE(
      says(logged("NVRM: Xid (PCI:0000:13:00): 62, halt\nNVRM: Xid (PCI:0000:13:00): 45, Ch 1\n").errors(), "Xid 62"));
}

TEST(GpuHealth, ReadsMessagesThatSpanLines) {
  const char* rest =
      "   NVRM: (PCI ID: 10de:2330) installed in this system has\n   NVRM: fallen off the bus and is not responding to "
      "commands.\n";
  EXPECT_TRUE(says(with_kernel_log(fmt::format("[NOW] NVRM: The NVIDIA GPU 0000:23:00.0\n{}", rest)).errors(),
                   "GPU 1 (0000:23:00.0) logged Xid 79"));
  EXPECT_TRUE(says(with_kernel_log(rest).errors(), "a GPU logged Xid 79"));
  EXPECT_TRUE(
      says(with_kernel_log("[NOW] NVRM: Xid (PCI:0000:13:00):\n[NOW] 119, timeout\n").errors(), "logged Xid 119"));
  const auto old = printed(fmt::format("[ 1.0] NVRM: The NVIDIA GPU 0000:23:00.0\n{}", rest));
  EXPECT_EQ(health_with({{"log", old}, {"uptime", printed("10000.00 1.00\n")}}).errors(), "");
}

TEST(GpuHealth, JudgesEachFieldOfTheFabricsHealth) {
  const auto errors = [](std::string_view field, std::string_view value) {
    const auto xml = edited(section_of(healthy(), "gpus"), "<fabric>",
                            fmt::format("<fabric><health><{0}>{1}</{0}></health>", field, value));
    return health_with({{"gpus", printed(xml)}}).errors();
  };
  for (const auto& [field, good, bad] :
       std::vector<std::array<const char*, 3>>{{"summary", "Healthy", "Limited Capacity"},
                                               {"bandwidth", "Full", "Degraded"},
                                               {"route_recovery_in_progress", "False", "True"},
                                               {"route_unhealthy", "False", "True"},
                                               {"access_timeout_recovery", "False", "True"},
                                               {"incorrect_configuration", "None", "Insufficient NVLinks"}}) {
    EXPECT_EQ(errors(field, good) + errors(field, "N/A"), "");
    EXPECT_TRUE(says(errors(field, bad), fmt::format("{} '{}'", field, bad)));
  }
}

// One GPU of an NVL72 tray.
std::string tray(std::string_view uuid, std::string_view state = "Completed") {
  return fmt::format(
      "<nvidia_smi_log><gpu id='0'><product_name>NVIDIA GB200</product_name><fabric><state>{}</state><status>Success"
      "</status><cliqueId>2</cliqueId><clusterUuid>{}</clusterUuid></fabric></gpu></nvidia_smi_log>\n",
      state, uuid);
}

TEST(GpuHealth, ATrayMustBeInItsRacksDomainAndRunImex) {
  const auto errors = [](const std::string& xml, const char* more = "", const char* imex = "active") {
    const Trial trial{
        "gpu.health",
        fmt::format(
            R"({{"gpus": 1, "skip": ["ecc", "remapping", "throttle", "temperature", "power", "pcie", "nvlink", "xid"]{}}})",
            more)};
    return drive(trial,
                 [&](const Command&) { return printed_sections({{"gpus", printed(xml)}, {"imex", printed(imex)}}); })
        .errors();
  };
  EXPECT_EQ(errors(tray("ab-1"), R"(, "imex": true)"), "");
  EXPECT_TRUE(says(errors(tray("ab-1"), R"(, "imex": true)", "failed"), "IMEX is not running"));
  EXPECT_TRUE(says(errors(tray("ab-1", "Not Supported")), "it reports no fabric state"));
  EXPECT_TRUE(says(errors(tray("00-0")), "no cluster UUID"));
  EXPECT_EQ(errors(tray("00-0", "N/A"), R"(, "nvlink_domain": "none")"), "");
}

TEST(GpuNvlinkDomains, NamesTheTrayOutsideItsRacksDomain) {
  Trial trial{"gpu.nvlink_domains", "{}", "t[1-4]"};
  trial.vars = {
      {"t1", R"({"rack": "a"})"}, {"t2", R"({"rack": "a"})"}, {"t3", R"({"rack": "a"})"}, {"t4", R"({"rack": "b"})"}};
  const auto odd = [](const std::string& host) -> Responder {
    return [host](const Command& command) {
      return printed_sections({{"gpus", printed(tray(command.host == host ? "bb" : "aa"))}});
    };
  };
  expect_fails_closed(trial, odd("t4"));
  expect_sections_fail_closed(trial, odd("t4"));
  const auto split = drive(trial, odd("t2"));
  EXPECT_TRUE(says(split.errors(), "t2: it is in NVLink domain bb/2, but t[1,3] of rack a are in aa/2"));
  EXPECT_EQ(split.done.findings.size(), 1);
  for (const auto& file : corpus_files("nvidia-smi-xml")) {
    const auto real = drive(trial, [&](const Command&) { return printed_sections({{"gpus", printed(file.text)}}); });
    EXPECT_EQ(real.passed(), contains(file.name, "gb200")) << file.name << real.errors();
  }
}

TEST(GpuHealth, ReadsTheJournalWhenDmesgIsRefused) {
  SimulatedHost host;
  host.install("dmesg", "echo 'dmesg: read kernel buffer failed: Operation not permitted' >&2; exit 1");
  const auto blind = host.drive(health());
  EXPECT_TRUE(says(blind.errors(), "cannot check xid: dmesg exited 1"));
  EXPECT_TRUE(std::holds_alternative<Missing>(blind.value("xids")));
  const auto skipped = host.drive(health(R"("skip": "xid")"));
  EXPECT_EQ(skipped.errors(), "");
  EXPECT_TRUE(says(skipped.findings(Severity::note), "xid"));
  host.install("journalctl", "echo '-- Logs begin --'; echo '[    0.000000] gpu01 kernel: Linux'");
  EXPECT_EQ(host.drive(health()).errors(), "");
}

TEST(GpuHealth, ExplainsAHungDriverFromTheKernelLog) {
  const auto logged = with_sections(healthy(), {{"log", printed("NVRM: Xid (PCI:0000:13:00): 119, timeout\n")}});
  const auto outcome = drive(health(), [&](const Command& command) {
    return command.key == "health" ? CommandResult{.status = CommandResult::Status::timed_out} : logged(command);
  });
  EXPECT_TRUE(says(outcome.errors(), "timed out"));
  EXPECT_TRUE(says(outcome.errors(), "the GPU at 0000:13:00 logged Xid 119"));
}

TEST(GpuHealth, PassesTheLaunchersWordsAsData) {
  SimulatedHost host;
  host.install("in-job", R"sh(echo "$1 $2" >"$HOME/words"; shift 2; exec "$@")sh");
  EXPECT_EQ(host.drive(health(R"json("launcher": "in-job %h *;$(id)")json")).errors(), "");
  EXPECT_EQ(read_file(host.folder() + "/words"), "gpu01 *;$(id)\n");
}

TEST(GpuHealth, ChecksItsProfile) {
  for (const char* profile : {"a100", "h100", "h200", "b200", "gb200"}) EXPECT_EQ(refusal_of(health("", profile)), "");
  EXPECT_TRUE(
      says(drive(health(R"("max_temperature": "45 C")"), replay(healthy())).errors(), "46 C, over the limit of 45 C"));
  for (const auto& [with, words] :
       std::map<std::string, std::string>{{"{}", "give `gpus`"},
                                          {R"({"profile": "gpu: {gpus: 8, nvlink: 18}"})", "Did you mean 'nvlinks'?"},
                                          {R"({"profile": "gpus: 8"})", "no map named 'gpu'"},
                                          {R"({"profile": "gpu: ["})", "of the profile"},
                                          {R"({"gpus": 8, "nvlinks": -1})", "cannot be negative"},
                                          {R"({"gpus": 8, "xid_window": "0s"})", "above zero"},
                                          {R"({"gpus": 8, "warn_xids": ["all"]})", "not a number"}})
    EXPECT_TRUE(says(refusal_of({"gpu.health", with}), words));
}

Trial diagnostics(const char* with = R"({"gpus": 8})") { return {"gpu.diagnostics", with}; }

TEST(GpuDiagnostics, PassesFailsAndFailsClosed) {
  SimulatedHost host;
  const auto good = host.drive(diagnostics());
  EXPECT_EQ(good.value("passed"), Reading(24.0));
  expect_fails_closed(diagnostics(), replay(good));
  expect_sections_fail_closed(diagnostics(), replay(good));
  host.fault("dcgm-fail");
  EXPECT_TRUE(says(host.drive(diagnostics()).errors(), "'memory' failed on GPU 6: A simulated memory mismatch"));
  host.fault("gpu-missing");
  EXPECT_TRUE(says(host.drive(diagnostics(R"({"gpus": 8, "level": 1})")).errors(), "names 7 GPUs as tested, not 8"));
}

TEST(GpuDiagnostics, TakesNoSkipOrOddExitForAPass) {
  const auto judged = [](std::string_view second_test, int exit_code = 0, const char* with = "{}") {
    const auto json = fmt::format(R"({{"DCGM GPU Diagnostic": {{"test_categories": [
        {{"category": "Deployment", "tests": [{{"name": "Denylist", "results": [{{"status": "Pass"}}]}}]}},
        {{"category": "Hardware", "tests": [{}]}}]}}}})",
                                  second_test);
    return drive(diagnostics(with),
                 [&](const Command&) { return printed_sections({{"diag", printed(json, exit_code)}}); });
  };
  const std::string pass = R"({"name": "Memory", "results": [{"gpu_ids": "0,1", "status": "Pass"}]})";
  const std::string skip =
      R"(, {"name": "PCIe", "results": [{"gpu_id": 0, "status": "Skip"}, {"gpu_id": 1, "status": "Skip"}]})";
  EXPECT_EQ(judged(pass, 0, R"({"gpus": 2})").errors(), "");
  EXPECT_TRUE(says(judged(pass, 226).errors(), "dcgmi exited 226"));
  EXPECT_TRUE(says(judged("").errors(), "level 2 ran no test of the hardware"));
  EXPECT_TRUE(says(judged(pass + skip).errors(), "'PCIe' was skipped on GPU 0, 1"));
  EXPECT_EQ(judged(pass + skip, 0, R"({"may_skip": "pcie"})").errors(), "");
  EXPECT_TRUE(
      says(judged(edited(pass, R"("Pass")", R"("Warn", "warnings": "hot")")).findings(Severity::warning), "hot"));
  for (const char* optional : {"nccl_tests", "nvbandwidth"})
    EXPECT_EQ(judged(pass + edited(skip, "PCIe", optional)).errors(), "");
  const auto erring = edited(pass, R"("Pass")", R"("Pass", "warnings": [{"error_id": 56, "warning": "no memory"}])");
  EXPECT_TRUE(says(judged(erring).errors(), "says Pass beside an error, so it proved nothing on GPU 0, 1: no memory"));
  const auto summed = [&](std::string_view status, std::string_view summary) {
    return judged(fmt::format(
                      R"({}, {{"name": "pcie", "results": [{{"gpu_id": 0, "status": "{}"}}], "test_summary": {}}})",
                      pass, status, summary))
        .errors();
  };
  EXPECT_TRUE(says(summed("Skip", R"({"status": "Skip", "info": ["too little is free"]})"),
                   "skipped on GPU 0: too little is free"));
  EXPECT_TRUE(says(summed("Fail", R"({"status": "Fail", "warnings": [{"warning": "why"}]})"), "failed on GPU 0: why"));
  EXPECT_TRUE(
      says(summed("Pass", R"({"status": "Pass", "warnings": [{"warning": "Couldn't start"}]})"), "proved nothing"));
  EXPECT_EQ(summed("Pass", R"({"status": "Pass", "info": ["13 GB/s"]})"), "");
}

}  // namespace
}  // namespace migrate::steps::test
