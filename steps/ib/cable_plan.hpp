#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "steps/ib/fabric.hpp"

namespace migrate::steps::ib {

struct PlannedEnd {
  std::string node;  // as the plan spells it: a name or a GUID
  int port = 0;
};

struct Cable {
  PlannedEnd near;  // the adapter's end, where the names show one
  PlannedEnd far;
  LinkRate rate;
  std::string label;
  int line = 0;
};
using CablePlan = std::vector<Cable>;

// Equal for all the ways to write one node's name, or one GUID.
std::string node_key(std::string_view name);

// `usual_rate` serves the rows that give none. A cable may be listed from both ends.
Result<CablePlan> read_cable_plan(std::string_view csv, const std::optional<LinkRate>& usual_rate);

// The GUID that a plan's name for a node spells: 0x0002c90300a1b2c0, 0002:c903:00a1:b2c0 or the 16 digits alone.
std::optional<Guid> guid_in(std::string_view name);

// Adapters whose host and device are known better than their descriptions say.
using Identities = std::map<Guid, AdapterName>;

// The names by which a plan and the findings call a fabric's nodes.
class NodeNames {
 public:
  explicit NodeNames(const Fabric& fabric, Identities identities = {});

  const std::vector<Guid>& find(std::string_view name) const;  // several, where nodes share a description
  const std::string& of(Guid node) const;                      // its short name where that is unique, else its GUID
  // The host and device of an adapter, which need not be on the fabric, by its GUID or its name.
  std::optional<AdapterName> adapter(Guid node) const;
  std::optional<AdapterName> adapter(std::string_view name) const;

 private:
  Identities identities_;
  std::map<std::string, std::vector<Guid>> by_key_;
  std::map<Guid, std::string> names_;
};

// A plan that the fabric matches.
std::string write_cable_plan(const Fabric& fabric, const NodeNames& names);

}  // namespace migrate::steps::ib
