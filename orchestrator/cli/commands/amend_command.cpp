#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/engine/decisions/amend.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Texts renames_of(const Invocation& invocation) {
  Texts renames;
  for (const auto& rename : invocation.all("--rename")) {
    const auto parts = split(rename, '=');
    if (parts.size() != 2 || !renames.emplace(parts[0], parts[1]).second) {
      throw Failure(Exit::usage, fmt::format("--rename takes OLD=NEW, once for each step, not '{}'", rename),
                    advice::command("migrate amend --help"));
    }
  }
  return renames;
}

void print_changes(const std::vector<Change>& changes) {
  for (const Change& change : changes) {
    print_line(change.what, Style::strong);
    for (const auto line : split_lines(change.before)) print_line(fmt::format("  - {}", line), Style::bad);
    for (const auto line : split_lines(change.after)) print_line(fmt::format("  + {}", line), Style::good);
  }
}

Exit run_amend(const Invocation& invocation) {
  const bool dry_run = invocation.has("--dry-run");
  if (!dry_run && !invocation.has("--reason"))
    throw Failure(Exit::usage, "--reason is required", advice::preview_amendment());
  Workspace workspace = open_workspace(invocation, dry_run ? Access::read : Access::run);
  const Texts renames = renames_of(invocation);
  const Review review = review_edits(workspace.situation(), renames);
  const std::vector<Change> changes = review.changes();
  if (!invocation.json) print_changes(changes);
  if (!dry_run && (!changes.empty() || !renames.empty())) {
    return decide_and_answer(invocation, workspace, "amend", "",
                             [&](const Authority& authority) { amend(authority, renames); });
  }
  const Names reopened = gates_reopened_by(workspace.situation(), review);
  if (!invocation.json && !reopened.empty())
    print_wrapped("amending would reopen what has passed: " + join(reopened, ", "), 0, Style::warning);
  Value::List listed;
  for (const Change& change : changes) {
    listed.emplace_back(Value::Map{{"what", change.what}, {"before", change.before}, {"after", change.after}});
  }
  return answer(
      invocation, Value::Map{{"changes", listed}, {"reopens", Value::list_of(reopened)}},
      {changes.empty()
           ? Obstacle{Exit::ok, "the files are as they are on record; there is nothing to amend", {advice::status()}}
           : Obstacle{Exit::ok, "", {advice::amend()}}});
}

}  // namespace

Command amend_command() {
  return {
      "amend",
      "Accept edits to phases that have begun, or to owners and keys",
      with_decision_arguments({{"--dry-run", "", "Show old and new values, and record nothing"},
                               {"--rename", "OLD=NEW", "Keep the results of a step that has a new id", false, true}},
                              false),
      {"migrate amend --dry-run", "migrate amend --rename mount=mount-data --reason 'second file system'"},
      run_amend};
}

}  // namespace migrate::cli
