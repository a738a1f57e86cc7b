#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/lists.hpp"
#include "base/value.hpp"

namespace migrate::steps {

using Renames = std::vector<std::pair<std::string, std::string>>;

// What the new site calls the things that a job names. An empty new name means the new site's default.
struct SiteMapping {
  Renames paths;  // folders, longest first
  Renames partitions;
  Renames accounts;
  Renames qos;
  Renames users;
  Renames namespaces;  // from here on for Kubernetes
  Renames claims;
  Renames secrets;
  Renames config_maps;
  Renames service_accounts;
  Renames priority_classes;
  Renames queues;
  Renames images;       // by their beginnings
  Renames node_labels;  // KEY or KEY=VALUE
  Renames resources;
  Renames text;    // anything else, such as a GPU type or an image
  Renames copied;  // those of the paths that the migration itself fills

  // Replaces each path and each piece of `text`. What has been put in is not replaced again.
  std::string rewritten(std::string_view original) const;
  bool is_copied(std::string_view path) const;
};

// `copied` holds maps with `from` and `to`, or lists of such maps. They win over `mapping.paths`.
Result<SiteMapping> read_site_mapping(const Value& mapping, const Value& copied);

std::string renamed(const Renames& renames, std::string_view name);
bool is_within(std::string_view path, std::string_view folder);

}  // namespace migrate::steps
