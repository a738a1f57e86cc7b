#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "orchestrator/remote/fleet_context.hpp"
#include "orchestrator/remote/link/link.hpp"
#include "orchestrator/remote/wire.hpp"

namespace migrate::remote {

// The link to one host with the runner at its far end: opens it, notices when it dies, and splits its answers.
class Connection {
 public:
  struct Events {
    std::function<void(const HostIdentity&)> on_ready;
    std::function<void(const wire::Answer&)> on_answer;
    std::function<void()> on_tick;  // five times in each keep-alive time-out, while ready
    std::function<void(const LinkFailure&, bool was_ready)> on_down;
  };
  Connection(FleetContext& context, std::string name, std::optional<Host> host, Events events);

  void open();  // one try, unless one is under way
  void close_soon(const std::string& reason);
  void write(std::string_view request);  // dropped unless the connection is ready

  // The host's clock counts from its boot. It is told in centiseconds, and runs a little ahead of what this gives.
  void set_host_clock(std::string_view told);
  Duration host_clock() const;

  bool is_ready() const { return state_ == State::ready; }
  bool is_local() const { return settings_ && settings_->local; }

 private:
  enum class State {
    down,
    queued,   // waits for its settings, or for its turn at the gateway
    opening,  // the link exists, and the runner has not yet greeted
    ready,
    closing,  // has failed in a handler of the link, which cannot be destroyed from there
  };

  std::optional<LinkFailure> resolve_settings();
  void join_queue();
  void dial();
  void await_hello(int ticks_left);
  void keep_alive();
  void on_data(std::string_view bytes);
  void on_link_answer(const wire::Answer& answer);
  void end_handshake();
  void fail_soon(const LinkFailure& failure);
  void fail(LinkFailure failure);
  void log(std::string_view message) const { context_.log(name_, message); }

  FleetContext& context_;
  std::string name_;
  std::optional<Host> host_;  // absent when the inventory no longer has it
  Events events_;
  std::optional<Settings> settings_;  // resolved once, at the first try
  State state_ = State::down;
  bool use_openssh_ = false;
  bool in_handshake_ = false;  // holds a turn in the HandshakeQueue
  bool was_ready_ = false;     // on the current link
  int silent_ticks_ = 0;
  Instant dialled_at_;
  Instant host_booted_at_;
  std::optional<LinkFailure> first_failure_;  // while closing
  std::string partial_line_;
  std::unique_ptr<Link> link_;
  Timer timer_;
};

}  // namespace migrate::remote
