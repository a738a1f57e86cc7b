#include "steps/gpu/profile.hpp"

#include <fmt/core.h>

#include "base/yaml_parser.hpp"

namespace migrate::steps::gpu {
namespace {

Result<Value> profile_limits(const std::string& text) {
  Diagnostics diagnostics;
  const auto tree = parse_yaml(std::make_shared<const SourceFile>(SourceFile{"profile", text}), diagnostics);
  if (!diagnostics.empty()) {
    const auto& first = diagnostics.errors().front();
    return Error{fmt::format("line {} of the profile: {}", first.place.line, first.message)};
  }
  const auto* limits = tree ? tree->find("gpu") : nullptr;
  if (limits == nullptr || !limits->is_map()) return Error{"the profile has no map named 'gpu'"};
  return value_of(*limits);
}

}  // namespace

const std::vector<ParamSpec>& limit_params() {
  using enum ParamType;
  static const std::vector<ParamSpec> params{
      {.name = "gpus", .type = integer, .help = "GPUs in each host; needed here or in the profile"},
      {.name = "model", .help = "A part of each GPU's product name, such as H100; else they must agree"},
      {.name = "nvlinks", .type = integer, .help = "Active NVLinks of each GPU, 0 for none; else all that it lists"},
      {.name = "nvlink_speed", .type = number, .help = "Least speed of each NVLink", .unit = "GB/s"},
      {.name = "pcie_width", .type = integer, .help = "PCIe lanes of each GPU; else all that it has"},
      {.name = "pcie_generation", .type = integer, .help = "PCIe generation that each GPU and its slot can reach"},
      {.name = "max_temperature",
       .type = number,
       .help = "Highest core temperature; the GPU's own limit also holds",
       .unit = "C"},
      {.name = "max_memory_temperature", .type = number, .help = "Highest memory temperature", .unit = "C"},
      {.name = "min_power_limit",
       .type = number,
       .help = "Lowest power limit; else one below the default is a warning",
       .unit = "W"},
      {.name = "fabric_manager",
       .type = flag,
       .help = "Whether the host must run the fabric manager; else only when a GPU reports a fabric state"},
      {.name = "nvlink_domain",
       .help = "The NVLink fabric that each GPU must have joined; else the rack's for a GB200 or GB300",
       .choices = {"none", "host", "rack"}},
      {.name = "imex", .type = flag, .help = "Whether the host must run IMEX, which NVLink between hosts needs"},
  };
  return params;
}

Result<Params> limits_of(const Params& params) {
  auto given = params.has("profile") ? profile_limits(params.text("profile")) : Value(Value::Map{});
  if (!given) return given.error();
  for (const auto& spec : limit_params())
    if (params.has(spec.name)) given->set(spec.name, params.value(spec.name));
  auto limits = Params::bind(limit_params(), *given, {});
  if (!limits) return Error{"in the profile: " + limits.error().message};
  if (limits->integer("gpus") < 1) return Error{"give `gpus`, a count of at least 1, or a `profile` that has it"};
  for (const auto& spec : limit_params())
    if (limits->number(spec.name) < 0) return Error{fmt::format("'{}' cannot be negative", spec.name)};
  return limits;
}

}  // namespace migrate::steps::gpu
