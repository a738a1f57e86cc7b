#include "orchestrator/app/json_views.hpp"

#include "base/json.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/report/item_table.hpp"
#include "orchestrator/report/narrate.hpp"
#include "orchestrator/report/worksheet.hpp"

namespace migrate::app {
namespace {

using namespace engine;

Value approvals_json(const std::vector<ApprovalResult>& approvals) {
  Value::List all;
  for (const ApprovalResult& approval : approvals) {
    Value::List given;
    for (const auto& one : approval.given) {
      given.emplace_back(Value::Map{
          {"person", one.act.by.person}, {"signed", !one.act.by.signature.empty()}, {"time", format_time(one.time)}});
    }
    all.emplace_back(Value::Map{{"by", approval.rule->by},
                                {"count", approval.rule->count},
                                {"independent", approval.rule->independent},
                                {"given", given}});
  }
  return all;
}

Value decision_json(const Event& event) {
  const Decision& by = *decision_in(event.payload);
  Value::List files;
  for (const Attachment& file : by.files)
    files.emplace_back(Value::Map{{"name", file.name}, {"sha256", file.evidence}});
  return Value::Map{{"seq", event.seq},
                    {"time", format_time(event.time)},
                    {"type", type_of(event.payload)},
                    {"phase", event.phase},
                    {"person", by.person},
                    {"signed", !by.signature.empty()},
                    {"reason", by.reason},
                    {"files", files},
                    {"text", report::narrate(event)}};
}

Value items_json(const Situation& situation, const StepPlan& step) {
  Value::List items;
  for (const ItemStanding& standing : standings_of(situation, step)) {
    items.emplace_back(Value::Map{{"item", standing.item},
                                  {"state", name_of(standing.state)},
                                  {"step", standing.step == nullptr ? Value() : standing.step->id()},
                                  {"note", standing.note}});
  }
  return Value::Map{
      {"id", step.group_id()}, {"steps", Value::list_of(ids_of(step.peers))}, {"items", std::move(items)}};
}

Value downtime_json(const DowntimeClock& clock) {
  Value json = Value::Map{{"since", format_time(clock.since)},
                          {"seconds", seconds_in(clock.elapsed)},
                          {"running", clock.running},
                          {"over_budget", clock.is_over_budget(clock.elapsed)}};
  Value items;
  for (const ItemDowntime& one : clock.items) {
    items.push(Value::Map{{"item", one.key},
                          {"seconds", seconds_in(one.elapsed)},
                          {"stops", one.stops},
                          {"running", one.place == ItemDowntime::Place::stopped},
                          {"arrived", one.place == ItemDowntime::Place::arrived},
                          {"gpu_hours", one.gpu_hours() ? Value(*one.gpu_hours()) : Value()}});
  }
  if (!items.is_null()) json.set("items", std::move(items));
  return clock.wave.empty() ? json : json.set("wave", clock.wave);
}

}  // namespace

std::vector<std::pair<HostState, std::string>> node_sets(const Situation& situation, const StepPlan& step) {
  const StepView view(situation, step);
  if (const auto state = view.common_state()) return {{*state, step.selection->folded}};
  std::vector<std::pair<HostState, std::string>> sets;
  for (const auto& [state, hosts] : view.hosts_by_state()) sets.emplace_back(state, fold_nodes(hosts));
  return sets;
}

Value phase_json(const Situation& situation, const PhasePlan& phase, PhaseState state) {
  Value::List steps;
  Value::List groups;
  for (const StepPlan& step : phase.steps) {
    if (report::heads_items(step)) groups.push_back(items_json(situation, step));
    Value::Map hosts;
    for (const auto& [host_state, set] : node_sets(situation, step)) hosts.emplace_back(name_of(host_state), set);
    steps.emplace_back(Value::Map{{"id", step.id()}, {"hosts", hosts}});
  }
  Value json = Value::Map{{"id", phase.id()},           {"name", phase.phase.name}, {"title", phase.phase.title},
                          {"owner", phase.phase.owner}, {"state", name_of(state)},  {"steps", steps}};
  if (!phase.phase.wave.empty()) json.set("wave", phase.phase.wave);
  if (!groups.empty()) json.set("groups", std::move(groups));
  return json;
}

Value criteria_json(const std::vector<JudgedCriterion>& criteria) {
  Value::List all;
  for (const JudgedCriterion& criterion : criteria) {
    Value::List values;
    for (const JudgedValue& value : criterion.values) {
      values.emplace_back(Value::Map{{"subjects", value.subjects},
                                     {"value", value.value},
                                     {"verdict", name_of(value.verdict)},
                                     {"note", value.note}});
    }
    all.emplace_back(Value::Map{{"id", criterion.id},
                                {"verdict", name_of(criterion.verdict)},
                                {"measured", criterion.measured},
                                {"required", criterion.required},
                                {"values", values}});
  }
  return all;
}

Value kept_json(const std::vector<KeptChange>& kept) {
  Value::List all;
  for (const KeptChange& change : kept) {
    all.emplace_back(Value::Map{{"step", change.step->id()},
                                {"hosts", fold_nodes(change.hosts)},
                                {"items", Value::list_of(change.items)},
                                {"differs", Value::list_of(change.keys)},
                                {"next", command_line(notice_of(change).next.front())}});
  }
  return all;
}

Value status_json(const Situation& situation, const report::Overview& overview) {
  Value::List phases;
  for (const PhasePlan& phase : situation.plan.phases()) {
    phases.push_back(phase_json(situation, phase, overview.statuses[phases.size()].state));
  }
  Value::List due;
  for (const DueItem& item : outstanding(situation)) {
    due.emplace_back(Value::Map{{"phase", item.phase},
                                {"id", item.id},
                                {"by", item.layer},
                                {"due", format_time(item.due)},
                                {"late", item.late}});
  }
  Value json = Value::Map{{"name", situation.plan.runbook().name},
                          {"phases", phases},
                          {"excluded", report::excluded_hosts(situation.state)},
                          {"due", due},
                          {"kept", kept_json(kept_changes(situation))}};
  if (const std::vector<DowntimeClock> clocks = downtimes(situation); !clocks.empty()) {
    const auto urgency = [](const DowntimeClock& clock) { return std::pair(clock.running, clock.elapsed); };
    json.set("downtime", downtime_json(*std::ranges::max_element(clocks, {}, urgency)));
    Value by_wave;
    for (const DowntimeClock& clock : clocks) {
      if (!clock.wave.empty()) by_wave.push(downtime_json(clock));
    }
    if (!by_wave.is_null()) json.set("downtimes", std::move(by_wave));
  }
  if (const std::vector<Round>& rounds = situation.state.rounds; !rounds.empty()) {
    json.set("round", Value::Map{{"label", rounds.back().label}, {"previous_head", rounds.back().previous_head}});
  }
  return json;
}

Value gate_json(const PhasePlan& phase, const GateReview& review) {
  Value json = Value::Map{{"phase", phase.id()},
                          {"state", name_of(review.status.state)},
                          {"digest", review.decision.digest},
                          {"definition", review.decision.definition},
                          {"criteria", criteria_json(review.decision.criteria)},
                          {"approvals", approvals_json(review.approvals)},
                          {"approved_by", Value::list_of(review.decision.approved_by)}};
  if (review.irreversible_step != nullptr) json.set("step_digest", review.step_digest);
  return json;
}

Value run_json(const Situation& situation, const PhasePlan& phase, const GateDecision* gate) {
  Value json = phase_json(situation, phase, status_of(situation, phase, review_edits(situation), false).state);
  json.set("phase", phase.id());
  if (gate != nullptr) json.set("criteria", criteria_json(gate->criteria));
  return json;
}

Value report_json(const Situation& situation, const report::History& history, const report::Assessment& assessment) {
  Value::List blockers;
  for (const Obstacle& blocker : assessment.blockers) blockers.emplace_back(blocker.message);
  Value::List phases;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const GateDecision& gate = assessment.gates[phases.size()];
    phases.push_back(phase_json(situation, phase, assessment.statuses[phases.size()].state)
                         .set("criteria", criteria_json(gate.criteria))
                         .set("approved_by", Value::list_of(gate.approved_by)));
  }
  Value::List decisions;
  for (const Event& event : history.decisions) decisions.push_back(decision_json(event));
  return Value::Map{{"name", situation.plan.runbook().name},
                    {"verdict", name_of(assessment.call)},
                    {"summary", assessment.summary},
                    {"blockers", blockers},
                    {"events", situation.state.seq},
                    {"head", history.head},
                    {"phases", phases},
                    {"decisions", decisions},
                    {"kept", kept_json(kept_changes(situation))},
                    {"owners", report::to_value(report::worksheet(situation))}};
}

Value events_json(const std::vector<Event>& events) {
  Value::List all;
  for (const Event& event : events) all.push_back(*parse_json(encode(event)));
  return all;
}

}  // namespace migrate::app
