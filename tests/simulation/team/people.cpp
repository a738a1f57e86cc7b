#include "tests/simulation/team/people.hpp"

#include "orchestrator/engine/decisions/items.hpp"
#include "orchestrator/engine/decisions/recovery.hpp"
#include "orchestrator/engine/decisions/repeat.hpp"
#include "orchestrator/engine/decisions/sign_off.hpp"
#include "orchestrator/engine/readiness/agenda.hpp"
#include "orchestrator/engine/readiness/status.hpp"
#include "tests/simulation/team/office.hpp"

namespace migrate::simulation::team {
namespace {

using namespace engine;
using Action = Advice::Action;

class People {
 public:
  People(World& world, const Script& script)
      : world_(world), dice_(world.dice), script_(script), office_(world, script) {}

  void work_through_a_storm() {
    const auto rate = [&](int most) { return dice_.chance(35) ? 0 : dice_.between(1, most); };
    world_.weather = {
        .crash = rate(5), .cut = rate(8), .reboot = rate(5), .bad_command = rate(20), .meddling = rate(50)};
    for (int left = dice_.between(5, 25); left > 0; --left) {
      dice_.chance(world_.weather.meddling) ? meddle() : follow_advice(*dice_.pick(phases()));
      for (int turns = dice_.below(25); turns > 0 && office_.running() > 0; --turns) office_.take_a_turn();
      if (office_.running() == 0) pass_time(dice_.chance(15) ? std::chrono::hours(3) : dice_.seconds(30));
    }
    world_.weather = {};
    office_.site().mend();
    see_runs_through();
  }

  // With no more faults, what `status` advises must lead to the end.
  void finish() {
    constexpr int kPatience = 300;
    calm_ = true;
    for (int left = kPatience; left > 0; --left) {
      const std::vector<const PhasePlan*> all = phases();
      const auto open = std::ranges::find_if(all, [&](const PhasePlan* phase) { return !advice_for(*phase).empty(); });
      if (open == all.end()) {
        calm_ = false;
        return;
      }
      follow_advice(**open);
      see_runs_through();
    }
    throw Violation{"liveness", "the advice does not lead to the end"};
  }

  void begin_anew() {
    const auto refusal = office_.decide([](const Authority& by) { repeat(by, "second", "head"); });
    // An attempt on an excluded host may still be open.
    if (!refusal.empty() && office_.situation().state.attempts.empty())
      throw Violation{"rounds", refusal.front().message};
  }

 private:
  const Plan& plan() const { return office_.plan(); }

  std::vector<const PhasePlan*> phases() const {
    std::vector<const PhasePlan*> all;
    for (const PhasePlan& phase : plan().phases()) all.push_back(&phase);
    return all;
  }

  void pass_time(Duration duration) {
    world_.now += duration;
    office_.site().settle();
  }

  void see_runs_through() {
    for (int turns = 0; office_.running() > 0; ++turns) {
      if (turns == 20000) throw Violation{"liveness", "a run does not end"};
      office_.take_a_turn();
    }
  }

  std::vector<Advice> advice_for(const PhasePlan& phase) const {
    const Situation situation = office_.situation();
    std::vector<Advice> all;
    for (const Obstacle& obstacle : status_of(situation, phase, Review{}, false).obstacles) append(all, obstacle.next);
    return all;
  }

  void follow_advice(const PhasePlan& phase) {
    std::vector<Advice> choices = advice_for(phase);
    // A refusal may know better what to do.
    for (const Obstacle& obstacle : office_.take_outcome()) append(choices, obstacle.next);
    std::erase_if(choices, [&](const Advice& advice) {
      const bool only_looks = advice.action < Action::run;
      return only_looks || (calm_ && (advice.action == Action::exclude || advice.action == Action::leave));
    });
    const std::vector<Obstacle> refusal = perform(choices.empty() ? advice::run(phase.id()) : dice_.pick(choices));
    if (!refusal.empty() && !refusal.front().next.empty() && dice_.chance(50)) perform(refusal.front().next.front());
  }

  void meddle() {
    const Phase& phase = script_.phases[static_cast<std::size_t>(dice_.below(script_.phases.size()))];
    const Part part = dice_.pick(phase.parts);
    const std::string step = dice_.pick(part.steps).id;
    const std::string item =
        part.items == Part::Items::none ? "" : dice_.pick(part.items == Part::Items::hosts ? phase.nodes : kJobs);
    const std::string node = dice_.pick(kNodes);
    perform(dice_.pick<Advice>({advice::run(phase.id), advice::run(phase.id), advice::retry_failed(phase.id),
                                advice::rollback(phase.id), advice::for_item(advice::rollback(phase.id), item),
                                advice::retry_failed_undos(phase.id), advice::abort(), advice::abort(phase.id),
                                advice::redo(step), advice::for_item(advice::redo(part.name()), item),
                                advice::leave(part.name(), item), advice::exclude({node}, phase.id),
                                advice::include({node}, phase.id), advice::approve(phase.id)}));
  }

  // As `migrate run` does, but for one phase of its agenda at a time.
  std::vector<Obstacle> run(const Advice& advice) {
    const AgendaEntry first = agenda_for(office_.situation(), {plan().find_phase(advice.phase)}).front();
    Order order{RunMode::run, first.phase->id(), advice.action == Action::retry_failed};
    order.refresh = first.why == AgendaEntry::Why::too_old;
    if (order.refresh) ++world_.tally["refreshed auto phases"];
    return office_.start(std::move(order));
  }

  std::vector<Obstacle> abort(const Advice& advice) {
    office_.decide([&](const Authority& by) { request_abort(by, plan().find_phase(advice.phase)); }, false);
    for (int turns = 0; turns < 10 && office_.running() > 0; ++turns) office_.take_a_turn();
    return office_.start({RunMode::abort, advice.phase});
  }

  void decide(const Authority& by, const Advice& advice) {
    const StepPlan* group = plan().find_group(advice.step);
    const StepPlan* step = group != nullptr ? group : plan().find_step(advice.step);
    const PhasePlan& phase = advice.phase.empty() ? current_phase(by.situation()) : *plan().find_phase(advice.phase);
    switch (advice.action) {
      case Action::approve:
        return approve(by, phase, nullptr, "");
      case Action::redo:
        if (!advice.item.empty() && (group != nullptr || is_set_back(by.state(), *step, advice.item)))
          return restart(by, *step, advice.item);
        return redo(by, *step, advice.hosts.empty() ? std::nullopt : std::optional(advice.hosts), advice.item);
      case Action::resolve:
        return resolve_one(by, *step, advice,
                           dice_.pick<Resolution>({Resolution::ok, Resolution::failed, Resolution::retry}));
      case Action::keep_change:
        return resolve_one(by, *step, advice, Resolution::ok);
      case Action::undone_by_hand:
        return resolve_one(by, *step, advice, Resolution::retry);
      case Action::leave:
        return leave(by, *step, advice.item);
      case Action::exclude:
        return exclude(by, phase, advice.hosts);
      case Action::include:
        return include(by, phase, advice.hosts);
      default:
        return;
    }
  }

  // One item at a time, so that the referee knows which results a person has spoken for.
  void resolve_one(const Authority& by, const StepPlan& step, const Advice& advice, Resolution outcome) {
    const StepRecord& record = by.state().step(step.id());
    for (const auto& [item, row] : record.by_item) {
      const auto is_unsettled = [&, &item = item](const std::string& host) {
        const HostProgress& progress = by.state().progress(record, host, item);
        return progress.is_open() || is_bad(progress.state());
      };
      if ((advice.item.empty() || item == advice.item) && std::ranges::any_of(advice.hosts, is_unsettled)) {
        return resolve(by, step, advice.hosts, outcome, std::string(item));
      }
    }
  }

  std::vector<Obstacle> perform(const Advice& advice) {
    world_.trace("$ {}", command_line(advice));
    std::vector<Obstacle> refusal;
    if (advice.action == Action::run || advice.action == Action::retry_failed) {
      refusal = run(advice);
    } else if (advice.action == Action::rollback || advice.action == Action::retry_failed_undos) {
      refusal = office_.start({.mode = RunMode::rollback,
                               .phase = advice.phase,
                               .retry_failed = advice.action != Action::rollback,
                               .item = advice.item});
    } else if (advice.action == Action::abort) {
      refusal = abort(advice);
    } else {
      refusal = office_.decide([&](const Authority& by) { decide(by, advice); }, advice.action != Action::approve);
    }
    for (const Obstacle& obstacle : refusal) world_.trace("     refused: {}", obstacle.message);
    return refusal;
  }

  World& world_;
  Dice& dice_;
  const Script& script_;
  Office office_;
  bool calm_ = false;
};

}  // namespace

void simulate(std::uint64_t seed, Tally& tally, bool tracing) {
  World world{Dice(seed), tally, tracing};
  const Script script = write_script(world.dice);
  world.trace("\n{}", script.yaml);
  People people(world, script);
  people.work_through_a_storm();
  people.finish();
  if (!world.dice.chance(10)) return;
  people.begin_anew();
  people.work_through_a_storm();
  people.finish();
}

}  // namespace migrate::simulation::team
