#include "steps/kubernetes/mounts.hpp"

#include <algorithm>

#include "steps/kubernetes/pods.hpp"
#include "steps/scheduler/site_mapping.hpp"

namespace migrate::steps::kubernetes {
namespace {

std::string without_last_slash(std::string path) {
  while (path.ends_with('/')) path.pop_back();
  return path;
}

std::string source_of(const Value& volume, const std::string& space, const Value& claims) {
  const std::string& claim = at(volume, "persistentVolumeClaim.claimName").text();
  if (claim.empty()) return at(volume, "hostPath.path").text();
  const Value& in_its_namespace = claims[space + "/" + claim];
  return (in_its_namespace.is_null() ? claims[claim] : in_its_namespace).text();
}

const Mount* deepest(const Mounts& mounts, const std::string& path, std::string Mount::* side) {
  const Mount* found = nullptr;
  for (const Mount& mount : mounts) {
    if ((mount.*side).empty() || !is_within(path, mount.*side)) continue;
    if (found == nullptr || (mount.*side).size() > (found->*side).size()) found = &mount;
  }
  return found;
}

}  // namespace

Mounts mounts_of(const Value& pod, const std::string& space, const Value& claims) {
  const auto& volumes = at(pod, "spec.volumes").items();
  Mounts mounts;
  for (const Value& mount : trainer_in(pod)["volumeMounts"].items()) {
    const auto volume = std::ranges::find_if(volumes, [&](const Value& one) { return one["name"] == mount["name"]; });
    const bool is_known = volume != volumes.end() && mount["subPathExpr"].is_null();
    std::string outside = is_known ? without_last_slash(source_of(*volume, space, claims)) : "";
    const std::string sub_path = without_last_slash(mount["subPath"].text());
    if (!outside.empty() && !sub_path.empty()) outside += "/" + sub_path;
    mounts.push_back({without_last_slash(mount["mountPath"].text()), outside, mount["name"].text(), sub_path});
  }
  return mounts;
}

const Mount* mount_holding(const Mounts& mounts, const std::string& inside) {
  return deepest(mounts, inside, &Mount::inside);
}

std::optional<std::string> outside_of(const Mounts& mounts, const std::string& inside) {
  const Mount* mount = mount_holding(mounts, inside);
  if (mount == nullptr || mount->outside.empty()) return std::nullopt;
  return mount->outside + inside.substr(mount->inside.size());
}

std::optional<std::string> inside_of(const Mounts& mounts, const std::string& outside) {
  const Mount* mount = deepest(mounts, outside, &Mount::outside);
  if (mount == nullptr) return std::nullopt;
  return mount->inside + outside.substr(mount->outside.size());
}

ParamSpec claims_param() {
  return {.name = "claims",
          .type = ParamType::map,
          .help = "the folder in which the step's host sees each claim, by its NAME or NAMESPACE/NAME"};
}

}  // namespace migrate::steps::kubernetes
