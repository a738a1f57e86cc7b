#include <fmt/core.h>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/cli/answer.hpp"
#include "orchestrator/cli/load.hpp"
#include "orchestrator/cli/session.hpp"
#include "orchestrator/cli/views.hpp"
#include "orchestrator/engine/decisions/decisions.hpp"
#include "orchestrator/engine/log/advice.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/report/narrate.hpp"
#include "orchestrator/report/overview.hpp"

namespace migrate::cli {
namespace {

using namespace engine;
using Access = Session::Access;

bool is_up_next(const State& state, const PhasePlan& phase) {
  return !state.phase(phase.id()).passed && report::is_reached(state, phase);
}

// Records the decision, says what was recorded, and what to run next.
Exit decide(Session& session, const std::string& action, const std::string& phase,
            const std::function<void(const Desk&)>& decision) {
  Value::List events;
  for (const Entry& entry : session.decide(action, phase, decision)) {
    events.push_back(*parse_json(encode(entry)));
    const bool worth_saying =
        decision_in(entry.record) != nullptr || std::holds_alternative<GateReopened>(entry.record);
    const bool shown_already = std::holds_alternative<Amended>(entry.record);
    if (!session.invocation().json && worth_saying) {
      const std::string text = report::narrate(entry);
      print_wrapped(shown_already ? text.substr(0, text.find('\n')) : text, 0);
    }
  }
  const PhasePlan* named = session.plan().find_phase(phase);
  const std::string next =
      named != nullptr && is_up_next(session.state(), *named) ? run_again(phase) : what_follows(session).next;
  return answer(session.invocation(), Value::Map{{"events", events}},
                {{Exit::ok, "", action == "reject" ? "migrate status" : next}});
}

std::optional<Names> named_hosts(const Session& session) {
  if (!session.invocation().has("--hosts")) return std::nullopt;
  return select_hosts(session.plan().inventory(), session.invocation().text("--hosts"));
}

Exit attest_command(const Invocation& invocation) {
  Session session(invocation, Access::decide);
  const PhasePlan& phase = session.phase(invocation.text("phase"));
  return decide(session, "attest", phase.id(), [&](const Desk& desk) { attest(desk, phase, invocation.text("id")); });
}

Exit approve_command(const Invocation& invocation) {
  Session session(invocation, Access::decide);
  const PhasePlan& phase = session.phase(invocation.text("phase"));
  const StepPlan* step = invocation.has("--step") ? &session.step(invocation.text("--step")) : nullptr;
  if (invocation.has("--digest") && invocation.text("--digest").empty()) {
    throw Failure(Exit::usage, "--digest is empty", "migrate gate " + phase.id());
  }
  return decide(session, "approve", phase.id(),
                [&](const Desk& desk) { approve(desk, phase, step, invocation.text("--digest")); });
}

Exit reject_command(const Invocation& invocation) {
  Session session(invocation, Access::decide);
  const PhasePlan& phase = session.phase(invocation.text("phase"));
  return decide(session, "reject", phase.id(), [&](const Desk& desk) { reject(desk, phase); });
}

Exit waive_command(const Invocation& invocation) {
  Session session(invocation, Access::decide);
  const PhasePlan& phase = session.phase(invocation.text("phase"));
  const auto hosts = named_hosts(session);
  return decide(session, "waive", phase.id(),
                [&](const Desk& desk) { waive(desk, phase, invocation.text("id"), hosts); });
}

// A host that has left the inventory is still in the log, and may hold up a rollback.
Names hosts_to_resolve(const Session& session) {
  const std::string selector = session.invocation().text("--hosts");
  const auto named = expand_nodes(selector);
  const auto in_log = [&](const std::string& host) { return session.state().host_index.contains(host); };
  const bool only_in_log =
      !session.plan().inventory().select(selector) && named && !named->empty() && std::ranges::all_of(*named, in_log);
  return only_in_log ? *named : *named_hosts(session);
}

Exit resolve_command(const Invocation& invocation) {
  Session session(invocation, Access::run);
  const StepPlan& step = session.step(invocation.text("step"));
  const Names hosts = hosts_to_resolve(session);
  const std::string given = invocation.text("--outcome");
  const Resolution outcome = given == "ok"       ? Resolution::ok
                             : given == "failed" ? Resolution::failed
                                                 : Resolution::retry;
  return decide(session, "resolve", step.phase.id(), [&](const Desk& desk) { resolve(desk, step, hosts, outcome); });
}

Exit redo_command(const Invocation& invocation) {
  Session session(invocation, Access::run);
  const StepPlan& step = session.step(invocation.text("step"));
  const auto hosts = named_hosts(session);
  return decide(session, "redo", step.phase.id(), [&](const Desk& desk) { redo(desk, step, hosts); });
}

// --phase chooses among the phases that are open side by side. It does not hand the decision to any other's owner.
const PhasePlan& deciding_phase(const Session& session) {
  const PhasePlan& current = current_phase(session.situation());
  const PhasePlan& named =
      session.invocation().has("--phase") ? session.phase(session.invocation().text("--phase")) : current;
  if (&named == &current || is_up_next(session.state(), named)) return named;
  throw Failure(
      Exit::blocked,
      fmt::format("{} is not being worked on, so this is for the owner of {} to decide", named.id(), current.id()),
      "migrate status");
}

Exit exclude_command(const Invocation& invocation) {
  Session session(invocation, Access::run);
  const Names hosts = select_hosts(session.plan().inventory(), invocation.text("hosts"));
  const PhasePlan& phase = deciding_phase(session);
  return decide(session, "exclude", phase.id(), [&](const Desk& desk) { exclude(desk, phase, hosts); });
}

// Bringing hosts back only adds work, so the owner of any phase may; by default, that of the phase last run.
Exit include_command(const Invocation& invocation) {
  Session session(invocation, Access::run);
  const Names hosts = select_hosts(session.plan().inventory(), invocation.text("hosts"));
  const PhasePlan* last = session.plan().find_phase(session.state().last_phase);
  const PhasePlan& phase = invocation.has("--phase") ? session.phase(invocation.text("--phase"))
                           : last != nullptr         ? *last
                                                     : current_phase(session.situation());
  return decide(session, "include", phase.id(), [&](const Desk& desk) { include(desk, phase, hosts); });
}

Texts renames_of(const Invocation& invocation) {
  Texts renames;
  for (const auto& rename : invocation.all("--rename")) {
    const auto parts = split(rename, '=');
    if (parts.size() != 2 || !renames.emplace(parts[0], parts[1]).second) {
      throw Failure(Exit::usage, fmt::format("--rename takes OLD=NEW, once for each step, not '{}'", rename),
                    "migrate amend --help");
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

Exit amend_command(const Invocation& invocation) {
  const bool dry_run = invocation.has("--dry-run");
  if (!dry_run && !invocation.has("--reason"))
    throw Failure(Exit::usage, "--reason is required", "migrate amend --dry-run");
  Session session(invocation, dry_run ? Access::read : Access::run);
  const Texts renames = renames_of(invocation);
  const Review review = review_edits(session.situation(), renames);
  const std::vector<Change> changes = review.changes();
  if (!invocation.json) print_changes(changes);
  if (!dry_run && (!changes.empty() || !renames.empty())) {
    return decide(session, "amend", "", [&](const Desk& desk) { amend(desk, renames); });
  }
  const Names reopened = gates_reopened_by(session.situation(), review);
  if (!invocation.json && !reopened.empty())
    print_wrapped("amending would reopen what has passed: " + join(reopened, ", "), 0, Style::warning);
  Value::List listed;
  for (const Change& change : changes) {
    listed.emplace_back(Value::Map{{"what", change.what}, {"before", change.before}, {"after", change.after}});
  }
  return answer(invocation, Value::Map{{"changes", listed}, {"reopens", Value::list_of(reopened)}},
                {changes.empty() ? Obstacle{Exit::ok, "the files are as they are on record; there is nothing to amend",
                                            "migrate status"}
                                 : Obstacle{Exit::ok, "", "migrate amend --reason WHY"}});
}

}  // namespace

std::vector<Command> decision_commands() {
  const Argument phase{"phase", "PHASE", "The phase's id or name", true};
  const Argument step{"step", "STEP", "The step's id", true};
  const std::vector<Argument> membership =
      with_decision_arguments({{"hosts", "HOSTS", "A selector or node set", true},
                               {"--phase", "PHASE", "Whose owner decides (default: the current phase)"}});
  return {
      {"attest",
       "Give an owner's word for a criterion, or finish a manual step",
       with_decision_arguments({phase, {"id", "ID", "The criterion or manual step", true}}),
       {"migrate attest phase1 circuits --reason 'both carriers tested' --file test-record.pdf"},
       attest_command},
      {"approve",
       "Approve a gate as it stands, or an irreversible step",
       with_decision_arguments({phase,
                                {"--step", "STEP", "Approve this irreversible step, not the gate"},
                                {"--digest", "HASH", "Refuse unless this is still the digest that `gate` printed"}}),
       {"migrate approve phase2 --reason 'fabric report read'",
        "migrate approve phase6 --step release --as ana --key ~/.ssh/id_ed25519 --reason 'soak is over'"},
       approve_command},
      {"reject",
       "Hold a gate until you approve it",
       with_decision_arguments({phase}),
       {"migrate reject phase4 --reason 'rack 7 still throttles'"},
       reject_command},
      {"waive",
       "Accept the failures that a criterion shows now",
       with_decision_arguments(
           {phase, {"id", "ID", "The criterion", true}, {"--hosts", "HOSTS", "Only on these hosts"}}),
       {"migrate waive phase2 one-kernel --hosts gpu007 --reason 'reimaged next week'"},
       waive_command},
      {"resolve",
       "Say what became of a step that failed, or whose outcome is unknown",
       with_decision_arguments(
           {step,
            {"--hosts", "HOSTS", "Where", true},
            {"--outcome", "OUTCOME", "What you found; `retry` runs it again", true, false, {"ok", "failed", "retry"}}}),
       {"migrate resolve mount --hosts gpu003 --outcome ok --reason 'mounted; checked at the console'"},
       resolve_command},
      {"redo",
       "Have a finished step run again, and reopen the gates that rest on it",
       with_decision_arguments({step, {"--hosts", "HOSTS", "Only on these hosts"}}),
       {"migrate redo driver --hosts gpu012 --reason 'reimaged'"},
       redo_command},
      {"exclude",
       "Take hosts out of every selector from now on",
       membership,
       {"migrate exclude 'gpu[007,019]' --reason 'dead power supplies'"},
       exclude_command},
      {"include",
       "Bring excluded hosts back, to catch up on the steps that they missed",
       membership,
       {"migrate include gpu007 --reason 'power supply replaced'"},
       include_command},
      {"amend",
       "Accept edits to phases that have begun, or to owners and keys",
       with_decision_arguments({{"--dry-run", "", "Show old and new values, and record nothing"},
                                {"--rename", "OLD=NEW", "Keep the results of a step that has a new id", false, true}},
                               false),
       {"migrate amend --dry-run", "migrate amend --rename mount=mount-data --reason 'second file system'"},
       amend_command},
  };
}

}  // namespace migrate::cli
