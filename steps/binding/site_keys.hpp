#pragma once

#include <string>
#include <vector>

#include "runbooks/model/runbook.hpp"
#include "steps/framework/params.hpp"

namespace migrate::steps {

// A kind's remedy names its own parameters, as `skip` or `transport: rdma`, but the operator edits variables. This adds
// a sentence that names them: "In site.yaml, `skip` is `gpudirect.skip`."
std::string with_site_keys(std::string remedy, const SiteKeys& keys, const std::vector<ParamSpec>& parameters);

}  // namespace migrate::steps
