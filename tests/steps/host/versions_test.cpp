#include "tests/steps/gpu/simulated_host.hpp"

namespace migrate::steps::test {
namespace {

Trial versions(const char* with = "{}", const char* hosts = "gpu[01-03]") { return {"host.versions", with, hosts}; }

// The firmware of `odd_host` has one adapter behind.
Responder fleet(const std::string& odd_host = "") {
  static const auto recorded = SimulatedHost().drive(versions());
  return [odd_host](const Command& command) {
    const auto firmware = fmt::format("mlx5_0 28.43.1\nmlx5_1 28.{}.1\n", command.host == odd_host ? 39 : 43);
    return with_sections(recorded, {{"firmware", printed(firmware)}})(command);
  };
}

TEST(HostVersions, PassesWhenAllAgreeAndFailsClosed) {
  const auto outcome = drive(versions(), fleet());
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("cuda", "gpu02"), Reading("13.0"));
  EXPECT_EQ(outcome.value("ofed", "gpu03"), Reading("MLNX_OFED_LINUX-24.10-simulated"));
  // Any version will do, so only a version that is missing can fail.
  const auto lenient = versions(R"({"adapters": ["mlx5_0", "mlx5_1"], "manifest": {"driver": "*", "cuda": "*",
                                    "vbios": "*", "ofed": "M*", "firmware": "*", "kernel": "*"}})",
                                "gpu01");
  expect_fails_closed(lenient, fleet());
  expect_sections_fail_closed(lenient, fleet());
}

TEST(HostVersions, NamesTheOddHostAndDevice) {
  EXPECT_EQ(drive(versions(), fleet("gpu02")).errors(),
            "gpu02: firmware is 28.39.1 (mlx5_1), and 2 of 3 hosts have 28.43.1 -> Bring this host to the version of "
            "the others.\n");
  EXPECT_EQ(drive(versions(R"({"adapters": "mlx5_0"})"), fleet("gpu02")).errors(), "");
  SimulatedHost host;
  host.fault("driver-drift", "gpu03");
  EXPECT_TRUE(says(host.drive(versions(R"({"components": "driver"})")).errors(),
                   "gpu03: driver is 580.82.07, and 2 of 3 hosts have 580.105.08"));
}

TEST(HostVersions, NeedsAMajorityOrAManifest) {
  EXPECT_TRUE(says(drive(versions("{}", "gpu[01-02]"), fleet("gpu02")).errors(), "no firmware is in the majority"));
  EXPECT_TRUE(says(drive(versions("{}", "gpu01"), fleet()).errors(), "no other host to compare"));
  EXPECT_EQ(drive(versions(R"({"components": "cuda", "manifest": {"cuda": 13.0}})", "gpu01"), fleet()).errors(), "");
}

TEST(HostVersions, PutsTheManifestBeforeTheMajority) {
  const auto errors = drive(versions(R"({"manifest": {"driver": "580.105"}})"), fleet()).errors();
  for (const char* host : {"gpu01", "gpu02", "gpu03"})
    EXPECT_TRUE(says(errors, fmt::format("{}: driver is 580.105.08, and the manifest says 580.105", host)));
  EXPECT_EQ(drive(versions(R"({"manifest": {"driver": "580.*", "firmware": ["28.39.1", "28.43.1"]}})"), fleet("gpu01"))
                .errors(),
            "");
  EXPECT_TRUE(says(refusal_of(versions(R"({"manifest": {"drivr": 1}})")), "Did you mean 'driver'?"));
  for (const char* with : {R"({"manifest": {"driver": []}})", R"({"manifest": {"driver": null}})",
                           R"({"manifest": "580"})", R"({"components": []})"})
    EXPECT_NE(refusal_of(versions(with)), "") << with;
}

TEST(HostVersions, TakesAHostWithoutOfedForInboxDrivers) {
  LocalShell shell;
  shell.install("ofed_info", "exit 127");
  const auto outcome = shell.drive(versions(R"({"components": ["ofed", "kernel"]})"));
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("ofed"), Reading("inbox"));
  EXPECT_EQ(outcome.value("kernel"), Reading(std::string(trim(read_file("/proc/sys/kernel/osrelease")))));
}

}  // namespace
}  // namespace migrate::steps::test
