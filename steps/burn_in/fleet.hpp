#pragma once

#include <vector>

#include "steps/burn_in/node.hpp"

namespace migrate::steps::burn_in {

// Compares the nodes with each other, and with those that passed earlier, and draws the plot.
void judge_fleet(const std::vector<Node>& loaded, const Context& context, Done& done);

}  // namespace migrate::steps::burn_in
