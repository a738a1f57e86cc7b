#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "inventory/host.hpp"
#include "orchestrator/remote/link/known_hosts.hpp"
#include "orchestrator/remote/link/ssh_config_index.hpp"
#include "runbooks/model/ssh_options.hpp"

namespace migrate::remote {

// How to reach one host.
struct Settings {
  bool local = false;
  std::string spool;  // empty for the default

  std::string destination;
  std::vector<std::string> ssh_arguments;  // the inventory's settings, for the system ssh

  // As OpenSSH resolves them.
  std::string hostname;
  int port = 22;
  std::string user;
  std::string key_name;  // under which known_hosts lists it
  std::vector<std::string> identity_files;
  std::vector<std::string> known_hosts_files;  // new keys go in the first
  std::string agent;                           // its socket; empty when it is not to be used
  bool accepts_new_keys = false;
  std::string ciphers;
  std::string key_exchanges;
  std::string macs;
  std::string host_key_algorithms;
  std::string public_key_algorithms;
  int least_rsa_bits = 1024;

  std::string gateway;        // the sshd that sees the handshake first
  std::string needs_openssh;  // the setting that libssh cannot honour, if any
};

class SettingsResolver {
 public:
  explicit SettingsResolver(SshOptions options, std::string folder = ".");  // where relative key files lie

  // May run `ssh -G`, which blocks for some milliseconds.
  Result<Settings> resolve(const Host& host);

  KnownHosts& known_hosts() { return known_hosts_; }
  int lookups() const { return lookups_; }  // how often `ssh -G` has run

 private:
  using SshDump = std::multimap<std::string, std::string, std::less<>>;  // what `ssh -G` prints
  // One dump that serves all the hosts with the same signature in the SshConfigIndex.
  struct SharedDump {
    SshDump dump;
    std::string hostname_rule;
  };
  Result<SshDump> dump_for(const std::string& destination, const std::vector<std::string>& arguments, bool may_share);
  void apply_dump(const SshDump& dump, Settings& settings);

  SshOptions options_;
  std::string folder_;
  std::optional<SshConfigIndex> index_;
  std::map<std::string, SharedDump> shared_dumps_;
  KnownHosts known_hosts_;
  int lookups_ = 0;
};

// The command line that opens a link. `overrides` come first, and so win.
std::vector<std::string> ssh_command(const Settings& settings, const SshOptions& options,
                                     const std::vector<std::string>& overrides = {});

}  // namespace migrate::remote
