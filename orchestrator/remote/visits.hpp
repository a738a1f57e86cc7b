#pragma once

#include <string>
#include <vector>

#include "inventory/host.hpp"
#include "orchestrator/remote/link/link_failure.hpp"
#include "runbooks/model/ssh_options.hpp"

// One script on each of many hosts, through the system ssh. There is no runner and no spool, so nothing is left on a
// host, and nothing can be resumed: this is for reads alone.
namespace migrate::remote {

struct Visit {
  Host host;
  std::string script;  // for `sh`
  Duration time_limit{0};
};

// What each script printed, in the order of the visits. It is a failure unless the script exits 0. Blocks.
std::vector<Result<std::string, LinkFailure>> visit_hosts(const std::vector<Visit>& visits, const SshOptions& options);

}  // namespace migrate::remote
