#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/masker.hpp"
#include "orchestrator/remote/fleet.hpp"
#include "orchestrator/remote/link/handshake_queue.hpp"
#include "orchestrator/remote/link/libssh_link.hpp"
#include "orchestrator/remote/link/settings.hpp"
#include "orchestrator/remote/loop.hpp"

namespace migrate::remote {

// What the connections of one fleet share.
struct FleetContext {
  explicit FleetContext(FleetOptions fleet_options);

  // Adds a line about a host to the diagnostic log, which `-v` shows. Masks secrets.
  void log(std::string_view host, std::string_view message) const;

  FleetOptions options;
  Loop loop;
  Masker masker;
  std::vector<std::string> secrets_in_environment;  // which local commands inherit
  SettingsResolver resolver;
  Keyring keyring;
  HandshakeQueue handshakes;
};

}  // namespace migrate::remote
