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

// The names by which a plan and the findings call a fabric's nodes.
class NodeNames {
 public:
  explicit NodeNames(const Fabric& fabric);

  const std::vector<Guid>& find(std::string_view name) const;  // several, where nodes share a description
  const std::string& of(Guid node) const;                      // its short name where that is unique, else its GUID

 private:
  std::map<std::string, std::vector<Guid>> by_key_;
  std::map<Guid, std::string> names_;
};

// A plan that the fabric matches.
std::string write_cable_plan(const Fabric& fabric, const NodeNames& names);

}  // namespace migrate::steps::ib
