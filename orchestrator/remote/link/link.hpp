#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "orchestrator/remote/link/link_failure.hpp"

namespace migrate::remote {

// A byte stream to one `sh` on a host.
class Link {
 public:
  struct Events {
    std::function<void(std::string_view)> on_data;      // must not destroy the link
    std::function<void(std::string_view)> on_progress;  // words for the diagnostic log
    std::function<void(LinkFailure)> on_closed;         // the last event; may destroy the link
  };

  virtual ~Link() = default;
  virtual void write(std::string_view bytes) = 0;      // never blocks; may come before the link is open
  std::string_view errors() const { return errors_; }  // the end of what its program has printed on stderr

 protected:
  void keep_errors(std::string_view bytes) {
    constexpr std::size_t kKept = 8192;
    errors_ += bytes;
    if (errors_.size() > kKept) errors_.erase(0, errors_.size() - kKept);
  }

 private:
  std::string errors_;
};

// What a login shell is asked to run. Every shell, tcsh and fish included, reads it alike.
inline constexpr const char* kRemoteCommand = "exec sh";

}  // namespace migrate::remote
