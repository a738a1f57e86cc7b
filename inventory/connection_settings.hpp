#pragma once

#include <string>
#include <vector>

#include "inventory/host.hpp"

namespace migrate {

// A connection setting of Ansible's that is not followed. Its message holds no host's name and no password.
struct UnhonouredSetting {
  std::string message;
  bool prevents_connecting = false;

  auto operator<=>(const UnhonouredSetting&) const = default;
};

std::vector<UnhonouredSetting> unhonoured_settings(const Host& host);

// Whether ansible_connection names one of Ansible's ways to use SSH. An empty one does.
bool is_ssh_connection(std::string_view connection);

}  // namespace migrate
