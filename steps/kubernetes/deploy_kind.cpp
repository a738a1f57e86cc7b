#include <fmt/core.h>

#include "base/json.hpp"
#include "base/sha256.hpp"
#include "steps/common/numbers.hpp"
#include "steps/kubernetes/kubectl.hpp"
#include "steps/kubernetes/manifest.hpp"
#include "steps/kubernetes/qualified_name.hpp"
#include "steps/kubernetes/references.hpp"
#include "steps/kubernetes/rollout.hpp"

namespace migrate::steps {
namespace {

using namespace kubernetes;

constexpr const char* kDeployments = "deployments.apps";
// Annotations, by which a later attempt and the undo know the step's own Deployment.
constexpr const char* kDigest = "migrate/deployed";
constexpr const char* kContext = "migrate/deployed-in";
constexpr Duration kLongestDeletion = std::chrono::minutes(15);

ObjectName name_for(const Value& deployment) { return {kDeployments, namespace_of(deployment), name_of(deployment)}; }

Result<Params> old_cluster(const Params& params) {
  const auto cluster = Params::bind(cluster_params(), params.value("from"), nullptr);
  return cluster ? cluster : Error{"in 'from', " + cluster.error().message};
}

Value read_original(Procedure& procedure) {
  const Params& params = procedure.params();
  const Params cluster = *old_cluster(params);
  const ObjectName original = *object_named(kDeployments, params.text("deployment"));
  Command command = kubectl_command(cluster, Effect::read, {getting(original)});
  command.key = "original";
  if (params.has("from_host")) command.host = params.hosts("from_host").front()->name;
  const Reply reply = procedure.need(replies_in(procedure.run(std::move(command))), kCheckKubectl).front();
  if (!reply.ok() || reply.objects.size() != 1)
    procedure.fail(fmt::format("cannot read {} in {}: {}", original.text(), cluster.text("context"), reply.complaint),
                   "Check `deployment`, and that kubectl reaches the old cluster from that host.");
  return reply.objects.front();
}

Value manifest_for(Procedure& procedure) {
  const Params& params = procedure.params();
  const Value original = params.has("manifest") ? *read_manifest(params.text("manifest")) : read_original(procedure);
  const SiteMapping mapping = *read_site_mapping(params.value("mapping"), {});
  Value manifest = procedure.need(with_environment(mapped(cleaned(original), mapping), params.value("environment")),
                                  "Or take the Deployment from a file.");
  // An autoscaler may change the original's replicas between two attempts.
  const std::string digest = sha256(to_json(merged(manifest, nested({"spec", "replicas"}, {}))));
  if (params.has("replicas")) manifest = merged(manifest, nested({"spec", "replicas"}, params.integer("replicas")));
  if (at(manifest, "spec.replicas").number() == 0.0)
    procedure.fail(name_for(manifest).text() + " has no replicas, so it would serve nothing", "Give `replicas`.");
  return merged(merged(manifest, annotating(kDigest, digest)), annotating(kContext, params.text("context")));
}

void create(Procedure& procedure, const Value& manifest) {
  const std::string doing = "create " + name_for(manifest).text();
  report_absent(procedure, references_of(manifest));
  procedure.stop_if_failed();
  const Reply trial = ask(procedure, "dry-run", Effect::read, creating(manifest, Creation::dry_run));
  if (trial.outcome == Reply::Outcome::failed)
    procedure.fail(fmt::format("a dry run could not {}: {}", doing, trial.complaint),
                   "Nothing was created. Mend the Deployment, `mapping` or `environment`.");
  // The undo learns from this answer what was created.
  if (objects_in(procedure, trial, doing).size() != 1) procedure.fail("the dry run printed nothing", kCheckKubectl);
  objects_in(procedure, ask(procedure, "create", Effect::change, creating(manifest, Creation::real)), doing);
}

void await_rollout(Procedure& procedure, const ObjectName& object) {
  const Time deadline = procedure.now() + procedure.params().duration("wait");
  Rollout rollout;
  do {
    const auto now = find_object(procedure, object);
    rollout = now ? rollout_of(*now) : Rollout{.state = Rollout::State::given_up, .lack = "it is gone"};
  } while (rollout.state == Rollout::State::under_way && procedure.wait_until(deadline));
  if (rollout.state != Rollout::State::complete)
    procedure.fail(fmt::format("{} has not come up: {}", object.text(), rollout.lack),
                   "kubectl describe shows why. If it is only slow, run the step again, or raise `wait`.");
  procedure.measure("available", rollout.available, object.space + "/" + object.name);
}

void deploy(Procedure& procedure) {
  const Value manifest = manifest_for(procedure);
  const ObjectName object = name_for(manifest);
  const auto existing = find_object(procedure, object);
  if (!existing) {
    create(procedure, manifest);
  } else if (annotation_of(*existing, kDigest) != annotation_of(manifest, kDigest)) {
    procedure.fail(fmt::format("{} has another {} already", procedure.params().text("context"), object.text()),
                   "It was left as it is. Delete it, or do without this step if that is the one that should serve.");
  }
  await_rollout(procedure, object);
}

// The metadata of what that attempt created, or may have.
std::optional<Value> created_in(const Results& attempt, const std::string& host) {
  const CommandResult* creation = attempt.find(host, "create-1");
  if (creation == nullptr || creation->status == CommandResult::Status::unreachable) return std::nullopt;
  return replies_in(*attempt.find(host, "dry-run-1"))->front().objects.front();
}

void remove(Procedure& procedure, const Value& created) {
  const ObjectName object = name_for(created);
  if (annotation_of(created, kContext) != procedure.params().text("context"))
    procedure.fail(fmt::format("{} was created in {}", object.text(), annotation_of(created, kContext)),
                   "Name that `context` again, and roll back.");
  const auto is_there = [&] {
    const auto now = find_object(procedure, object);
    return now && annotation_of(*now, kDigest) == annotation_of(created, kDigest);
  };
  if (!is_there()) return;
  objects_in(procedure, ask(procedure, "delete", Effect::idempotent, deleting(object)), "delete " + object.text());
  const Time deadline = procedure.now() + kLongestDeletion;
  while (is_there())
    if (!procedure.wait_until(deadline))
      procedure.fail(object.text() + " is still being deleted", "See what keeps its pods, and roll back again.");
}

void undo(Procedure& procedure) {
  for (const Results& attempt : *procedure.context().forward)
    for (const Host* host : procedure.context().hosts)
      if (const auto created = created_in(attempt, host->name)) remove(procedure, *created);
}

std::optional<Error> check_source(const Params& params) {
  if (params.has("manifest") == params.has("deployment")) return Error{"give one of 'deployment' and 'manifest'"};
  if (params.has("deployment")) {
    if (!object_named(kDeployments, params.text("deployment")))
      return Error{"'deployment' must be NAMESPACE/NAME, such as serving/chat"};
    const auto cluster = old_cluster(params);
    return cluster ? std::nullopt : std::optional(cluster.error());
  }
  const auto manifest = read_manifest(params.text("manifest"));
  if (!manifest) return manifest.error();
  if ((*manifest)["kind"].text() != "Deployment" || !is_object_name(name_of(*manifest)))
    return Error{"the manifest must be a Deployment, with a metadata.name"};
  return std::nullopt;
}

std::optional<Error> check(const Params& params) {
  if (params.text("context").empty()) return Error{"'context' must name the new cluster"};
  if (auto error = check_source(params)) return error;
  if (const auto mapping = read_site_mapping(params.value("mapping"), {}); !mapping) return mapping.error();
  if (auto error = check_ranges(params, {{"replicas", 1, 100'000}})) return error;
  return check_environment(params.value("environment"));
}

std::vector<ParamSpec> parameters() {
  using enum ParamType;
  // Not required, so that a runbook whose `when` skips the step need not name a cluster.
  auto specs = cluster_params(Use::perhaps);
  append(
      specs,
      {{.name = "deployment", .help = "the one to copy from the old cluster, as NAMESPACE/NAME"},
       {.name = "from", .type = data, .help = "the old cluster: a map of context, kubeconfig and kubectl"},
       {.name = "from_host", .type = hosts, .help = "the host that reaches it; else the step's first"},
       {.name = "manifest", .type = file, .help = "a file with one Deployment, in place of those three"},
       {.name = "mapping", .type = data, .help = "what the new cluster calls namespaces, images, secrets and the like"},
       {.name = "environment",
        .type = data,
        .help = "variables for every container: a text, or {secret: NAME, key: KEY}"},
       {.name = "replicas", .type = integer, .help = "else as many as the original has"},
       {.name = "wait", .type = duration, .help = "until all of them are available", .fallback = "30m"}});
  return specs;
}

}  // namespace

Kind kubernetes_deploy_kind() {
  return {
      .name = "kubernetes.deploy",
      .summary = "Brings a Deployment up on the new cluster, and waits until all its replicas are available",
      .effect = Effect::change,
      .params = parameters(),
      .metrics = {{.name = "available", .better = Better::higher, .help = "its replicas that are"}},
      .tested_against = kTestedAgainst,
      .next = follow<deploy>,
      .undo = follow<undo>,
      .check = check,
      .programs = cluster_programs,
  };
}

}  // namespace migrate::steps
