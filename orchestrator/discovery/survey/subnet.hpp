#pragma once

#include "orchestrator/discovery/survey/survey.hpp"

// Reads the colocation's InfiniBand fabric.
namespace migrate::discovery {

// From a GPU node's first rail, since another host's port may be on the storage's fabric. Else from the login host.
Result<Subnet> read_subnet(const Cluster& colo, Account account, const Ask& ask);

// Counts the subnet managers, and reads the hosts that their descriptions name.
void find_managers(Subnet& subnet, const Facts& facts, Account account, const Ask& ask);

// The hosts that describe more adapters on the fabric than servers do, which have one or two.
Names hosts_with_rails(const steps::ib::Fabric& fabric);

// The host's first port that is on the fabric; null when it has none, or was not read.
const steps::ib::PortStatus* port_on(const steps::ib::Fabric& fabric, const Node& node);

}  // namespace migrate::discovery
