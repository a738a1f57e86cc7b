#pragma once

#include <string>
#include <string_view>

#include "orchestrator/remote/protocol.hpp"

namespace migrate::remote {

struct LinkFailure {
  enum class Kind {
    unreachable,  // nothing answers
    dropped,      // something answered and hung up, as sshd does beyond MaxStartups
    login,        // no key was accepted
    protocol,     // libssh and the server have no algorithm in common
    new_key,      // the host key is unknown, or has changed
    revoked_key,
    spool,  // unsafe or unwritable
    setup,  // the settings are wrong, or the host lacks a program that the runner needs
  };
  Kind kind = Kind::unreachable;
  std::string reason;
  std::string remedy;

  bool is_about_host_key() const { return kind == Kind::new_key || kind == Kind::revoked_key; }
  bool needs_a_person() const;  // trying again cannot help
  Unreachable::Cause cause() const;
};

// " (LINE; LINE)", of the last few lines of stderr; or empty. A ProxyCommand's own error comes before that of ssh.
std::string last_words(std::string_view errors);

// Reads what ssh, or a login shell, printed before the link closed.
LinkFailure explain_closed_link(std::string_view errors);
LinkFailure unknown_host_key(std::string_view detail);
LinkFailure changed_host_key(std::string_view detail);
LinkFailure refused_login(std::string_view detail);
LinkFailure no_answer(std::string_view detail);

}  // namespace migrate::remote
