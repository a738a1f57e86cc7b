#include <fmt/core.h>

#include <set>

#include "base/text.hpp"
#include "orchestrator/app/host_choice.hpp"
#include "orchestrator/app/inventory_review.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/app/signatures.hpp"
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
  const std::set<std::string> hosts = hosts_of_steps(plan);
  Names warnings;
  for (const PhasePlan& phase : plan.phases()) {
    steps += phase.steps.size();
    for (const Obstacle& gap : gaps_in(plan, phase)) warnings.push_back(gap.message);
  }
  const InventoryReview inventory = review_inventory(plan);
  const bool is_valid = inventory.faults.empty();
  if (!invocation.json && is_valid) {
    print_line(fmt::format("{} is valid: {}, {}, {}", plan.runbook().name, count_of(plan.phases().size(), "phase"),
                           count_of(steps, "step"), count_of(hosts.size(), "host")),
               Style::good);
  }
  if (!invocation.json) {
    for (const auto& warning : warnings) print_wrapped("will block: " + warning, 0, Style::warning);
  }
  Names remarks;
  for (const Diagnostic& unknown : plan.runbook().warnings) remarks.push_back(in_one_line(unknown));
  append(remarks, inventory.warnings);
  append(remarks, passkey_warnings(plan.roster()));
  if (!invocation.json) {
    for (const auto& remark : remarks) print_wrapped("warning: " + remark, 0, Style::warning);
  }
  append(warnings, remarks);
  return answer(invocation,
                Value::Map{{"valid", is_valid},
                           {"name", plan.runbook().name},
                           {"phases", plan.phases().size()},
                           {"steps", steps},
                           {"hosts", hosts.size()},
                           {"warnings", Value::list_of(warnings)}},
                is_valid ? std::vector<Obstacle>{{Exit::ok, "", {advice::plan()}}} : inventory.faults);
}

}  // namespace

Command validate_command() {
  return {"validate", "Check the runbook and the inventory", {}, {"migrate validate"}, validate};
}

}  // namespace migrate::cli
