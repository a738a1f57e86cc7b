#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "orchestrator/app/step_output.hpp"
#include "orchestrator/app/workspace.hpp"

namespace migrate::app {

struct OutputListener {
  std::function<void(const std::string& host, std::string_view line, bool is_stderr)> on_line;
  std::function<void()> on_pause;  // all that has come so far has been handed over
};

// Hands over a step's output as it comes, until no more can. It reads the hosts' spools, so it works beside a run in
// another process or without one. Commands that ended before it saw them come from the log.
Exit follow_output(Workspace& workspace, const OutputFilter& filter, const OutputListener& listener);

}  // namespace migrate::app
