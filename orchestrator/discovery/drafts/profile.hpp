#pragma once

#include <optional>
#include <string>

#include "base/value.hpp"
#include "orchestrator/discovery/drafts/draft.hpp"
#include "orchestrator/discovery/facts.hpp"

namespace migrate::discovery {

// The GPU profile that the colocation's nodes call for.
struct ChosenProfile {
  std::string path;          // as migration.yaml names it
  Value values;              // what it sets
  std::optional<Draft> own;  // where no shipped one fits
  bool is_known = true;      // false when no GPU was seen, and it is only the default
};
ChosenProfile choose_profile(const Cluster& colo);

// The runbook's text with that profile in place of the one it has. Nothing where it has that one, or names none.
std::optional<Draft> draft_runbook(std::string_view runbook, const ChosenProfile& profile);

}  // namespace migrate::discovery
