#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "orchestrator/cli/command.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "steps/binding/roles.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/framework/format.hpp"
#include "steps/framework/kind.hpp"

namespace migrate::cli {
namespace {

using steps::Format;
using steps::Kind;
using steps::MetricSpec;
using steps::ParamSpec;
using steps::ParamType;

const char* type_name(ParamType type) {
  switch (type) {
    case ParamType::text:
      return "text";
    case ParamType::flag:
      return "flag";
    case ParamType::integer:
      return "integer";
    case ParamType::number:
      return "number";
    case ParamType::bytes:
      return "size";
    case ParamType::duration:
      return "duration";
    case ParamType::list:
      return "list";
    case ParamType::map:
      return "map";
    case ParamType::node_count:
      return "node count";
    case ParamType::hosts:
      return "hosts";
    case ParamType::file:
      return "file";
    case ParamType::data:
      break;
  }
  return "data";
}

template <typename Item>
Value json_list(const std::vector<Item>& items, Value (*as_json)(const Item&)) {
  Value list = Value::List{};
  for (const auto& item : items) list.push(as_json(item));
  return list;
}

Value metric_json(const MetricSpec& metric) {
  return Value::Map{
      {"name", metric.name}, {"unit", metric.unit}, {"better", name_of(metric.better)}, {"help", metric.help}};
}

Value param_json(const ParamSpec& param) {
  return Value::Map{{"name", param.name},         {"type", type_name(param.type)},
                    {"required", param.required}, {"default", param.fallback},
                    {"unit", param.unit},         {"choices", Value::list_of(param.choices)},
                    {"help", param.help}};
}

Value kind_json(const Kind& kind) {
  return Value::Map{{"name", kind.name},
                    {"summary", kind.summary},
                    {"effect", name_of(kind.effect)},
                    {"undo", kind.undo != nullptr},
                    {"parameters", json_list(kind.params, param_json)},
                    {"metrics", json_list(kind.metrics, metric_json)},
                    {"tested_against", kind.tested_against}};
}

Value role_json(const std::string& role) {
  return Value::Map{{"name", role}, {"kinds", Value::list_of(steps::kinds_in_role(role))}};
}

Value format_json(const Format& format) {
  return Value::Map{{"name", format.name},
                    {"summary", format.summary},
                    {"options", Value::list_of(format.options)},
                    {"metrics", json_list(format.metrics, metric_json)}};
}

void print_titled(const Table& table) {
  if (table.rows.empty()) return;
  print_line();
  print_table(table);
}

void print_metrics(const std::vector<MetricSpec>& metrics) {
  Table table{.header = {"Metric", "Unit", "Better", "Meaning"}};
  for (const auto& metric : metrics)
    table.rows.push_back({metric.name, metric.unit, name_of(metric.better), metric.help});
  print_titled(table);
}

report::Row param_row(const ParamSpec& param) {
  const auto type = type_name(param.type) + (param.unit.empty() ? "" : ", " + param.unit);
  std::string fallback =
      param.fallback.is_list() || param.fallback.is_map() ? to_json(param.fallback) : param.fallback.text();
  if (param.required) fallback = "required";
  const auto choices = param.choices.empty() ? "" : fmt::format(" ({})", join(param.choices, ", "));
  return {param.name, type, fallback, param.help + choices};
}

void print_kind(const Kind& kind) {
  print_line(kind.name, Style::strong);
  print_wrapped(kind.summary, 2);
  print_wrapped(fmt::format("Effect: {}{}", name_of(kind.effect), kind.undo != nullptr ? "; rollback can undo it" : ""),
                2);
  print_wrapped("Tested against: " + kind.tested_against, 2);
  Table params{.header = {"Parameter", "Type", "Default", "Meaning"}};
  for (const auto& param : kind.params) params.rows.push_back(param_row(param));
  print_titled(params);
  print_metrics(kind.metrics);
}

void print_format(const Format& format) {
  print_line(format.name, Style::strong);
  print_wrapped(format.summary, 2);
  if (!format.options.empty()) print_wrapped("Options: " + join(format.options, ", "), 2);
  print_metrics(format.metrics);
}

void print_catalog() {
  Table kinds{.header = {"Kind (uses:)", "Effect", "Summary"}};
  for (const auto& kind : steps::all_kinds()) kinds.rows.push_back({kind.name, name_of(kind.effect), kind.summary});
  print_table(kinds);
  Table roles{.header = {"Role (uses:)", "Stands for, by `scheduler`"}};
  for (const auto& role : steps::role_names()) roles.rows.push_back({role, join(steps::kinds_in_role(role), ", ")});
  print_titled(roles);
  Table formats{.header = {"Format (parse:)", "Reads"}};
  for (const auto& format : steps::all_formats()) formats.rows.push_back({format.name, format.summary});
  print_titled(formats);
  print_line();
  print_line("Parameters and metrics: migrate steps NAME", Style::faint);
}

[[noreturn]] void refuse_name(const std::string& name) {
  Names names = names_of(steps::all_kinds());
  append(names, names_of(steps::all_formats()));
  throw Failure(Exit::usage, fmt::format("there is no kind or format '{}'.{}", name, did_you_mean(name, names)),
                advice::command("migrate steps"));
}

Exit describe(const Invocation& invocation) {
  const auto name = invocation.text("kind");
  if (const auto* kind = steps::find_kind(name)) {
    invocation.json ? print_json(kind_json(*kind)) : print_kind(*kind);
  } else if (const auto* format = steps::find_format(name)) {
    invocation.json ? print_json(format_json(*format)) : print_format(*format);
  } else if (const Names kinds = steps::kinds_in_role(name); !kinds.empty()) {
    if (invocation.json) print_json(role_json(name));
    for (const auto& one : invocation.json ? Names{} : kinds) print_kind(*steps::find_kind(one));
  } else if (invocation.has("kind")) {
    refuse_name(name);
  } else if (invocation.json) {
    print_json(Value::Map{{"kinds", json_list(steps::all_kinds(), kind_json)},
                          {"roles", json_list(steps::role_names(), role_json)},
                          {"formats", json_list(steps::all_formats(), format_json)}});
  } else {
    print_catalog();
  }
  return Exit::ok;
}

}  // namespace

Command steps_command() {
  return {.name = "steps",
          .summary = "List the built-in step kinds and formats, or describe one",
          .arguments = {{.name = "kind", .value = "KIND", .help = "A kind or a format"}},
          .examples = {"migrate steps", "migrate steps gpu.health"},
          .run = describe};
}

}  // namespace migrate::cli
