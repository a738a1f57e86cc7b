#pragma once

#include <optional>
#include <vector>

#include "orchestrator/app/decide.hpp"
#include "orchestrator/app/workspace.hpp"
#include "orchestrator/cli/command.hpp"

// The arguments that several commands share, and the application layer's requests that they amount to.
namespace migrate::cli {

using Access = app::Workspace::Access;

app::MigrationFolder migration_folder(const Invocation& invocation);
app::Workspace open_workspace(const Invocation& invocation, Access access);

Argument phase_argument();
Argument step_argument();
Argument item_argument(std::string help, bool required = false);
std::string item_in(const Invocation& invocation);  // empty when there is none

Argument fanout_argument();
std::size_t fanout_of(const Invocation& invocation);

// --reason, --file, --as and --key, after `own`.
std::vector<Argument> with_decision_arguments(std::vector<Argument> own, bool needs_reason = true);
app::DecisionRequest decision_request(const Invocation& invocation);

// Those that --hosts selects; nothing when it is not given.
std::optional<Names> named_hosts(const Invocation& invocation, const app::Workspace& workspace);

}  // namespace migrate::cli
