#include "inventory/ansible_config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate {

std::vector<Diagnostic> settings_only_in(const Source& ansible_config, const Inventory& inventory) {
  static const Pattern assignment(R"(\A(\w+)\s*[=:]\s*\S)");
  static const std::map<std::string, Names, std::less<>> kVariables{
      {"remote_user", {"ansible_user", "ansible_ssh_user"}},
      {"remote_port", {"ansible_port", "ansible_ssh_port"}},
      {"private_key_file", {"ansible_ssh_private_key_file", "ansible_private_key_file"}},
      {"transport", {"ansible_connection"}},
      {"ssh_args", {"ansible_ssh_args"}},
      {"ssh_common_args", {"ansible_ssh_common_args"}},
      {"ssh_extra_args", {"ansible_ssh_extra_args"}}};
  const auto hosts = inventory.select("all");
  if (!hosts) return {};
  std::vector<Diagnostic> notes;
  Names seen;
  int number = 0;
  for (const std::string_view line : split_lines(ansible_config->text)) {
    ++number;
    const auto found = assignment.search(trim(line));
    const auto setting = found ? kVariables.find((*found)[1]) : kVariables.end();
    if (setting == kVariables.end() || has(seen, setting->first)) continue;
    seen.push_back(setting->first);
    const auto sets_it = [&](const Host* host) {
      return std::ranges::any_of(setting->second, [&](const std::string& name) { return host->vars.find(name); });
    };
    if (std::ranges::all_of(*hosts, sets_it)) continue;
    notes.push_back({{ansible_config, number},
                     fmt::format("{} in ansible.cfg is not honoured", setting->first),
                     fmt::format("Set {} in the inventory.", setting->second.front())});
  }
  return notes;
}

}  // namespace migrate
