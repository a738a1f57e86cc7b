#pragma once

#include <string>

#include "inventory/host.hpp"

// How a host is reached, as the log records it, and what that says of the machine behind its name.
namespace migrate::engine {

std::string address_of(const Host& host);  // empty when the inventory gives only its name

// An address that still says which machine it is once the host's name has passed to another.
std::string pinned_address(const std::string& host, const std::string& address);

std::string destination_of(const std::string& host, const std::string& address);

// The same text for two hosts that are reached at one place: "10.0.0.7:22". The account does not count, and arguments
// for ssh count only if they could lead elsewhere.
std::string machine_at(const std::string& host, const std::string& address);

// Hosts that run on the controller are all one machine, and only their spools tell them apart.
bool is_on_controller(const std::string& address);
std::string spool_in(const std::string& address);

// What is left of a name or an address without its domain, so that gpu01 is like GPU01.colo.example.
std::string short_name(const std::string& name);

}  // namespace migrate::engine
