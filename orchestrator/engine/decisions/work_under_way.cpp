#include "orchestrator/engine/decisions/work_under_way.hpp"

#include <fmt/core.h>

#include "orchestrator/engine/readiness/side_by_side.hpp"

namespace migrate::engine {
namespace {

// Says how an event would disturb the run of one phase.
class Disturbance {
 public:
  using How = std::optional<std::string>;

  Disturbance(const Situation& before, const PhasePlan& busy, const Event& event)
      : before_(before), busy_(busy), event_(event) {}

  How operator()(const Excluded& excluded) const {
    for (const auto& [id, attempt] : before_.state.attempts) {
      if (attempt.phase != busy_.id() || attempt.out_of_reach) continue;
      for (const auto& host : excluded.hosts) {
        if (works_on(attempt, host)) return fmt::format("its step {} is at work on {}", attempt.step, host);
      }
    }
    return std::nullopt;
  }

  How operator()(const Included& included) const {
    for (const auto& host : included.hosts) {
      if (before_.plan.hosts_used_by(busy_).contains(host)) return fmt::format("{} would join it midway", host);
    }
    return std::nullopt;
  }

  How operator()(const NamesMoved& /*unused*/) const { return "names that it may be using would move"; }

  How operator()(const Amended& amended) const {
    return amended.renames.empty() && amended.dropped_phases.empty() ? How() : (*this)(NamesMoved{});
  }

  How operator()(const PhaseDefined& defined) const {
    for (const StepDefinition& step : defined.definition.steps) {
      if (event_.phase != busy_.id() && before_.state.step(step.id).phase == busy_.id())
        return fmt::format("its step {} would leave it", step.id);
    }
    return defined.changes.empty() ? How() : alters_results();
  }

  How operator()(const Approved& /*unused*/) const { return signs_off(); }
  How operator()(const Attested& /*unused*/) const { return signs_off(); }
  How operator()(const Waived& /*unused*/) const { return signs_off(); }

  How operator()(const RosterRecorded& /*unused*/) const { return std::nullopt; }
  How operator()(const Rejected& /*unused*/) const { return std::nullopt; }
  How operator()(const AbortRequested& /*unused*/) const { return std::nullopt; }

  How operator()(const auto& /*any other*/) const { return alters_results(); }

 private:
  bool works_on(const OpenAttempt& attempt, const std::string& host) const {
    const StepPlan* step = before_.plan.find_step(attempt.step);
    const auto is_there = [&](const auto& command) { return command.second.claim.host == host; };
    return has(attempt.start.hosts, host) || std::ranges::any_of(attempt.running, is_there) ||
           (step != nullptr && ((step->host_items != nullptr && attempt.start.item == host) ||
                                has(before_.plan.parameter_hosts(*step), host)));
  }

  How alters_results() const {
    if (event_.phase == busy_.id()) return "this would alter its work";
    if (has(busy_.before, before_.plan.find_phase(event_.phase))) return fmt::format("it rests on {}", event_.phase);
    return std::nullopt;
  }

  How signs_off() const {
    const PhaseRecord& record = before_.state.phase(busy_.id());
    const bool is_edited = record.begun() && record.definition != before_.plan.definition_of(busy_);
    return event_.phase == busy_.id() && is_edited ? How("it has been edited since it began") : std::nullopt;
  }

  const Situation& before_;
  const PhasePlan& busy_;
  const Event& event_;
};

}  // namespace

void refuse_to_disturb(const Situation& before, const Names& busy, const std::vector<Event>& events) {
  for (const auto& id : busy) {
    const PhasePlan* phase = before.plan.find_phase(id);
    for (const Event& event : events) {
      const bool stops_it = std::holds_alternative<AbortRequested>(event.payload);
      // Under an id that the files no longer have, nothing can be told of it.
      const auto how = phase != nullptr ? std::visit(Disturbance(before, *phase, event), event.payload)
                       : stops_it       ? Disturbance::How()
                                        : "it has left the runbook";
      if (!how) continue;
      Obstacle obstacle =
          work_under_way(fmt::format("{} is running, and {}. Wait for that run to end, or abort it", id, *how));
      obstacle.next.push_back(advice::abort(phase == nullptr ? "" : id));
      throw Failure(std::vector{obstacle});
    }
  }
}

}  // namespace migrate::engine
