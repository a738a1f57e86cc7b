#pragma once

#include <string>

#include "base/units.hpp"

namespace migrate {

struct SshOptions {
  enum class Client { automatic, libssh, openssh };
  std::string config;  // an absolute path; empty for the user's own configuration
  Client client = Client::automatic;
  int max_handshakes = 8;
  Duration connect_timeout = std::chrono::seconds(20);
  Duration keepalive_timeout = std::chrono::seconds(30);  // silence after which a link counts as cut
  Duration reconnect_timeout = std::chrono::minutes(5);   // how long a cut link is retried
};

}  // namespace migrate
