#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <variant>

#include "base/lists.hpp"
#include "orchestrator/remote/wire.hpp"

namespace migrate::remote {

using Instant = std::chrono::steady_clock::time_point;

// One Launch, from when it is asked for until its Finished: what to send on each new link, and what the runner's
// answers prove. No I/O.
class Job {
 public:
  Job(wire::RequestId id, Launch launch, const std::vector<std::string>& secrets, Instant now);

  const Claim& claim() const { return launch_.claim; }

  // The request for a link to a host with this identity, or the end when nothing may be sent.
  std::variant<std::string, Finished> dispatch(const HostIdentity& host, Instant now);

  std::optional<Finished> take(const wire::Answer& answer, const HostIdentity& host, Instant now);
  std::optional<Finished> stop();
  Finished give_up(const std::string& reason) const;

  bool take_start_report();           // true once, when Started is due
  bool take_check_turn(Instant now);  // true now and then, for a command that runs long
  void mask_on_host(const std::vector<std::string>& secrets);

  // For a reboot: until when the host may stay away, and whether its command is over.
  std::optional<Instant> reboot_deadline() const { return deadline_; }
  bool awaits_reboot() const { return before_reboot_.has_value(); }

 private:
  Finished ending(Finished::How how, const std::string& reason = {}) const;
  std::optional<Finished> read_verdict(const wire::Answer& answer, const HostIdentity& host);
  Finished read_exit(std::string_view body);
  std::optional<Finished> judge_reboot(Finished finished, bool ran, const HostIdentity& host, Instant now);

  wire::RequestId id_;
  Launch launch_;
  Masker masker_;
  Names on_host_;  // the secrets that the command knows, which are masked before they reach the spool
  Instant last_check_;
  int sends_ = 0;
  bool stopping_ = false;
  bool started_ = false;
  bool start_reported_ = false;
  wire::Capture out_;
  wire::Capture err_;
  std::optional<Instant> deadline_;
  std::optional<Finished> before_reboot_;
};

}  // namespace migrate::remote
