#include "steps/framework/params.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/flag.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

namespace migrate::steps {
namespace {

Result<Value> checked_choice(const ParamSpec& spec, const Value& given) {
  if (!given.is_scalar()) return Error{"expected a single value"};
  if (spec.choices.empty() || has(spec.choices, given.text())) return given;
  return Error{fmt::format("'{}' is not one of {}.{}", given.text(), join(spec.choices, ", "),
                           did_you_mean(given.text(), spec.choices))};
}

Result<Value> checked_list(const ParamSpec& spec, const Value& given) {
  if (given.is_map()) return Error{"expected a list"};
  Value list = given.is_list() ? given : Value(Value::List{given});
  for (const Value& item : list.items()) {
    if (Result<Value> checked = checked_choice(spec, item); !checked) return checked;
  }
  return list;
}

Result<Value> checked_map(const Value& given) {
  if (!given.is_map()) return Error{"expected a map, such as {NAME: value}"};
  for (const auto& [key, value] : given.entries()) {
    if (!value.is_scalar()) return Error{fmt::format("expected a single value for '{}'", key)};
  }
  return given;
}

// Sizes become bytes, durations milliseconds and numbers the declared unit.
Result<Value> checked_scalar(const ParamSpec& spec, const Value& given) {
  if (Result<Value> checked = checked_choice(spec, given); !checked) return checked;
  const std::string_view text = trim(given.text());
  switch (spec.type) {
    case ParamType::flag:
      if (const auto flag = parse_flag(text)) return Value(*flag);
      return Error{fmt::format("'{}' is not true or false", text)};
    case ParamType::integer:
    case ParamType::node_count:
      if (const auto number = parse_integer(text)) return Value(*number);
      return Error{fmt::format("'{}' is not a whole number", text)};
    case ParamType::number: {
      const Result<Quantity> quantity = parse_quantity(text);
      const Result<double> number = quantity ? convert(*quantity, spec.unit) : quantity.error();
      return number ? Result<Value>(*number) : number.error();
    }
    case ParamType::bytes: {
      const Result<std::uint64_t> bytes = parse_bytes(text);
      return bytes ? Result<Value>(*bytes) : bytes.error();
    }
    case ParamType::duration: {
      const Result<Duration> duration = parse_duration(text);
      return duration ? Result<Value>(duration->count()) : duration.error();
    }
    default:
      return given;
  }
}

// A list of selectors is their union.
Result<Value> checked_selector(const ParamSpec& spec, const Value& given) {
  Result<Value> list = checked_list(spec, given);
  return list ? Value(join(list->texts(), ",")) : list;
}

Result<Value> checked(const ParamSpec& spec, const Value& given) {
  switch (spec.type) {
    case ParamType::data:
      return given;
    case ParamType::list:
      return checked_list(spec, given);
    case ParamType::map:
      return checked_map(given);
    case ParamType::hosts:
      return checked_selector(spec, given);
    default:
      return checked_scalar(spec, given);
  }
}

}  // namespace

Result<Params> Params::bind(const std::vector<ParamSpec>& specs, const Value& with, const SelectHosts& select) {
  if (!with.is_null() && !with.is_map()) return Error{"'with' must be a map of parameters"};
  const Names names = names_of(specs);
  for (const auto& [name, value] : with.entries()) {
    if (!migrate::has(names, name)) {
      return Error{fmt::format("unknown parameter '{}'.{}", name, did_you_mean(name, names))};
    }
  }
  Params params;
  for (const ParamSpec& spec : specs) {
    const Value& given = with[spec.name].is_null() ? spec.fallback : with[spec.name];
    if (given.is_null()) {
      if (spec.required) return Error{fmt::format("parameter '{}' is required: {}", spec.name, spec.help)};
      continue;
    }
    const auto refuse = [&](const Error& error) {
      return Error{fmt::format("parameter '{}': {}", spec.name, error.message)};
    };
    Result<Value> value = checked(spec, given);
    if (!value) return refuse(value.error());
    if (spec.type == ParamType::hosts) {
      Result<HostList> hosts = select(value->text());
      if (!hosts) return refuse(hosts.error());
      params.hosts_.emplace(spec.name, std::move(*hosts));
    }
    params.values_.set(spec.name, std::move(*value));
  }
  return params;
}

bool Params::has(std::string_view name) const { return values_.find(name) != nullptr; }
const std::string& Params::text(std::string_view name) const { return values_[name].text(); }
bool Params::flag(std::string_view name) const { return text(name) == "true"; }
std::int64_t Params::integer(std::string_view name) const { return parse_integer(text(name)).value_or(0); }
double Params::number(std::string_view name) const { return values_[name].number().value_or(0); }
std::uint64_t Params::bytes(std::string_view name) const { return static_cast<std::uint64_t>(integer(name)); }
Duration Params::duration(std::string_view name) const { return Duration(integer(name)); }
const Value& Params::value(std::string_view name) const { return values_[name]; }

std::vector<std::string> Params::list(std::string_view name) const { return values_[name].texts(); }

const HostList& Params::hosts(std::string_view name) const {
  static const HostList none;
  const auto found = hosts_.find(name);
  return found == hosts_.end() ? none : found->second;
}

}  // namespace migrate::steps
