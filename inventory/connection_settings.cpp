#include "inventory/connection_settings.hpp"

#include <fmt/core.h>

#include <optional>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"

namespace migrate {
namespace {

const Names kOfAnyHost{"ansible_connection", "migrate_spool"};
const Names kOfSshHosts{"ansible_host",
                        "ansible_ssh_host",
                        "ansible_port",
                        "ansible_ssh_port",
                        "ansible_user",
                        "ansible_ssh_user",
                        "ansible_ssh_args",
                        "ansible_ssh_common_args",
                        "ansible_ssh_extra_args",
                        "ansible_private_key_file",
                        "ansible_ssh_private_key_file"};

std::string_view plugin_of(std::string_view connection) { return connection.substr(connection.rfind('.') + 1); }

// What to do in place of a setting that is not followed. Null for a variable that is no connection setting.
const char* substitute_for(std::string_view name) {
  static const std::vector<std::pair<Pattern, const char*>> kSubstitutes{
      {Pattern(R"(\Aansible_(become|sudo|su)_pass)"), "sudo must work without a password"},
      {Pattern(R"(\Aansible_(become|sudo|su)(_|\z))"), "give a step `sudo: true` to run it as root"},
      {Pattern(R"(\Aansible_((ssh_|paramiko_|libssh_)?pass|sshpass_|(ssh_)?private_key(_passphrase)?\z))"),
       "log in with a key, in ssh-agent or ansible_ssh_private_key_file"},
      {Pattern(R"(\Aansible_\w*host_key_checking\z)"),
       "enrol the keys with `migrate doctor --enrol`, or set StrictHostKeyChecking in the SSH configuration"},
      {Pattern(R"(\Aansible_(ssh_)?timeout\z)"), "set ssh.connect_timeout in the runbook"},
      {Pattern(R"(\Aansible_ssh_retries\z)"), "set ssh.reconnect_timeout in the runbook, or a step's `retry`"},
      {Pattern(R"(\Aansible_ssh_executable\z)"), "the `ssh` on the PATH is used"},
      {Pattern(R"(\Aansible_((ssh_)?pipelining|ssh_transfer_method|ssh_use_tty|scp_|sftp_|shell_))"),
       "it concerns how Ansible sends its modules, so nothing is needed in its place"},
      {Pattern(R"(\Aansible_(ssh_|paramiko_|libssh_|control_path))"),
       "put what it should do in the SSH configuration, or in ansible_ssh_common_args"}};
  if (!name.starts_with("ansible_")) return nullptr;
  for (const auto& [pattern, substitute] : kSubstitutes) {
    if (pattern.found_in(name)) return substitute;
  }
  return nullptr;
}

// Such as ansible_become=false.
bool asks_for_what_happens_anyway(std::string_view name, const Value& value) {
  const std::string text = to_lower(value.text());
  if (name.ends_with("host_key_checking")) return text == "true" || text == "yes" || text == "1";
  return name == "ansible_become" && (text == "false" || text == "no" || text == "0");
}

// Those that ssh_command() in orchestrator/remote sets ahead of the inventory's, to another effect.
Names overridden_options(const Names& arguments) {
  static const Pattern option(
      R"((?i)\A(?:-o)?\s*(ConnectTimeout|ControlMaster|ControlPersist|RemoteCommand|LocalCommand|RequestTTY|)"
      R"((?:Local|Remote|Dynamic)Forward)[ =]|\A(-[LRD]))");
  Names names;
  for (const std::string& argument : arguments) {
    if (const auto found = option.search(argument)) names.emplace_back((*found)[(*found)[1].empty() ? 2 : 1]);
  }
  return names;
}

// Why a setting that would be followed cannot be.
std::optional<std::string> fault_in(const Host& host, const std::string& name, const Value& value) {
  const std::string& text = value.text();
  if (!host_variable(host, name)) {
    if (!has_template(text)) return fmt::format("{} can be read only by Ansible; give it a plain value", name);
    return fmt::format("{} is the template '{}'; give it a plain value, or a {{{{ name }}}} of a variable that has one",
                       name, excerpt_of(text, 120));
  }
  if (!value.is_scalar()) return fmt::format("{} must be one value", name);
  if (name == "ansible_connection" && plugin_of(text) != "local" && !is_ssh_connection(text))
    return fmt::format("ansible_connection={} is not supported; use ssh or local", excerpt_of(text, 120));
  const std::int64_t port = parse_integer(text).value_or(0);
  if (name.ends_with("_port") && !text.empty() && (port < 1 || port > 65535))
    return fmt::format("{} must be from 1 to 65535, not '{}'", name, excerpt_of(text, 120));
  if (name.ends_with("_args") && !shell_words(text, Hash::is_text))
    return fmt::format("{} has a quote that is never closed", name);
  return std::nullopt;
}

// ansible_ssh_user wins over ansible_user, which is then not read.
bool is_shadowed(const Host& host, const std::string& name) {
  constexpr std::string_view kPrefix = "ansible_";
  if (!name.starts_with(kPrefix)) return false;
  const std::string older = "ansible_ssh_" + name.substr(kPrefix.size());
  return has(kOfSshHosts, older) && !host.vars[older].is_null();
}

}  // namespace

bool is_ssh_connection(std::string_view connection) {
  const std::string_view plugin = plugin_of(connection);
  return plugin.empty() || contains(plugin, "ssh") || plugin == "smart" || plugin == "paramiko";
}

std::vector<UnhonouredSetting> unhonoured_settings(const Host& host) {
  const bool is_local = plugin_of(host.vars["ansible_connection"].text()) == "local";
  std::vector<UnhonouredSetting> found;
  for (const auto& [name, value] : host.vars.entries()) {
    if (value.is_null() || asks_for_what_happens_anyway(name, value)) continue;
    if (!has(kOfAnyHost, name) && !has(kOfSshHosts, name)) {
      if (const char* substitute = substitute_for(name))
        found.push_back({fmt::format("{} is not honoured; {}", name, substitute)});
    } else if ((is_local && has(kOfSshHosts, name)) || is_shadowed(host, name)) {
      continue;
    } else if (const auto fault = fault_in(host, name, value)) {
      found.push_back({*fault, true});
    } else if (name.ends_with("_args")) {
      const Names options = overridden_options(*shell_words(value.text(), Hash::is_text));
      if (!options.empty())
        found.push_back(
            {fmt::format("{} is honoured except for {}, which migrate sets itself", name, join(options, ", "))});
    }
  }
  return found;
}

}  // namespace migrate
