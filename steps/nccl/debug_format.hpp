#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace migrate::steps::nccl {

// What NCCL_DEBUG=INFO tells of the way one host's GPUs reach other hosts.
struct Transport {
  std::size_t net_channels = 0;
  std::size_t socket_channels = 0;
  std::size_t gdrdma_channels = 0;
  std::size_t staged_sends = 0;     // network channels that copy through host memory
  std::size_t nvlink_channels = 0;  // to other hosts, as in an NVL72 rack
  std::size_t local_channels = 0;
  std::set<std::string> networks;  // of the channels: IB, IBext_v8, AWS Libfabric, SHARP, Socket
  std::string gdr_refusal;         // the first line in which NCCL turns GPUDirect RDMA off for an adapter
  bool chose_sockets = false;      // said at start-up, so it is known even when no channel came up
};

// By the host's own name for itself, which is empty where a line lacks it. Has every host that printed a debug line.
using Transports = std::map<std::string, Transport, std::less<>>;

Transports read_transports(std::string_view output);

// The channels of all hosts together.
Transport total_of(const Transports& transports);

}  // namespace migrate::steps::nccl
