#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace migrate::remote {

struct HostKey {
  std::string type;
  std::string base64;
  bool operator==(const HostKey&) const = default;
};

// SHA256:..., as ssh-keygen prints it.
std::string fingerprint(const HostKey& key);

// OpenSSH's patterns: * and ?, where one that matches after a ! overrules the rest.
bool matches_host_patterns(std::string_view name, const std::vector<std::string>& patterns);

// known_hosts files, each read once. libssh would read them again for every host, and misreads some lines.
class KnownHosts {
 public:
  std::vector<HostKey> keys_of(const std::string& name, const std::vector<std::string>& files);

  // Whether any line is @revoked or @cert-authority.
  bool has_markers(const std::vector<std::string>& files);

  bool add(const std::string& name, const HostKey& key, const std::string& file);

 private:
  struct File {
    std::multimap<std::string, HostKey> named;
    std::vector<std::pair<std::vector<std::string>, HostKey>> patterned;
    std::vector<std::pair<std::string, HostKey>> hashed;  // with the whole line
    bool has_markers = false;
  };
  File& load(const std::string& path);

  std::map<std::string, File> files_;
};

}  // namespace migrate::remote
