#include "steps/kubernetes/rollout.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json.hpp"

namespace migrate::steps::kubernetes {
namespace {

using enum Rollout::State;

Rollout rollout(int wanted, std::string_view status) {
  return rollout_of(*parse_json(fmt::format(
      R"({{"metadata": {{"generation": 2}}, "spec": {{"replicas": {}}}, "status": {{{}}}}})", wanted, status)));
}

TEST(Rollout, IsCompleteOnlyWithEveryReplicaOfThisGeneration) {
  EXPECT_EQ(rollout(2, R"("observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2)").state,
            complete);
  for (const char* status : {"", R"("observedGeneration": 2)",
                             R"("observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2)",
                             R"("observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 1)",
                             R"("observedGeneration": 2, "replicas": 3, "updatedReplicas": 1, "availableReplicas": 2)"})
    EXPECT_EQ(rollout(2, status).state, under_way) << status;
}

TEST(Rollout, IsGivenUpWithoutReplicasOrProgress) {
  EXPECT_EQ(rollout(0, R"("observedGeneration": 2)").state, given_up);
  EXPECT_EQ(rollout_of({}).state, given_up);
  const Rollout stuck = rollout(2, R"("observedGeneration": 2, "conditions": [
      {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"},
      {"type": "ReplicaFailure", "status": "True", "message": "exceeded quota"}])");
  EXPECT_EQ(stuck.state, given_up);
  EXPECT_EQ(stuck.lack, "0 of its 2 replicas are available: exceeded quota");
}

}  // namespace
}  // namespace migrate::steps::kubernetes
