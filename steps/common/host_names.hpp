#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "steps/framework/params.hpp"

namespace migrate::steps {

// What a host is called by other hosts, by Slurm, and in a finding.
std::optional<std::string> text_variable(const Host& host, std::string_view name);
// ansible_ssh_SETTING, else ansible_SETTING, as for the link to the host.
std::optional<std::string> ssh_setting(const Host& host, std::string_view setting);
// Where other hosts reach this one: its `host` setting, else its name.
std::string address_of(const Host& host);
std::string slurm_name_of(const Host& host);
std::string folded(const HostList& hosts);

}  // namespace migrate::steps
