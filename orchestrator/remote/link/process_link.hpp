#pragma once

#include <memory>

#include "orchestrator/remote/child_process.hpp"
#include "orchestrator/remote/link/link.hpp"

namespace migrate::remote {

// A link through a child process: the system `ssh`, or a local `sh`.
Result<std::unique_ptr<Link>> open_process_link(Loop& loop, const Program& program, Link::Events events);

}  // namespace migrate::remote
