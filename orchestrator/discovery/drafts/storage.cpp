#include "orchestrator/discovery/drafts/storage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/scheduler/site_mapping.hpp"

namespace migrate::discovery {
namespace {

// `storage.mounts` reads = as the start of a type.
bool can_be_listed(const Mount& mount) {
  static const Pattern unfit("[=[:cntrl:]]");
  return !unfit.found_in(mount.path);
}

bool has_mount(const Machine& machine, const Mount& mount) {
  return std::ranges::any_of(
      machine.mounts, [&](const Mount& own) { return own.path == mount.path && own.read_only == mount.read_only; });
}

// Those of at least half the nodes, or else the login host's. An automounter's homes come and go, and so drop out.
std::vector<Mount> shared_mounts(const Cluster& cluster) {
  std::vector<const Machine*> machines;
  for (const Node& node : cluster.nodes) {
    if (node.machine) machines.push_back(&*node.machine);
  }
  if (machines.empty() && cluster.login.machine) machines.push_back(&*cluster.login.machine);
  std::map<std::pair<std::string, bool>, std::vector<const Mount*>> seen;
  for (const Machine* machine : machines) {
    for (const Mount& mount : machine->mounts) seen[{mount.path, mount.read_only}].push_back(&mount);
  }
  std::vector<Mount> mounts;
  for (const auto& [key, all] : seen) {
    const bool is_new = mounts.empty() || mounts.back().path != key.first;
    if (2 * all.size() >= machines.size() && is_new && can_be_listed(*all.front())) mounts.push_back(*all.front());
  }
  return mounts;
}

// Where data would go: a parallel file system before NFS, and homes and software last.
std::optional<Mount> main_mount(std::vector<Mount> mounts) {
  static const Pattern not_for_data(R"(\A/(home|users|opt|usr|cm|apps?|sw|etc|var)(/|\z))");
  std::erase_if(mounts, [](const Mount& mount) { return mount.read_only; });
  const auto best = std::ranges::min_element(mounts, {}, [](const Mount& mount) {
    return std::pair(not_for_data.found_in(mount.path), mount.type.starts_with("nfs"));
  });
  return best == mounts.end() ? std::nullopt : std::optional(*best);
}

Names paths_of(const std::vector<Mount>& mounts, bool read_only) {
  Names paths;
  for (const Mount& mount : mounts) {
    if (mount.read_only == read_only) paths.push_back(mount.path);
  }
  return paths;
}

void add_paths(Draft& site, const Facts& facts, const Names& folders) {
  const std::vector<Mount> theirs = shared_mounts(facts.cloud);
  const std::vector<Mount> ours = shared_mounts(facts.colo);
  std::vector<Mount> used = theirs;
  std::erase_if(used, [&](const Mount& mount) {
    return std::ranges::none_of(folders,
                                [&](const std::string& folder) { return steps::is_within(folder, mount.path); });
  });
  const auto from = main_mount(used.empty() ? theirs : used);
  const auto to = main_mount(ours);
  if (!from || !to)
    return site.to_decide("the folders that have another path there, such as {/fsx: /data}", "  paths: {}");
  if (has(paths_of(ours, false), from->path))
    return site.guessed(fmt::format("both clusters mount {}, so paths stay as they are", from->path), "  paths: {}");
  site.guessed(fmt::format("the cloud's main file system ({}) becomes the colocation's ({})", from->type, to->type),
               fmt::format("  paths:\n    {}: {}", yaml_text(from->path), yaml_text(to->path)));
}

void add_partitions(Draft& site, const Facts& facts) {
  if (!facts.colo.slurm) return;
  std::set<std::string> gpu_nodes;
  for (const Node& node : facts.colo.nodes) gpu_nodes.insert(node.host.name);
  Names with_gpus;
  for (const steps::slurm::Partition& partition : facts.colo.slurm->partitions) {
    if (std::ranges::any_of(partition.nodes, [&](const std::string& node) { return gpu_nodes.contains(node); }))
      with_gpus.push_back(partition.name);
  }
  const Names all = names_of(facts.colo.slurm->partitions);
  Names lacking;
  for (const Job& job : facts.jobs) {
    const std::string& name = job.listed.partition;
    if (!name.empty() && !has(all, name) && !has(lacking, name)) lacking.push_back(name);
  }
  if (lacking.empty()) return;
  static const Pattern simple(R"(\A[\w.-]{1,200}\z)");
  if (with_gpus.size() != 1 ||
      !std::ranges::all_of(lacking, [](const std::string& name) { return simple.found_in(name); })) {
    return site.to_decide(
        fmt::format("what {} becomes; the colocation's GPUs are in: {}", join(lacking, ", "), join(with_gpus, ", ")),
        "  partitions: {}");
  }
  Names pairs;
  for (const std::string& name : lacking)
    pairs.push_back(fmt::format("{}: {}", yaml_text(name), yaml_text(with_gpus.front())));
  site.guessed("the colocation's only partition with GPUs", "  partitions: {" + join(pairs, ", ") + "}");
}

}  // namespace

void add_mapping(Draft& site, const Facts& facts, const Names& checkpoint_folders) {
  site.add("\n# What has another name in the colocation. Also: accounts, qos, users, text.\nmapping:");
  add_paths(site, facts, checkpoint_folders);
  add_partitions(site, facts);
}

void add_datasets(Draft& site, const Cluster& cloud) {
  Names mounts;
  for (const Mount& mount : shared_mounts(cloud)) mounts.push_back(fmt::format("{} ({})", mount.path, mount.type));
  site.add("\n# Folders that do not change. They are copied, and compared byte for byte, before production stops.");
  site.to_decide("the data and code to copy" + (mounts.empty() ? "" : "; the cloud mounts " + join(mounts, ", ")),
                 "datasets:\n  - {name: TBD, from: /TBD, to: /TBD}");
  site.add("copy: {datasets: true, early: true} # with no datasets, set `datasets: false`");
}

void add_storage(Draft& site, const Cluster& colo) {
  const std::vector<Mount> mounts = shared_mounts(colo);
  site.add();
  Draft::HostsByOddity oddities;
  for (const Mount& mount : mounts) {
    const std::string oddity = fmt::format("{} is not mounted as on most nodes", mount.path);
    for (const Node& node : colo.nodes) {
      if (node.machine && !has_mount(*node.machine, mount)) oddities[oddity].push_back(node.host.name);
    }
    if (colo.login.machine && !has_mount(*colo.login.machine, mount)) oddities[oddity].push_back(colo.login.host.name);
  }
  site.odd_hosts(oddities);
  site.add("storage:");
  const auto main = main_mount(mounts);
  if (main) {
    site.add("  mounts: " + yaml_list(paths_of(mounts, false)));
    site.guessed("where the storage is tested. The SSH account must be able to write there",
                 "  directory: " + yaml_text(main->path));
  } else {
    site.to_decide("the shared file systems that every node must have, since none was found", "  mounts: [/TBD]");
    site.to_decide("a folder on one, where the storage is tested", "  directory: /TBD");
  }
  if (const Names read_only = paths_of(mounts, true); !read_only.empty())
    site.guessed("these are read-only now, and meant to be", "  read_only_mounts: " + yaml_list(read_only));
}

}  // namespace migrate::discovery
