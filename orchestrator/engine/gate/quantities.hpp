#pragma once

#include <string>

#include "orchestrator/engine/gate/samples.hpp"

// Wherever two values meet, they are quantities in units that convert, or they cannot be compared.
namespace migrate::engine {

// The sample's value as a number with its unit. A word after the number is a unit if it is a known one or a rate, or
// if `named`, the unit that the runbook wrote, is that word. Otherwise "8 failed" would be 8.
Result<Quantity> quantity_of(const Sample& sample, const std::string& named = {});

// `other` in the unit of `measured`, which is the sample's quantity. A plain number is taken to be in that unit only
// when the step's kind or format declares it, since a command may print 900 ms on one day and 30 s on the next.
// `what` names `other` in an error.
Result<double> in_unit_of(const Sample& sample, const Quantity& measured, const Quantity& other, const char* what);

}  // namespace migrate::engine
