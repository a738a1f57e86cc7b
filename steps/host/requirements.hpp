#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "steps/framework/params.hpp"

namespace migrate::steps::host {

struct NameRequirement {
  std::string name;
  std::string address;  // empty for any
};

struct MountRequirement {
  std::string path;
  std::string origin;  // a file system type or a source; empty for any
  bool writable = true;
};

struct SpaceRequirement {
  std::string path;
  double least = 0;
  bool percent = false;  // else bytes
};

struct PortRequirement {
  std::string host;
  std::string port;
};

// What host.ready is asked to prove, apart from the clock.
struct Requirements {
  std::vector<NameRequirement> names;
  std::vector<MountRequirement> mounts;
  std::vector<SpaceRequirement> spaces;
  std::vector<std::string> services;
  std::vector<PortRequirement> ports;
  std::vector<std::string> peers;  // pinged

  bool empty() const;
};

Result<Requirements> requirements_of(const Params& params);

}  // namespace migrate::steps::host
