#include "orchestrator/remote/fleet_context.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"

namespace migrate::remote {

FleetContext::FleetContext(FleetOptions fleet_options)
    : options(std::move(fleet_options)),
      masker(options.secrets),
      resolver(options.ssh, options.folder),
      handshakes(options.ssh.max_handshakes) {
  loop.catch_interruptions();
  for (const std::string& secret : options.secrets) {
    for (char** entry = environ; *entry != nullptr && !secret.empty(); ++entry) {
      if (!contains(*entry, secret)) continue;
      secrets_in_environment.push_back(secret);
      variables_with_secrets.emplace_back(split(*entry, '=').front());
    }
  }
}

wire::Secrecy FleetContext::secrecy_for(const std::string& host, bool is_local) const {
  wire::Secrecy secrecy{.declared = !options.secrets.empty() || options.has_unknown_secrets};
  if (const auto found = options.entrusted.find(host); found != options.entrusted.end()) secrecy.masked = found->second;
  if (is_local) {
    append(secrecy.masked, secrets_in_environment);
    secrecy.inherited = variables_with_secrets;
  }
  return secrecy;
}

void FleetContext::log(std::string_view host, std::string_view message) const {
  constexpr std::size_t kLongestMessage = 1000;
  std::string line = fmt::format("{}: {}", host, excerpt_of(masker.mask(message), kLongestMessage));
  std::ranges::replace(line, '\n', ' ');
  spdlog::default_logger_raw()->log(spdlog::level::debug, spdlog::string_view_t(line));
}

}  // namespace migrate::remote
