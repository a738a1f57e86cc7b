#include <fmt/core.h>

#include <set>

#include "base/text.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/engine/readiness/blockers.hpp"

namespace migrate::cli {
namespace {

using namespace app;
using namespace engine;

Exit validate(const Invocation& invocation) {
  const Plan plan(load_files(invocation.folder));
  std::size_t steps = 0;
  std::set<std::string> hosts;
  Names warnings;
  for (const PhasePlan& phase : plan.phases()) {
    steps += phase.steps.size();
    for (const StepPlan& step : phase.steps) hosts.insert(step.selection->hosts.begin(), step.selection->hosts.end());
    for (const Obstacle& gap : gaps_in(plan, phase)) warnings.push_back(gap.message);
  }
  if (!invocation.json) {
    print_line(fmt::format("{} is valid: {}, {}, {}", plan.runbook().name, count_of(plan.phases().size(), "phase"),
                           count_of(steps, "step"), count_of(hosts.size(), "host")),
               Style::good);
    for (const auto& warning : warnings) print_wrapped("will block: " + warning, 0, Style::warning);
  }
  for (const Diagnostic& unknown : plan.runbook().warnings) {
    warnings.push_back(in_one_line(unknown));
    if (!invocation.json) print_wrapped("warning: " + warnings.back(), 0, Style::warning);
  }
  return answer(invocation,
                Value::Map{{"valid", true},
                           {"name", plan.runbook().name},
                           {"phases", plan.phases().size()},
                           {"steps", steps},
                           {"hosts", hosts.size()},
                           {"warnings", Value::list_of(warnings)}},
                {{Exit::ok, "", {advice::plan()}}});
}

}  // namespace

Command validate_command() {
  return {"validate", "Check the runbook and the inventory", {}, {"migrate validate"}, validate};
}

}  // namespace migrate::cli
