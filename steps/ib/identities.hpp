#pragma once

#include <set>
#include <string>
#include <string_view>

#include "steps/ib/cable_plan.hpp"
#include "steps/ib/port_status.hpp"

// Finds which host and device an adapter on the fabric is, where its description does not say so in the plan's words.
namespace migrate::steps::ib {

// Equal for a host's name in any case, with or without its domain.
std::string host_key(std::string_view host);

// Those of the hosts whose cables can be judged only once they have told their adapters' GUIDs.
std::set<std::string> hosts_to_ask(const std::set<std::string>& hosts, const Fabric& fabric, const CablePlan& plan);

// Adds what a host's ibstat says. False when it gives no GUID.
bool add_own_adapters(const std::string& host, const PortStatuses& ports, Identities& identities);

// OFED describes a host's adapters as "HOST HCA-1", "HOST HCA-2" and so on, in the order in which a shell lists their
// names. So where a host has as many of those as the plan has devices for it, they pair off in that order.
void add_numbered_adapters(const Fabric& fabric, const CablePlan& plan, Identities& identities);

}  // namespace migrate::steps::ib
