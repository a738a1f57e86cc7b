#pragma once

#include "orchestrator/discovery/drafts/profile.hpp"

namespace migrate::discovery {

Draft draft_site(const Facts& facts, const Surroundings& surroundings, const ChosenProfile& profile);

}  // namespace migrate::discovery
