#include "orchestrator/remote/link/link_failure.hpp"

#include <fmt/core.h>

#include "base/lists.hpp"
#include "base/text.hpp"

namespace migrate::remote {
namespace {

std::string_view line_with(std::string_view text, std::initializer_list<std::string_view> phrases) {
  for (const std::string_view line : split_lines(text)) {
    for (const std::string_view phrase : phrases) {
      if (contains(line, phrase)) return trim(line);
    }
  }
  return {};
}

}  // namespace

bool LinkFailure::needs_a_person() const {
  return is_about_host_key() || kind == Kind::protocol || kind == Kind::spool || kind == Kind::setup;
}

Unreachable::Cause LinkFailure::cause() const {
  switch (kind) {
    case Kind::new_key:
      return Unreachable::Cause::new_key;
    case Kind::revoked_key:
      return Unreachable::Cause::revoked_key;
    case Kind::spool:
      return Unreachable::Cause::spool;
    default:
      return Unreachable::Cause::link;
  }
}

LinkFailure unknown_host_key(std::string_view detail) {
  return {LinkFailure::Kind::new_key, fmt::format("the host key is unknown ({})", detail),
          "Check its fingerprint and enrol it: migrate doctor --enrol"};
}

LinkFailure changed_host_key(std::string_view detail) {
  return {LinkFailure::Kind::new_key, fmt::format("the host key has changed ({})", detail),
          "If the host was reimaged, check its fingerprint and enrol it: migrate doctor --enrol"};
}

LinkFailure refused_login(std::string_view detail) {
  return {LinkFailure::Kind::login, fmt::format("the login was refused ({})", detail),
          "Check ansible_user, and that the key is in ssh-agent or ansible_ssh_private_key_file; then: migrate doctor"};
}

LinkFailure no_answer(std::string_view detail) {
  return {LinkFailure::Kind::unreachable, std::string(detail),
          "Check that the host is up, and its ansible_host and ansible_port; then: migrate doctor"};
}

std::string last_words(std::string_view errors) {
  constexpr std::size_t kLinesShown = 6;
  Names lines;
  for (const std::string_view line : split_lines(errors)) {
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  if (lines.size() > kLinesShown) lines.erase(lines.begin(), lines.end() - kLinesShown);
  return lines.empty() ? "" : fmt::format(" ({})", join(lines, "; "));
}

LinkFailure explain_closed_link(std::string_view errors) {
  if (const auto line = line_with(errors, {"revoked"}); !line.empty()) {
    return {LinkFailure::Kind::revoked_key, fmt::format("the host key is revoked ({})", line),
            "Give the host a new key; then: migrate doctor --enrol"};
  }
  if (const auto line = line_with(errors, {" has changed and you"}); !line.empty()) return changed_host_key(line);
  if (const auto line = line_with(errors, {"host key is known for", "Host key verification failed"}); !line.empty()) {
    return unknown_host_key(line);
  }
  if (const auto line = line_with(errors, {"Permission denied (", "Too many authentication"}); !line.empty()) {
    return refused_login(line);
  }
  if (const auto line = line_with(errors, {"connect to host", "Could not resolve", "open failed"}); !line.empty()) {
    return no_answer(line);
  }
  if (const auto line = line_with(errors, {"Unable to negotiate", "Bad configuration", "Bad owner"}); !line.empty()) {
    return {LinkFailure::Kind::setup, std::string(line), "Correct the SSH configuration; then: migrate doctor"};
  }
  const std::string last = last_words(errors);
  // ssh has no address to give when a program stands between it and the host.
  if (contains(errors, "UNKNOWN port 65535")) {
    return {LinkFailure::Kind::dropped, "the proxy closed the connection" + last,
            "Check the ProxyCommand or the jump host, and that the host is up; then: migrate doctor"};
  }
  if (line_with(errors, {"exchange", "Connection closed", "Connection reset", "closed by remote"}).empty()) {
    return {LinkFailure::Kind::login, "the shell on the host ended" + last,
            "Check that the account can run `sh` over SSH; then: migrate doctor"};
  }
  return {LinkFailure::Kind::dropped, "the connection was closed" + last,
          "Check sshd's log and its MaxStartups, or lower ssh.max_handshakes; then: migrate doctor"};
}

}  // namespace migrate::remote
