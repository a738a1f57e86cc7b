#pragma once

#include <map>
#include <string>

#include "orchestrator/app/doctor/diagnosis.hpp"
#include "orchestrator/app/workspace.hpp"
#include "orchestrator/remote/link/enrolment.hpp"

// The part of `doctor` that contacts hosts.
namespace migrate::app {

// Runs real commands through the runner, as the steps will, so that a host that passes here can run them.
Diagnoses examine(const Workspace& workspace, const Names& hosts);

using KeyOffers = std::map<std::string, remote::Offer>;  // by host

// Fetches the keys of the hosts whose key is unknown or, with `may_replace`, has changed. Says in `diagnoses` why any
// other new key is left out.
KeyOffers fetch_new_keys(const Workspace& workspace, Diagnoses& diagnoses, bool may_replace);

// Trusts the keys, and gives the hosts for which that worked. Says in `diagnoses` why it did not for the others.
Names enrol_keys(const KeyOffers& offers, Diagnoses& diagnoses);

}  // namespace migrate::app
