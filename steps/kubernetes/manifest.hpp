#pragma once

#include <string>
#include <vector>

#include "steps/kubernetes/tree.hpp"
#include "steps/scheduler/site_mapping.hpp"

// Makes an object of one cluster fit for another. It goes by the names of keys, and so serves every kind that holds
// pods' templates: Jobs, custom resources and Deployments.
namespace migrate::steps::kubernetes {

// Without what the old cluster and its controllers have added.
Value cleaned(const Value& object);
Value mapped(const Value& manifest, const SiteMapping& mapping);

// `environment` maps variables to a text, to "" for none, or to {secret: NAME, key: KEY}. It is laid over every
// container. An error when it gives no Secret for a value that was withheld from the manifest.
Result<Value> with_environment(const Value& manifest, const Value& environment);
std::optional<Error> check_environment(const Value& environment);

// The maps that have a pod's `spec`.
Value::List pod_templates_of(const Value& manifest);
Value with_pod_templates_changed(const Value& manifest, const std::function<Value(Value)>& change);
// Containers, and what stands for one in a TrainJob.
Value with_containers_changed(const Value& manifest, const std::function<Value(Value)>& change);

// One YAML document, as a person writes it.
Result<Value> read_manifest(const std::string& text);

}  // namespace migrate::steps::kubernetes
