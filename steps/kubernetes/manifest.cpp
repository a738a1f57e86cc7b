#include "steps/kubernetes/manifest.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/yaml_parser.hpp"
#include "steps/kubernetes/kubectl.hpp"
#include "steps/kubernetes/references.hpp"
#include "steps/scheduler/withheld.hpp"

namespace migrate::steps::kubernetes {
namespace {

const std::string& parent_in(const Path& path) {
  static const std::string none;
  return path.empty() ? none : path.back();
}

Value without_keys(const Value& map, const std::function<bool(const std::string&)>& is_dropped) {
  Value::Map entries = map.entries();
  std::erase_if(entries, [&](const auto& entry) { return is_dropped(entry.first); });
  return entries;
}

bool is_a_controllers_mark(const std::string& key) {
  static const Pattern marks(R"(\A(controller-uid\z|batch\.kubernetes\.io/|deployment\.kubernetes\.io/|migrate/|)"
                             R"(kueue\.x-k8s\.io/(workload|podset|local-queue-name|cluster-queue-name)\z))");
  return marks.found_in(key);
}

bool is_pod_template(const Value& map) {
  const auto& containers = at(map, "spec.containers").items();
  return !containers.empty() &&
         std::ranges::none_of(containers, [](const Value& container) { return container["image"].is_null(); });
}

std::string renamed_image(const std::string& image, const Renames& images) {
  const std::pair<std::string, std::string>* longest = nullptr;
  for (const auto& rename : images)
    if (image.starts_with(rename.first) && (longest == nullptr || rename.first.size() > longest->first.size()))
      longest = &rename;
  return longest == nullptr ? image : longest->second + image.substr(longest->first.size());
}

struct Label {
  std::string key;  // empty once it is dropped
  std::string value;
};

Label renamed_label(const Label& label, const Renames& renames) {
  const std::string whole = label.key + "=" + label.value;
  std::string now = renamed(renames, whole);
  if (now == whole) now = renamed(renames, label.key);
  const std::size_t equals = now.find('=');
  return {now.substr(0, equals), equals == std::string::npos ? label.value : now.substr(equals + 1)};
}

Value renamed_selector(const Value& selector, const Renames& renames) {
  Value result = Value::Map{};
  for (const auto& [key, value] : selector.entries())
    if (const Label label = renamed_label({key, value.text()}, renames); !label.key.empty())
      result.set(label.key, label.value);
  return result;
}

// Null when nothing is left of it.
Value renamed_requirement(Value requirement, const Renames& renames) {
  const std::string key = requirement["key"].text();
  std::string new_key = requirement["values"].is_null() ? renamed_label({key, ""}, renames).key : "";
  Names values;
  for (const std::string& value : requirement["values"].texts()) {
    const Label label = renamed_label({key, value}, renames);
    if (label.key.empty()) continue;
    new_key = label.key;
    values.push_back(label.value);
  }
  if (!values.empty()) requirement.set("values", Value::list_of(values));
  return new_key.empty() ? Value() : requirement.set("key", new_key);
}

// A term without requirements matches no node, so one that loses its last asks for what every node has.
Value renamed_term(Value term, const Renames& renames) {
  Value::List requirements;
  for (const Value& requirement : term["matchExpressions"].items())
    if (Value now = renamed_requirement(requirement, renames); !now.is_null()) requirements.push_back(std::move(now));
  if (requirements.empty())
    requirements.emplace_back(Value::Map{{"key", "kubernetes.io/hostname"}, {"operator", "Exists"}});
  return term.set("matchExpressions", std::move(requirements));
}

Value renamed_resources(const Value& amounts, const Renames& renames) {
  Value result = Value::Map{};
  for (const auto& [name, amount] : amounts.entries())
    if (const std::string now = renamed(renames, name); !now.empty()) result.set(now, amount);
  return result;
}

Value mapped_map(const Path& path, Value map, const SiteMapping& mapping) {
  const std::string& parent = parent_in(path);
  if (parent == "nodeSelector") return renamed_selector(map, mapping.node_labels);
  if (parent == "limits" || parent == "requests") return renamed_resources(map, mapping.resources);
  if (has(path, "nodeAffinity") && map["matchExpressions"].is_list()) return renamed_term(map, mapping.node_labels);
  // A container's own paths stay as they are: only where its volumes come from can change.
  if ((parent == "hostPath" || parent == "nfs") && map["path"].is_scalar())
    map.set("path", SiteMapping{.paths = mapping.paths}.rewritten(map["path"].text()));
  if (map["image"].is_scalar()) map.set("image", renamed_image(map["image"].text(), mapping.images));
  return map;
}

Value variable_of(const std::string& name, const Value& given) {
  Value variable = Value::Map{{"name", name}};
  if (given.is_scalar()) return variable.set("value", given.text());
  return variable.set("valueFrom",
                      nested({"secretKeyRef"}, Value::Map{{"name", given["secret"]}, {"key", given["key"]}}));
}

// The given ones come first, because a variable can use only those before it.
Value with_variables(Value container, const Value& environment) {
  Value::List variables;
  for (const auto& [name, given] : environment.entries())
    if (given.is_map() || !given.text().empty()) variables.push_back(variable_of(name, given));
  for (const Value& variable : container["env"].items())
    if (environment.find(variable["name"].text()) == nullptr) variables.push_back(variable);
  if (!variables.empty() || !container["env"].is_null()) container.set("env", std::move(variables));
  return container;
}

// Kubernetes fills in $(NAME) in a container's command, arguments and variables.
Value with_secrets_referred_to(Value container, const Value& environment) {
  Renames references;
  for (const auto& [name, given] : environment.entries())
    if (given.is_map()) references.emplace_back(withheld_mark(name), fmt::format("$({})", name));
  const SiteMapping rewriting{.text = references};
  for (const char* key : {"command", "args", "env"}) {
    if (container[key].is_null()) continue;
    container.set(key, with_texts_changed(container[key], [&](const auto& text) { return rewriting.rewritten(text); }));
  }
  return container;
}

}  // namespace

Value cleaned(const Value& object) {
  static const Names kept{"name", "namespace", "labels", "annotations"};
  Value manifest = without_keys(object, [](const std::string& key) { return key == "status"; });
  manifest.set("metadata", without_keys(object["metadata"], [](const std::string& key) { return !has(kept, key); }));
  // A Job's selector holds its uid, unless its author wrote it.
  const bool is_generated =
      object["apiVersion"].text() == "batch/v1" && at(object, "spec.manualSelector") != Value(true);
  if (is_generated) manifest = merged(manifest, nested({"spec", "selector"}, {}));
  return with_maps_changed(manifest, [&](const Path& path, const Value& map) {
    if (parent_in(path) != "labels" && parent_in(path) != "annotations") return map;
    return without_keys(
        map, [&](const std::string& key) { return is_a_controllers_mark(key) || (is_generated && key == "job-name"); });
  });
}

Value mapped(const Value& manifest, const SiteMapping& mapping) {
  Value result = with_maps_changed(with_references_renamed(manifest, mapping), [&](const Path& path, Value map) {
    return mapped_map(path, std::move(map), mapping);
  });
  const SiteMapping texts{.text = mapping.text};
  result.set("spec",
             with_texts_changed(result["spec"], [&](const std::string& text) { return texts.rewritten(text); }));
  return merged(result, nested({"metadata", "namespace"}, renamed(mapping.namespaces, namespace_of(manifest))));
}

Result<Value> with_environment(const Value& manifest, const Value& environment) {
  Value result = with_containers_changed(manifest, [&](Value container) {
    return with_secrets_referred_to(with_variables(std::move(container), environment), environment);
  });
  Names withheld = withheld_from(to_json(result));
  if (withheld.empty()) return result;
  std::ranges::sort(withheld);
  return Error{
      fmt::format("its manifest spells out the secret {}, which was not recorded. Put that in a Secret on the "
                  "new cluster, and give `environment: {{{}: {{secret: NAME, key: KEY}}}}`. One that is not in a "
                  "container's command or variables must be taken out with `patch`",
                  join(withheld, ", "), withheld.front())};
}

std::optional<Error> check_environment(const Value& environment) {
  if (!environment.is_null() && !environment.is_map()) return Error{"'environment' must be a map of variables"};
  for (const auto& [name, given] : environment.entries()) {
    const bool names_a_secret =
        given.entries().size() == 2 && is_object_name(given["secret"].text()) && given["key"].is_scalar();
    if (given.is_list() || (given.is_map() && !names_a_secret))
      return Error{fmt::format("in 'environment', {} must be a text, or {{secret: NAME, key: KEY}}", name)};
  }
  return std::nullopt;
}

Value::List pod_templates_of(const Value& manifest) {
  Value::List templates;
  visit_maps(manifest, [&](const Path&, const Value& map) {
    if (is_pod_template(map)) templates.push_back(map);
  });
  return templates;
}

Value with_pod_templates_changed(const Value& manifest, const std::function<Value(Value)>& change) {
  return with_maps_changed(
      manifest, [&](const Path&, Value map) { return is_pod_template(map) ? change(std::move(map)) : std::move(map); });
}

Value with_containers_changed(const Value& manifest, const std::function<Value(Value)>& change) {
  return with_maps_changed(manifest, [&](const Path& path, Value map) {
    const bool is_container = (parent_in(path) == "containers" || parent_in(path) == "initContainers")
                                  ? map["image"].is_scalar()
                                  : path == Path{"spec", "trainer"};
    return is_container ? change(std::move(map)) : std::move(map);
  });
}

Result<Value> read_manifest(const std::string& text) {
  Diagnostics diagnostics;
  const auto tree = parse_yaml(std::make_shared<const SourceFile>(SourceFile{"manifest", text}), diagnostics);
  if (!diagnostics.errors().empty()) {
    const Diagnostic& first = diagnostics.errors().front();
    return Error{fmt::format("line {} of the manifest: {}", first.place.line, first.message)};
  }
  Value manifest = tree ? value_of(*tree) : Value();
  if (!manifest["apiVersion"].is_scalar() || !manifest["kind"].is_scalar() || !manifest["spec"].is_map())
    return Error{"the manifest must be one object, with apiVersion, kind and spec"};
  if (!is_object_name(namespace_of(manifest))) return Error{"the manifest must name its metadata.namespace"};
  return manifest;
}

}  // namespace migrate::steps::kubernetes
