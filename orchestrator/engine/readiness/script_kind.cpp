#include "orchestrator/engine/readiness/script_kind.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/framework/format.hpp"

namespace migrate::engine {
namespace {

using Status = steps::CommandResult::Status;

constexpr std::uint64_t kOutputLimit = std::uint64_t{1} << 20;
constexpr std::uint64_t kParsedOutputLimit = std::uint64_t{8} << 20;
constexpr const char* kCut = "the output was over the size limit, and cut; raise `max_output`";

steps::Reading stdout_of(const StepPlan& step, const steps::CommandResult& result) {
  const std::string_view text = trim(result.out);
  if (result.cut) return steps::Missing{kCut};
  if (text.size() > kLongestKeptStdout && !step.stdout_is_used) {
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

// `parse: json` names the parts of an array. One that a `for_each` takes is kept whole too.
std::vector<steps::Measurement> json_lists(const Names& wanted, std::string_view output) {
  const Result<Value> document = parse_json(output);
  std::vector<steps::Measurement> lists;
  for (const auto& name : document ? wanted : Names{}) {
    const Value* part = &*document;
    for (const std::string_view key : split(name, '.')) part = &(*part)[key];
    if (name == "value" && document->is_list()) part = &*document;
    if (part->is_list()) lists.push_back({name, "", to_json(*part)});
  }
  return lists;
}

void add_parsed(steps::Done& done, const StepPlan& step, const steps::CommandResult& result) {
  const std::string& format_name = std::get<RunAction>(step.step.action).parse;
  const steps::Format& format = *steps::find_format(format_name);
  auto parsed = result.cut ? Error{kCut} : format.read(result.out, {});
  if (format_name == "json" && !result.cut && !step.lists_used.empty()) {
    const std::vector<steps::Measurement> lists = json_lists(step.lists_used, result.out);
    const auto is_empty = [](const steps::Measurement& list) { return text_of(list.value) == "[]"; };
    if (parsed) append(*parsed, lists);
    if (!parsed && !lists.empty() && std::ranges::all_of(lists, is_empty)) parsed = lists;
  }
  if (!parsed) {
    done.findings.push_back({.message = fmt::format("exited {}, but its output cannot be read as {}: {}",
                                                    result.exit_code, format_name, parsed.error().message)});
    return;
  }
  for (steps::Measurement& measurement : *parsed) {
    // Output must not be able to overwrite the two metrics of the command itself.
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

steps::Done read_script_result(const AttemptSpec& spec, const steps::CommandResult& result) {
  const Step& step = spec.step->step;
  steps::Done done;
  const auto fail = [&](const std::string& how) { done.findings.push_back({.message = how + output_tail(result)}); };
  if (result.status == Status::timed_out) fail("timed out after " + format_duration(step.timeout));
  if (result.status == Status::stopped) fail("aborted");
  const bool exited = result.status == Status::exited;
  if (exited && result.exit_code != 0 && (spec.undo || !expects_exit_code(step))) {
    fail(fmt::format("exited {}", result.exit_code));
  }
  if (spec.undo || result.status == Status::unreachable || result.status == Status::unknown) return done;

  // A failed change is read too, since its undo may need what it printed before it failed.
  const auto& action = std::get<RunAction>(step.action);
  done.measurements.push_back({"stdout", "", stdout_of(*spec.step, result)});
  if (exited) done.measurements.push_back({"exit_code", "", static_cast<double>(result.exit_code)});
  for (const auto& [name, pattern] : action.capture) done.measurements.push_back({name, "", captured(pattern, result)});
  const std::size_t failures = done.findings.size();
  if (!action.parse.empty()) add_parsed(done, *spec.step, result);
  if (failures > 0) done.findings.resize(failures);
  return done;
}

}  // namespace

steps::Next next_of_script(const AttemptSpec& spec, const steps::Results& results) {
  const std::string& host = spec.hosts.front();
  if (const auto* result = results.find(host, kScriptKey)) return read_script_result(spec, *result);
  const Step& step = spec.step->step;
  const auto* action = std::get_if<RunAction>(&step.action);
  const bool parsed = action != nullptr && !action->parse.empty();
  return steps::Round{{{.key = kScriptKey,
                        .host = host,
                        .effect = step.effect,
                        .script = spec.undo ? step.undo->text : action->text,
                        .max_output = parsed ? kParsedOutputLimit : kOutputLimit}}};
}

}  // namespace migrate::engine
