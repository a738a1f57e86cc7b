#include "orchestrator/remote/link/settings.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.hpp"
#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "inventory/connection_settings.hpp"
#include "orchestrator/remote/link/link.hpp"
#include "orchestrator/remote/process.hpp"

namespace migrate::remote {
namespace {

// Reads a host's variables, and remembers the first that cannot be used.
class HostVariables {
 public:
  explicit HostVariables(const Host& host) : host_(host) {}

  std::string text(std::initializer_list<std::string_view> spellings) {
    for (const std::string_view name : spellings) {
      if (host_.vars[name].is_null()) continue;
      const auto value = host_variable(host_, name);
      if (value && value->is_scalar()) return value->text();
      refuse(value ? fmt::format("{} must be one value", name) : value.error().message);
    }
    return {};
  }

  std::vector<std::string> arguments(std::string_view name) {
    auto words = shell_words(text({name}), Hash::is_text);
    if (!words) refuse(fmt::format("{} has a quote that is never closed", name));
    return words.value_or(std::vector<std::string>{});
  }

  void refuse(std::string message) {
    if (!error) error = Error{std::move(message)};
  }

  std::optional<Error> error;

 private:
  const Host& host_;
};

std::string without_tilde(std::string_view path) {
  static const std::string home = home_folder();
  return path.starts_with("~/") ? home + std::string(path.substr(1)) : std::string(path);
}

// Whether command-line options could give hosts different settings where the configuration does not.
bool depends_on_host(const std::string& argument) {
  const std::string text = to_lower(argument);
  if (contains(text, "proxycommand")) return false;
  return argument.starts_with("-F") || contains(text, "%") || contains(text, "hostname");
}

bool sets_port_or_user(const std::string& argument) {
  static const Pattern option(R"(\A(?:-[A-Za-z]*[lp]|(?:-[A-Za-z]*o)?\s*(?i:port|user)[ =]))");
  return option.found_in(argument);
}

// Ansible is run in its project's folder, and migrate may be run anywhere.
std::vector<std::string> with_config_in(const std::string& folder, std::vector<std::string> arguments) {
  for (std::size_t index = 1; index < arguments.size(); ++index) {
    const std::string beside = folder + "/" + arguments[index];
    if (arguments[index - 1] == "-F" && !arguments[index].starts_with('/') && path_exists(beside))
      arguments[index] = beside;
  }
  return arguments;
}

}  // namespace

SettingsResolver::SettingsResolver(SshOptions options, std::string folder)
    : options_(std::move(options)), folder_(std::move(folder)) {}

Result<Settings> SettingsResolver::resolve(const Host& host) {
  HostVariables variables(host);
  Settings settings;
  settings.spool = variables.text({"migrate_spool"});
  if (settings.spool.starts_with("~/")) settings.spool.erase(0, 2);
  while (settings.spool.size() > 1 && settings.spool.ends_with('/')) settings.spool.pop_back();
  const std::string connection = variables.text({"ansible_connection"});
  const std::string_view plugin = std::string_view(connection).substr(connection.rfind('.') + 1);
  settings.local = host.name == kLocalHost || plugin == "local";
  if (settings.local) return variables.error ? Result<Settings>(*variables.error) : settings;
  if (!is_ssh_connection(connection)) {
    variables.refuse(fmt::format("ansible_connection={} is not supported; use ssh or local", connection));
  }

  // Ansible lets the older spelling win.
  settings.destination = variables.text({"ansible_ssh_host", "ansible_host"});
  if (settings.destination.empty()) settings.destination = host.name;
  const std::string port = variables.text({"ansible_ssh_port", "ansible_port"});
  const std::string user = variables.text({"ansible_ssh_user", "ansible_user"});
  const std::string key = variables.text({"ansible_ssh_private_key_file", "ansible_private_key_file"});
  const std::int64_t port_number = parse_integer(port).value_or(0);
  if (!port.empty() && (port_number < 1 || port_number > 65535)) {
    variables.refuse(fmt::format("ansible_port must be from 1 to 65535, not '{}'", port));
  }
  const std::string beside = folder_ + "/" + key;
  const std::vector<std::string> first = with_config_in(folder_, variables.arguments("ansible_ssh_args"));
  std::vector<std::string> extra = variables.arguments("ansible_ssh_common_args");
  append(extra, variables.arguments("ansible_ssh_extra_args"));
  if (variables.error) return *variables.error;

  // In Ansible's order. The first value of an option wins, and the last -F.
  std::vector<std::string> common;
  if (!options_.config.empty()) append(common, {"-F", options_.config});
  append(common, first);
  std::vector<std::string> last;
  if (!key.empty()) append(last, {"-i", !key.starts_with('/') && path_exists(beside) ? beside : without_tilde(key)});
  append(last, with_config_in(folder_, extra));
  settings.ssh_arguments = common;
  if (!port.empty()) append(settings.ssh_arguments, {"-p", std::to_string(port_number)});
  if (!user.empty()) append(settings.ssh_arguments, {"-l", user});
  append(settings.ssh_arguments, last);
  append(common, last);

  // Without Match, neither the port nor the user bears on any other setting.
  if (!index_) index_.emplace(options_.config);
  const bool may_share = index_->signature(settings.destination) && std::ranges::none_of(extra, depends_on_host) &&
                         std::ranges::none_of(first, depends_on_host) && std::ranges::none_of(first, sets_port_or_user);
  auto dump = dump_for(settings.destination, may_share ? common : settings.ssh_arguments, may_share);
  if (!dump) return dump.error();
  if (may_share && !port.empty()) dump->find("port")->second = std::to_string(port_number);
  if (may_share && !user.empty()) dump->find("user")->second = user;
  apply_dump(*dump, settings);
  return settings;
}

Result<SettingsResolver::SshDump> SettingsResolver::dump_for(const std::string& destination,
                                                             const std::vector<std::string>& arguments,
                                                             bool may_share) {
  const std::string signature = may_share ? *index_->signature(destination) + "\n" + join(arguments, "\n") : "";
  if (const auto found = shared_dumps_.find(signature); may_share && found != shared_dumps_.end()) {
    SshDump dump = found->second.dump;
    dump.find("hostname")->second = SshConfigIndex::apply_hostname_rule(found->second.hostname_rule, destination);
    return dump;
  }

  std::vector<std::string> command{"ssh", "-G"};
  append(command, arguments);
  append(command, {"--", destination});
  ++lookups_;
  const auto result = run_program(command, std::max<Duration>(options_.connect_timeout, std::chrono::seconds(20)));
  if (!result) return result.error();
  SshDump dump;
  for (const std::string_view line : split_lines(result->out)) {
    const std::size_t gap = line.find(' ');
    if (gap != std::string::npos) dump.emplace(to_lower(line.substr(0, gap)), line.substr(gap + 1));
  }
  if (result->exit_code != 0 || !dump.contains("hostname") || !dump.contains("port") || !dump.contains("user")) {
    return Error{fmt::format("ssh refuses the settings: {}", trim(result->err))};
  }
  if (may_share) {
    if (const auto rule = index_->hostname_rule(destination, dump.find("hostname")->second)) {
      shared_dumps_.emplace(signature, SharedDump{dump, *rule});
    }
  }
  return dump;
}

void SettingsResolver::apply_dump(const SshDump& dump, Settings& settings) {
  const auto value = [&](std::string_view name) {
    const auto found = dump.find(name);
    return found == dump.end() || found->second == "none" ? std::string() : found->second;
  };
  const auto is_on = [&](std::string_view name) {
    const std::string text = value(name);
    return !text.empty() && text != "no" && text != "false";
  };
  settings.hostname = value("hostname");
  settings.port = static_cast<int>(parse_integer(value("port")).value_or(22));
  settings.user = value("user");
  settings.key_name = to_lower(value("hostkeyalias"));
  if (settings.key_name.empty()) {
    settings.key_name =
        settings.port == 22 ? settings.hostname : fmt::format("[{}]:{}", settings.hostname, settings.port);
  }
  settings.accepts_new_keys = !is_on("stricthostkeychecking") || value("stricthostkeychecking") == "accept-new";
  settings.ciphers = value("ciphers");
  settings.key_exchanges = value("kexalgorithms");
  settings.macs = value("macs");
  settings.host_key_algorithms = value("hostkeyalgorithms");
  settings.public_key_algorithms = value("pubkeyacceptedalgorithms");
  if (const auto bits = parse_integer(value("requiredrsasize"))) settings.least_rsa_bits = static_cast<int>(*bits);
  const std::string files = value("userknownhostsfile") + " " + value("globalknownhostsfile");
  for (const std::string_view file : split_words(files)) settings.known_hosts_files.push_back(without_tilde(file));

  const char* socket = std::getenv("SSH_AUTH_SOCK");
  if (socket != nullptr && !is_on("identitiesonly") && !dump.contains("identityagent")) settings.agent = socket;
  for (const char* name : {"proxyjump", "proxycommand", "certificatefile", "revokedhostkeys", "knownhostscommand",
                           "identityagent", "forwardagent", "pkcs11provider", "bindaddress", "bindinterface", "setenv",
                           "verifyhostkeydns", "hostbasedauthentication", "checkhostip", "gssapidelegatecredentials"}) {
    if (settings.needs_openssh.empty() && is_on(name)) settings.needs_openssh = name;
  }
  for (auto [entry, end] = dump.equal_range("identityfile"); entry != end; ++entry) {
    const std::string file = without_tilde(entry->second);
    if (file.find_first_of("%$") != std::string::npos) settings.needs_openssh = "a token in identityfile";
    if (path_exists(file + "-cert.pub")) settings.needs_openssh = "a user certificate";
    if (path_exists(file)) settings.identity_files.push_back(file);
  }
  if (value("addressfamily") != "any") settings.needs_openssh = "addressfamily";
  if (!is_on("pubkeyauthentication")) settings.needs_openssh = "pubkeyauthentication";
  if (known_hosts_.has_markers(settings.known_hosts_files)) settings.needs_openssh = "@revoked or @cert-authority";

  const std::string jumps = value("proxyjump");
  settings.gateway = jumps.empty() ? value("proxycommand") : jumps.substr(0, jumps.find(','));
  if (settings.gateway.empty()) settings.gateway = fmt::format("{}:{}", settings.hostname, settings.port);
}

std::vector<std::string> ssh_command(const Settings& settings, const SshOptions& options,
                                     const std::vector<std::string>& overrides) {
  std::vector<std::string> command{"ssh", "-T"};
  append(command, overrides);
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(options.connect_timeout).count();
  // Even StrictHostKeyChecking=no does not get a changed key accepted.
  append(command, {"-o", settings.accepts_new_keys ? "StrictHostKeyChecking=accept-new" : "StrictHostKeyChecking=yes",
                   "-o", fmt::format("ConnectTimeout={}", seconds)});
  // With ControlPersist, ssh would discard what a ProxyCommand prints on stderr.
  for (const char* option : {"BatchMode=yes", "ControlMaster=no", "ControlPersist=no", "ClearAllForwardings=yes",
                             "RemoteCommand=none", "PermitLocalCommand=no", "ForwardX11=no", "LogLevel=INFO"}) {
    append(command, {"-o", option});
  }
  append(command, settings.ssh_arguments);
  append(command, {"--", settings.destination, kRemoteCommand});
  return command;
}

}  // namespace migrate::remote
