#pragma once

#include "orchestrator/engine/decisions/authority.hpp"

namespace migrate::engine {

// Rule 6: an owner accepts the edits to the files. It needs the run lock, and throws a Failure when it is refused.
void amend(const Authority& authority, const Identities& identities);

}  // namespace migrate::engine
