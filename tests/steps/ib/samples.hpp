#pragma once

#include <fmt/core.h>

#include <map>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "tests/steps/support/drive.hpp"

// Writers of the InfiniBand tools' output.
namespace migrate::steps::test {

struct SamplePort {
  std::string device = "mlx5_0";
  std::string state = "Active";
  std::string physical_state = "LinkUp";
  std::string rate = "400";
  std::string link_layer = "InfiniBand";
  std::string firmware = "28.39.1002";
  std::string model = "MT4129";
};

inline std::string ibstat_text(const SamplePort& port) {
  return fmt::format(
      "CA '{}'\n\tCA type: {}\n\tNumber of ports: 1\n\tFirmware version: {}\n\tPort 1:\n\t\tState: {}\n"
      "\t\tPhysical state: {}\n\t\tRate: {}\n\t\tBase lid: 9\n\t\tSM lid: 7\n\t\tLink layer: {}\n",
      port.device, port.model, port.firmware, port.state, port.physical_state, port.rate, port.link_layer);
}

inline std::string devinfo_text(int mtu) {
  return fmt::format(
      "hca_id:\tmlx5_0\n\ttransport:\t\t\tInfiniBand (0)\n\tfw_ver:\t\t\t\t28.39.1002\n\t\tport:\t1\n"
      "\t\t\tstate:\t\t\tPORT_ACTIVE (4)\n\t\t\tmax_mtu:\t\t4096 (5)\n\t\t\tactive_mtu:\t\t{} (5)\n"
      "\t\t\tlink_layer:\t\tEthernet\n",
      mtu);
}

inline std::string sminfo_text(unsigned activity, std::string_view state = "3 SMINFO_MASTER", unsigned guid = 0xa1) {
  return fmt::format("sminfo: sm lid 7 sm guid {:#x}, activity count {} priority 14 state {}\n", guid, activity, state);
}

// `counters` are those of leaf01 port 3, as "[Name == 5]"; empty for a clean fabric.
inline CommandResult error_scan(const std::string& counters, int nodes = 12) {
  const int bad = counters.empty() ? 0 : 1;
  const auto listed = fmt::format(
      "Errors for 0xb1 \"MF0;leaf01:MQM9700/U1\"\n   GUID 0xb1 port ALL: {0}\n   GUID 0xb1 port 3: {0}\n"
      "       Link info:      5   3[  ] ==( 4X        106.25 Gbps Active/  LinkUp)==>  0x00000000000000c1     27    "
      "1[  ] \"gpu03 mlx5_0\" ( )\n",
      counters);
  return printed(
      fmt::format("{}\n## Summary: {} nodes checked, {} bad nodes found\n##          90 ports checked, {} ports "
                  "have errors beyond threshold\n## Thresholds: \n## Suppressed: PortXmitWait\n",
                  bad != 0 ? listed : "", nodes, bad, bad),
      bad);
}

// Nodes whose names start with "leaf" or "spine" are switches.
struct SampleCable {
  std::string node;
  int port = 0;
  std::string peer;
  int peer_port = 0;
  std::string rate = "4xNDR";
};
using SampleFabric = std::vector<SampleCable>;

// Leaf N carries rail N-1 of up to 32 hosts, with host H on port H, and has one link to each of two spines.
inline SampleFabric fat_tree(int hosts, int rails) {
  SampleFabric cables{{"sm01 mlx5_0", 1, "leaf01", 40}};
  for (int leaf = 0; leaf < rails * ((hosts + 31) / 32); ++leaf) {
    const auto name = fmt::format("leaf{:02}", leaf + 1);
    for (int port = 1, host = leaf / rails * 32 + 1; port <= 32 && host <= hosts; ++port, ++host)
      cables.push_back({fmt::format("gpu{:02} mlx5_{}", host, leaf % rails), 1, name, port});
    for (int spine = 1; spine <= 2; ++spine)
      cables.push_back({name, 32 + spine, fmt::format("spine{:02}", spine), leaf + 1});
  }
  return cables;
}

inline std::string plan_text(const SampleFabric& cables) {
  std::string csv = "node,port,peer,peer_port,rate\n";
  for (const auto& cable : cables)
    csv += fmt::format("{},{},{},{},{}\n", cable.node, cable.port, cable.peer, cable.peer_port, cable.rate);
  return csv;
}

// The discovery starts at the first cable's node. GUIDs count from 1 in order of appearance.
inline std::string discovery_text(const SampleFabric& cables,
                                  const std::map<std::string, std::string>& descriptions = {}) {
  std::map<std::string, std::size_t> guids;
  std::map<std::string, std::string> links;
  const auto is_switch = [](const std::string& node) { return node.starts_with("leaf") || node.starts_with("spine"); };
  const auto guid = [&](const std::string& node) { return guids.emplace(node, guids.size() + 1).first->second; };
  const auto id = [&](const std::string& node) {
    return fmt::format("\"{}-{:016x}\"", is_switch(node) ? 'S' : 'H', guid(node));
  };
  const auto description = [&](const std::string& node) {
    if (descriptions.contains(node)) return descriptions.at(node);
    return is_switch(node) ? fmt::format("MF0;{}:MQM9700/U1", node) : node;
  };
  const auto add = [&](const std::string& node, int port, const std::string& peer, int peer_port,
                       const std::string& rate) {
    guid(node);
    links[node] += fmt::format("[{}]{}\t{}[{}]\t\t# {}\"{}\" lid 3 {}\n", port, is_switch(node) ? "" : "(c1) ",
                               id(peer), peer_port, is_switch(node) ? "" : "lid 4 lmc 0 ", description(peer), rate);
  };
  for (const auto& cable : cables) {
    add(cable.node, cable.port, cable.peer, cable.peer_port, cable.rate);
    add(cable.peer, cable.peer_port, cable.node, cable.port, cable.rate);
  }
  std::string text = "#\n# Initiated from node 0000000000000001 port 0000000000000001\n";
  for (const auto& [node, lines] : links) {
    text += fmt::format("\nvendid=0x2c9\n{}\t64 {}\t\t# \"{}\"{}\n{}", is_switch(node) ? "Switch" : "Ca", id(node),
                        description(node),
                        is_switch(node) ? fmt::format(" enhanced port 0 lid {} lmc 0", guid(node)) : "", lines);
  }
  return text;
}

// Answers survey.sh, one query from one port at a time.
struct Query {
  std::string host;
  std::string key;
  std::string tool;  // "sminfo", "sminfo@7"
  std::string device;
};

inline Responder survey(const std::function<CommandResult(const Query&)>& answer) {
  return [answer](const Command& command) {
    if (command.key == "load") return answer({command.host, command.key, "load", ""});
    const auto ports = env_of(command, "IB_PORTS");
    const auto tools = env_of(command, "IB_QUERIES");
    NamedResults sections;
    for (const auto port : split_words(ports)) {
      for (const auto tool : split_words(tools)) {
        sections.emplace_back(fmt::format("{} {}", tool, port), answer({command.host, command.key, std::string(tool),
                                                                        std::string(split(port, ':').front())}));
      }
    }
    return printed_sections(sections);
  };
}

}  // namespace migrate::steps::test
