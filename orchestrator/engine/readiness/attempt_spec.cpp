#include "orchestrator/engine/readiness/attempt_spec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/text.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/framework/format.hpp"

namespace migrate::engine {
namespace {

using Status = steps::CommandResult::Status;

constexpr std::uint64_t kOutputLimit = std::uint64_t{1} << 20;
constexpr std::uint64_t kParsedOutputLimit = std::uint64_t{8} << 20;
constexpr std::size_t kUnusedStdoutLimit = 4096;
constexpr const char* kCut = "the output was over the size limit, and cut; raise `max_output`";

bool refers_to(const Template& source, Reference::Root root) {
  const auto references = references_in(source);
  return std::ranges::find(references, root, &Reference::root) != references.end();
}

std::optional<Error> add_env(Work& work, Inputs& inputs, const Environment& env, const std::string& host,
                             const Texts& recorded) {
  for (const auto& [name, source] : env) {
    const std::string alone = "env." + name;
    const std::string among_others = alone + "@" + host;
    const auto known = recorded.find(recorded.contains(alone) ? alone : among_others);
    const auto value =
        known != recorded.end() ? Result<Value>(Value(known->second)) : inputs.expand(source, host, work.item);
    if (!value) return Error{fmt::format("env {}: {}", name, value.error().message)};
    if (value->is_list() || value->is_map() || contains(value->text(), std::string_view("\0", 1))) {
      return Error{fmt::format("env {} is not text that a variable can hold", name)};
    }
    steps::Variables& variables = work.env[host];
    std::erase_if(variables, [&, &name = name](const auto& variable) { return variable.first == name; });
    variables.emplace_back(name, value->text());
    // A check of thousands of hosts would swell the log, and can be run again.
    if ((work.hosts.size() > 1 && work.step->reads()) || refers_to(source, Reference::Root::secrets)) continue;
    work.inputs[work.hosts.size() == 1 ? alone : among_others] = value->text();
  }
  return std::nullopt;
}

// busbw becomes MIGRATE_METRIC_BUSBW.
void add_own_metrics(Work& work, const Outcome& forward, const std::string& host) {
  for (const auto& measurement : forward.measurements) {
    const std::string text = text_of(measurement.value);
    if (!measurement.subject.empty() || text.empty() || text.size() > kUnusedStdoutLimit) continue;
    std::string name = "MIGRATE_METRIC_";
    for (const unsigned char letter : measurement.metric) {
      name += std::isalnum(letter) != 0 ? static_cast<char>(std::toupper(letter)) : '_';
    }
    work.env[host].emplace_back(name, text);
  }
}

std::optional<Error> bind_params(Work& work, const Situation& situation, Inputs& inputs, const Texts& recorded) {
  Value::Map with;
  for (const auto& [name, source] : std::get<UsesAction>(work.step->step.action).with) {
    const std::string key = "with." + name;
    const auto value = recorded.contains(key)
                           ? parse_json(recorded.at(key))
                           : inputs.expand(source, work.hosts.size() == 1 ? work.hosts.front() : "", work.item);
    if (!value) return Error{fmt::format("with {}: {}", name, value.error().message)};
    with.emplace_back(name, *value);
    if (refers_to(source, Reference::Root::steps) && !refers_to(source, Reference::Root::secrets)) {
      work.inputs[key] = to_json(*value);
    }
  }
  const auto select = [&](std::string_view selector) -> Result<steps::HostList> {
    auto hosts = situation.plan.inventory().select(selector);
    if (!hosts) return hosts;
    std::erase_if(*hosts, [&](const Host* host) { return situation.state.excluded.contains(host->name); });
    if (hosts->empty()) return Error{fmt::format("every host of '{}' is excluded", selector)};
    return hosts;
  };
  auto params = steps::Params::bind(work.step->kind->params, with, select);
  if (!params) return params.error();
  work.params = std::move(*params);
  return work.step->kind->check == nullptr ? std::nullopt : work.step->kind->check(work.params);
}

steps::Reading stdout_of(const StepPlan& step, const steps::CommandResult& result) {
  const std::string_view text = trim(result.out);
  if (result.cut) return steps::Missing{kCut};
  if (text.size() > kUnusedStdoutLimit && !step.stdout_is_used) {
    return steps::Missing{"nothing used this long output when it ran, so it was kept only for `logs`"};
  }
  return std::string(text);
}

steps::Reading captured(const Pattern& pattern, const steps::CommandResult& result) {
  if (result.cut) return steps::Missing{kCut};
  std::set<std::string_view> values;
  for (const auto& groups : pattern.search_all(result.out)) {
    if (!groups.front().empty()) values.insert(trim(groups.size() > 1 ? groups[1] : groups.front()));
  }
  if (values.size() == 1) return std::string(*values.begin());
  // With a line for each device, taking the first would hide a bad one.
  return steps::Missing{values.empty()
                            ? fmt::format("the output has no match for {}", pattern.expression())
                            : fmt::format("{} matches {} different values", pattern.expression(), values.size())};
}

void add_parsed(steps::Done& done, const std::string& format_name, const steps::CommandResult& result) {
  const steps::Format& format = *steps::find_format(format_name);
  auto parsed = result.cut ? Error{kCut} : format.read(result.out, {});
  if (!parsed) {
    done.findings.push_back({.message = fmt::format("exited {}, but its output cannot be read as {}: {}",
                                                    result.exit_code, format_name, parsed.error().message)});
    return;
  }
  for (steps::Measurement& measurement : *parsed) {
    // The command's own two metrics cannot be spoken for by its output.
    if (measurement.metric == "stdout" || measurement.metric == "exit_code") continue;
    if (!measurement.subject.empty()) measurement.subject.insert(0, "/");
    steps::apply_declaration(format.metrics, measurement);
    done.measurements.push_back(std::move(measurement));
  }
}

std::string output_tail(const steps::CommandResult& result) {
  constexpr std::size_t kLines = 3;
  constexpr std::size_t kWidth = 200;
  const auto lines = split_lines(trim(trim(result.err).empty() ? result.out : result.err));
  std::string tail;
  for (std::size_t index = lines.size() - std::min(lines.size(), kLines); index < lines.size(); ++index) {
    tail += fmt::format("\n| {}", lines[index].substr(0, kWidth));
  }
  return tail;
}

// With an `expect` on its own exit code, a step says for itself which codes are right.
bool expects_exit_code(const Step& step) {
  return std::ranges::any_of(step.expect, [&](const Criterion& expectation) {
    const MetricName name = metrics_in(expectation).front();
    const auto& test = std::get<Comparison>(expectation.test);
    const bool names_codes = test.equals || test.at_least || test.at_most || test.matches;
    return name.step == step.id && name.metric == "exit_code" && names_codes && !expectation.warn_only &&
           !expectation.when;
  });
}

steps::Done read_script_result(const Work& work, const steps::CommandResult& result) {
  const Step& step = work.step->step;
  steps::Done done;
  const auto fail = [&](const std::string& how) { done.findings.push_back({.message = how + output_tail(result)}); };
  if (result.status == Status::timed_out) fail("timed out after " + format_duration(step.timeout));
  if (result.status == Status::stopped) fail("aborted");
  const bool exited = result.status == Status::exited;
  if (exited && result.exit_code != 0 && (work.undo || !expects_exit_code(step))) {
    fail(fmt::format("exited {}", result.exit_code));
  }
  if (work.undo || result.status == Status::unreachable || result.status == Status::unknown) return done;

  // A failed change is read too, since its undo may need what it printed before it failed.
  const auto& action = std::get<RunAction>(step.action);
  done.measurements.push_back({"stdout", "", stdout_of(*work.step, result)});
  if (exited) done.measurements.push_back({"exit_code", "", static_cast<double>(result.exit_code)});
  for (const auto& [name, pattern] : action.capture) done.measurements.push_back({name, "", captured(pattern, result)});
  const std::size_t failures = done.findings.size();
  if (!action.parse.empty()) add_parsed(done, action.parse, result);
  if (failures > 0) done.findings.resize(failures);
  return done;
}

steps::Next next_of_script(const Work& work, const steps::Results& results) {
  const std::string& host = work.hosts.front();
  if (const auto* result = results.find(host, kScriptKey)) return read_script_result(work, *result);
  const Step& step = work.step->step;
  const auto* action = std::get_if<RunAction>(&step.action);
  const bool parsed = action != nullptr && !action->parse.empty();
  return steps::Round{{{.key = kScriptKey,
                        .host = host,
                        .effect = step.effect,
                        .script = work.undo ? step.undo->text : action->text,
                        .max_output = parsed ? kParsedOutputLimit : kOutputLimit}}};
}

}  // namespace

const steps::Variables& Work::env_for(const std::string& host) const {
  static const steps::Variables none;
  if (env.empty()) return none;
  const auto found = env.find(host);
  return found == env.end() ? env.at(hosts.front()) : found->second;
}

Result<Work> prepare(const Situation& situation, Inputs& inputs, const StepPlan& step, Names hosts, const Item& item,
                     bool undo, const Texts& recorded) {
  Work work{&step, std::move(hosts), item, undo};
  const StepRecord& record = situation.state.step(step.id());
  const auto forward_on = [&](const std::string& host) -> const Outcome& {
    return outcome_of(record, situation.state.unit(record, host, item.key));
  };
  const auto seen_on = [&](const std::string& host) -> const Texts& {
    return undo ? forward_on(host).inputs : recorded;
  };
  for (const auto& host : work.hosts) {
    const Host* known = situation.plan.inventory().find(host);
    if (known == nullptr) return Error{fmt::format("{} is no longer in the inventory", host)};
    work.host_list.push_back(known);
    if (undo && work.is_script()) add_own_metrics(work, forward_on(host), host);
    if (auto error = add_env(work, inputs, step.step.env, host, seen_on(host))) return *error;
    if (!undo || !step.step.undo) continue;
    if (auto error = add_env(work, inputs, step.step.undo->env, host, {})) return *error;
  }
  if (work.is_script()) return work;
  if (auto error = bind_params(work, situation, inputs, seen_on(work.hosts.front()))) return *error;
  return work;
}

steps::Next next_of(const Work& work, const steps::Results& results, Time started) {
  try {
    if (work.is_script()) return next_of_script(work, results);
    const steps::Kind& kind = *work.step->kind;
    const steps::Context context{work.params, work.host_list, results, started, work.undo ? &work.forward : nullptr};
    steps::Next next = (work.undo ? kind.undo : kind.next)(context);
    if (auto* done = std::get_if<steps::Done>(&next)) {
      for (steps::Measurement& measurement : done->measurements) steps::apply_declaration(kind.metrics, measurement);
    }
    return next;
  } catch (const std::exception& error) {
    // Output that trips a reader fails its step, not the controller.
    return steps::Done{.findings = {{.message = fmt::format("its results could not be read: {}", error.what())}}};
  }
}

remote::Launch::Interpreter interpreter_for(const Work& work, const steps::Command& command) {
  using Interpreter = remote::Launch::Interpreter;
  const auto* action = std::get_if<RunAction>(&work.step->step.action);
  const bool is_a_file = !work.is_script() || (!work.undo && !action->script_path.empty());
  if (is_a_file && command.script.starts_with("#!")) return Interpreter::shebang;
  return work.is_script() && work.step->step.shell == Shell::bash ? Interpreter::bash : Interpreter::sh;
}

}  // namespace migrate::engine
