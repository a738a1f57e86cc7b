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
  EXPECT_EQ(health_with({{"gpus", printed(edited(xml, "<current_link_gen>5", "<current_link_gen>1"))}}).errors(), "");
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
  for (const char* profile : {"a100", "h100", "h200", "b200"}) EXPECT_EQ(refusal_of(health("", profile)), "");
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
}

}  // namespace
}  // namespace migrate::steps::test
