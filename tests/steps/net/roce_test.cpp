#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/steps/net/fixture.hpp"
#include "tests/steps/support/fail_closed.hpp"
#include "tests/steps/support/local_shell.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;

// Simulated hosts a, b and c, each with a sysfs tree and tools' output of its own, on which the real script runs.
class Roce : public testing::Test {
 protected:
  Roce() {
    shell.keep_only({"cat"});
    for (const char* host : {"a", "b", "c"}) {
      const auto put = [&](const std::string& path, const std::string& text) { set(host, path, text); };
      put(port + "link_layer", "Ethernet");
      put(port + "state", "4: ACTIVE");
      set_gid(host, 0, "IB/RoCE v1", "fe80:0000:0000:0000:0ac0:ebff:fe21:03da");
      set_gid(host, 1, "RoCE v2", "fe80:0000:0000:0000:0ac0:ebff:fe21:03da");
      set_gid(host, 3, "RoCE v2", ipv4);
      put(port + "gid_attrs/types/4", "");
      for (const char* path : {"class/net/eth2/mtu", "class/net/swp1/mtu"}) put(path, "9000");
      for (const char* side : {"np", "rp"}) put(fmt::format("class/net/eth2/ecn/roce_{}/enable/3", side), "1");
      put("mlnx_qos", fixture("mlnx-qos.txt"));
      put("nv", fixture("nvue.txt"));
    }
    for (const char* tool : {"mlnx_qos", "nv"}) shell.install(tool, fmt::format(R"(cat "$SYSFS_PATH/{}")", tool));
  }

  void set(const std::string& host, const std::string& path, const std::string& text) {
    shell.write(fmt::format("{}/{}", host, path), text + "\n");
  }

  void set_gid(const std::string& host, int index, const std::string& type, const std::string& gid) {
    set(host, fmt::format("{}gid_attrs/types/{}", port, index), type);
    set(host, fmt::format("{}gid_attrs/ndevs/{}", port, index), "eth2");
    set(host, fmt::format("{}gids/{}", port, index), gid);
  }

  Outcome survey(const Trial& trial) {
    return drive(trial, [&](Command command) {
      command.env.emplace_back("SYSFS_PATH", fmt::format("{}/{}", shell.folder(), command.host));
      return shell.run(command);
    });
  }

  // The one error that the trial gives while b's file reads so.
  std::string error_with(const Trial& trial, const std::string& path, const std::string& text) {
    const std::string before = read_file(fmt::format("{}/b/{}", shell.folder(), path));
    set("b", path, text);
    const auto outcome = survey(trial);
    shell.write("b/" + path, before);
    EXPECT_EQ(outcome.done.findings.size(), 1) << outcome.errors();
    return outcome.errors();
  }

  LocalShell shell;
  const std::string port = "class/infiniband/mlx5_0/ports/1/";
  const std::string ipv4 = "0000:0000:0000:0000:0000:ffff:0a00:0001";
  const Trial hosts{"roce.lossless", R"({"devices": "mlx5_0"})", "a,b,c"};
  const Trial switches{"roce.lossless", R"({"ports": "swp[1-1]", "mtu": 9000})", "a,b"};
};

TEST_F(Roce, PassesASoundFabricAndFailsClosed) {
  for (Trial trial : {hosts, switches}) {
    trial.hosts = "a";
    const auto outcome = survey(trial);
    EXPECT_EQ(outcome.errors(), "");
    EXPECT_EQ(outcome.value("pfc"), Reading("3"));
    EXPECT_EQ(outcome.value("mtu"), Reading(9000.0));
    expect_fails_closed(trial, replay(outcome));
    expect_sections_fail_closed(trial, replay(outcome));
  }
  EXPECT_EQ(survey(hosts).value("gid_index", "c/mlx5_0"), Reading(3.0));
}

TEST_F(Roce, NamesEachFaultOfAHost) {
  const auto qos = [&](const char* old_part, const char* new_part) {
    return error_with(hosts, "mlnx_qos", fixture("mlnx-qos.txt", old_part, new_part));
  };
  EXPECT_THAT(qos("0   1   0   0   0   0", "0   0   1   0   0   0"),
              HasSubstr("b: mlx5_0 (eth2) has no PFC on priority 3 (it has: 4)"));
  EXPECT_THAT(qos("state: dscp", "state: pcp"), HasSubstr("b: mlx5_0 (eth2) trusts pcp, not dscp"));
  EXPECT_THAT(qos("prio:3", "prio:2"), HasSubstr("does not put DSCP 26 in the lossless priority 3"));
  EXPECT_THAT(error_with(hosts, "class/net/eth2/ecn/roce_rp/enable/3", "0"), HasSubstr("does not have ECN on"));
  EXPECT_THAT(error_with(hosts, "class/net/eth2/mtu", "1500"),
              HasSubstr("b: b/mlx5_0 has MTU 1500, where most have 9000"));
  EXPECT_THAT(error_with(hosts, port + "state", "1: DOWN"), HasSubstr("mlx5_0 is not an active Ethernet port"));
  EXPECT_THAT(error_with(hosts, port + "gid_attrs/types/3", "IB/RoCE v1"), HasSubstr("no routable RoCE v2 GID"));
  set_gid("b", 2, "RoCE v2", ipv4);
  EXPECT_THAT(survey(hosts).errors(), HasSubstr("b/mlx5_0 has its RoCE v2 GID at index 2, where most have 3"));
  EXPECT_EQ(survey({"roce.lossless", R"({"devices": "mlx5_0", "gid_index": 3})", "a,b"}).errors(), "");
}

TEST_F(Roce, NamesEachFaultOfASwitch) {
  EXPECT_THAT(error_with(switches, "nv", fixture("nvue.txt", "0,2", "0,3")),
              HasSubstr("b: swp1 does not mark priority 3"));
  EXPECT_THAT(error_with(switches, "nv", fixture("nvue.txt", "pcp,dscp", "pcp")), HasSubstr("swp1 trusts pcp"));
  EXPECT_THAT(error_with(switches, "class/net/swp1/mtu", "1500"), HasSubstr("swp1 has MTU 1500, below"));
}

TEST_F(Roce, FallsBackOnDcbAndChecksEachMemberOfABond) {
  shell.run({.script = "/bin/rm bin/mlnx_qos"});
  shell.install("dcb", R"(case $* in
  "-N app show dev "*" dscp-prio") echo 'dscp-prio 26:3 ' ;;
  "pfc show dev eth5 prio-pfc") echo 'prio-pfc 0:off 1:off 2:off 3:on 4:off 5:off 6:off 7:off ' ;;
  *) echo 'prio-pfc 0:off 1:off 2:off 3:off 4:off 5:off 6:off 7:off ' ;;
esac)");
  set("a", "class/net/eth2/bonding/slaves", "eth5 eth6");
  const auto outcome = survey({"roce.lossless", R"({"devices": "mlx5_0:1", "ecn": false})", "a"});
  EXPECT_EQ(outcome.done.findings.size(), 1);
  EXPECT_THAT(outcome.errors(), HasSubstr("(eth6) has no PFC on priority 3"));
}

TEST_F(Roce, JudgesTheGrowthOfLostPacketsSinceAnEarlierStep) {
  const std::string counter = port + "hw_counters/packet_seq_err";
  for (const char* host : {"a", "b"}) {
    set(host, counter, "900");
    set(host, port + "hw_counters/rx_write_requests", "5");
  }
  const auto first = survey({"roce.counters", R"({"devices": "mlx5_0"})", "a"});
  const auto later = [&](std::string_view more = "") {
    return Trial{"roce.counters",
                 fmt::format(R"({{"devices": "mlx5_0", "since": "{}"{}}})",
                             std::get<std::string>(first.value("snapshot")), more),
                 "b"};
  };
  const auto quiet = survey(later());
  EXPECT_EQ(quiet.value("bad_ports"), Reading(0.0));
  expect_fails_closed(later(), replay(quiet));
  expect_sections_fail_closed(later(), replay(quiet));
  EXPECT_THAT(error_with(later(), counter, "1001"), HasSubstr("b: mlx5_0: packet_seq_err rose by 101 (at most 100)"));
  EXPECT_THAT(error_with(later(R"(, "limits": {"packet_seq_err": 0})"), counter, "901"), HasSubstr("rose by 1"));
  EXPECT_THAT(error_with(later(), counter, "0"), HasSubstr("its growth is unknown"));
  EXPECT_THAT(error_with(later(), counter, "none"), HasSubstr("none of the counters"));
  EXPECT_THAT(survey({"roce.counters", R"({"devices": "mlx5_0"})", "c"}).errors(), HasSubstr("hw_counters"));
}

TEST(RoceParameters, AreChecked) {
  EXPECT_THAT(refusal_of({"roce.lossless"}), HasSubstr("either"));
  EXPECT_THAT(refusal_of({"roce.lossless", R"({"devices": "../x"})"}), HasSubstr("'devices'"));
  EXPECT_THAT(refusal_of({"roce.lossless", R"({"ports": "swp1", "priority": 8})"}), HasSubstr("from 0 to 7"));
}

}  // namespace
}  // namespace migrate::steps::test
