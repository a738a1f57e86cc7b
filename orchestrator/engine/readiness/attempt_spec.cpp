#include "orchestrator/engine/readiness/attempt_spec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/assert.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/readiness/script_kind.hpp"

namespace migrate::engine {
namespace {

bool refers_to(const Template& source, Reference::Root root) {
  const auto references = references_in(source);
  return std::ranges::find(references, root, &Reference::root) != references.end();
}

std::optional<MissingInput> add_env(AttemptSpec& spec, References& references, const Environment& env,
                                    const std::string& host, const Texts& recorded) {
  for (const auto& [name, source] : env) {
    const std::string alone = "env." + name;
    const std::string among_others = alone + "@" + host;
    const auto known = recorded.find(recorded.contains(alone) ? alone : among_others);
    const auto value =
        known != recorded.end() ? OrMissing<Value>(Value(known->second)) : references.expand(source, host, spec.item);
    if (!value) return value.error().within("env " + name);
    if (value->is_list() || value->is_map() || contains(value->text(), std::string_view("\0", 1))) {
      return MissingInput{fmt::format("env {} is not text that a variable can hold", name)};
    }
    steps::Variables& variables = spec.env[host];
    std::erase_if(variables, [&, &name = name](const auto& variable) { return variable.first == name; });
    variables.emplace_back(name, value->text());
    // Not recorded for a read of many hosts: it would swell the log, and a read can simply be run again.
    if ((spec.hosts.size() > 1 && spec.step->reads()) || refers_to(source, Reference::Root::secrets)) continue;
    spec.inputs[spec.hosts.size() == 1 ? alone : among_others] = value->text();
  }
  return std::nullopt;
}

OrMissing<Value> recorded_value(const std::string& json) {
  auto value = parse_json(json);
  if (!value) return MissingInput{value.error().message};
  return std::move(*value);
}

// A script's undo sees what the script measured: busbw becomes MIGRATE_METRIC_BUSBW.
void add_own_metrics(AttemptSpec& spec, const Outcome& forward, const std::string& host) {
  for (const auto& measurement : forward.measurements) {
    const std::string text = text_of(measurement.value);
    if (!measurement.subject.empty() || text.empty() || text.size() > kLongestKeptStdout) continue;
    std::string name = "MIGRATE_METRIC_";
    for (const unsigned char letter : measurement.metric) {
      name += std::isalnum(letter) != 0 ? static_cast<char>(std::toupper(letter)) : '_';
    }
    spec.env[host].emplace_back(name, text);
  }
}

std::optional<MissingInput> bind_params(AttemptSpec& spec, const Situation& situation, References& references,
                                        const Texts& recorded) {
  Value::Map with;
  for (const auto& [name, source] : std::get<UsesAction>(spec.step->step.action).with) {
    const std::string key = "with." + name;
    const auto value = recorded.contains(key)
                           ? recorded_value(recorded.at(key))
                           : references.expand(source, spec.hosts.size() == 1 ? spec.hosts.front() : "", spec.item);
    if (!value) return value.error().within("with " + name);
    with.emplace_back(name, *value);
    if (refers_to(source, Reference::Root::steps) && !refers_to(source, Reference::Root::secrets)) {
      spec.inputs[key] = to_json(*value);
    }
  }
  const auto select = [&](std::string_view selector) -> Result<steps::HostList> {
    auto hosts = situation.plan.inventory().select(selector);
    if (!hosts) return hosts;
    spec.excluded_nodes +=
        std::erase_if(*hosts, [&](const Host* host) { return situation.state.excluded.contains(host->name); });
    if (hosts->empty()) return Error{fmt::format("every host of '{}' is excluded", selector)};
    return hosts;
  };
  auto params = steps::Params::bind(spec.step->kind->params, with, select);
  if (!params) return MissingInput{params.error().message};
  spec.params = std::move(*params);
  const auto fault = spec.step->kind->check == nullptr ? std::nullopt : spec.step->kind->check(spec.params);
  return fault ? std::optional(MissingInput{fault->message}) : std::nullopt;
}

std::vector<steps::Measurement> standing_measurements(const Situation& situation, const AttemptSpec& spec) {
  const StepView view(situation, *spec.step);
  const std::set<std::string> own(spec.hosts.begin(), spec.hosts.end());
  std::map<int, std::set<std::string>> hosts_by_outcome;
  for (const auto& host : view.hosts_of(spec.item)) {
    const HostProgress& progress = view.progress(host, spec.item.key);
    if (!own.contains(host) && view.state_of(progress, spec.item) == HostState::ok && progress.outcome != kNone)
      hosts_by_outcome[progress.outcome].insert(host);
  }
  std::vector<steps::Measurement> standing;
  for (const auto& [outcome, hosts] : hosts_by_outcome) {
    for (const steps::Measurement& measurement : view.record().outcomes.at(outcome).measurements) {
      if (hosts.contains(measurement.host)) standing.push_back(measurement);
    }
  }
  return standing;
}

}  // namespace

const steps::Variables& AttemptSpec::env_for(const std::string& host) const {
  static const steps::Variables none;
  if (env.empty()) return none;
  const auto found = env.find(host);
  return found == env.end() ? env.at(hosts.front()) : found->second;
}

OrMissing<AttemptSpec> specify_attempt(const Situation& situation, References& references, const StepPlan& step,
                                       Names hosts, const Item& item, bool undo, const Texts& recorded) {
  MIGRATE_ASSERT(!hosts.empty() && (!undo || step.can_undo()));
  AttemptSpec spec{&step, std::move(hosts), item, undo};
  const StepRecord& record = situation.state.step(step.id());
  const auto forward_on = [&](const std::string& host) -> const Outcome& {
    return outcome_of(record, situation.state.progress(record, host, item.key));
  };
  const auto seen_on = [&](const std::string& host) -> const Texts& {
    return undo ? forward_on(host).inputs : recorded;
  };
  for (const auto& host : spec.hosts) {
    const Host* known = situation.plan.inventory().find(host);
    if (known == nullptr) return MissingInput{fmt::format("{} is no longer in the inventory", host)};
    spec.host_list.push_back(known);
    if (undo && spec.is_script()) add_own_metrics(spec, forward_on(host), host);
    if (auto error = add_env(spec, references, step.step.env, host, seen_on(host))) return *error;
    if (!undo || !step.step.undo) continue;
    if (auto error = add_env(spec, references, step.step.undo->env, host, {})) return *error;
  }
  if (spec.is_script()) return spec;
  if (auto error = bind_params(spec, situation, references, seen_on(spec.hosts.front()))) return *error;
  if (step.soaks()) spec.standing = standing_measurements(situation, spec);
  return spec;
}

steps::Next next_of(const AttemptSpec& spec, const steps::Results& results, Time started) {
  try {
    if (spec.is_script()) return next_of_script(spec, results);
    const steps::Kind& kind = *spec.step->kind;
    const steps::Context context{
        spec.params,    spec.host_list,     results, started, spec.undo ? &spec.forward : nullptr,
        &spec.standing, spec.excluded_nodes};
    steps::Next next = (spec.undo ? kind.undo : kind.next)(context);
    if (auto* done = std::get_if<steps::Done>(&next)) {
      for (steps::Measurement& measurement : done->measurements) steps::apply_declaration(kind.metrics, measurement);
    }
    return next;
  } catch (const std::exception& error) {
    // Output that trips a reader fails its step, not the controller.
    return steps::Done{.findings = {{.message = fmt::format("its results could not be read: {}", error.what())}}};
  }
}

remote::Launch::Interpreter interpreter_for(const AttemptSpec& spec, const steps::Command& command) {
  using Interpreter = remote::Launch::Interpreter;
  const auto* action = std::get_if<RunAction>(&spec.step->step.action);
  const bool is_a_file = !spec.is_script() || (!spec.undo && !action->script_path.empty());
  if (is_a_file && command.script.starts_with("#!")) return Interpreter::shebang;
  return spec.is_script() && spec.step->step.shell == Shell::bash ? Interpreter::bash : Interpreter::sh;
}

}  // namespace migrate::engine
