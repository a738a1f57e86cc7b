#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "orchestrator/remote/loop.hpp"
#include "orchestrator/remote/process.hpp"

namespace migrate::remote {

struct LinkFailure {
  enum class Kind {
    unreachable,  // nothing answers
    dropped,      // something answered and hung up, as sshd does beyond MaxStartups
    login,        // no key was accepted
    protocol,     // libssh and the server have no algorithm in common
    host_key,     // unknown, changed or revoked
    setup,        // the settings or the spool are wrong
  };
  Kind kind = Kind::unreachable;
  std::string reason;
  std::string remedy;
};

// A byte stream to one `sh` on a host.
class Link {
 public:
  struct Events {
    std::function<void(std::string_view)> on_data;  // must not destroy the link
    std::function<void(LinkFailure)> on_closed;     // the last event; may destroy the link
  };

  virtual ~Link() = default;
  virtual void write(std::string_view bytes) = 0;  // never blocks; may come before the link is open
};

// What a login shell is asked to run. Every shell, tcsh and fish included, reads it alike.
inline constexpr const char* kRemoteCommand = "exec sh";

// Runs the system `ssh`, or a local `sh`.
Result<std::unique_ptr<Link>> open_process_link(Loop& loop, const Program& program, Link::Events events);

// Reads what ssh, or a login shell, printed before the link closed.
LinkFailure explain_closed_link(std::string_view errors);

LinkFailure unknown_host_key(std::string_view detail);
LinkFailure changed_host_key(std::string_view detail);
bool can_be_enrolled(std::string_view reason);  // whether it is one of those two
LinkFailure refused_login(std::string_view detail);
LinkFailure no_answer(std::string_view detail);

}  // namespace migrate::remote
