#include "orchestrator/board/screens/waiting.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"

namespace migrate::board {
namespace {

using namespace engine;
using report::Awaited;

// The page's dialog takes the decision from these attributes. The digest is that of the screen which holds the button.
Markup decision_button(std::string_view look, const std::string& label, Value decision, const Names& people) {
  decision.set("title", label).set("people", Value::list_of(people));
  return element(look, {{"type", "button"}, {"data-decision", to_json(decision)}}, label);
}

Markup answer_to(const View& view, const Awaited& awaited, bool at_gate) {
  const PhasePlan& phase = *awaited.phase;
  Value decision = Value::Map{{"phase", phase.id()}, {"id", awaited.id}};
  if (awaited.act == Awaited::Act::attest) {
    decision.set("action", "attest").set("what", awaited.what);
    return decision_button("button.primary", "Attest " + awaited.id, decision, awaited.people);
  }
  // An approval is given only beside the evidence.
  if (!at_gate)
    return element("a.button", {{"href", address_of("gate", {{"phase", phase.id()}})}}, "Review " + phase.id());
  const bool is_of_gate = awaited.id.empty();
  decision.set("action", "approve").set("what", is_of_gate ? phase.phase.title : awaited.what);
  decision.set("digest", is_of_gate ? judge_gate(view.situation, phase).digest
                                    : step_digest(view.situation, view.plan().step(awaited.id)));
  return decision_button("button.primary", is_of_gate ? "Approve " + phase.id() : "Approve step " + awaited.id,
                         decision, awaited.people);
}

Markup due_date(const View& view, const Awaited& awaited) {
  for (const DueItem& item : view.due) {
    if (item.phase != awaited.phase->id() || item.id != awaited.id) continue;
    return element(item.late ? "p.small.bad" : "p.small.faint",
                   (item.late ? "Late: due " : "Due ") + format_time(item.due));
  }
  return {};
}

}  // namespace

Markup awaited_card(const View& view, const Awaited& awaited, bool at_gate) {
  const std::vector<Layer>& layers = view.plan().runbook().owners;
  const auto layer = std::ranges::find(layers, awaited.layer, &Layer::name);
  Markup who = element("b", awaited.people.empty() ? "Nobody who could" : join(awaited.people, " or "));
  if (!awaited.layer.empty()) who += " for " + awaited.layer;
  if (!at_gate) who += ", in " + gate_link(awaited.phase->id());
  Markup card = element("p", who) + element("p", awaited.what) + due_date(view, awaited);
  if (layer != layers.end() && !layer->escalation.empty() && awaited.holds_up)
    card += element("p.faint.small", "Escalation: " + layer->escalation);
  return element("div.card", {{"data-key", awaited.phase->id() + " " + awaited.id + " " + awaited.layer}},
                 element("div", card) + answer_to(view, awaited, at_gate));
}

Markup rejection_button(const View& view, const PhasePlan& phase, const std::string& digest) {
  std::set<std::string> people;
  for (const Layer& layer : view.plan().runbook().owners) {
    if (phase.names_layer(layer.name)) people.insert(layer.people.begin(), layer.people.end());
  }
  const Value decision = Value::Map{{"action", "reject"},
                                    {"phase", phase.id()},
                                    {"digest", digest},
                                    {"what",
                                     "This holds the gate until you approve it. During a run it also holds "
                                     "every change that has not begun."}};
  return decision_button("button.danger", "Reject " + phase.id(), decision, {people.begin(), people.end()});
}

Markup waiting_screen(const View& view, const Fields& query) {
  const std::string& person = query["as"];
  Choices people{{"", "Everyone"}};
  for (const auto& [name, identity] : view.plan().roster().people) people.emplace_back(name, name);
  const bool is_anyone =
      std::ranges::find(people, person, &Choices::value_type::first) == people.end() || person.empty();
  Markup now;
  Markup ahead;
  for (const Awaited& awaited : view.awaited) {
    if (is_anyone || has(awaited.people, person))
      (awaited.holds_up ? now : ahead) += awaited_card(view, awaited, false);
  }
  return element("h1", is_anyone ? "Waiting for owners" : "Waiting for " + person) +
         filters("waiting", {}, choice("I am", "as", people, query)) +
         section("Holding things up", now, is_anyone ? "Nobody is waited for." : "Nothing waits for you.") +
         section("Can be given ahead", ahead);
}

}  // namespace migrate::board
