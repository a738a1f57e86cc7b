#pragma once

#include "steps/kubernetes/nodes.hpp"

// Cordons nodes so that an undo opens just those again.
namespace migrate::steps::kubernetes {

enum class Autoscaler { kept_off, left_alone };

// Gives those of `names` that the cluster has. One that is cordoned already keeps its reason.
Names close_nodes(Procedure& procedure, const Names& names, Autoscaler autoscaler);
void undo_closing(Procedure& procedure);

}  // namespace migrate::steps::kubernetes
