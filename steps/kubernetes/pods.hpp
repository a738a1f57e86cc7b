#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "steps/kubernetes/kubectl.hpp"

namespace migrate::steps::kubernetes {

// For Call::keep.
const Words& pod_state_fields();
const Words& pod_detail_fields();  // also what it runs and mounts

bool is_running(const Value& pod);  // and not being deleted
bool is_live(const Value& pod);     // a process of it may run, now or later
const std::string& node_of(const Value& pod);
bool is_a_daemon(const Value& pod);

std::int64_t gpus_among(const Value& resources);  // of any maker
std::int64_t gpus_of(const Value& pod);           // or of a template
const Value& trainer_in(const Value& pod);        // the container that has GPUs, else the first
std::string command_line_of(const Value& container);

// "ImagePullBackOff": what keeps a container from running until someone acts.
std::optional<std::string> why_stuck(const Value& pod);
// "pod a-0 is Pending: 0/4 nodes are available: ..."
std::string describe_pod(const Value& pod);

// Further lines for a message, or none. A pod's log goes with it, so a message about a pod must quote it.
enum class Until { now, its_end };
std::string last_lines_of(Procedure& procedure, const Value& pod, Until until);

// The live pods on those nodes, but for DaemonSets' and static ones.
Value::List pods_on(Procedure& procedure, const Names& nodes);
Value::List gpu_pods_on(Procedure& procedure, const Names& nodes);
std::string listed(const Value::List& pods);

}  // namespace migrate::steps::kubernetes
