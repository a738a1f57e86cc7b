#include <gtest/gtest.h>

#include "tests/steps/ib/samples.hpp"
#include "tests/steps/support/corpus.hpp"
#include "tests/steps/support/fail_closed.hpp"
#include "tests/steps/support/local_shell.hpp"

namespace migrate::steps::test {
namespace {

using Answer = std::function<CommandResult(const Query&)>;
using Change = std::function<std::optional<CommandResult>(const Query&)>;

struct Fault {
  Change change;
  std::string named;  // part of the errors
};

void expect_each_named(const Trial& trial, const Answer& healthy, const std::vector<Fault>& faults) {
  for (const auto& fault : faults) {
    const auto errors =
        drive(trial, survey([&](const Query& query) { return fault.change(query).value_or(healthy(query)); })).errors();
    EXPECT_TRUE(contains(errors, fault.named)) << "expected: " << fault.named << "\nfound: " << errors;
  }
}

// Gives `result` to the queries that match; an empty field matches all.
Change when(const Query& wanted, const CommandResult& result) {
  return [=](const Query& query) -> std::optional<CommandResult> {
    const auto fits = [](const std::string& want, const std::string& have) { return want.empty() || want == have; };
    const bool match = fits(wanted.host, query.host) && fits(wanted.key, query.key) && fits(wanted.tool, query.tool) &&
                       fits(wanted.device, query.device);
    return match ? std::optional(result) : std::nullopt;
  };
}

const CommandResult kNoAnswer =
    printed("sminfo: iberror: failed: query\n", 255, "ibwarn: [31] mad_rpc: _do_madrpc failed; dport (Lid 7)");

const Trial kManager{.kind = "ib.subnet_manager",
                     .with = R"({"devices": "mlx5_[0-1]", "standbys": 1, "switches": 4, "guid": "0xa1"})",
                     .hosts = "gpu[01-02]"};

CommandResult managed_fabric(const Query& query) {
  if (query.tool == "ibstat") return printed(ibstat_text({query.device}));
  if (query.tool == "ibnetdiscover") return printed(discovery_text(fat_tree(1, 2)));
  if (query.tool == "saquery") return printed("\t\tLID.......7\n\t\tSMState....3\n\t\tLID.......8\n\t\tSMState....2\n");
  if (query.tool.starts_with("smpquery")) return printed("Node Description:........leaf01\n");
  if (query.tool == "sminfo@8") return printed(sminfo_text(5, "2 SMINFO_STANDBY", 0xa2));
  return printed(sminfo_text(query.key == "before" ? 100 : 140));
}

TEST(IbSubnetManager, PassesOneWorkingMaster) {
  const auto outcome = drive(kManager, survey(managed_fabric));
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("masters"), Reading(1.0));
  EXPECT_EQ(outcome.value("standbys"), Reading(1.0));
  EXPECT_EQ(outcome.value("switches"), Reading(4.0));
  EXPECT_EQ(outcome.value("activity", "gpu02/mlx5_1"), Reading(40.0));
}

TEST(IbSubnetManager, FindsAStandbyThatTheMastersListLacks) {
  const auto outcome =
      drive(kManager, survey([](const Query& query) {
              if (query.tool == "sminfo@9") return kNoAnswer;
              if (query.tool != "saquery") return managed_fabric(query);
              return printed(
                  "\t\tLID.......7\n\t\tSMState....3\nIsSM ports\n\t\tEndPortLid....7\n\t\tEndPortLid....8\n"
                  "\nIsSMdisabled ports\n\t\tEndPortLid....9\n");
            }));
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("standbys"), Reading(1.0));
}

TEST(IbSubnetManager, ACountThatWrapsStillRises) {
  const auto outcome =
      drive({.kind = "ib.subnet_manager"},
            survey([](const Query& query) { return printed(sminfo_text(query.key == "before" ? 0xfffffffe : 3)); }));
  EXPECT_EQ(outcome.value("activity", "gpu01"), Reading(5.0));
}

TEST(IbSubnetManager, NamesEachFault) {
  const auto silent_and = [](const SamplePort& port) -> Change {
    return [=](const Query& query) -> std::optional<CommandResult> {
      if (query.host != "gpu02" || query.device != "mlx5_0") return std::nullopt;
      return query.tool == "ibstat" ? printed(ibstat_text(port)) : kNoAnswer;
    };
  };
  expect_each_named(
      kManager, managed_fabric,
      {{when({.tool = "sminfo"}, kNoAnswer), "gpu01: mlx5_0, mlx5_1: the subnet manager at LID 7 does not answer"},
       {when({.key = "after"}, kNoAnswer), "the port stays Active"},
       {silent_and({.state = "Initializing"}), "no subnet manager has configured it"},
       {silent_and({.state = "Down", .physical_state = "Polling"}),
        "gpu02: mlx5_0: no subnet manager answers, and the port is Down/Polling"},
       {when({.tool = "sminfo"}, printed(sminfo_text(9, "2 SMINFO_STANDBY"))), "is STANDBY, not MASTER"},
       {when({.key = "after"}, printed(sminfo_text(9))), "restarted during the check"},
       {when({.device = "mlx5_1"}, printed(sminfo_text(9, "3 SMINFO_MASTER", 0xa2))),
        "0x00000000000000a2 (priority 14), seen from gpu[01-02] mlx5_1"},
       {when({.tool = "sminfo"}, printed(sminfo_text(9, "3 SMINFO_MASTER", 0xa2))), "the MASTER is not 0xa1"},
       {when({.tool = "sminfo@8"}, printed(sminfo_text(9, "3 SMINFO_MASTER", 0xa2))), "2 subnet managers are MASTER"},
       {when({.tool = "sminfo@8"}, kNoAnswer), "LID 8 is on the master's list"},
       {when({.tool = "saquery"}, printed("\t\tLID.......7\n\t\tSMState....3\n")),
        "0 standby subnet managers; it needs 1"},
       {when({.tool = "smpquery@2"}, kNoAnswer), "no route leads from gpu01 to leaf01"},
       {when({.tool = "ibnetdiscover"}, printed(discovery_text(fat_tree(1, 1)))), "3 of 4 switches"},
       {when({}, printed("sminfo: iberror: failed: Failed to open 'mlx5_0' port '1'\n", 255)), "sudo: true"},
       {when({}, printed("", 127)), "Install infiniband-diags"}});
}

TEST(IbSubnetManager, OnlyWarnsOfAMasterThatIsIdle) {
  const auto outcome =
      drive({.kind = "ib.subnet_manager"}, survey([](const Query&) { return printed(sminfo_text(9)); }));
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_TRUE(contains(outcome.findings(Severity::warning), "stood still for 2s"));
}

TEST(IbSubnetManager, NoticesAFailoverBetweenItsReadings) {
  expect_each_named(
      {.kind = "ib.subnet_manager"}, managed_fabric,
      {{when({.key = "after"}, printed(sminfo_text(900, "3 SMINFO_MASTER", 0xa2))), "the MASTER changed"}});
}

TEST(IbSubnetManager, FailsClosed) {
  expect_fails_closed(kManager, survey(managed_fabric));
  expect_sections_fail_closed(kManager, survey(managed_fabric));
}

const Trial kPorts{
    .kind = "ib.ports", .with = R"({"devices": ["mlx5_0", "mlx5_1"], "rate": "400 Gb/s"})", .hosts = "gpu[01-03]"};

CommandResult good_ports(const Query& query) {
  return printed(query.tool == "ibstat" ? ibstat_text({query.device}) : "NeighborMTU:.....................4096\n");
}

TEST(IbPorts, NamesTheHostAndDeviceOfEachFault) {
  const auto odd = [](SamplePort port) {
    port.device = "mlx5_1";
    return when({.host = "gpu02", .tool = "ibstat", .device = "mlx5_1"}, printed(ibstat_text(port)));
  };
  expect_each_named(
      kPorts, good_ports,
      {{odd({.state = "Down", .physical_state = "Polling"}), "gpu02: mlx5_1 is Down/Polling: it has no link"},
       {odd({.state = "Down", .physical_state = "Disabled"}), "switched off"},
       {odd({.state = "Armed"}), "gpu02: mlx5_1 is Armed/LinkUp"},
       {odd({.rate = "100"}), "gpu02: mlx5_1 runs at 100 Gb/s; the design has 400"},
       {odd({.link_layer = "Ethernet"}), "gpu02: mlx5_1 is an Ethernet port"},
       {odd({.firmware = "28.36.1010"}), "gpu02: mlx5_1 has firmware 28.36.1010; most have 28.39.1002"},
       {when({.tool = "ibstat", .device = "mlx5_1"}, printed(ibstat_text({.device = "mlx5_1", .firmware = "28.1"}))),
        "28.1 on gpu[01-03] mlx5_1;"},
       {when({.host = "gpu03", .tool = "mtu"}, printed(devinfo_text(1024))),
        "gpu03: mlx5_0 has MTU 1024; most have 4096"},
       {when({.device = "mlx5_1"}, printed("", 255, "ibpanic: [9] main: 'mlx5_1' IB device can't be found: Success")),
        "gpu01: mlx5_1 does not exist"}});
  expect_each_named({.kind = "ib.ports", .with = R"({"devices": "mlx5_0", "rate": 400, "firmware": "28.40"})"},
                    good_ports, {{when({.tool = "none"}, {}), "has firmware 28.39.1002; the design has 28.40"}});
}

TEST(IbPorts, ListsAHostsAdaptersAndTakesItsOwnNamesFromTheInventory) {
  const auto renamed = survey([](const Query& query) {
    if (query.host != "gpu02" || query.tool != "ibstat") return good_ports(query);
    if (query.device == "default" || query.device == "mlx5_ib0") return printed(ibstat_text({"mlx5_ib0"}));
    return printed("", 255, "ibpanic: [9] main: 'mlx5_0' IB device can't be found: Success");
  });
  Trial trial{"ib.ports", R"({"devices": "mlx5_0", "rate": 400, "devices_variable": "rdma_devices"})", "gpu[01-02]"};
  const auto errors = drive(trial, renamed).errors();
  EXPECT_TRUE(contains(errors, "gpu02: mlx5_0 does not exist; the host has mlx5_ib0 (InfiniBand, Active)")) << errors;
  EXPECT_TRUE(contains(errors, "the host variable rdma_devices"));
  trial.vars = {{"gpu02", R"({"rdma_devices": ["mlx5_ib0"]})"}};
  EXPECT_EQ(drive(trial, renamed).errors(), "");
  trial.vars = {{"gpu02", R"({"rdma_devices": "mlx5_ib[0-1]"})"}};
  EXPECT_TRUE(contains(drive(trial, renamed).errors(), "rdma_devices of gpu02 names 2 adapters"));
}

TEST(IbPorts, ComparesFirmwareOnlyWithinAModel) {
  const auto outcome =
      drive(kPorts, survey([](const Query& query) {
              const bool older = query.tool == "ibstat" && query.host == "gpu03";
              return older ? printed(ibstat_text({.device = query.device, .firmware = "20.39.1002", .model = "MT4123"}))
                           : good_ports(query);
            }));
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("active_ports", "gpu03"), Reading(2.0));
}

TEST(IbPorts, ItsScriptAsksOnlyAboutTheNamedDevices) {
  LocalShell shell;
  shell.install("ibstat", "cat \"$HOME/$1\"");
  shell.install("ibv_devinfo", "exit 1");
  shell.install("smpquery", "[ \"$*\" = '-C mlx5_3 -P 1 -D portinfo 0 1' ] && echo NeighborMTU:....2048");
  shell.write("mlx5_3", ibstat_text({"mlx5_3"}));
  const auto outcome = shell.drive({.kind = "ib.ports", .with = R"({"devices": "mlx5_3", "rate": 400})"});
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("mtu", "gpu01/mlx5_3"), Reading(2048.0));
}

TEST(IbPorts, FailsClosed) {
  expect_fails_closed(kPorts, survey(good_ports));
  expect_sections_fail_closed(kPorts, survey(good_ports));
}

Outcome count(const std::string& more, const CommandResult& before, const CommandResult& after) {
  return drive({.kind = "ib.counters", .with = fmt::format(R"({{"min_nodes": 11{}}})", more)},
               survey([&](const Query& query) {
                 return query.key == "load" ? printed("") : (query.key == "before" ? before : after);
               }));
}

TEST(IbCounters, JudgesGrowthNotLevel) {
  const std::vector<std::vector<std::string>> cases{
      {"[SymbolErrorCounter == 900]", "[SymbolErrorCounter == 900]", ""},
      {"", "[PortRcvErrors == 100] [VL15Dropped == 5000]", ""},
      {"[LinkDownedCounter == 255 (255.000)]", "[LinkDownedCounter == 255 (255.000)]", ""},
      {"", "[PortRcvErrors == 101]", "PortRcvErrors rose by 101 (at most 100)"},
      {"[SymbolErrorCounter == 4]", "[SymbolErrorCounter == 5]",
       "leaf01 port 3, cabled to gpu03 mlx5_0 port 1: SymbolErrorCounter rose by 1"},
      {"[LinkDownedCounter == 255]", "[LinkDownedCounter == 255]", "is full at 255"},
      {"[SymbolErrorCounter == 9]", "", "fell from 9 to 0"}};
  for (const auto& row : cases) {
    const auto errors = count("", error_scan(row[0]), error_scan(row[1])).errors();
    EXPECT_TRUE(row[2].empty() ? errors.empty() : contains(errors, row[2])) << row[1] << ": " << errors;
  }
  EXPECT_FALSE(count(R"(, "limits": {"VL15Dropped": 0})", error_scan(""), error_scan("[VL15Dropped == 1]")).passed());
  EXPECT_TRUE(count(R"(, "limits": {"SymbolErrorCounter": 2})", error_scan(""), error_scan("[SymbolErrorCounter == 2]"))
                  .passed());
}

TEST(IbCounters, AScanThatReachedTooLittleFails) {
  auto mute = error_scan("");
  mute.err = "umad (DR path slid 0; dlid 0; 0,1,33 Attr 0x11:0) bad status 110; Connection timed out";
  EXPECT_TRUE(contains(count("", error_scan("", 10), error_scan("", 10)).errors(), "reached 10 nodes of 11"));
  EXPECT_TRUE(contains(count("", error_scan("", 12), error_scan("", 11)).errors(), "the second only 11"));
  EXPECT_TRUE(contains(count("", error_scan(""), mute).errors(), "did not reach every node"));
}

TEST(IbCounters, MeasuresSinceAnEarlierStep) {
  const auto old = error_scan("[SymbolErrorCounter == 7] [PortRcvErrors == 3]");
  const auto snapshot = std::get<std::string>(count("", old, old).value("snapshot"));
  const auto since = [](const std::string& text) { return fmt::format(R"(, "since": "{}")", text); };
  const auto quiet = count(since(snapshot), {}, old);
  EXPECT_EQ(quiet.errors(), "");
  EXPECT_EQ(quiet.commands.size(), 1U);
  EXPECT_TRUE(contains(
      count(since(snapshot), {}, error_scan("[SymbolErrorCounter == 9] [PortRcvErrors == 3]")).errors(), "rose by 2"));
  for (std::size_t size = 0; size < snapshot.size(); ++size)
    EXPECT_FALSE(count(since(snapshot.substr(0, size)), {}, old).passed()) << size;
}

TEST(IbCounters, RunsTheLoadBetweenItsScans) {
  LocalShell shell;
  shell.write("scan", error_scan("").out);
  shell.write("later", error_scan("[LinkDownedCounter == 1]").out);
  shell.install("ibqueryerrors", "cat \"$HOME/scan\"; ! grep -q Errors \"$HOME/scan\"");
  const auto with_load = [&](std::string_view load) {
    return shell.drive({.kind = "ib.counters", .with = fmt::format(R"({{"min_nodes": 2, "load": "{}"}})", load)})
        .errors();
  };
  EXPECT_EQ(with_load("echo idle"), "");
  EXPECT_TRUE(contains(with_load("false; true"), "the load exited 1"));
  EXPECT_TRUE(contains(with_load("cp $HOME/later $HOME/scan"), "LinkDownedCounter rose by 1"));
}

TEST(IbCounters, FailsClosed) {
  const Trial trial{.kind = "ib.counters", .with = R"({"min_nodes": 12, "load": "true"})"};
  const auto steady = survey(
      [](const Query& query) { return query.key == "load" ? printed("") : error_scan("[SymbolErrorCounter == 7]"); });
  expect_fails_closed(trial, steady);
  expect_sections_fail_closed(trial, steady);
}

TEST(IbKinds, RefuseBadParameters) {
  const std::vector<std::vector<std::string>> cases{
      {"ib.subnet_manager", R"({"devices": "-k"})", "not a device"},
      {"ib.subnet_manager", R"({"devices": "mlx5_0;reboot"})", "not a device"},
      {"ib.subnet_manager", R"({"devices": []})", "names no device"},
      {"ib.subnet_manager", R"({"guid": "sm01"})", "not a GUID"},
      {"ib.ports", R"({"devices": "mlx5_0,mlx5_0:1", "rate": 400})", "named twice"},
      {"ib.ports", R"({"devices": "mlx5_0", "rate": 0})", "above 0"},
      {"ib.topology", "{}", "give a `plan`"},
      {"ib.counters", R"({"min_nodes": 9, "limits": {"SymbolErrorCount": 1}})", "Did you mean 'SymbolErrorCounter'"},
      {"ib.counters", R"({"min_nodes": 9, "interval": "0s"})", "at least 1s"},
      {"ib.counters", R"({"min_nodes": 9, "device": "mlx5_[0-1]"})", "name one device"}};
  for (const auto& row : cases) {
    const auto refusal = refusal_of({.kind = row[0], .with = row[1]});
    EXPECT_TRUE(contains(refusal, row[2])) << row[1] << ": " << refusal;
  }
}

}  // namespace
}  // namespace migrate::steps::test
