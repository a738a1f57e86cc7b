#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/source.hpp"
#include "base/text.hpp"
#include "orchestrator/app/system.hpp"
#include "orchestrator/cli/command.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/framework/format.hpp"

namespace migrate::cli {
namespace {

using steps::Format;
using steps::Measurement;

constexpr std::size_t kLargestInput = std::size_t{256} << 20;

const Format& format_named(const std::string& name) {
  if (const auto* format = steps::find_format(name)) return *format;
  const Names names = names_of(steps::all_formats());
  throw Failure(Exit::usage, fmt::format("there is no format '{}'.{}", name, did_you_mean(name, names)),
                advice::command("migrate steps"));
}

Value options_for(const Format& format, const std::vector<std::string>& settings) {
  Value options = Value::Map{};
  for (const auto& setting : settings) {
    const auto equals = setting.find('=');
    const auto key = setting.substr(0, equals);
    const auto refuse = [&](const std::string& why) {
      throw Failure(Exit::usage, why, advice::command("migrate steps " + format.name));
    };
    if (equals == std::string::npos) refuse(fmt::format("--set takes KEY=VALUE, not '{}'", setting));
    if (!has(format.options, key))
      refuse(fmt::format("{} has no option '{}'; it has {}", format.name, key,
                         format.options.empty() ? "none" : join(format.options, ", ")));
    options.set(key, setting.substr(equals + 1));
  }
  return options;
}

Result<std::vector<Measurement>> measure(const Format& format, const std::string& bytes, const Value& options) {
  const auto text = decode_text(bytes);
  if (text) return format.read(*text, options);
  if (bytes.find('\0') != std::string::npos) return text.error();
  // A log may hold stray bytes that are no part of what is measured.
  return format.read(bytes, options);
}

Value plain_value(const steps::Reading& reading) {
  return std::visit(
      Overloaded{[](const steps::Missing&) { return Value(); }, [](const auto& held) { return Value(held); }}, reading);
}

// Built as lists, since a lookup for each of many metrics would be quadratic.
Value as_json(const Format& format, const std::vector<Measurement>& measurements) {
  Value::Map metrics;
  std::map<std::string, Value::Map> by_subject;
  std::map<std::string, std::string> units;
  for (const auto& measurement : measurements) {
    auto value = plain_value(measurement.value);
    if (value.is_null()) continue;
    auto& into = measurement.subject.empty() ? metrics : by_subject[measurement.subject];
    into.emplace_back(measurement.metric, std::move(value));
    if (!measurement.unit.empty()) units[measurement.metric] = measurement.unit;
  }
  return Value::Map{{"format", format.name},
                    {"metrics", std::move(metrics)},
                    {"subjects", Value::Map(by_subject.begin(), by_subject.end())},
                    {"units", Value::Map(units.begin(), units.end())}};
}

report::Cell value_cell(const Measurement& measurement) {
  if (const auto* missing = std::get_if<steps::Missing>(&measurement.value))
    return {"missing: " + missing->reason, Style::faint};
  return std::string(trim(plain_value(measurement.value).text() + " " + measurement.unit));
}

void print_measurements(const std::vector<Measurement>& measurements) {
  Table whole{.header = {"Metric", "Value"}};
  Table parts{.header = {"Subject", "Metric", "Value"}};
  for (const auto& measurement : measurements) {
    if (measurement.subject.empty()) {
      whole.rows.push_back({measurement.metric, value_cell(measurement)});
    } else {
      parts.rows.push_back({measurement.subject, measurement.metric, value_cell(measurement)});
    }
  }
  if (!whole.rows.empty()) print_table(whole);
  if (!whole.rows.empty() && !parts.rows.empty()) print_line();
  if (!parts.rows.empty()) print_table(parts);
}

Exit parse(const Invocation& invocation) {
  const auto& format = format_named(invocation.text("format"));
  const auto options = options_for(format, invocation.all("--set"));
  const auto path = invocation.text("file");
  auto measurements = measure(format, app::read_file(path, kLargestInput), options);
  if (!measurements)
    throw Failure(Exit::failed,
                  fmt::format("{}: {}", path == "-" ? "standard input" : path, measurements.error().message),
                  advice::command("migrate steps " + format.name));
  for (Measurement& measurement : *measurements) apply_declaration(format.metrics, measurement);
  if (invocation.json) {
    print_json(as_json(format, *measurements));
  } else {
    print_measurements(*measurements);
  }
  return Exit::ok;
}

}  // namespace

Command parse_command() {
  return {.name = "parse",
          .summary = "Show the metrics in a tool's saved output",
          .arguments = {{.name = "format",
                         .value = "FORMAT",
                         .help = "One of those that `migrate steps` lists",
                         .required = true},
                        {.name = "file", .value = "FILE", .help = "The output; - is standard input", .required = true},
                        {.name = "--set", .value = "KEY=VALUE", .help = "An option of the format", .repeated = true}},
          .examples = {"migrate parse nccl-tests allreduce.log --json", "migrate parse nvidia-smi gpu01.xml"},
          .run = parse};
}

}  // namespace migrate::cli
