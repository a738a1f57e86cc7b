#include "orchestrator/cli/requests.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/terminal/console.hpp"

namespace migrate::cli {
namespace {

constexpr int kDefaultFanout = 64;

}  // namespace

app::MigrationFolder migration_folder(const Invocation& invocation) {
  return {invocation.folder, invocation.rehearsal};
}

app::Workspace open_workspace(const Invocation& invocation, Access access) {
  return {migration_folder(invocation), access, print_warning};
}

Argument phase_argument() { return {"phase", "PHASE", "The phase's id or name", true}; }

Argument step_argument() { return {"step", "STEP", "The step's id", true}; }

Argument item_argument(std::string help, bool required) { return {"--item", "ITEM", std::move(help), required}; }

std::string item_in(const Invocation& invocation) {
  // As from a shell variable that is not set. It must not come to mean every item.
  if (invocation.has("--item") && invocation.text("--item").empty())
    throw Failure(Exit::usage, "--item is empty", advice::status());
  return invocation.text("--item");
}

Argument fanout_argument() { return {"--fanout", "N", fmt::format("Hosts at a time (default: {})", kDefaultFanout)}; }

std::size_t fanout_of(const Invocation& invocation) {
  return static_cast<std::size_t>(invocation.count("--fanout", kDefaultFanout));
}

std::vector<Argument> with_decision_arguments(std::vector<Argument> own, bool needs_reason) {
  own.push_back({"--reason", "TEXT", "Why; it goes in the audit log", needs_reason});
  own.push_back({"--file", "FILE", "Attach a record, such as a vendor's report", false, true});
  own.push_back({"--as", "NAME", "The person who decides (default: the one with your login)"});
  own.push_back({"--key", "FILE", "Their private key (default: the SSH agent)"});
  return own;
}

app::DecisionRequest decision_request(const Invocation& invocation) {
  return {.person = invocation.text("--as"),
          .key = {invocation.text("--key"), isatty(STDIN_FILENO) != 0},
          .reason = invocation.optional_text("--reason"),
          .attachments = invocation.all("--file")};
}

std::optional<Names> named_hosts(const Invocation& invocation, const app::Workspace& workspace) {
  if (!invocation.has("--hosts")) return std::nullopt;
  return app::select_hosts(workspace.plan().inventory(), invocation.text("--hosts"));
}

}  // namespace migrate::cli
