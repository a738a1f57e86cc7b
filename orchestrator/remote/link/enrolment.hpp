#pragma once

#include <string>
#include <vector>

#include "orchestrator/remote/link/settings.hpp"

namespace migrate::remote {

// The key that a host presents, beside those on file for it.
struct Offer {
  std::string key_name;
  HostKey key;
  std::vector<HostKey> known;
  std::vector<std::string> files;
};

// Asks each host for its key, through its jump hosts, without trusting it or logging in. Blocks.
std::vector<Result<Offer>> fetch_host_keys(const std::vector<const Host*>& hosts, const SshOptions& options);

// Puts the key in the user's known_hosts in place of any other, and gives that file's name.
Result<std::string> enrol(const Offer& offer);

}  // namespace migrate::remote
