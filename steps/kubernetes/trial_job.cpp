#include "steps/kubernetes/trial_job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/kubernetes/job.hpp"
#include "steps/kubernetes/manifest.hpp"

namespace migrate::steps::kubernetes {
namespace {

bool ends_with_its_pod(const Value& pod, const Value& name) {
  return std::ranges::any_of(at(pod, "spec.volumes").items(), [&](const Value& volume) {
    const bool is_memory = at(volume, "hostPath.path").text().starts_with("/dev");
    return volume["name"] == name &&
           (is_memory || volume.find("emptyDir") != nullptr || volume.find("ephemeral") != nullptr);
  });
}

// Null where the trainer does not see the folder, or it is a whole volume, beside which nothing can lie.
Value mount_of_copy(const Mounts& mounts, const TrialFolders& folders) {
  const auto inside = inside_of(mounts, folders.real_checkpoints);
  const Mount* holder = inside ? mount_holding(mounts, *inside) : nullptr;
  if (holder == nullptr || outside_of(mounts, *inside) != folders.real_checkpoints) return {};
  std::string in_volume = holder->sub_path + inside->substr(holder->inside.size());
  if (in_volume.starts_with('/')) in_volume.erase(0, 1);
  if (in_volume.empty()) return {};
  return Value::Map{
      {"name", holder->volume}, {"mountPath", *inside}, {"subPath", TrialFolders{in_volume}.checkpoints()}};
}

Value with_mounts_apart(Value container, const Value& pod, const Value& copy) {
  Value::List mounts;
  bool has_the_volume = false;
  for (Value mount : container["volumeMounts"].items()) {
    has_the_volume = has_the_volume || mount["name"] == copy["name"];
    if (mount["mountPath"] == copy["mountPath"]) continue;
    mounts.push_back(ends_with_its_pod(pod, mount["name"]) ? mount : mount.set("readOnly", true));
  }
  if (has_the_volume) mounts.push_back(copy);
  return mounts.empty() ? container : container.set("volumeMounts", std::move(mounts));
}

std::string all_that_it_is_told(const Value& manifest) {
  Names lines;
  with_containers_changed(manifest, [&](Value container) {
    lines.push_back(command_line_of(container));
    for (const Value& variable : container["env"].items()) lines.push_back(variable["value"].text());
    return container;
  });
  return join(lines, "\n");
}

}  // namespace

Result<Value> kept_apart(const Value& manifest, const TrialFolders& folders, const Value& claims, bool vouched) {
  if (pod_templates_of(manifest).empty()) return Error{"it has no pod's template whose volumes could be changed"};
  if (const auto why = vouched ? std::nullopt : why_it_may_reach_production(all_that_it_is_told(manifest)))
    return Error{*why};
  bool has_copy = false;
  const Value apart = with_pod_templates_changed(manifest, [&](const Value& pod) {
    const Value copy = mount_of_copy(mounts_of(pod, namespace_of(manifest), claims), folders);
    has_copy = has_copy || !copy.is_null();
    return with_containers_changed(pod,
                                   [&](Value container) { return with_mounts_apart(std::move(container), pod, copy); });
  });
  if (!has_copy)
    return Error{
        fmt::format("`claims` does not show {} to be a folder inside one of its volumes", folders.real_checkpoints)};
  Value silenced;
  for (const auto& [name, value] : silent_trackers("/tmp")) silenced.set(name, value);
  return with_environment(merged(apart, annotating(kTrialMark, "true")), silenced);
}

}  // namespace migrate::steps::kubernetes
