#include "orchestrator/discovery/drafts/drafts.hpp"

#include "orchestrator/discovery/drafts/cables.hpp"
#include "orchestrator/discovery/drafts/inventory.hpp"

namespace migrate::discovery {

std::vector<Draft> draft_files(const Facts& facts, const Surroundings& surroundings) {
  const ChosenProfile profile = choose_profile(facts.colo, surroundings);
  std::vector<Draft> drafts{draft_inventory(facts), draft_site(facts, surroundings, profile)};
  if (facts.subnet && !facts.subnet->fabric.cables().empty()) drafts.push_back(draft_cables(*facts.subnet, facts.colo));
  if (profile.own) drafts.push_back(*profile.own);
  if (auto runbook = draft_runbook(surroundings.runbook, profile)) drafts.push_back(std::move(*runbook));
  return drafts;
}

}  // namespace migrate::discovery
