#pragma once

#include <string>
#include <vector>

#include "steps/burn_in/record.hpp"
#include "steps/burn_in/tools.hpp"
#include "steps/common/host_report.hpp"

// What can be judged of a node without looking at the others.
namespace migrate::steps::burn_in {

// A node whose GPUs were all seen under load for the whole time.
struct Node {
  const Host* host = nullptr;
  Record record;
  std::vector<Speed> speeds;  // never empty
  Time began;                 // by the controller's clock

  const std::string& name() const { return host->name; }
  double sustained(double Slice::* field) const;  // the median of its GPUs'
};

// Reports the load's own faults and the errors that were counted. Gives the node if the load ran its course.
std::optional<Node> judge_node(const Host& host, const CommandResult& result, const Params& params, Done& done);

std::string quarantine_advice(const std::string& host);

}  // namespace migrate::steps::burn_in
