#pragma once

#include <string>
#include <vector>

#include "steps/framework/kind.hpp"

namespace migrate::steps {

// A throughput tool's server on one host and its client on another.
struct ToolPair {
  std::string key;
  std::string server_host;          // empty when a server is already listening
  std::vector<std::string> server;  // command lines
  std::string client_host;
  std::vector<std::string> client;
  std::string not_listening;  // what the client prints while the server is still starting
  Duration duration{0};       // of the traffic
  Duration connect_wait{0};

  void add_to(Round& round) const;
  bool has_run(const Results& results) const;
  // How the client ended, even when badly; an error when either end never ran, or the server failed.
  Result<CommandResult> client_result(const Results& results) const;
};

ParamSpec connect_wait_param();

}  // namespace migrate::steps
