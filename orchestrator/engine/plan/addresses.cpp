#include "orchestrator/engine/plan/addresses.hpp"

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/scheduler/node_names.hpp"

namespace migrate::engine {
namespace {

// Ansible lets the older spelling win, so that comes first.
std::string setting_in(const std::string& address, std::initializer_list<std::string_view> spellings) {
  for (const std::string_view name : spellings) {
    for (const std::string_view word : split_words(address)) {
      if (word.starts_with(name) && word.substr(name.size()).starts_with('=')) {
        return std::string(word.substr(name.size() + 1));
      }
    }
  }
  return "";
}

std::string destination_in(const std::string& address) {
  return setting_in(address, {"ansible_ssh_host", "ansible_host"});
}

bool leads_elsewhere(std::string_view arguments) {
  static const Pattern option(R"((?i:hostname|proxy|port[ =])|(?:\A|[ =])-[JFp])");
  return option.found_in(arguments);
}

std::string route_in(const std::string& address) {
  const std::size_t from = std::min({address.find("ansible_ssh_common_args="), address.find("ansible_ssh_extra_args="),
                                     address.find("ansible_ssh_args=")});
  if (from == std::string::npos) return "";
  std::size_t end = address.find(" migrate_spool=", from);
  for (const auto variable : steps::kNodeNameVariables)
    end = std::min(end, address.find(" " + std::string(variable) + "=", from));
  const std::string arguments = address.substr(from, end - from);
  return leads_elsewhere(arguments) ? " with " + arguments : "";
}

}  // namespace

std::string address_of(const Host& host) {
  static const std::vector<std::string_view> variables = [] {
    std::vector<std::string_view> all{
        "ansible_connection",     "ansible_host",     "ansible_ssh_host", "ansible_port",
        "ansible_ssh_port",       "ansible_user",     "ansible_ssh_user", "ansible_ssh_common_args",
        "ansible_ssh_extra_args", "ansible_ssh_args", "migrate_spool"};
    all.insert(all.end(), steps::kNodeNameVariables.begin(), steps::kNodeNameVariables.end());
    return all;
  }();
  std::string address;
  for (const auto name : variables) {
    // Older logs lack ansible_ssh_args, and their hosts have not moved unless it gives another route.
    if (name == "ansible_ssh_args" && !leads_elsewhere(host.vars[name].text())) continue;
    if (const Value* value = host.vars.find(name)) {
      address.append(address.empty() ? "" : " ").append(name).append("=").append(value->text());
    }
  }
  return address;
}

std::string pinned_address(const std::string& host, const std::string& address) {
  return destination_in(address).empty() ? std::string(trim("ansible_host=" + host + " " + address)) : address;
}

std::string destination_of(const std::string& host, const std::string& address) {
  const std::string destination = destination_in(address);
  return to_lower(destination.empty() ? host : destination);
}

std::string machine_at(const std::string& host, const std::string& address) {
  if (is_on_controller(address)) return std::string(kLocalHost);
  const std::string port = setting_in(address, {"ansible_ssh_port", "ansible_port"});
  return destination_of(host, address) + ":" + (port.empty() ? "22" : port) + route_in(address);
}

bool is_on_controller(const std::string& address) {
  return setting_in(address, {"ansible_connection"}).ends_with("local");
}

std::string spool_in(const std::string& address) { return setting_in(address, {"migrate_spool"}); }

std::string short_name(const std::string& name) {
  const bool is_numeric = name.find_first_not_of("0123456789.") == std::string::npos;
  return to_lower(is_numeric ? name : name.substr(0, name.find('.')));
}

}  // namespace migrate::engine
