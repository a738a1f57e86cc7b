#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "orchestrator/remote/link/link.hpp"
#include "orchestrator/remote/link/settings.hpp"
#include "orchestrator/remote/loop.hpp"

struct ssh_key_struct;

namespace migrate::remote {

// The credentials that all libssh links share.
class Keyring {
 public:
  ssh_key_struct* private_key(const std::string& file);  // null when it is unreadable or needs a passphrase

  // libssh waits for the agent without limit, so it is asked only once it has been seen to answer.
  bool agent_has_keys();

 private:
  std::map<std::string, std::shared_ptr<ssh_key_struct>> keys_;
  std::optional<bool> agent_has_keys_;
};

std::unique_ptr<Link> open_libssh_link(Loop& loop, const Settings& settings, KnownHosts& known_hosts, Keyring& keyring,
                                       Link::Events events);

}  // namespace migrate::remote
