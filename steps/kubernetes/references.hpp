#pragma once

#include <compare>
#include <set>
#include <string>

#include "steps/kubernetes/kubectl.hpp"
#include "steps/scheduler/site_mapping.hpp"

// The other objects that a manifest names, wherever in it that is: claims, secrets, accounts and the like.
namespace migrate::steps::kubernetes {

struct Reference {
  std::string noun;  // "secret"
  std::string resource;
  std::string space;
  std::string name;
  std::string key;   // of a secret or a config map; empty for any
  std::string part;  // of `mapping` that renames it; may be empty

  auto operator<=>(const Reference&) const = default;
};

// Without those that it marks as optional.
std::set<Reference> references_of(const Value& manifest);
Value with_references_renamed(const Value& manifest, const SiteMapping& mapping);

// Reports each that the cluster lacks as an error, and gives how many those are. `ignored` holds names.
std::size_t report_absent(Procedure& procedure, const std::set<Reference>& references, const Names& ignored = {});

}  // namespace migrate::steps::kubernetes
