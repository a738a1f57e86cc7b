#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/json_views.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/decisions.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/cli/terminal/phase_view.hpp"
#include "orchestrator/engine/decisions/amend.hpp"
#include "orchestrator/engine/readiness/side_by_side.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Identities identities_in(const Invocation& invocation, const Workspace& workspace) {
  Texts renames;
  for (const auto& rename : invocation.all("--rename")) {
    const auto parts = split(rename, '=');
    if (parts.size() != 2 || !renames.emplace(parts[0], parts[1]).second) {
      throw Failure(Exit::usage, fmt::format("--rename takes OLD=NEW, once for each name, not '{}'", rename),
                    advice::command("migrate amend --help"));
    }
  }
  const auto same = invocation.optional_text("--same-machines");
  return {renames, same ? select_hosts(workspace.plan().inventory(), *same) : Names{}};
}

void print_changes(const std::vector<Change>& changes) {
  for (const Change& change : changes) {
    print_line(change.what, Style::strong);
    for (const auto line : split_lines(change.before)) print_line(fmt::format("  - {}", line), Style::bad);
    for (const auto line : split_lines(change.after)) print_line(fmt::format("  + {}", line), Style::good);
  }
}

void print_doubts(const Texts& doubted) {
  Names hosts;
  for (const auto& [host, other] : doubted) hosts.push_back(host);
  if (hosts.empty()) return;
  print_wrapped(
      fmt::format("{} may or may not be the machine that was changed, so those changes count as unknown there. "
                  "If it is, say so now or later:",
                  fold_nodes(hosts)),
      0, Style::warning);
  print_line("  " + command_line(advice::amend_same_machines(hosts)));
}

Exit run_amend(const Invocation& invocation) {
  const bool dry_run = invocation.has("--dry-run");
  if (!dry_run && !invocation.has("--reason"))
    throw Failure(Exit::usage, "--reason is required", advice::preview_amendment());
  Workspace workspace = open_workspace(invocation, dry_run ? Access::read : Access::run);
  const Identities identities = identities_in(invocation, workspace);
  Review review = review_edits(workspace.situation(), identities);
  const Names busy = workspace.locks().busy_phases();
  for (const PhaseEdits& edits : review.phases) {
    if (!has(busy, edits.phase->id())) continue;
    const Obstacle later =
        work_under_way(edits.phase->id() + " is running, so its edits can be amended only once that run has ended");
    if (!dry_run &&
        std::ranges::all_of(review.phases, [&](const PhaseEdits& one) { return has(busy, one.phase->id()); }))
      throw Failure(std::vector{later});
    print_warning(later.message);
  }
  if (!dry_run) review.leave_out(busy);
  // Not even `exec` may be using a host's name when that moves.
  if (!dry_run && (!review.moves.names.hosts.empty() || !review.moves.names.set_aside.empty())) {
    workspace.locks().take_migration(Locks::Mode::exclusive);
  }
  const std::vector<Change> changes = review.changes();
  const std::vector<KeptChange> kept = kept_changes(review.after_moves(workspace.situation()));
  if (!invocation.json) {
    print_changes(changes);
    print_kept_changes(kept);
    print_doubts(review.moves.names.doubted);
  }
  if (!dry_run && !changes.empty()) {
    return decide_and_answer(invocation, workspace, "amend", "",
                             [&](const Authority& authority) { amend(authority, identities); });
  }
  const Names reopened = gates_reopened_by(workspace.situation(), review);
  if (!invocation.json && !reopened.empty())
    print_wrapped("amending would reopen what has passed: " + join(reopened, ", "), 0, Style::warning);
  Value::List listed;
  for (const Change& change : changes) {
    listed.emplace_back(Value::Map{{"what", change.what}, {"before", change.before}, {"after", change.after}});
  }
  return answer(
      invocation, Value::Map{{"changes", listed}, {"reopens", Value::list_of(reopened)}, {"kept", kept_json(kept)}},
      {changes.empty()
           ? Obstacle{Exit::ok, "the files are as they are on record; there is nothing to amend", {advice::status()}}
           : Obstacle{Exit::ok, "", {advice::amend()}}});
}

}  // namespace

Command amend_command() {
  return {"amend",
          "Accept edits to phases that have begun, or to owners and keys",
          with_decision_arguments(
              {{"--dry-run", "", "Show old and new values, and record nothing"},
               {"--rename", "OLD=NEW", "Keep the results of a step, phase, wave, item or host that has a new name",
                false, true},
               {"--same-machines", "HOSTS", "These hosts have new addresses or names, and are the machines on record"}},
              false),
          {"migrate amend --dry-run", "migrate amend --rename mount=mount-data --reason 'second file system'",
           "migrate amend --same-machines gpu --reason 'new subnet'"},
          run_amend};
}

}  // namespace migrate::cli
