#include "orchestrator/app/quarantine/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/engine/gate/samples.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/scheduler/scheduler.hpp"

namespace migrate::app {
namespace {

using namespace engine;

const char* word_for(NodeAction action) {
  return action == NodeAction::drain ? "drain" : action == NodeAction::resume ? "resume" : "hand_over";
}

// Outside its step, a value cannot look up an item or an earlier result.
bool stands_alone(const Template& source) {
  return std::ranges::none_of(references_in(source), [](const Reference& reference) {
    return reference.root == Reference::Root::steps || reference.root == Reference::Root::item;
  });
}

// Null when that kind has the role under none.
const steps::Scheduler* scheduler_with(const std::string& role, const std::string& kind) {
  const auto& all = steps::all_schedulers();
  const auto found = std::ranges::find(all, kind, [&](const steps::Scheduler* one) { return one->kinds.at(role); });
  return found == all.end() ? nullptr : *found;
}

const steps::Scheduler& scheduler_opened_by(const StepPlan* opening) {
  return *(opening == nullptr ? steps::find_scheduler("", false) : scheduler_with("ready", opening->kind->name));
}

// The scheduler is reached as the runbook reaches it.
Errand errand_like(const Situation& situation, const StepPlan& opening, const std::string& kind) {
  const StepView view(situation, opening);
  Errand errand{.hosts = {(view.hosts().empty() ? opening.selection->hosts : view.hosts()).at(0)},
                .sudo = opening.step.sudo};
  for (const auto& variable : opening.step.env)
    if (stands_alone(variable.second)) errand.env.push_back(variable);
  for (const auto& [name, source] : std::get<UsesAction>(opening.step.action).with) {
    if (name != "nodes" && has(names_of(steps::find_kind(kind)->params), name) && references_in(source).empty())
      errand.with.emplace_back(name, *expand(source, nullptr));
  }
  return errand;
}

void check_choice(const SchedulerChoice& choice, const StepPlan* opening, const std::string& hosts) {
  const auto refuse = [](const std::string& message) {
    throw Failure(Exit::usage, message, advice::command("migrate quarantine --help"));
  };
  if (choice.none && choice.host) refuse("give --slurm or --no-slurm, not both");
  if (choice.none && opening != nullptr) {
    refuse(fmt::format(
        "step {} opens {} to jobs, so --no-slurm would leave it in service. While its scheduler is not up yet, "
        "exclude the host, and quarantine it later",
        opening->id(), hosts));
  }
  if (opening == nullptr && !choice.none && !choice.host) {
    refuse(fmt::format(
        "no slurm.ready step says where the Slurm of {} runs; give --slurm HOST, or --no-slurm if it has none", hosts));
  }
}

}  // namespace

const StepPlan* opening_step(const Plan& plan, const std::string& host) {
  for (const PhasePlan& phase : plan.phases()) {
    for (const StepPlan& step : phase.steps) {
      if (step.kind != nullptr && scheduler_with("ready", step.kind->name) != nullptr &&
          has(plan.parameter_hosts(step), host))
        return &step;
    }
  }
  return nullptr;
}

std::string scheduler_name_of(const Plan& plan, const std::string& host) {
  return scheduler_opened_by(opening_step(plan, host)).name;
}

std::vector<Errand> scheduler_errands(const Situation& situation, const SchedulerChoice& choice, NodeAction action,
                                      const Texts& causes) {
  std::map<const StepPlan*, Names> clusters;
  for (const auto& [host, cause] : causes) clusters[opening_step(situation.plan, host)].push_back(host);
  std::vector<Errand> errands;
  for (const auto& [opening, hosts] : clusters) {
    check_choice(choice, opening, fold_nodes(hosts));
    if (choice.none) continue;
    const steps::Scheduler& scheduler = scheduler_opened_by(opening);
    const std::string& kind = scheduler.kinds.at("quarantine");
    Errand errand = opening == nullptr ? Errand{} : errand_like(situation, *opening, kind);
    if (choice.host) errand.hosts = {select_hosts(situation.plan.inventory(), *choice.host).at(0)};
    Value nodes;
    for (const auto& host : hosts)
      nodes.set(scheduler.node_name_of(*situation.plan.inventory().find(host)), causes.at(host));
    errand.kind = kind;
    errand.sudo = errand.sudo || choice.sudo;
    errand.with.emplace_back("nodes", std::move(nodes));
    errand.with.emplace_back("action", word_for(action));
    errand.purpose = fmt::format("{} {}", word_for(action), fold_nodes(hosts));
    errands.push_back(std::move(errand));
  }
  return errands;
}

NodeStates run_in_scheduler(const MigrationFolder& folder, const Workspace::Warn& warn,
                            const std::vector<Errand>& errands, const Obstacle& otherwise) {
  NodeStates states;
  for (const Errand& errand : errands) {
    ErrandResult result = run_errand(folder, warn, errand);
    if (!result.obstacles.empty()) {
      for (Obstacle& obstacle : result.obstacles) obstacle.next.clear();
      result.obstacles.push_back(otherwise);
      throw Failure(std::move(result.obstacles));
    }
    const AttemptEnded& ended = result.hosts.at(errand.hosts.front()).ended;
    for (const steps::Measurement& state : ended.measurements)
      states[state.subject] = {scheduler_with("quarantine", errand.kind)->title, text_of(state.value)};
    for (const steps::Finding& finding : ended.findings) warn(describe(finding));
  }
  return states;
}

}  // namespace migrate::app
