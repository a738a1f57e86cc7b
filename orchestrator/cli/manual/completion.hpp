#pragma once

#include <functional>

#include "runbooks/model/runbook.hpp"

namespace migrate::cli {

struct Known {
  const Runbook* runbook = nullptr;  // null when it does not load
  std::function<Names()> items;      // asked only when one is wanted, since lists that were found are in the log
};

// What could follow `words`, the last of which is the one being typed.
Names completions(const Names& words, const Known& known);

}  // namespace migrate::cli
