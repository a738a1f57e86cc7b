#include "orchestrator/app/withholding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/sha256.hpp"
#include "base/text.hpp"

namespace migrate::app {
namespace {

using namespace engine;

constexpr const char* kNotStored = "not stored: a declared secret could not be read, and so could not be masked";

bool is_used_elsewhere(const Plan& plan, const StepPlan& step) {
  const auto is_its_output = [&](const MetricName& name) {
    return name.step == step.id() && name.metric != "exit_code";
  };
  const auto draws_on_it = [&](const StepPlan& other) { return has(other.sources, step.id()); };
  return std::ranges::any_of(plan.phases(), [&](const PhasePlan& phase) {
    return std::ranges::any_of(phase.judged, is_its_output) || std::ranges::any_of(phase.steps, draws_on_it);
  });
}

bool is_output_used(const Plan& plan, const StepPlan& step) {
  const auto& action = std::get<RunAction>(step.step.action);
  const auto judges_output = [](const Criterion& expectation) {
    return metrics_in(expectation).front().metric != "exit_code";
  };
  const auto& undo = step.step.undo;
  return !action.parse.empty() || !action.capture.empty() || std::ranges::any_of(step.step.expect, judges_output) ||
         (undo && (contains(undo->text, "MIGRATE_METRIC_") || !undo->env.empty())) || is_used_elsewhere(plan, step);
}

bool is_script(const StepPlan& step) { return std::holds_alternative<RunAction>(step.step.action); }

// The hosts of the steps that use the secret and have begun, even if they were rolled back since.
std::set<std::string> hosts_given(const Situation& situation, const std::string& secret) {
  std::set<std::string> hosts;
  for (const PhasePlan& phase : situation.plan.phases()) {
    for (const StepPlan& step : phase.steps) {
      const auto was_tried = [](const HostProgress& progress) { return progress.tries > 0; };
      if (!has(step.secrets, secret) || !any_host(situation.state.step(step.id()), was_tried)) continue;
      hosts.insert(step.selection->hosts.begin(), step.selection->hosts.end());
    }
  }
  return hosts;
}

void withhold_from(remote::Finished& finished, const Plan& plan, const OpenAttempt& attempt) {
  const StepPlan* step = plan.find_step(attempt.step);
  // A built-in kind must be able to read its commands' results again, to resume and to undo.
  if (step != nullptr && !is_script(*step) && !(attempt.start.undo && step->step.undo)) return;
  const std::string note = fmt::format("[{}]\n", kNotStored);
  if (!finished.err.empty()) finished.err = note;
  if (finished.out.empty() || (step != nullptr && !attempt.start.undo && is_output_used(plan, *step))) return;
  finished.out = note;
  finished.out_cut = true;
}

bool is_number(const std::string& text) { return parse_number(text.substr(0, text.find(' '))) && text.size() < 8; }

// Every field of an event that can quote a command's output.
struct QuotationRemover {
  static void remove(std::string& text) {
    if (!text.empty()) text = kNotStored;
  }

  void operator()(AttemptStarted& started) const { started.inputs.clear(); }
  void operator()(Skipped& skipped) const { remove(skipped.reason); }
  void operator()(ExpectationMissed& missed) const { remove(missed.reason); }
  void operator()(RunEnded& ended) const { ended.reasons.assign(ended.reasons.empty() ? 0 : 1, kNotStored); }

  void operator()(AttemptEnded& ended) const {
    ended.artifacts.clear();
    for (steps::Measurement& measurement : ended.measurements) {
      if (!std::holds_alternative<double>(measurement.value)) measurement.value = steps::Missing{kNotStored};
    }
    for (steps::Finding& finding : ended.findings) finding = {finding.severity, finding.host, kNotStored};
  }

  void operator()(GateChecked& gate) const {
    for (JudgedCriterion& criterion : gate.criteria) {
      if (!is_number(criterion.measured)) remove(criterion.measured);
      for (JudgedValue& value : criterion.values) {
        if (is_number(value.value)) continue;
        remove(value.value);
        value.note.clear();
      }
    }
  }

  void operator()(const auto& /*quotes nothing*/) const {}
};

}  // namespace

void require_maskable_values(const Situation& situation, const PhasePlan& phase,
                             const std::vector<UnknownSecret>& unknown) {
  if (situation.state.phase(phase.id()).passed()) return;
  for (const UnknownSecret& secret : unknown) {
    const std::set<std::string> given = hosts_given(situation, secret.name);
    for (const StepPlan& step : phase.steps) {
      if (!is_script(step) || !is_output_used(situation.plan, step)) continue;
      if (!step.reads() && StepView(situation, step).complete()) continue;
      const Names& hosts = step.selection->hosts;
      const auto host = std::ranges::find_if(hosts, [&](const std::string& name) { return given.contains(name); });
      if (host == hosts.end()) continue;
      throw Failure(Exit::blocked,
                    fmt::format("the output of step {} has to be stored, and {} has been given the secret {}, which "
                                "could not be masked in it: {}",
                                step.id(), *host, secret.name, secret.why),
                    secret.cure);
    }
  }
}

void withhold_unused_output(const Situation& situation, std::vector<remote::Notice>& news) {
  std::map<std::pair<std::string, std::string>, const OpenAttempt*> by_host_and_slot;
  for (const auto& [id, attempt] : situation.state.attempts) {
    for (const auto& [key, command] : attempt.running)
      by_host_and_slot[{command.claim.host, command.claim.slot}] = &attempt;
  }
  for (remote::Notice& notice : news) {
    auto* finished = std::get_if<remote::Finished>(&notice);
    if (finished == nullptr) continue;
    const auto attempt = by_host_and_slot.find({finished->claim.host, finished->claim.slot});
    if (attempt != by_host_and_slot.end()) withhold_from(*finished, situation.plan, *attempt->second);
  }
}

Event without_output(Event event) {
  std::visit(QuotationRemover(), event.payload);
  return event;
}

void WithheldOutput::take_from(Recorder::Uncommitted& uncommitted) {
  const auto evidence = std::exchange(uncommitted.evidence, {});
  for (Event& event : uncommitted.events) {
    event = without_output(std::move(event));
    if (const auto* started = std::get_if<CommandStarted>(&event.payload)) {
      if (const auto script = evidence.find(started->script); script != evidence.end())
        uncommitted.evidence.insert(*script);
    }
    auto* ended = std::get_if<CommandEnded>(&event.payload);
    if (ended == nullptr) continue;
    for (std::string* hash : {&ended->out, &ended->err}) {
      if (hash->empty()) continue;
      const std::string next_note = fmt::format("[output {} was {}]\n", notes_.size() + 1, kNotStored);
      const std::string& note = notes_.try_emplace(*hash, next_note).first->second;
      outputs_.try_emplace(sha256(note), evidence.at(*hash));
      *hash = sha256(note);
      uncommitted.evidence.emplace(*hash, note);
    }
  }
}

const std::string* WithheldOutput::behind(const std::string& hash_of_note) const {
  const auto found = outputs_.find(hash_of_note);
  return found == outputs_.end() ? nullptr : &found->second;
}

}  // namespace migrate::app
