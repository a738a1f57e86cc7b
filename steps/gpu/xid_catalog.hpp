#pragma once

#include "base/value.hpp"
#include "steps/gpu/kernel_log.hpp"

namespace migrate::steps::gpu {

// The Xid and SXid codes that jobs cause, or that NVIDIA's catalogues say to ignore. docs/steps/gpu.md has the sources.
Value::List harmless_codes();

// Whether the driver's own words call this harmless, where the same code can also be fatal.
bool calls_itself_harmless(const Xid& xid);

}  // namespace migrate::steps::gpu
