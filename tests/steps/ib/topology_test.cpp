#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/json.hpp"
#include "steps/ib/cable_plan.hpp"
#include "steps/ib/unproven.hpp"
#include "tests/steps/ib/samples.hpp"
#include "tests/steps/support/corpus.hpp"
#include "tests/steps/support/fail_closed.hpp"

namespace migrate::steps::test {
namespace {

Trial trial_of(const std::string& plan, const std::string& more = "") {
  return {.kind = "ib.topology", .with = fmt::format(R"({{"plan": {}{}}})", to_json(plan), more), .hosts = "sm01"};
}

Responder discovering(const std::string& text, const std::string& errors = "") {
  return survey([=](const Query&) { return printed(text, 0, errors); });
}

Outcome compare(const SampleFabric& plan, const SampleFabric& actual, const std::string& more = "") {
  return drive(trial_of(plan_text(plan), more), discovering(discovery_text(actual)));
}

SampleCable& cable_at(SampleFabric& cables, const std::string& node, int port = 1) {
  return *std::ranges::find_if(cables, [&](const auto& cable) { return cable.node == node && cable.port == port; });
}

void swap_peers(SampleCable& first, SampleCable& second) {
  std::swap(first.peer, second.peer);
  std::swap(first.peer_port, second.peer_port);
}

void unplug(SampleFabric& cables, const std::string& prefix) {
  std::erase_if(cables,
                [&](const auto& cable) { return cable.node.starts_with(prefix) || cable.peer.starts_with(prefix); });
}

std::string recorded_plan(const std::string& discovery) {
  const auto outcome = drive({.kind = "ib.topology", .with = R"({"write_plan": true})"}, discovering(discovery));
  EXPECT_EQ(outcome.errors(), "");
  return outcome.done.artifacts.at(0).text;
}

TEST(IbTopology, APlanDrawnFromTheFabricProvesNothingUnlessItIsAllowed) {
  const SampleFabric fabric{{"sm01 mlx5_0", 1, "leaf01", 1}, {"sm02 mlx5_0", 1, "leaf01", 2}};
  const std::string plan =
      "Node;Port;Peer;Peer Port;Rate;Proof\nsm01 mlx5_0;1;leaf01;1;NDR;Unproven\nsm02 mlx5_0;1;leaf01;2;NDR;\n";
  EXPECT_THAT(drive(trial_of(plan), discovering(discovery_text(fabric))).errors(),
              testing::HasSubstr("the plan has 1 cable drawn from the fabric itself"));
  EXPECT_EQ(drive(trial_of(plan, R"(, "allow_unproven": true)"), discovering(discovery_text(fabric))).errors(), "");
  for (const char* row : {"a|1|b|1|unproven|\n", "- {node: a, proof: unproven}\n", R"([{"proof": "unproven"}])"})
    EXPECT_EQ(ib::count_unproven(row), 1U) << row;
}

TEST(IbTopology, SaysWhatToDoAboutEachFaultOnce) {
  const std::vector<std::pair<std::function<void(SampleFabric&)>, std::string>> cases{
      {[](auto& f) { unplug(f, "gpu03 mlx5_1"); },
       "missing link: gpu03 mlx5_1 to leaf02 port 3 -> Plug the cable (line 11 of the plan)"},
      {[](auto& f) { cable_at(f, "gpu03 mlx5_1").rate = "2xNDR"; },
       "narrow link: gpu03 mlx5_1 to leaf02 port 3 runs at 2xNDR; the plan has 4xNDR"},
      {[](auto& f) { cable_at(f, "leaf01", 33).rate = "4xHDR"; },
       "slow link: leaf01 port 33 to spine01 port 1 runs at 4xHDR"},
      {[](auto& f) { cable_at(f, "leaf01", 33).rate = "4x???"; }, "slow link: leaf01 port 33"},
      {[](auto& f) { cable_at(f, "gpu03 mlx5_1").peer_port = 9; },
       "Move the cable of gpu03 mlx5_1 from leaf02 port 9 to leaf02 port 3."},
      {[](auto& f) { cable_at(f, "leaf02", 34).port = 35; },
       "Move the cable of spine02 port 2 from leaf02 port 35 to leaf02 port 34."},
      {[](auto& f) { swap_peers(cable_at(f, "gpu03 mlx5_0"), cable_at(f, "gpu03 mlx5_1")); },
       "swapped cables: gpu03 mlx5_0 is on leaf02 port 3, not leaf01 port 3; gpu03 mlx5_1 is on leaf01 port 3"},
      {[](auto& f) { swap_peers(cable_at(f, "leaf01", 33), cable_at(f, "leaf02", 34)); },
       "swapped cables: leaf01 port 33 is on spine02 port 2"},
      {[](auto& f) { f.push_back({"leaf01", 50, "leaf02", 50}); }, "extra link: leaf01 port 50 to leaf02 port 50"},
      {[](auto& f) { cable_at(f, "gpu03 mlx5_1").node = "MT4129 ConnectX7"; },
       "leaf02 port 3 leads to 'MT4129 ConnectX7'"},
      {[](auto& f) { unplug(f, "leaf02"); },
       "switch leaf02 is missing or does not answer; the plan gives it 6 cables"}};
  for (const auto& [spoil, expected] : cases) {
    auto actual = fat_tree(4, 2);
    spoil(actual);
    const auto outcome = compare(fat_tree(4, 2), actual);
    EXPECT_TRUE(contains(outcome.errors(), expected)) << "expected: " << expected << "\nfound: " << outcome.errors();
    EXPECT_EQ(outcome.done.findings.size(), 1U) << outcome.errors();
  }
}

TEST(IbTopology, PassesExactlyWhenTheCablesAreThePlanned) {
  std::mt19937 random(20240607);
  const auto design = fat_tree(5, 3);
  for (int round = 0; round < 150; ++round) {
    auto actual = design;
    const auto any = [&]() -> SampleCable& { return actual[1 + random() % (actual.size() - 1)]; };
    for (auto changes = random() % 4; changes > 0; --changes) {
      switch (random() % 4) {
        case 0:
          swap_peers(any(), any());
          break;
        case 1:
          any().peer_port = 100 + static_cast<int>(changes);
          break;
        case 2:
          any().rate = "1xNDR";
          break;
        default:
          actual.erase(actual.begin() + (&any() - actual.data()));
      }
    }
    // Neither the order of a plan's rows nor that of a row's ends means anything.
    auto plan = design;
    std::ranges::shuffle(plan, random);
    for (auto& cable : plan)
      if (random() % 2 == 0) cable = {cable.peer, cable.peer_port, cable.node, cable.port};
    const auto outcome = compare(plan, actual);
    ASSERT_EQ(outcome.passed(), plan_text(actual) == plan_text(design)) << "round " << round << "\n"
                                                                        << outcome.errors();
  }
}

TEST(IbTopology, OnlyTheSelectedHostsMustBeCabled) {
  const auto design = fat_tree(4, 2);
  auto actual = design;
  unplug(actual, "gpu04");
  EXPECT_EQ(compare(design, actual, R"(, "nodes": "gpu[01-03]")").errors(), "");
  EXPECT_FALSE(compare(design, actual, R"(, "nodes": "gpu[01-04]")").passed());
  EXPECT_TRUE(
      contains(compare(design, actual, R"(, "nodes": "node[1-4]")").errors(), "the plan has no cable for node[1-4]"));
  cable_at(actual, "gpu01 mlx5_0").peer_port = 9;
  EXPECT_TRUE(contains(compare(design, actual, R"(, "nodes": "sm01")").errors(), "misplaced cable: gpu01 mlx5_0"));
  unplug(actual, "gpu");
  EXPECT_EQ(compare(design, actual, R"(, "nodes": "sm01")").errors(), "");
  unplug(actual, "spine02");
  EXPECT_TRUE(contains(compare(design, actual, R"(, "nodes": "sm01")").errors(), "switch spine02 is missing"));
}

// gpu01 and gpu02, with two adapters each. Their GUIDs are 3, 4, 8 and 9.
const SampleFabric kTwoHosts = fat_tree(2, 2);

// The four adapters, all described by `form`, in which {0} is the host and {1} counts its adapters from 1.
std::map<std::string, std::string> described_as(const char* form) {
  std::map<std::string, std::string> descriptions;
  for (const char* host : {"gpu01", "gpu02"})
    for (const int rail : {0, 1})
      descriptions[fmt::format("{} mlx5_{}", host, rail)] = fmt::format(fmt::runtime(form), host, rail + 1);
  return descriptions;
}

// Each host's ibstat gives its adapters' GUIDs, as discovery_text() numbers them.
Responder with_own_guids(const std::string& discovery) {
  return survey([=](const Query& query) {
    if (query.tool != "ibstat") return printed(discovery);
    std::string text;
    for (const int rail : {0, 1}) {
      std::string adapter = ibstat_text({fmt::format("mlx5_{}", rail)});
      const int guid = query.host == "sm01" ? 1 + 99 * rail
                                            : (query.host == "gpu01" ? 3 : 4) + (query.host == "gpu01" ? 4 : 5) * rail;
      text += adapter.insert(adapter.find("\tPort 1"), fmt::format("\tNode GUID: {:#x}\n", guid));
    }
    return printed(text);
  });
}

SampleFabric with_rails_crossed() {
  auto crossed = kTwoHosts;
  swap_peers(cable_at(crossed, "gpu02 mlx5_0"), cable_at(crossed, "gpu02 mlx5_1"));
  return crossed;
}

TEST(IbTopology, PairsNumberedAdaptersWithThePlansDevices) {
  const auto numbered = described_as("{0}.example.com HCA-{1}");
  const Trial trial = trial_of(plan_text(kTwoHosts), R"(, "rails": "mlx5_[0-1]")");
  EXPECT_EQ(drive(trial, discovering(discovery_text(kTwoHosts, numbered))).errors(), "");
  EXPECT_TRUE(contains(drive(trial, discovering(discovery_text(with_rails_crossed(), numbered))).errors(),
                       "swapped cables: gpu02 mlx5_0"));
  auto pulled = kTwoHosts;
  unplug(pulled, "gpu02 mlx5_0");
  const auto outcome = drive(trial, discovering(discovery_text(pulled, numbered)));
  EXPECT_TRUE(contains(outcome.errors(), "missing link: gpu02 mlx5_0"));
  EXPECT_EQ(split_lines(trim(outcome.errors())).size(), 1U) << outcome.errors();
}

TEST(IbTopology, AnUnnamedAdapterPassesUntilItIsRequiredAndThenItsHostMustClaimIt) {
  for (const char* form : {"MT4129 ConnectX7   Mellanox Technologies", "localhost HCA-{1}", "ubuntu mlx5_{1}"}) {
    const auto discovery = discovery_text(kTwoHosts, described_as(form));
    const Trial early = trial_of(plan_text(kTwoHosts), R"(, "nodes": "sm01")");
    const Trial late = trial_of(plan_text(kTwoHosts), R"(, "nodes": "gpu[01-02]")");
    EXPECT_EQ(drive(early, discovering(discovery)).errors(), "");
    EXPECT_FALSE(drive(late, discovering(discovery)).passed());
    EXPECT_EQ(drive(late, with_own_guids(discovery)).errors(), "");
    auto slow = kTwoHosts;
    cable_at(slow, "gpu01 mlx5_1").rate = "4xHDR";
    EXPECT_TRUE(contains(drive(early, discovering(discovery_text(slow, described_as(form)))).errors(), "slow link"));
  }
}

TEST(IbTopology, FindsTheHostsOfAPlanByGuid) {
  const auto unnamed = discovery_text(kTwoHosts, described_as("MT4129 ConnectX7"));
  const std::string plan = recorded_plan(unnamed);
  const Trial late = trial_of(plan, R"(, "nodes": "gpu[01-02]")");
  EXPECT_EQ(drive(late, with_own_guids(unnamed)).errors(), "");
  EXPECT_EQ(drive(late, discovering(discovery_text(kTwoHosts, described_as("{0} HCA-{1}")))).errors(), "");
  EXPECT_TRUE(contains(drive(late, discovering(unnamed)).errors(), "the plan has no cable for gpu[01-02]"));
  // A further adapter, which is not there, matters only if it may be a selected host's.
  const std::string longer = plan + "0000:0000:0000:00ff,1,leaf01,9,4xNDR\n";
  EXPECT_EQ(drive(trial_of(longer, R"(, "nodes": "gpu[01-02]")"), with_own_guids(unnamed)).errors(), "");
  const auto silent_hosts = discovering(discovery_text(kTwoHosts));
  EXPECT_TRUE(contains(drive(trial_of(longer, R"(, "nodes": "gpu01")"), silent_hosts).errors(), "missing link"));
}

TEST(IbTopology, LooksBehindTheOtherPortsOfAHostOnTwoFabrics) {
  const auto outcome = drive(
      trial_of(plan_text(kTwoHosts)), survey([](const Query& query) {
        if (query.tool == "ibstat") return printed(ibstat_text({"mlx5_0"}) + ibstat_text({"mlx5_4"}));
        return printed(
            discovery_text(query.device == "mlx5_4" ? kTwoHosts : SampleFabric{{"sm01 mlx5_9", 1, "leaf-storage", 1}}));
      }));
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("device"), Reading("mlx5_4"));
}

TEST(IbTopology, ReadsNetboxsExport) {
  const auto plan = trial_of(
      "ID,Label,Termination A,Termination B,Device A,Device B,Status,Type\n"
      "1,C-1,mlx5_0,7,gpu01,leaf01,Connected,Active Optical Cabling (AOC)\n"
      "2,C-2,Port 8,mlx5_0,leaf01,gpu02,Planned,\n"
      "3,P-1,PSU1,Outlet 4,gpu01,pdu1,Connected,Power\n",
      R"(, "rate": "400 Gb/s")");
  EXPECT_EQ(
      drive(plan, discovering(discovery_text({{"gpu01 mlx5_0", 1, "leaf01", 7}, {"gpu02 mlx5_0", 1, "leaf01", 8}})))
          .errors(),
      "");
}

// Each cable as "NEAR:PORT FAR:PORT;", or the error.
std::string cables_in(const std::string& text) {
  const auto plan = ib::read_cable_plan(text, ib::parse_link_rate("4xNDR"));
  if (!plan) return plan.error().message;
  std::string cables;
  for (const ib::Cable& cable : *plan)
    cables += fmt::format("{}:{} {}:{};", cable.near.node, cable.near.port, cable.far.node, cable.far.port);
  return cables;
}

TEST(IbTopology, ReadsNetboxsCablesInEveryForm) {
  const std::string exported = "Termination A,Termination B,Device A,Device B,Type\n";
  const std::string imported = "side_a_device,side_a_type,side_a_name,side_b_device,side_b_type,side_b_name\n";
  for (const std::string& text : std::vector<std::string>{
           exported + "mlx5_0 (rail 0),7 (to R1),gpu01 (A-17),leaf01 (A-2),\nPSU1,Outlet 4,gpu01,pdu1,\n"
                      "eno1,Ethernet1/1,gpu01,tor1,Multimode Fiber\nInput,Feed A,pdu1,,\n1,2,gps,clock,RG-6\n",
           imported +
               "leaf01,dcim.interface,7,gpu01,dcim.interface,mlx5_0\ngpu01,dcim.powerport,1,pdu1,dcim.poweroutlet,4\n",
           "Side A|Termination A|Side B|Termination B\ngpu01|mlx5_0|leaf01|7\n",
           "- side_a_device: gpu01\n  side_a_name: mlx5_0\n  side_b_device: leaf01\n  side_b_name: 7\n",
           R"([{"side_a_device": "gpu01", "side_a_name": "mlx5_0", "side_b_device": "leaf01", "side_b_name": "7"}])"}) {
    EXPECT_EQ(cables_in(text), "gpu01 mlx5_0:1 leaf01:7;") << text;
  }
  EXPECT_TRUE(contains(cables_in(exported + "mlx5_0,Rear 1,gpu01,p1,\n"), "p1 is a patch panel"));
  EXPECT_TRUE(contains(cables_in("ID,Termination A,Termination B\n1,mlx5_0,7\n"), "export All Data"));
  EXPECT_TRUE(contains(cables_in(exported + "mlx5_0,\"1,2\",gpu01,leaf01,\n"), "line 2: the cable has several ends"));
  EXPECT_TRUE(
      contains(cables_in(imported + "gpu01,dcim.interface,mlx5_0,p1,dcim.frontport,1\n"), "p1 is a patch panel"));
}

TEST(IbTopology, FindsTheWrongRailEvenWhereThePlanAgrees) {
  auto cables = fat_tree(4, 2);
  const std::string rails = R"(, "rails": "mlx5_[0-1]")";
  cables.push_back({"sm02 mlx5_0", 1, "leaf02", 40});
  EXPECT_EQ(compare(cables, cables, rails).errors(), "");
  EXPECT_TRUE(contains(compare(cables, cables, R"(, "rails": "mlx5_[0-2]")").errors(), "rail mlx5_2 is empty"));
  swap_peers(cable_at(cables, "gpu02 mlx5_0"), cable_at(cables, "gpu02 mlx5_1"));
  const auto outcome = compare(cables, cables, rails);
  EXPECT_TRUE(contains(
      outcome.errors(),
      "gpu02 mlx5_1 is on leaf01 port 2, which carries rail mlx5_0 -> Move its cable to a leaf of rail mlx5_1: leaf02"))
      << outcome.errors();
  EXPECT_EQ(outcome.value("misaligned_adapters"), Reading(2.0));
}

TEST(IbTopology, NamesThePortBehindWhichANodeIsMute) {
  const auto design = fat_tree(2, 2);
  const auto outcome =
      drive(trial_of(plan_text(design)),
            discovering(discovery_text(design),
                        "umad (DR path slid 0; dlid 0; 0,1,34,7 Attr 0x11:0) bad status 110; Connection timed out"));
  EXPECT_TRUE(contains(outcome.errors(), "nothing answers behind spine02 port 7")) << outcome.errors();
}

TEST(IbTopology, ARecordedPlanMatchesItsFabricAndHoldsNoFormula) {
  const auto discovery = discovery_text(fat_tree(3, 2), {{"leaf01", "Quantum Mellanox Technologies"},
                                                         {"leaf02", "Quantum Mellanox Technologies"},
                                                         {"gpu01 mlx5_0", "=1+1,\"x\""},
                                                         {"gpu02 mlx5_0", "0x1"}});
  const auto plan = recorded_plan(discovery);
  EXPECT_EQ(plan.find_first_of("=\""), std::string::npos) << plan;
  EXPECT_EQ(drive(trial_of(plan), discovering(discovery)).errors(), "");
  const auto by_name = trial_of("node,port,peer,peer_port,rate\nsm01 mlx5_0,1,Quantum Mellanox Technologies,40,NDR\n");
  EXPECT_TRUE(
      contains(drive(by_name, discovering(discovery)).errors(), "2 nodes are named 'Quantum Mellanox Technologies'"));
}

TEST(IbTopology, RecordsAndMatchesARealFabric) {
  if (!have_corpus()) GTEST_SKIP() << "../shared/corpus is absent";
  const auto files = corpus_files("ibnetdiscover");
  const auto& text = std::ranges::find(files, "ibnetdiscover/topology-large.txt", &CorpusFile::name)->text;
  const auto outcome = drive(trial_of(recorded_plan(text)), discovering(text));
  EXPECT_EQ(outcome.errors(), "");
  EXPECT_EQ(outcome.value("links"), Reading(2228.0 / 2 - 40));  // less the aggregation nodes
}

TEST(IbTopology, FindsOneSwapAmong2048Adapters) {
  auto actual = fat_tree(256, 8);
  swap_peers(cable_at(actual, "gpu200 mlx5_6"), cable_at(actual, "gpu201 mlx5_6"));
  const auto outcome = compare(fat_tree(256, 8), actual, R"(, "rails": "mlx5_[0-7]")");
  EXPECT_EQ(outcome.value("adapters"), Reading(2049.0));
  EXPECT_EQ(outcome.value("misplaced_links"), Reading(2.0));
  EXPECT_EQ(outcome.done.findings.size(), 1U);
}

TEST(IbTopology, ReadsAPlanAsPeopleWriteIt) {
  const auto discovery =
      discovery_text({{"gpu01 mlx5_0", 1, "leaf01", 7, "2xNDR"}}, {{"gpu01 mlx5_0", "gpu01.example.com mlx5_0"}});
  for (const auto* plan :
       {"Rack 4\n\nHost;HCA;Switch;Switch Port;Speed\nGPU01;mlx5_0;LEAF01;7,0;200 Gb/s\n",
        "from,from port,to,to port,rate\nleaf01,7,gpu01  mlx5_0,,NDR200\ngpu01\u00a0mlx5_0,1,leaf01,07,2X NDR\n",
        "node,port,peer,peer_port,rate\n0x1,1,0x0000000000000002,7,200G\n"}) {
    EXPECT_EQ(drive(trial_of(plan), discovering(discovery)).errors(), "") << plan;
  }
  const auto labelled = trial_of("node,peer,peer_port,label\ngpu01 mlx5_0,leaf01,8,C-0117\n", R"(, "rate": "NDR200")");
  EXPECT_TRUE(contains(drive(labelled, discovering(discovery)).errors(), "Move cable C-0117 of gpu01 mlx5_0"));
}

TEST(IbTopology, RefusesABadPlanAtItsLine) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "it lists no cable"},
      {"a,1,b,1/2/1,NDR\n", "line 2: the port of b is '1/2/1'"},
      {"a,,b,1,NDR\n", "line 2: the port of a is ''"},
      {",1,b,1,NDR\n", "line 2: its `node` is empty"},
      {"a,1,b,1,\n", "line 2: it has no rate"},
      {"a,1,b,1,fast\n", "line 2: 'fast' is not a rate"},
      {"a,1,A,1,NDR\n", "line 2: the cable has the same port at both ends"},
      {"a,1,b,1,NDR\nc,1,b,1,NDR\n", "line 3: b port 1 already has the cable of line 2"},
      {"a,1,b,1,NDR\nb,1,a,1,HDR\n", "line 3: line 2 gives this cable another rate"}};
  for (const auto& [rows, expected] : cases) {
    const auto refusal = refusal_of(trial_of("node,port,peer,peer_port,rate\n" + rows));
    EXPECT_TRUE(contains(refusal, expected)) << rows << refusal;
  }
}

TEST(IbTopology, FailsClosed) {
  const auto design = fat_tree(2, 2);
  for (const auto& trial :
       {trial_of(plan_text(design)), Trial{.kind = "ib.topology", .with = R"({"write_plan": true})"}}) {
    expect_fails_closed(trial, discovering(discovery_text(design)));
    expect_sections_fail_closed(trial, discovering(discovery_text(design)));
  }
}

}  // namespace
}  // namespace migrate::steps::test
