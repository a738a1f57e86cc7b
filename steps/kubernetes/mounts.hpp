#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/framework/params.hpp"

// A pod and the host that copies its checkpoints see one volume under two paths.
namespace migrate::steps::kubernetes {

struct Mount {
  std::string inside;   // the container's path
  std::string outside;  // the host's; empty where that is not known
  std::string volume;
  std::string sub_path;
};

using Mounts = std::vector<Mount>;

// The trainer's. `claims` is that parameter. A hostPath is taken to be the same on every host.
Mounts mounts_of(const Value& pod, const std::string& space, const Value& claims);

const Mount* mount_holding(const Mounts& mounts, const std::string& inside);  // null for none
std::optional<std::string> outside_of(const Mounts& mounts, const std::string& inside);
std::optional<std::string> inside_of(const Mounts& mounts, const std::string& outside);

ParamSpec claims_param();

}  // namespace migrate::steps::kubernetes
