#include <gtest/gtest.h>

#include <algorithm>

#include "tests/steps/ib/samples.hpp"
#include "tests/steps/support/corpus.hpp"

namespace migrate::steps::test {
namespace {

struct Expected {
  std::string metric;
  std::string subject;
  Reading value;
};

void expect_values(const Parsed& parsed, const std::vector<Expected>& values) {
  EXPECT_EQ(parsed.error, "");
  for (const auto& [metric, subject, value] : values)
    EXPECT_EQ(parsed.value(metric, subject), value) << metric << " " << subject;
}

const std::string kPerfquery =
    "# Port counters: Lid 5 port 3 (CapMask: 0x1300)\nPortSelect:......................3\n"
    "SymbolErrorCounter:..............1234\nCounterSelect2:..................0x00\nPortRcvPkts:....................."
    "127\n";

struct Sample {
  std::string format;
  std::string text;
  std::vector<Expected> values;
};

std::vector<Sample> samples() {
  return {
      {"ibstat",
       ibstat_text({.rate = "40 (FDR10)", .link_layer = "IB"}),
       {{"ports", "", 1.0},
        {"active_ports", "", 1.0},
        {"rate", "mlx5_0", 40.0},
        {"link_layer", "mlx5_0", "InfiniBand"}}},
      {"ibstat",
       "CA 'mlx4_0'\n\tNumber of ports: 2\n\tPort 1:\n\t\tState: Down\n\t\tPhysical state: Polling\n\t\tRate: 2.5\n"
       "\t\tLink layer: InfiniBand\n\tPort 2:\n\t\tState: Active\n\t\tPhysical state: LinkUp\n\t\tRate: 56\n\t\tLink "
       "layer: Ethernet\n",
       {{"ports", "", 2.0}, {"active_ports", "", 1.0}, {"rate", "mlx4_0", 2.5}, {"state", "mlx4_0:2", "Active"}}},
      {"ibv_devinfo", devinfo_text(1024), {{"mtu", "mlx5_0", 1024.0}, {"link_layer", "mlx5_0", "Ethernet"}}},
      {"sminfo",
       sminfo_text(88, "2 SMINFO_STANDBY"),
       {{"state", "", "STANDBY"}, {"activity", "", 88.0}, {"guid", "", "0x00000000000000a1"}}},
      {"ibnetdiscover",
       discovery_text(fat_tree(2, 2)),
       {{"switches", "", 4.0}, {"adapters", "", 5.0}, {"links", "", 9.0}, {"linked_ports", "4xNDR", 18.0}}},
      {"ibqueryerrors",
       error_scan("[PortRcvErrors == 70000 (68.359K)]").out,
       {{"nodes", "", 12.0}, {"bad_ports", "", 1.0}, {"errors", "0x00000000000000b1:3/PortRcvErrors", 70000.0}}},
      {"perfquery", kPerfquery, {{"SymbolErrorCounter", "5:3", 1234.0}}},
  };
}

TEST(IbFormats, ReadWholeOutputWithEitherLineEnd) {
  for (const auto& sample : samples()) {
    SCOPED_TRACE(sample.format);
    expect_values(parse_as(sample.format, sample.text), sample.values);
    std::string windows;
    for (const auto line : split_lines(sample.text)) windows += fmt::format("{}\r\n", line);
    expect_values(parse_as(sample.format, windows), sample.values);
  }
}

TEST(IbFormats, RefuseOutputCutAtAnyLine) {
  for (const auto& sample : samples()) {
    std::string text;
    for (const auto line : split_lines(sample.text)) {
      EXPECT_NE(parse_as(sample.format, text).error, "") << sample.format << " accepts:\n" << text;
      text += fmt::format("{}\n", line);
    }
  }
}

TEST(IbFormats, NameTheCauseOfAFailedRun) {
  const std::string timeout =
      "query_smp.c:186; umad (DR path slid 0; dlid 0; 0,1,33 Attr 0x11:0) bad status 110; Connection timed out\n";
  auto unread = error_scan("").out;
  unread.insert(unread.find("## Suppressed"), "##          2 PMA query failures\n");
  const std::vector<std::vector<std::string>> cases{
      {"ibstat", ibstat_text({}) + "ibpanic: [7] main: stat of IB device 'mlx5_1' failed\n", "mlx5_1"},
      {"ibstat", ibstat_text({}) + ibstat_text({}), "twice"},
      {"sminfo", "sminfo: iberror: failed: query\n", "failed: query"},
      {"ibnetdiscover", timeout + discovery_text(fat_tree(2, 2)), "did not reach every node"},
      {"ibnetdiscover", "SW     3  1 0x00000000000000b1 4x EDR - CA     9  1 0x00", "cut off"},
      {"ibqueryerrors", timeout + error_scan("").out, "did not reach every node"},
      {"ibqueryerrors", unread, "2 queries failed"},
      {"ibqueryerrors", error_scan("", 0).out, "no node"},
      {"perfquery", "perfquery: iberror: failed: classportinfo query\n", "classportinfo"}};
  for (const auto& row : cases) {
    const auto error = parse_as(row[0], row[1]).error;
    EXPECT_TRUE(contains(error, row[2])) << row[0] << ": " << error;
  }
}

TEST(IbFormats, GiveTheValuesOfRealCapturedOutput) {
  if (!have_corpus()) GTEST_SKIP() << "../shared/corpus is absent";
  const auto ports = [](double all, double active) {
    return std::vector<Expected>{{"ports", "", all}, {"active_ports", "", active}};
  };
  const std::map<std::string, std::vector<Expected>> expected{
      {"ibstat/a100-all-active.txt", ports(9, 9)},
      {"ibstat/h100-all-active.txt", ports(12, 12)},
      {"ibstat/h100-down-polling.txt", ports(12, 10)},
      {"ibstat/h100-some-down.txt", ports(12, 9)},
      {"ibnetdiscover/topology-large.txt",
       {{"switches", "", 40.0}, {"adapters", "", 582.0}, {"linked_ports", "4xNDR", 2228.0}}},
      {"ibnetdiscover/topology-superbench.txt", {{"switches", "", 8.0}, {"adapters", "", 10.0}, {"links", "", 17.0}}},
      {"ibnetdiscover/ports-mode.txt", {{"adapters", "", 3.0}, {"linked_ports", "4xEDR", 7.0}}},
      {"ibnetdiscover/ports-mode-2.txt", {{"adapters", "", 2.0}, {"linked_ports", "4xHDR", 3.0}}},
      {"ibv_devinfo/verbose-hdr-plus-roce.txt",
       {{"active_ports", "", 3.0},
        {"rate", "mlx5_0", 200.0},
        {"mtu", "mlx5_0", 4096.0},
        {"firmware", "mlx5_0", "20.29.2002"},
        {"rate", "mlx5_2", 100.0},
        {"mtu", "mlx5_1", 1024.0},
        {"link_layer", "mlx5_1", "Ethernet"}}},
      {"perfquery/hca.txt", {{"PortXmitData", "133:1", 37108676853855.0}, {"SymbolErrorCounter", "133:1", 0.0}}},
      {"perfquery/rcv-error-details.txt", {{"PortLoopingErrors", "1719:1", 0.0}}},
      {"perfquery/switch-two-ports.txt",
       {{"PortXmitWait", "1719:1", 22730501.0}, {"PortXmitWait", "1719:2", 36510964.0}}}};
  std::size_t read = 0;
  for (const auto* format : {"ibstat", "ibnetdiscover", "ibv_devinfo", "perfquery"}) {
    for (const auto& file : corpus_files(format)) {
      SCOPED_TRACE(file.name);
      const auto parsed = parse_as(format, file.text);
      EXPECT_EQ(contains(parsed.error, "ibpanic"), contains(file.shows, "ibpanic")) << parsed.error;
      if (!expected.contains(file.name)) continue;
      expect_values(parsed, expected.at(file.name));
      ++read;
    }
  }
  EXPECT_EQ(read, expected.size());
}

}  // namespace
}  // namespace migrate::steps::test
