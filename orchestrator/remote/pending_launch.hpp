#pragma once

#include <optional>
#include <string>
#include <variant>

#include "base/lists.hpp"
#include "orchestrator/remote/instant.hpp"
#include "orchestrator/remote/wire.hpp"

namespace migrate::remote {

// One Launch, from when it is asked for until its Finished: what to send on each new link, and what the runner's
// answers prove. No I/O.
class PendingLaunch {
 public:
  PendingLaunch(wire::RequestId id, Launch launch, const Names& secrets, const Masker& masker, Instant now);

  const Claim& claim() const { return launch_.claim; }
  Instant asked_at() const { return asked_at_; }
  bool never_sent() const { return launch_.mode == Launch::Mode::fresh && times_sent_ == 0; }  // by any controller

  // The request for a link to a host with this identity, or the end when nothing may be sent.
  std::variant<std::string, Finished> next_request(const HostIdentity& host, Duration host_clock, Instant now);

  // These give the Finished once it is known.
  std::optional<Finished> read_answer(const wire::Answer& answer, const HostIdentity& host, Instant now);
  std::optional<Finished> stop(Instant now);
  std::optional<Finished> withhold();
  Finished give_up(const std::string& reason) const;
  // The end of a command whose host answers pings, but has said nothing of it long after its time-out or a stop.
  std::optional<Finished> past_deadline(Instant now) const;

  std::string stop_request() const;
  std::string look_after_request() const;
  // Once the outcome is known and the spool holds a secret. The Finished waits for this request's answer.
  std::optional<std::string> take_redaction();

  bool take_start_report();              // true once, when Started is due
  bool take_check_turn(Instant now);     // true every few seconds, to see that the host still serves the request
  bool take_reminder_turn(Instant now);  // true each time the wait has doubled, for the diagnostic log
  bool take_progress_turn(Instant now);
  void note_progress() { tells_progress_ = true; }
  void add_secrecy(const wire::Secrecy& secrecy);

  // For a reboot: until when the host may stay away, and whether its command is over.
  std::optional<Instant> reboot_deadline() const { return reboot_deadline_; }
  bool awaits_reboot() const { return outcome_before_reboot_.has_value(); }

 private:
  Finished finished_as(Finished::How how, const std::string& reason = {},
                       Finished::Fault fault = Finished::Fault::none) const;
  std::optional<Finished> read_outcome(const wire::Answer& answer, const HostIdentity& host);
  std::optional<Finished> read_refusal(const wire::Answer& answer) const;
  std::optional<Finished> read_other_accounts(const wire::Answer& answer, const HostIdentity& host) const;
  bool had_forgotten_nothing(const HostIdentity& host, std::string_view boot) const;
  Finished read_exit(std::string_view body);
  std::optional<Finished> judge_reboot(Finished finished, bool ran, const HostIdentity& host, Instant now);

  wire::RequestId id_;
  Launch launch_;
  const Masker* masker_;
  wire::Secrecy secrecy_;
  wire::Whereabouts whereabouts_;  // as the latest link sees it
  Instant sent_at_;                // of the latest request
  Instant stopped_at_;
  Instant asked_at_;
  Instant last_check_;
  Instant next_reminder_;
  Instant next_progress_;
  bool tells_progress_ = false;
  int times_sent_ = 0;
  Duration time_to_arrive_ = std::chrono::seconds(3);  // doubles whenever a request has come too late
  bool stopping_ = false;
  bool started_ = false;  // known to have begun, so no later request may start it
  bool start_reported_ = false;
  wire::Capture out_;
  wire::Capture err_;
  std::string redactions_;  // not yet requested
  std::optional<Finished> outcome_before_redaction_;
  std::optional<Instant> reboot_deadline_;
  std::optional<Finished> outcome_before_reboot_;
};

}  // namespace migrate::remote
