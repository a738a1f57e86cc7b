#include <gmock/gmock.h>

#include <algorithm>

#include "steps/framework/catalog.hpp"
#include "steps/scheduler/scheduler.hpp"
#include "tests/steps/support/drive.hpp"

namespace migrate::steps::test {
namespace {

TEST(Schedulers, HaveAKindForEveryRole) {
  for (const Scheduler* scheduler : all_schedulers()) {
    EXPECT_EQ(scheduler->kinds.size(), all_schedulers().front()->kinds.size());
    for (const auto& [role, name] : all_schedulers().front()->kinds) {
      const Kind* kind = find_kind(scheduler->kinds.at(role));
      ASSERT_NE(kind, nullptr) << role;
      EXPECT_EQ(kind->effect, find_kind(name)->effect) << role;
      EXPECT_EQ(kind->undo == nullptr, find_kind(name)->undo == nullptr) << role;
    }
  }
}

std::vector<Responder> failures_of_kubectl() {
  const auto refusing = [](const std::string& complaint) {
    return [complaint](const Command& command) {
      const std::string request = env_of(command, "KUBE_REQUEST");
      std::string replies;
      for (auto at = request.find("\"words\""); at != std::string::npos; at = request.find("\"words\"", at + 1))
        replies +=
            std::string(replies.empty() ? "" : ",") + R"({"code": 1, "objects": [], "err": ")" + complaint + "\"}";
      return printed(R"({"replies": [)" + replies + "]}");
    };
  };
  return {[](const Command&) { return printed(""); },
          [](const Command&) { return printed(R"({"replies": [{"code": 0, "obj)"); },
          [](const Command&) { return printed("", 1, "kubectl: No such file or directory"); },
          refusing("The connection to the server was refused"),
          refusing("error: context colo does not exist"),
          refusing("Error from server (Forbidden): pods is forbidden: User ops cannot list resource pods")};
}

TEST(KubernetesKinds, NeverPassWithoutAnAnswer) {
  const std::string job = R"("job_id": "a/Job/b")";
  const std::string record = R"("record": "{\"kubernetes\": 1, \"jobs\": [{\"id\": \"a/Job/b\", \"was\": \"running\",)"
                             R"( \"stopped\": true, \"object\": {\"metadata\": {\"uid\": \"1\"}}}]}")";
  const std::string nodes = R"("nodes": "gpu01")";
  const std::vector<std::pair<std::string, std::string>> uses{
      {"jobs", R"("allow_empty": true)"},
      {"select", R"("jobs": [{"name": "b"}], "early": true)"},
      {"admit", record},
      {"can_save", job + R"(, "checkpoint": "/a")"},
      {"suspend", job + R"(, "checkpoint": "/a")"},
      {"hold", job},
      {"depart", record},
      {"resume", record},
      {"trial", record + R"(, "checkpoints": "/a")"},
      {"alive", R"("queued_ids": "a/Job/b")"},
      {"vacated", R"("only_moved": true)"},
      {"deploy", R"("deployment": "a/b", "from": {"context": "cloud"})"},
      {"ready", nodes},
      {"idle", nodes},
      {"cordon", nodes + R"(, "skip_unknown": true)"},
      {"drain", nodes},
      {"quarantine", R"("nodes": {"gpu01": "a fan"})"}};
  for (const auto& [name, with] : uses)
    for (const Responder& failure : failures_of_kubectl())
      EXPECT_FALSE(
          drive({.kind = "kubernetes." + name, .with = R"({"context": "colo", )" + with + "}"}, failure).passed())
          << name;
  const auto is_of_kubernetes = [](const Kind& kind) { return kind.name.starts_with("kubernetes."); };
  EXPECT_EQ(std::ranges::count_if(all_kinds(), is_of_kubernetes), std::ssize(uses) + 1) << "all but way_back";
}

// Only its undo asks the cluster, and only of a job that spells out a secret.
TEST(KubernetesKinds, FindNoWayBackWithoutAnAnswer) {
  const Trial trial{.kind = "kubernetes.way_back",
                    .with = R"({"context": "colo", "record": "{\"kubernetes\": 1, \"jobs\": [{\"id\": \"a/Job/b\",)"
                            R"( \"was\": \"running\", \"object\": {\"metadata\": {\"uid\": \"1\"},)"
                            R"( \"spec\": {\"token\": \"@withheld:TOKEN@\"}}}]}"})"};
  const Responder finds_it = [](const Command&) {
    return printed(R"({"replies": [{"code": 0, "objects": [{"metadata": {"name": "b", "namespace": "a"}}]}]})");
  };
  const Outcome forward = drive(trial, finds_it);
  EXPECT_EQ(forward.value("irreplaceable"), Reading(1.0));
  EXPECT_EQ(drive_undo(trial, {forward.results}, one_by_one(finds_it)).errors(), "");
  for (const Responder& failure : failures_of_kubectl())
    EXPECT_FALSE(drive_undo(trial, {forward.results}, one_by_one(failure)).passed());
}

TEST(KubernetesKinds, DoNotCreateAJobThatMayStillRun) {
  const Trial trial{.kind = "kubernetes.resume",
                    .with = R"({"context": "colo", "record": "{\"kubernetes\": 1, \"jobs\": [{\"id\": \"a/Job/b\",)"
                            R"( \"was\": \"running\", \"object\": {\"metadata\": {\"uid\": \"1\"}}}]}"})"};
  const Outcome outcome = drive(trial, [](const Command&) { return printed(""); });
  EXPECT_THAT(outcome.errors(), testing::HasSubstr("may still run on the old cluster"));
  EXPECT_TRUE(outcome.commands.empty());
}

}  // namespace
}  // namespace migrate::steps::test
