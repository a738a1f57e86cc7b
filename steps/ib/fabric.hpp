#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::ib {

using Guid = std::uint64_t;
std::optional<Guid> parse_guid(std::string_view text);  // up to 16 hex digits, with or without 0x and colons
std::string format_guid(Guid guid);                     // 0x0002c90300001701

inline constexpr int kUsualLanes = 4;

struct LinkRate {
  std::string spelling;  // "4xHDR"
  int lanes = 0;         // 0 when only the total is known
  double gbps = 0;       // in all; 0 when the speed's name is not known
};
// "4xHDR", "4X HDR", "HDR", "HDR100", "200", "200G" or "200 Gb/s".
std::optional<LinkRate> parse_link_rate(std::string_view text);

// A node's name of the form "gpu01 mlx5_0" or "gpu01.example.com HCA-1", which is how hosts describe their adapters.
struct AdapterName {
  std::string host;  // without its domain
  std::string device;
};
std::optional<AdapterName> adapter_name(std::string_view name);

// What people call a node: "MF0;leaf01:MQM8700/U1" is leaf01, and "MF0;core:MCS8500/L02/U1" is core/L02.
std::string short_name(std::string_view description);

struct Node {
  enum class Type { adapter, switch_, router };
  Type type = Type::adapter;
  std::string description;
  std::int64_t lid = 0;  // of a switch

  bool is_switch() const { return type == Type::switch_; }
  // SHARP's aggregation node is part of a switch's chip, so no cable leads to it.
  bool is_internal() const;
  // An adapter that still has the factory's description, or that of a host without a name of its own.
  bool is_unnamed() const;
};

struct End {
  Guid node = 0;
  int port = 0;
  auto operator<=>(const End&) const = default;
};

struct Link {
  End peer;
  LinkRate rate;
};

struct Fabric {
  std::map<Guid, Node> nodes;
  std::map<End, Link> links;  // each from both of its ends
  Guid origin = 0;            // where the discovery began

  std::size_t count(Node::Type type) const;
  const Link* link_at(End end) const;
  // Each link once, by its adapter's end where it has one. Those inside a switch are left out.
  std::vector<End> cables() const;
  // The port by which a directed route such as "0,1,9,3" leaves the discovered nodes.
  std::optional<End> last_hop(std::string_view route) const;
};

// The topology form of ibnetdiscover's output. It lists each link from both ends, which shows whether it is whole.
Result<Fabric> read_ibnetdiscover(std::string_view output);

}  // namespace migrate::steps::ib
