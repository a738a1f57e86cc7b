#pragma once

#include <optional>
#include <string>

#include "base/value.hpp"
#include "orchestrator/discovery/drafts/draft.hpp"
#include "orchestrator/discovery/drafts/surroundings.hpp"
#include "orchestrator/discovery/facts.hpp"

namespace migrate::discovery {

// The GPU profile that the colocation's nodes call for.
struct ChosenProfile {
  std::string path;          // as migration.yaml names it
  Value values;              // what it sets
  std::optional<Draft> own;  // where none of the folder's fits
  bool is_known = true;      // false when nothing told the model
};
// The runbook's own where that fits, and where nothing told the model.
ChosenProfile choose_profile(const Cluster& colo, const Surroundings& surroundings);

// The runbook's text with that profile in place of the one it has. Nothing where it has that one, or names none.
std::optional<Draft> draft_runbook(std::string_view runbook, const ChosenProfile& profile);

}  // namespace migrate::discovery
