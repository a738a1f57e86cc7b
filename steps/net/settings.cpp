#include "steps/net/settings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace migrate::steps {

std::optional<Error> check_ranges(const Params& params, std::initializer_list<Range> ranges) {
  for (const auto& [name, lowest, highest] : ranges) {
    if (params.has(name) && (params.integer(name) < lowest || params.integer(name) > highest))
      return Error{fmt::format("'{}' must be from {} to {}, not {}", name, lowest, highest, params.integer(name))};
  }
  return std::nullopt;
}

std::optional<Error> check_tolerance(const Params& params) {
  if (params.number("tolerance") > 0 && params.number("tolerance") < 100) return std::nullopt;
  return Error{"'tolerance' must be above 0% and below 100%"};
}

std::string whole_seconds(Duration duration) {
  return std::to_string(std::max<std::int64_t>(std::chrono::ceil<std::chrono::seconds>(duration).count(), 1));
}

std::optional<std::string> text_variable(const Host& host, std::string_view name) {
  const auto value = host_variable(host, name);
  if (!value || value->text().empty()) return std::nullopt;
  return value->text();
}

std::optional<std::string> ssh_setting(const Host& host, std::string_view setting) {
  if (auto value = text_variable(host, fmt::format("ansible_ssh_{}", setting))) return value;
  return text_variable(host, fmt::format("ansible_{}", setting));
}

std::string address_of(const Host& host) { return ssh_setting(host, "host").value_or(host.name); }
std::string slurm_name_of(const Host& host) { return text_variable(host, "slurm_name").value_or(host.name); }

}  // namespace migrate::steps
