#include "steps/common/host_names.hpp"

#include <fmt/core.h>

#include "base/lists.hpp"
#include "inventory/node_set.hpp"
#include "steps/scheduler/node_names.hpp"

namespace migrate::steps {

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

std::string slurm_name_of(const Host& host) { return text_variable(host, kSlurmName).value_or(host.name); }

std::string folded(const HostList& hosts) { return fold_nodes(names_of(hosts)); }

}  // namespace migrate::steps
