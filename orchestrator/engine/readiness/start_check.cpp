#include "orchestrator/engine/readiness/start_check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/engine/readiness/listing.hpp"
#include "orchestrator/engine/readiness/other_waves.hpp"
#include "runbooks/load/criteria.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::engine {
namespace {

constexpr const char* kNotRehearsed = "not part of a rehearsal";

Obstacle held_by(const std::string& person, const Rejection& rejection, const PhasePlan& phase,
                 const std::string& step) {
  return {Exit::blocked,
          fmt::format("{} rejected {}: {}. It is held until they approve", person, phase.id(),
                      rejection.given.act.by.reason),
          {advice::approve(phase.id(), step, person)},
          Cause::rejected};
}

// An irreversible step waits for an approval, and a manual one for an attestation.
std::optional<Obstacle> awaited_decision(const Situation& situation, const StepPlan& step) {
  const PhasePlan& phase = step.phase;
  if (auto rejected = rejection_that_stops(situation.state, step)) return rejected;
  if (const StepPlan* irreversible = unapproved_peer(situation, step)) {
    if (auto rejected = rejection_that_stops(situation.state, *irreversible)) return rejected;
    return Obstacle{Exit::waiting,
                    fmt::format("step {} cannot be undone, and waits for the approval of {}", irreversible->id(),
                                phase.phase.owner),
                    {advice::approve(phase.id(), irreversible->id())},
                    Cause::awaits_approval};
  }
  if (const ManualAction* manual = step.manual()) {
    return Obstacle{Exit::waiting,
                    fmt::format("step {} is work for {}: {}", step.id(), manual->by, trim(manual->instructions)),
                    {advice::attest(phase.id(), step.id())},
                    Cause::awaits_attestation};
  }
  return std::nullopt;
}

}  // namespace

StartCheck::StartCheck(const Situation& situation, const StepPlan& step, References& references)
    : situation_(situation),
      step_(step),
      references_(references),
      rehearsal_(situation.state.migration.rehearsal),
      left_out_(left_out_of_rehearsal(situation, step)) {}

Clearance StartCheck::clear(const std::string& host, const Item& item, Time now) {
  if (left_out_) return Skip{kNotRehearsed};
  if (step_.step.rehearsal_only && !rehearsal_) return Skip{"only for a rehearsal"};
  if (item.is_placeholder()) return clear_placeholder();
  if (step_.step.when) {
    const auto wanted = references_.evaluate(*step_.step.when, host, item);
    if (!wanted && wanted.error().too_young) {
      return Obstacle{Exit::waiting,
                      fmt::format("step {} waits: {}", step_.id(), wanted.error().message),
                      {advice::run(step_.phase.id())},
                      Cause::awaits_age};
    }
    if (!wanted) return missing_input(step_, wanted.error());
    if (!*wanted) return Skip{"`when` is false"};
  }
  if (!step_.reads() && !rehearsal_ && step_.manual() == nullptr) {
    if (auto closed = outside_window(step_.phase, now)) return *closed;
  }
  if (auto twice = item_changed_in_other_wave(situation_, step_, host, item.key)) return *twice;
  // Rule 11: someone may have spoken since the last host started.
  if (std::exchange(asked_at_, situation_.state.last_decision) != situation_.state.last_decision) {
    awaited_decision_ = awaited_decision(situation_, step_);
  }
  if (awaited_decision_) return *awaited_decision_;
  return Go{};
}

Clearance StartCheck::clear_placeholder() {
  if (step_.step.when) {
    const auto* operand = std::get_if<Template>(&step_.step.when->value);
    const bool needs_an_item = operand != nullptr && !references_in(*operand).empty();
    const auto wanted = references_.evaluate(*step_.step.when, "", {});
    if (!needs_an_item && wanted && !*wanted) return Skip{"`when` is false"};
  }
  const auto& source = step_.list_source();
  if (source && !found_list(situation_.plan, situation_.state, step_)) {
    const auto list = list_to_record(situation_, step_);
    return list ? Clearance(Go{}) : missing_input(step_, list.error());
  }
  if (step_.step.item_source.allow_empty) return Skip{"its list is empty"};
  const char* why = !step_.sieves.empty()         ? "no item has come through the group before it"
                    : step_.host_items != nullptr ? "all its hosts are excluded"
                                                  : "its list is empty";
  return missing_input(
      step_, {fmt::format("{}. If that is fine, give {} `allow_empty: true`", why, without_wave(step_.group_id())),
              source && step_.sieves.empty() ? source->step : ""});
}

const StepPlan* unapproved_peer(const Situation& situation, const StepPlan& step) {
  const auto found = std::ranges::find_if(step.peers, [&](const StepPlan* peer) {
    if (!peer->step.irreversible || is_approved(situation, *peer)) return false;
    return peer == &step || !situation.state.migration.rehearsal;
  });
  return found == step.peers.end() ? nullptr : *found;
}

bool may_change(const Situation& situation, const StepPlan& step) {
  return (situation.state.migration.rehearsal || !outside_window(step.phase, situation.now)) &&
         !awaited_decision(situation, step);
}

std::optional<Obstacle> outside_window(const PhasePlan& phase, Time now) {
  const auto& window = phase.phase.window;
  if (window && window->start && now < *window->start) {
    return Obstacle{
        Exit::blocked,
        fmt::format("the window of {} opens at {}; no change starts before", phase.id(), format_time(*window->start)),
        {advice::run(phase.id())},
        Cause::window_not_open};
  }
  if (window && window->end && now >= *window->end) {
    return Obstacle{Exit::blocked,
                    fmt::format("the window of {} closed at {}, so no new change starts; to go on, edit `window`",
                                phase.id(), format_time(*window->end)),
                    {advice::amend(), advice::run(phase.id())},
                    Cause::window_closed};
  }
  return std::nullopt;
}

bool left_out_of_rehearsal(const Situation& situation, const StepPlan& step) {
  const auto was_left_out = [&](const std::string& id) {
    // In a group, other items may have yet to come to that step.
    const StepPlan& source = situation.plan.step(id);
    return StepView(situation, source).hosts_by_state().contains(HostState::skipped) ||
           (has(step.peers, &source) && left_out_of_rehearsal(situation, source));
  };
  return situation.state.migration.rehearsal &&
         (!step.phase.phase.rehearsed || step.manual() != nullptr || step.step.irreversible ||
          (!step.reads() && !step.step.rehearse) || std::ranges::any_of(step.sources, was_left_out) ||
          (step.list_source() && was_left_out(step.list_source()->step)));
}

Names not_rehearsed(const State& state, const PhasePlan& phase) {
  Names ids;
  for (const StepPlan& step : phase.steps) {
    const bool is_switched_off = step.step.when && load::is_false_already(*step.step.when);
    if (!is_switched_off && has(state.step(step.id()).reasons, std::string(kNotRehearsed)))
      ids.push_back(without_wave(step.id()));
  }
  return ids;
}

std::map<std::string, const Rejection*> standing_rejections(const State& state, const PhasePlan& phase) {
  std::map<std::string, const Rejection*> standing;
  for (const auto& [name, rejection] : state.phase(phase.id()).sign_off.rejections) {
    const std::string person = present_name(state.roster, rejection.given.act.by);
    if (!person.empty()) standing.emplace(person, &rejection);
  }
  return standing;
}

std::vector<Obstacle> rejections(const State& state, const PhasePlan& phase) {
  std::vector<Obstacle> obstacles;
  for (const auto& [person, rejection] : standing_rejections(state, phase)) {
    obstacles.push_back(held_by(person, *rejection, phase, ""));
  }
  return obstacles;
}

std::optional<Obstacle> rejection_that_stops(const State& state, const StepPlan& step) {
  for (const auto& [person, rejection] : standing_rejections(state, step.phase)) {
    if (step.step.irreversible) return held_by(person, *rejection, step.phase, step.id());
    if (rejection->stops_changes && !step.reads()) return held_by(person, *rejection, step.phase, "");
  }
  return std::nullopt;
}

Secrets placeholder_secrets(const Runbook& runbook) {
  Secrets secrets;
  for (const Secret& secret : runbook.secrets) secrets[secret.name] = "********";
  return secrets;
}

}  // namespace migrate::engine
