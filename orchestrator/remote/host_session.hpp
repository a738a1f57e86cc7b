#pragma once

#include <map>
#include <optional>
#include <vector>

#include "orchestrator/remote/connection.hpp"
#include "orchestrator/remote/output_watch.hpp"
#include "orchestrator/remote/pending_launch.hpp"

namespace migrate::remote {

// The open requests to one host. Keeps a link up while there are any, and sends them again on each new link.
class HostSession {
 public:
  HostSession(FleetContext& context, const std::string& name, std::optional<Host> host, std::vector<Notice>& news);

  void connect();
  void launch(Launch launch);
  void stop(const Claim& claim);
  void withhold(const Claim& claim);
  void watch(const Claim& claim, Fleet::Watcher watcher);
  void clean(Fleet::CleanHandler handler);
  void sweep(std::vector<Claim> awaited, Fleet::SweepHandler handler);

 private:
  struct Sweep {
    std::vector<Claim> awaited;
    Fleet::SweepHandler handler;
    Sweeping found;
    Instant sent_at;
  };

  void on_ready(const HostIdentity& identity);
  void on_answer(const wire::Answer& answer);
  void on_tick();
  void on_down(const LinkFailure& failure, bool was_ready);
  bool has_open_requests() const;
  bool should_retry(const LinkFailure& failure, Instant now) const;
  void give_up(const LinkFailure& failure, Instant now);

  void send_launch(wire::RequestId id);
  void on_launch_answer(PendingLaunch& launch, const wire::Answer& answer);
  void finish_launch(wire::RequestId id, Finished finished);
  void look_for_reboot();
  void poll_progress();

  void send_watch(wire::RequestId id);
  void on_watch_answer(OutputWatch& watch, const wire::Answer& answer);
  void end_watch(wire::RequestId id, const std::optional<std::string>& trouble);
  void on_clean_answer(const wire::Answer& answer);
  void send_sweep(wire::RequestId id);
  void on_sweep_answer(Sweep& sweep, const wire::Answer& answer);
  void end_sweep(wire::RequestId id);

  void log(std::string_view message) const { context_.log(name_, message); }
  void log(const Claim& claim, std::string_view message) const;

  FleetContext& context_;
  std::string name_;
  std::vector<Notice>& news_;
  Connection connection_;
  Timer retry_;
  Timer reboot_poll_;
  Timer progress_poll_;
  bool polls_progress_ = false;
  HostIdentity identity_;  // as the latest link found it

  bool connect_wanted_ = false;
  wire::RequestId last_id_ = wire::kLinkItself;
  std::map<wire::RequestId, PendingLaunch> launches_;
  std::map<wire::RequestId, OutputWatch> watches_;
  std::map<wire::RequestId, Fleet::CleanHandler> cleanings_;
  std::map<wire::RequestId, Sweep> sweeps_;
  std::vector<wire::RequestId> answered_;  // launches that the runner has not been told to forget
  std::vector<Claim> unsent_stops_;        // of commands that this session did not launch

  bool reached_before_ = false;          // then it is tried for reconnect_timeout
  std::optional<Instant> trying_since_;  // the first failure since it was last ready
  Instant ready_since_;
  int failures_ = 0;  // in a row; sets the back-off
};

}  // namespace migrate::remote
