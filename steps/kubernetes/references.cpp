#include "steps/kubernetes/references.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace migrate::steps::kubernetes {
namespace {

enum class Extent { in_namespace, whole_cluster };

struct Sort {
  const char* noun;
  const char* resource;
  Extent extent;
  const char* part;
  Renames SiteMapping::* renames;
  // "PARENT KEY": KEY holds the name in a map that stands under PARENT, or under anything for *.
  Names places;
};

const std::vector<Sort>& sorts() {
  using enum Extent;
  static const std::vector<Sort> all{
      {"claim", "persistentvolumeclaims", in_namespace, "claims", &SiteMapping::claims, {"* claimName"}},
      {"secret",
       "secrets",
       in_namespace,
       "secrets",
       &SiteMapping::secrets,
       {"secret secretName", "secret name", "secretKeyRef name", "secretRef name", "imagePullSecrets name",
        "nodePublishSecretRef name"}},
      {"config map",
       "configmaps",
       in_namespace,
       "config_maps",
       &SiteMapping::config_maps,
       {"configMap name", "configMapKeyRef name", "configMapRef name"}},
      {"service account",
       "serviceaccounts",
       in_namespace,
       "service_accounts",
       &SiteMapping::service_accounts,
       {"* serviceAccountName", "spec serviceAccount"}},
      {"priority class",
       "priorityclasses.scheduling.k8s.io",
       whole_cluster,
       "priority_classes",
       &SiteMapping::priority_classes,
       {"* priorityClassName"}},
      {"queue",
       "localqueues.kueue.x-k8s.io",
       in_namespace,
       "queues",
       &SiteMapping::queues,
       {"labels kueue.x-k8s.io/queue-name"}},
      {"runtime class", "runtimeclasses.node.k8s.io", whole_cluster, "", nullptr, {"* runtimeClassName"}},
      {"service", "services", in_namespace, "", nullptr, {"spec subdomain"}},
      {"resource claim template",
       "resourceclaimtemplates.resource.k8s.io",
       in_namespace,
       "",
       nullptr,
       {"* resourceClaimTemplateName"}}};
  return all;
}

// The keys of this map that name something of that sort.
Names naming_keys(const Sort& sort, const Path& path, const Value& map) {
  Names keys;
  for (const std::string& place : sort.places) {
    const auto words = split_words(place);
    const bool is_there = words[0] == "*" || (!path.empty() && words[0] == path.back());
    if (is_there && !map[words[1]].text().empty()) keys.emplace_back(words[1]);
  }
  return keys;
}

// A TrainJob takes its pods from a runtime.
Reference runtime_named_by(const Value& reference, const std::string& space) {
  const bool is_local = reference["kind"].text() == "TrainingRuntime";
  return {.noun = "training runtime",
          .resource = fmt::format("{}trainingruntimes.trainer.kubeflow.org", is_local ? "" : "cluster"),
          .space = is_local ? space : "",
          .name = reference["name"].text()};
}

// Empty when nothing is wrong with it.
std::string lack_of(Procedure& procedure, const Reference& reference, const Reply& reply) {
  using enum Reply::Outcome;
  if (reply.outcome == not_found) return "is missing";
  if (reply.outcome == unserved) return fmt::format("is missing, as is the CRD {}", reference.resource);
  const Value::List found =
      objects_in(procedure, reply, fmt::format("look for the {} {}", reference.noun, reference.name));
  if (found.empty() || !at(found.front(), "metadata.deletionTimestamp").is_null()) return "is being deleted";
  if (!reference.key.empty() && !has(found.front()["keys"].texts(), reference.key))
    return fmt::format("has no key {}", printable(reference.key));
  const std::string& phase = at(found.front(), "status.phase").text();
  if (reference.noun == "claim" && phase != "Bound") return fmt::format("is {}, not Bound", printable(phase));
  return "";
}

}  // namespace

std::set<Reference> references_of(const Value& manifest) {
  const std::string& space = namespace_of(manifest);
  std::set<Reference> references{{.noun = "namespace", .resource = "namespaces", .name = space, .part = "namespaces"}};
  visit_maps(manifest, [&](const Path& path, const Value& map) {
    if (map["optional"] == Value(true)) return;
    if (!path.empty() && path.back() == "runtimeRef") references.insert(runtime_named_by(map, space));
    for (const Sort& sort : sorts()) {
      for (const std::string& key : naming_keys(sort, path, map)) {
        const Reference whole{
            sort.noun, sort.resource, sort.extent == Extent::in_namespace ? space : "", map[key].text(), "", sort.part};
        Names keys{map["key"].text()};
        for (const Value& item : map["items"].items()) keys.push_back(item["key"].text());
        for (const std::string& one : keys) {
          Reference reference = whole;
          reference.key = one;
          references.insert(std::move(reference));
        }
      }
    }
  });
  return references;
}

Value with_references_renamed(const Value& manifest, const SiteMapping& mapping) {
  return with_maps_changed(manifest, [&](const Path& path, Value map) {
    for (const Sort& sort : sorts()) {
      if (sort.renames == nullptr) continue;
      for (const std::string& key : naming_keys(sort, path, map)) {
        const std::string name = renamed(mapping.*sort.renames, map[key].text());
        map = merged(map, nested({key}, name.empty() ? Value() : Value(name)));
      }
    }
    return map;
  });
}

std::size_t report_absent(Procedure& procedure, const std::set<Reference>& references, const Names& ignored) {
  std::vector<Reference> wanted;
  std::vector<Call> calls;
  for (const Reference& reference : references) {
    if (has(ignored, reference.name)) continue;
    wanted.push_back(reference);
    calls.push_back(getting({reference.resource, reference.space, reference.name},
                            {"metadata.name", "metadata.deletionTimestamp", "status.phase", "data", "binaryData"}));
  }
  const auto replies = ask_all(procedure, "needs", Effect::read, calls);
  std::set<std::string> said;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    const Reference& one = wanted[index];
    const std::string lack = lack_of(procedure, one, replies[index]);
    const std::string message = fmt::format("in {}, the {} {}{}{} {}", procedure.params().text("context"), one.noun,
                                            one.space, one.space.empty() ? "" : "/", printable(one.name), lack);
    if (lack.empty() || !said.insert(message).second) continue;
    procedure.report(Severity::error, message,
                     one.part.empty()
                         ? "Create it there."
                         : fmt::format("Create it there, or give its new name under {} in `mapping`.", one.part));
  }
  return said.size();
}

}  // namespace migrate::steps::kubernetes
