#include "steps/kubernetes/rollout.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "steps/kubernetes/tree.hpp"

namespace migrate::steps::kubernetes {

Rollout rollout_of(const Value& deployment) {
  using enum Rollout::State;
  const auto count = [&](std::string_view path) { return at(deployment, path).number().value_or(0); };
  const double wanted = count("spec.replicas");
  const double available = count("status.availableReplicas");
  if (!at(deployment, "metadata.deletionTimestamp").is_null()) return {given_up, available, "it is being deleted"};
  // Kubernetes calls a Deployment without replicas available.
  if (wanted < 1) return {given_up, available, "it has no replicas"};
  if (count("status.observedGeneration") < count("metadata.generation"))
    return {under_way, available, "its controller has not seen it"};
  if (available >= wanted && count("status.updatedReplicas") == count("status.replicas")) return {complete, available};

  Rollout rollout{under_way, available, fmt::format("{} of its {} replicas are available", available, wanted)};
  if (available >= wanted) rollout.lack = "some of its replicas are still of an older template";
  if (const Value& refusal = condition_of(deployment, "ReplicaFailure"); !refusal.is_null())
    rollout.lack += ": " + excerpt_of(refusal["message"].text());
  for (const Value& condition : at(deployment, "status.conditions").items())
    if (condition["reason"].text() == "ProgressDeadlineExceeded") rollout.state = given_up;
  return rollout;
}

}  // namespace migrate::steps::kubernetes
