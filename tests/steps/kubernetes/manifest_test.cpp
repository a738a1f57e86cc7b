#include "steps/kubernetes/manifest.hpp"

#include <gmock/gmock.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/kubernetes/job_kinds.hpp"
#include "steps/kubernetes/own_job.hpp"
#include "steps/kubernetes/placement.hpp"
#include "steps/kubernetes/references.hpp"
#include "steps/kubernetes/save_plan.hpp"
#include "steps/kubernetes/trial_job.hpp"

namespace migrate::steps::kubernetes {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;

Value json(std::string_view text) { return *parse_json(text); }

Value job() {
  return *read_manifest(R"(
apiVersion: batch/v1
kind: Job
metadata:
  name: llama
  namespace: research
  uid: 1f
  labels: {team: nlp, job-name: llama, batch.kubernetes.io/controller-uid: 1f, kueue.x-k8s.io/queue-name: big}
spec:
  selector: {matchLabels: {batch.kubernetes.io/controller-uid: 1f}}
  template:
    metadata: {labels: {controller-uid: 1f, app: llama}}
    spec:
      subdomain: llama
      imagePullSecrets: [{name: registry}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: type, operator: In, values: [p5]}]}]
      containers:
        - name: trainer
          image: cloud.example/llama:1
          command: [python, train.py, --save, /work/llama/saves]
          envFrom: [{secretRef: {name: perhaps, optional: true}}]
          resources: {limits: {nvidia.com/gpu: 8, vpc.amazonaws.com/efa: 4}}
          volumeMounts: [{name: work, mountPath: /work, subPath: teams}, {name: shm, mountPath: /dev/shm}]
      volumes:
        - {name: work, persistentVolumeClaim: {claimName: fsx}}
        - {name: shm, emptyDir: {}}
        - {name: old, hostPath: {path: /fsx/corpus}}
        - {name: keys, secret: {secretName: ssh, items: [{key: id, path: id}]}}
status: {active: 2}
)");
}

Value pod() { return pod_templates_of(job()).front(); }

TEST(Manifests, LoseWhatTheOldClusterAddedAndNothingElse) {
  EXPECT_THAT(
      difference(job(), cleaned(job())),
      ElementsAre("- metadata.labels.batch.kubernetes.io/controller-uid: 1f", "- metadata.labels.job-name: llama",
                  "- metadata.uid: 1f", "- spec.selector.matchLabels.batch.kubernetes.io/controller-uid: 1f",
                  "- spec.template.metadata.labels.controller-uid: 1f", "- status.active: 2"));
  const Value by_hand =
      merged(job(), json(R"({"spec": {"manualSelector": true, "selector": {"matchLabels": {"app": "llama"}}}})"));
  EXPECT_EQ(at(cleaned(by_hand), "spec.selector.matchLabels.app").text(), "llama");
}

TEST(Manifests, AreMappedButKeepTheirContainersPaths) {
  const auto mapping = read_site_mapping(json(R"({"paths": {"/fsx": "/data", "/work": "/elsewhere"},
      "claims": {"fsx": "data"}, "queues": {"big": ""}, "node_labels": {"type=p5": "pool=h200"},
      "resources": {"vpc.amazonaws.com/efa": ""}})"),
                                         {});
  const Names lines = difference(job(), mapped(job(), *mapping));
  EXPECT_THAT(lines,
              IsSupersetOf({"+ spec.template.spec.volumes[old].hostPath.path: /data/corpus",
                            "+ spec.template.spec.volumes[work].persistentVolumeClaim.claimName: data",
                            "- metadata.labels.kueue.x-k8s.io/queue-name: big",
                            "- spec.template.spec.containers[trainer].resources.limits.vpc.amazonaws.com/efa: 4"}));
  EXPECT_THAT(join(lines, "\n"), HasSubstr("matchExpressions[0].key: pool"));
  EXPECT_THAT(join(lines, "\n"), testing::Not(HasSubstr("elsewhere")));
}

TEST(Manifests, NameAllThatTheyNeed) {
  Names needs;
  for (const Reference& one : references_of(job())) needs.emplace_back(trim(one.noun + " " + one.name + " " + one.key));
  EXPECT_THAT(needs, ElementsAre("claim fsx", "namespace research", "queue big", "secret registry", "secret ssh",
                                 "secret ssh id", "service llama"));
}

TEST(Manifests, GetAWithheldSecretFromASecretOnly) {
  const Value withheld = json(R"({"spec": {"containers": [{"image": "a", "args": ["--token=@withheld:TOKEN@"]}]}})");
  EXPECT_THAT(with_environment(withheld, json(R"({"TOKEN": "in plain text"})")).error().message,
              HasSubstr("the secret TOKEN"));
  EXPECT_EQ(at(*with_environment(withheld, json(R"({"TOKEN": {"secret": "hub", "key": "t"}})")), "spec.containers"),
            json(R"json([{"image": "a", "args": ["--token=$(TOKEN)"],
                      "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "hub", "key": "t"}}}]}])json"));
}

TEST(Placement, NeedsOneNodeWithThePodsDevicesLabelsAndTaints) {
  const Value node = json(R"({"metadata": {"name": "n", "labels": {"type": "p5"}},
      "spec": {"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]},
      "status": {"allocatable": {"nvidia.com/gpu": "8", "vpc.amazonaws.com/efa": "1k"}}})");
  const auto obstacle = [&](const char* change) {
    return why_no_node_fits(pod(), {merged(node, json(change))}).value_or("");
  };
  EXPECT_EQ(obstacle("{}"), "");
  EXPECT_THAT(obstacle(R"({"status": {"allocatable": {"nvidia.com/gpu": "4"}}})"),
              HasSubstr("fewer than 8 of nvidia.com/gpu"));
  EXPECT_THAT(obstacle(R"({"metadata": {"labels": {"type": "dgx"}}})"), HasSubstr("do not meet its affinity"));
  EXPECT_THAT(obstacle(R"({"spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]}})"),
              HasSubstr("have the taint team"));
}

std::string refusal(const std::string& container, Duration save_time = 20s, const char* signal = "TERM") {
  const Value one = json(R"({"spec": {"terminationGracePeriodSeconds": 300, "containers": [)" + container + "]}}");
  const auto found = why_it_would_not_save(one, {signal, save_time});
  return found ? found->message : "";
}

TEST(Saving, NeedsTheSignalToReachTheTrainerInTime) {
  const std::string hook = R"("lifecycle": {"preStop": {"exec": {"command": ["ask"]}}})";
  EXPECT_EQ(refusal(R"({"command": ["python", "train.py"]})", 300s), "");
  EXPECT_THAT(refusal(R"({"command": ["python", "train.py"]})", 301s), HasSubstr("killed 5m after"));
  EXPECT_THAT(refusal("{}", 1s, "USR1"), HasSubstr("saves at SIGUSR1, and Kubernetes sends SIGTERM"));
  EXPECT_EQ(refusal(R"({"lifecycle": {"stopSignal": "SIGUSR1"}})", 1s, "USR1"), "");
  EXPECT_THAT(refusal(R"({"command": ["torchrun", "a.py"]})", 31s), HasSubstr("torchrun kills its workers 30s"));
  EXPECT_EQ(refusal(R"({"command": ["torchrun", "--shutdown-timeout", "90", "a.py"]})", 31s), "");
  const std::string with_loaders = R"({"command": ["torchrun", "a.py", "--dataloader_num_workers=2"])";
  EXPECT_THAT(refusal(with_loaders + "}"), HasSubstr("data loader's workers"));
  EXPECT_EQ(refusal(with_loaders + ", " + hook + "}", 100s, "USR1"), "");
  EXPECT_THAT(refusal(with_loaders + ", " + hook + "}", 400s), HasSubstr("killed 5m after"));
}

TEST(Saving, IsRefusedBehindAShellThatStaysTheFirstProcess) {
  const auto script = [](const char* text) {
    return refusal(to_json(Value::Map{{"command", Value::list_of({"/bin/bash", "-ec", text})}}));
  };
  for (const char* text : {"cd /work; python a.py", "python a.py | tee log", "./start.sh", "exec 2>&1\npython a.py"})
    EXPECT_THAT(script(text), HasSubstr("is a shell")) << text;
  for (const char* text :
       {"python a.py \\\n --rank $(RANK)\n", "cd /work && exec python a.py", "trap 'kill $!' TERM; a & wait"})
    EXPECT_EQ(script(text), "") << text;
  EXPECT_THAT(refusal(R"({"command": ["bash", "train.sh"]})"), HasSubstr("is a shell"));
}

TEST(Trials, CanWriteOnlyTheirOwnCopy) {
  const Value claims = json(R"({"research/fsx": "/data"})");
  const auto apart = kept_apart(job(), {"/data/teams/llama/saves"}, claims, false);
  EXPECT_EQ(trainer_in(pod_templates_of(*apart).front())["volumeMounts"], json(R"([
      {"name": "work", "mountPath": "/work", "subPath": "teams", "readOnly": true},
      {"name": "shm", "mountPath": "/dev/shm"},
      {"name": "work", "mountPath": "/work/llama/saves", "subPath": "teams/llama/saves.rehearsal/checkpoints"}])"));
  EXPECT_THAT(kept_apart(job(), {"/data/others"}, claims, true).error().message, HasSubstr("`claims` does not show"));
  const Value uploading = mapped(job(), {.text = {{"/work/llama/saves", "s3://bucket"}}});
  EXPECT_THAT(kept_apart(uploading, {"/data/teams/llama/saves"}, claims, false).error().message, HasSubstr("s3://"));
}

TEST(OwnJobs, GetNumbersWhereAFieldNeedsThem) {
  const Value sized =
      sized_for(json(R"({"spec": {"replicas": "@NODES@", "template": {"spec": {"containers": [{"image": "a",
      "args": ["@RANKS@", "@PROGRAM@"], "env": [{"name": "N", "value": "@NODES@"}], "command": ["run @PROGRAM@"],
      "resources": {"limits": {"nvidia.com/gpu": "@GPUS@"}}}]}}}})"),
                "run", {"n1", "n2"}, 8, {"perf", "a b"});
  EXPECT_EQ(at(sized, "spec.replicas"), Value(2));
  EXPECT_EQ(at(sized, "spec.template.spec.containers"), json(R"([{"image": "a", "args": ["16", "perf", "a b"],
      "env": [{"name": "N", "value": "2"}], "command": ["run perf 'a b'"], "resources": {"limits": {"nvidia.com/gpu": 8}}}])"));
  const auto fits = [&](const char* name) {
    const Value node = nested({"metadata", "name"}, name).set("status", nested({"allocatable", "nvidia.com/gpu"}, "8"));
    return !why_no_node_fits(at(sized, "spec.template"), {node});
  };
  EXPECT_TRUE(fits("n2"));
  EXPECT_FALSE(fits("n3"));
}

TEST(JobKinds, TakeTheUsersRows) {
  const auto kinds = job_kinds_with(json(R"({"Kueue": null, "Job": {"pod_label": "mine"},
      "Run": {"resource": "runs.a.io", "suspend": "spec.state", "suspended": "Stopped", "resumed": "Going", "pod_label": "run"}})"));
  EXPECT_TRUE(kinds->queues.empty());
  EXPECT_EQ(kinds->named("Job")->resource, "jobs.batch");
  EXPECT_EQ(kinds->named("Job")->pod_label, "mine");
  EXPECT_TRUE(kinds->named("Run")->suspend.is_set_in(json(R"({"spec": {"state": "Stopped"}})")));
  EXPECT_THAT(job_kinds_with(json(R"({"Job": {"suspnd": "a"}})")).error().message,
              HasSubstr("Did you mean 'suspend'?"));
  EXPECT_THAT(job_kinds_with(json(R"({"Run": {"resource": "runs"}})")).error().message,
              HasSubstr("Run needs the field"));
}

}  // namespace
}  // namespace migrate::steps::kubernetes
