#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "orchestrator/app/json_views.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/phase_view.hpp"
#include "orchestrator/cli/terminal/progress_view.hpp"
#include "orchestrator/report/drift.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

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
    if (situation.state.phase(phase.id()).passed() && std::ranges::any_of(phase.steps, &StepPlan::reads))
      chosen = &phase;
  }
  return *chosen;
}

Exit check(const Invocation& invocation) {
  Workspace workspace = open_workspace(invocation, Access::ad_hoc);
  const PhasePlan& phase =
      invocation.has("phase") ? workspace.phase(invocation.text("phase")) : last_passed_or_first(workspace.situation());
  const report::Accepted accepted = report::accepted_values(workspace.situation(), phase);
  const RunResult result = drive_with_progress(invocation, workspace, {RunMode::check, phase.id()});
  const GateDecision gate = result.gate.value_or(GateDecision{});
  const auto drifts = report::drift(workspace.situation(), phase, gate, accepted);
  if (invocation.has("--textfile")) {
    write_file(invocation.text("--textfile"),
               report::prometheus_text(workspace.situation(), phase, gate, drifts, gravest(result.outcome)));
  }
  if (!invocation.json) print_criteria(gate.criteria, false);
  const Value drift = show_drift(drifts, !invocation.json);
  if (!invocation.json && result.outcome.empty())
    print_line(fmt::format("{} checks out; a check counts toward no gate", phase.id()), Style::good);
  return answer(invocation,
                Value::Map{{"phase", phase.id()}, {"criteria", criteria_json(gate.criteria)}, {"drift", drift}},
                result.outcome);
}

}  // namespace

Command check_command() {
  return {"check",
          "Run a phase's read steps and judge them now; it counts toward no gate",
          {{"phase", "PHASE", "The phase's id or name (default: the last that passed and has read steps)"},
           {"--textfile", "FILE", "Also write Prometheus metrics there"},
           fanout_argument()},
          {"migrate check phase2", "migrate check phase5 --textfile /var/lib/prometheus/node-exporter/migrate.prom"},
          check};
}

}  // namespace migrate::cli
