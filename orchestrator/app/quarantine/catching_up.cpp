#include "orchestrator/app/quarantine/catching_up.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "inventory/node_set.hpp"
#include "orchestrator/app/quarantine/scheduler.hpp"
#include "orchestrator/app/quarantine/setting_aside.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"

namespace migrate::app {
namespace {

using namespace engine;

// A step that is given another's result, such as a checkpoint's digest, tests that and not the node.
bool takes_a_result(const StepPlan& step) {
  const auto* uses = std::get_if<UsesAction>(&step.step.action);
  return uses != nullptr &&
         std::ranges::count(references_in({uses->with}), Reference::Root::steps, &Reference::root) > 0;
}

bool comes_before(const StepPlan& first, const StepPlan& second) {
  if (&first.phase != &second.phase) return has(second.phase.before, &first.phase);
  const auto place = [&](const StepPlan& step) {
    return std::ranges::find(step.phase.steps, step.id(), &StepPlan::id);
  };
  return place(first) < place(second);
}

// The checks of later phases watch a cluster at work, so the opening does not wait for those.
bool stands_behind(const Situation& situation, const StepPlan& opening, const std::vector<const StepPlan*>& checks,
                   const std::string& host) {
  const auto guards = [&](const StepPlan* check) {
    return comes_before(*check, opening) && StepView(situation, *check).state_of(host) != HostState::skipped;
  };
  const auto is_late = [&](const StepPlan* check) {
    return &check->phase == &opening.phase && !comes_before(*check, opening);
  };
  return std::ranges::any_of(checks, guards) && std::ranges::none_of(checks, is_late);
}

// The steps after the opening need the node in service, so their phase could not pass while it stayed drained.
void open_again(const Authority& authority, const std::string& host, Seq excluded) {
  const StepPlan* opening = opening_step(authority.plan(), host);
  if (opening == nullptr || authority.state().phase(opening->phase.id()).passed()) return;
  if (authority.state().step(opening->id()).last_result > excluded) return;
  const Situation situation = authority.situation();
  if (!StepView(situation, *opening).complete() ||
      !stands_behind(situation, *opening, node_checks(authority.plan(), host), host))
    return;
  authority.recorder().record({opening->phase.id(), "", Remeasured{{opening->id()}, host + " came back"}});
}

}  // namespace

std::vector<const StepPlan*> node_checks(const Plan& plan, const std::string& host) {
  std::vector<const StepPlan*> checks;
  for (const PhasePlan& phase : plan.phases()) {
    for (const StepPlan& step : phase.steps) {
      const bool by_itself = (!step.together() || step.soaks()) && !step.step.once && !takes_a_result(step);
      if (step.reads() && by_itself && has(step.selection->hosts, host)) checks.push_back(&step);
    }
  }
  return checks;
}

std::map<std::string, Seq> last_exclusions(const EventLog& log, const Names& hosts) {
  std::map<std::string, Seq> exclusions;
  log.each_event(
      [&](const Event& event) {
        const auto* excluded = std::get_if<Excluded>(&event.payload);
        for (const auto& host : hosts)
          if (excluded != nullptr && has(excluded->hosts, host)) exclusions[host] = event.seq;
      },
      Excluded::kType);
  Names never = hosts;
  std::erase_if(never, [&](const auto& host) { return exclusions.contains(host); });
  if (!never.empty())
    throw Failure(Exit::blocked, fmt::format("{} has never been set aside", fold_nodes(never)), advice::status());
  return exclusions;
}

void bring_back(const Authority& authority, const PhasePlan& phase, const std::map<std::string, Seq>& exclusions) {
  const State& state = authority.state();
  Names away;
  std::map<std::string, Names> outdated;  // by step
  for (const auto& [host, since] : exclusions) {
    if (state.excluded.contains(host)) away.push_back(host);
    for (const StepPlan* check : node_checks(authority.plan(), host)) {
      const auto is_old = [&, &host = host, since = since](const auto& item) {
        const HostProgress& progress = state.progress(state.step(check->id()), host, item.first);
        const bool has_result = progress.state() == HostState::ok || is_bad(progress.state());
        return has_result && !progress.is_open() && progress.started < since;
      };
      if (std::ranges::any_of(state.step(check->id()).by_item, is_old)) outdated[check->id()].push_back(host);
    }
  }
  if (away.empty()) {
    confirm_owner(authority, phase, "reinstate hosts during " + phase.id());
  } else {
    include(authority, phase, away);
  }
  for (const auto& [id, hosts] : outdated) {
    const StepPlan& check = authority.plan().step(id);
    const std::string reason = "what was measured before a repair does not count";
    authority.recorder().record({check.phase.id(), "", Remeasured{.steps = {id}, .reason = reason, .hosts = hosts}});
    reopen_gates_that_use(authority.recorder(), check, fold_nodes(hosts) + " came back");
  }
  for (const auto& [host, since] : exclusions) open_again(authority, host, since);
}

Standing standing_of(const Situation& situation, const std::string& host) {
  const auto checks = node_checks(situation.plan, host);
  const StepPlan* opening = opening_step(situation.plan, host);
  if (opening != nullptr && !StepView(situation, *opening).complete() &&
      stands_behind(situation, *opening, checks, host))
    return Standing::opened_in_turn;
  bool any_passed = false;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const auto has_it = [&](const StepPlan& step) { return has(step.selection->hosts, host); };
    const PhaseRecord& record = situation.state.phase(phase.id());
    if (record.begun() && !record.passed() && std::ranges::any_of(phase.steps, has_it)) return Standing::still_to_prove;
  }
  for (const StepPlan* check : checks)
    any_passed = any_passed || StepView(situation, *check).state_of(host) == HostState::ok;
  return any_passed ? Standing::proven : checks.empty() ? Standing::cannot_be_proven : Standing::still_to_prove;
}

}  // namespace migrate::app
