#pragma once

#include "steps/kubernetes/mounts.hpp"
#include "steps/scheduler/trial.hpp"

namespace migrate::steps::kubernetes {

// The manifest with every lasting volume read-only, and the trial's checkpoints mounted over the real ones.
// An error says why that cannot be made safe. `vouched` is its owner's word on what its commands reach.
Result<Value> kept_apart(const Value& manifest, const TrialFolders& folders, const Value& claims, bool vouched);

}  // namespace migrate::steps::kubernetes
