#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace migrate::steps {

using Priorities = std::set<int>;

// How one Ethernet port classifies, pauses and marks traffic.
struct PortQos {
  Priorities pfc;  // paused in both directions
  bool trusts_dscp = false;
  bool trusts_pcp = false;
  std::map<int, int> priority_of_dscp;
  std::optional<Priorities> ecn;  // where the output tells

  std::string trust() const;
};

// Reads `mlnx_qos -i`, Cumulus Linux's `nv show interface PORT qos roce status`, or the joined output of
// `dcb app show`, `tc qdisc show` (optional) and `dcb pfc show`.
Result<PortQos> read_port_qos(std::string_view output);

std::string spelled(const Priorities& priorities);  // "3,6" or "none"

}  // namespace migrate::steps
