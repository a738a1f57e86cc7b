#pragma once

#include <functional>
#include <string>
#include <vector>

#include "steps/ib/cable_plan.hpp"

namespace migrate::steps::ib {

struct CablingFault {
  // `presumed` is no fault: an adapter that cannot be identified yet was taken for the one that the plan has there.
  enum class Type { unnamed, missing, misplaced, degraded, extra, misaligned, presumed };
  Type type = Type::missing;
  std::size_t cables = 1;  // how many it concerns
  std::string message;
  std::string remedy;
};
using CablingFaults = std::vector<CablingFault>;

// Every way in which the fabric differs from the plan. A cable that is not `required` may be absent, but not wrong.
CablingFaults compare_with_plan(const Fabric& fabric, const NodeNames& names, const CablePlan& plan,
                                const std::function<bool(const Cable&)>& required);

// In a rail-optimised fabric each leaf switch carries only one of `rails`, which are names of devices.
CablingFaults misaligned_rails(const Fabric& fabric, const NodeNames& names, const std::vector<std::string>& rails);

// "leaf01 port 3"; an adapter's port 1 goes without saying.
std::string describe(const Fabric& fabric, const NodeNames& names, End end);

}  // namespace migrate::steps::ib
