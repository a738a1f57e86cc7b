#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "orchestrator/cli/answer.hpp"
#include "orchestrator/cli/driver.hpp"
#include "orchestrator/cli/load.hpp"
#include "orchestrator/cli/output_log.hpp"
#include "orchestrator/cli/system.hpp"
#include "orchestrator/cli/views.hpp"
#include "orchestrator/report/drift.hpp"

// Runs that are recorded, but count toward no gate.
namespace migrate::cli {
namespace {

using namespace engine;

Driven drive_aside(Session& session, const PhasePlan& phase, RunMode mode) {
  set_aside(session.ledger().scratch_state(), phase);
  return drive(session, {.mode = mode, .phase = phase.id(), .settings = {.lane = Lane::aside}});
}

Value show_drift(std::vector<report::Drift> drifts, bool as_text) {
  constexpr std::size_t kShown = 20;
  std::erase_if(drifts, [](const report::Drift& drift) { return !drift.moved(); });
  std::ranges::stable_sort(drifts, std::greater{},
                           [](const report::Drift& drift) { return std::abs(drift.ratio().value_or(HUGE_VAL)); });
  Table table{{"criterion", "subject", "accepted", "now", "drift"}};
  Value::List listed;
  for (const report::Drift& drift : drifts) {
    const auto ratio = drift.ratio();
    const std::string before = describe_value(*drift.accepted);
    const std::string after = describe_value(drift.now);
    listed.emplace_back(Value::Map{{"criterion", drift.criterion},
                                   {"subject", drift.now.subject},
                                   {"accepted", before},
                                   {"now", after},
                                   {"ratio", ratio ? Value(*ratio) : Value()}});
    if (table.rows.size() == kShown) continue;
    table.rows.push_back({drift.criterion, drift.now.subject, before, after.empty() ? "missing" : after,
                          ratio ? fmt::format("{:+.1f}%", *ratio * 100) : "changed"});
  }
  if (as_text && !drifts.empty()) {
    print_line(fmt::format("drift from the accepted values{}:",
                           drifts.size() > kShown ? fmt::format(", the largest {} of {}", kShown, drifts.size()) : ""));
    print_table(table, 2);
  }
  return listed;
}

const PhasePlan& last_passed_or_first(const Situation& situation) {
  const PhasePlan* chosen = &situation.plan.phases().front();
  for (const PhasePlan& phase : situation.plan.phases()) {
    if (situation.state.phase(phase.id()).passed && std::ranges::any_of(phase.steps, &StepPlan::reads)) chosen = &phase;
  }
  return *chosen;
}

Exit check(const Invocation& invocation) {
  Session session(invocation, Session::Access::aside);
  const PhasePlan& phase =
      invocation.has("phase") ? session.phase(invocation.text("phase")) : last_passed_or_first(session.situation());
  const report::Accepted accepted = report::accepted_values(session.situation(), phase);
  const Driven driven = drive_aside(session, phase, RunMode::check);
  const GateDecision gate = driven.gate.value_or(GateDecision{});
  const auto drifts = report::drift(session.situation(), phase, gate, accepted);
  if (invocation.has("--textfile")) {
    write_file(invocation.text("--textfile"),
               report::prometheus_text(session.situation(), phase, gate, drifts, gravest(driven.outcome)));
  }
  if (!invocation.json) print_criteria(gate.criteria, false);
  const Value drift = show_drift(drifts, !invocation.json);
  if (!invocation.json && driven.outcome.empty())
    print_line(fmt::format("{} checks out; a check counts toward no gate", phase.id()), Style::good);
  return answer(invocation,
                Value::Map{{"phase", phase.id()}, {"criteria", criteria_json(gate.criteria)}, {"drift", drift}},
                driven.outcome);
}

// As with ssh, one word is shell text. Several are a command and its arguments, each kept as it is.
std::string command_text(const Names& words) {
  Names quoted;
  for (const auto& word : words) quoted.push_back(words.size() == 1 ? word : shell_quote(word));
  return join(quoted, " ");
}

Exit exec(const Invocation& invocation) {
  Migration migration = load(invocation);
  select_hosts(migration.inventory, invocation.text("selector"));
  const std::string text = command_text(invocation.all("command"));
  Step step{.id = "exec-" + state::random_hex(4),
            .action = RunAction{text},
            .hosts = invocation.text("selector"),
            .sudo = invocation.has("--sudo")};
  if (invocation.has("--timeout")) {
    const auto timeout = parse_duration(invocation.text("--timeout"));
    if (!timeout) throw Failure(Exit::usage, "--timeout: " + timeout.error().message, "migrate exec --help");
    step.timeout = *timeout;
  }
  migration.runbook.phases = {{.id = "exec", .steps = {step}}};
  migration.runbook.notify.clear();
  Session session(invocation, Session::Access::aside, std::move(migration));
  for (const auto& [name, secret] : session.secrets()) {
    if (!contains(text, secret)) continue;
    throw Failure(
        Exit::blocked,
        fmt::format("the command holds the secret {}, which would be stored with it; use a step and `env`", name),
        "migrate exec --help");
  }
  session.ledger().begin().record(
      {"exec", step.id, Noted{"exec", fmt::format("on {}: {}", step.hosts, printable(text))}});
  Driven driven = drive_aside(session, session.plan().phases().front(), RunMode::exec);
  const OutputLog output(session.ledger(), {.step = step.id, .lane = Lane::aside});
  if (!invocation.json) invocation.has("--diff") ? output.print_differences() : output.print();
  for (Obstacle& obstacle : driven.outcome) {
    obstacle.message = obstacle.message.substr(0, obstacle.message.find('\n'));  // the rest is in the output above
    obstacle.next = "migrate audit --step " + step.id;
  }
  return answer(invocation, Value::Map{{"outputs", invocation.json ? output.json() : Value()}}, driven.outcome);
}

}  // namespace

std::vector<Command> aside_commands() {
  return {
      {"check",
       "Run a phase's read steps and judge them now; it counts toward no gate",
       {{"phase", "PHASE", "The phase's id or name (default: the last that passed and has read steps)"},
        {"--textfile", "FILE", "Also write Prometheus metrics there"},
        fanout_argument()},
       {"migrate check phase2", "migrate check phase5 --textfile /var/lib/prometheus/node-exporter/migrate.prom"},
       check},
      {"exec",
       "Run a command on hosts, outside the runbook but in the audit log",
       {{"selector", "HOSTS", "A selector or node set", true},
        {"command", "COMMAND", "After --: a command and its arguments, or one piece of shell text", true, true},
        {"--sudo", "", "Run it with sudo -n"},
        {"--timeout", "DURATION", "End it after this long (default: 1h)"},
        {"--diff", "", "Show how the odd hosts differ from the majority"},
        fanout_argument()},
       {"migrate exec gpu -- uname -r", "migrate exec 'gpu[001-016]' --sudo -- 'dmesg | grep Xid'"},
       exec},
  };
}

}  // namespace migrate::cli
