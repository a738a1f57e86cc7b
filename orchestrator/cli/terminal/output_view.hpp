#pragma once

#include <vector>

#include "orchestrator/app/step_output.hpp"

namespace migrate::cli {

enum class OutputStyle {
  whole,
  differences,  // the commonest output whole, and how each other differs from it
};

void print_output(const app::EventLog& log, const std::vector<app::OutputBlock>& blocks, OutputStyle style);

}  // namespace migrate::cli
