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
#include "orchestrator/remote/wire.hpp"

namespace migrate::remote {

// What the connections of one fleet share.
struct FleetContext {
  explicit FleetContext(FleetOptions fleet_options);

  // Adds a line about a host to the diagnostic log, which `-v` shows. Masks secrets.
  void log(std::string_view host, std::string_view message) const;

  wire::Secrecy secrecy_for(const std::string& host, bool is_local) const;

  FleetOptions options;
  Loop loop;
  Masker masker;
  Names secrets_in_environment;  // which local commands inherit
  Names variables_with_secrets;  // the names under which they do
  SettingsResolver resolver;
  Keyring keyring;
  HandshakeQueue handshakes;
};

}  // namespace migrate::remote
