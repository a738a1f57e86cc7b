#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "orchestrator/remote/fleet.hpp"
#include "orchestrator/remote/libssh_link.hpp"
#include "orchestrator/remote/wire.hpp"

namespace migrate::remote {

// Limits the handshakes in progress: to `per_gateway` at any one sshd, which drops bursts, and loosely in all.
class HandshakeQueue {
 public:
  explicit HandshakeQueue(int per_gateway);

  void enter(const std::string& gateway, Handler admitted);  // may call it at once
  void leave(const std::string& gateway);

 private:
  void admit();

  struct Gateway {
    int admitted = 0;
    std::deque<Handler> waiting;
  };
  int per_gateway_;
  int in_progress_ = 0;
  std::map<std::string, Gateway> gateways_;
  std::deque<Handler> waiting_;  // past their gateway's limit, but not the overall one
};

// What the connections of one fleet share.
struct Site {
  explicit Site(FleetOptions fleet_options);

  FleetOptions options;
  Loop loop;
  Masker masker;
  std::vector<std::string> secrets_in_environment;  // which local commands inherit
  SettingsResolver resolver;
  Keyring keyring;
  HandshakeQueue handshakes;
};

// The link to one host with the runner at its far end: opens it, notices when it dies, and splits its answers.
class Connection {
 public:
  struct Events {
    std::function<void(const HostIdentity&)> on_ready;
    std::function<void(const wire::Answer&)> on_answer;
    std::function<void()> on_tick;  // now and then, while ready
    std::function<void(const LinkFailure&, bool was_ready)> on_down;
  };
  Connection(Site& site, std::string name, std::optional<Host> host, Events events);

  void open();  // one try, unless one is under way
  void close_soon(const std::string& reason);
  void write(std::string_view request);

  bool is_ready() const { return state_ == State::ready; }
  bool is_local() const { return settings_ && settings_->local; }

 private:
  enum class State { down, queued, opening, ready, closing };

  void prepare();
  void dial();
  void take(std::string_view bytes);
  void take_own(const wire::Answer& answer);
  void await_hello(int ticks_left);
  void keep_alive();
  void fail_soon(const LinkFailure& failure);
  void fail(LinkFailure failure);

  Site& site_;
  std::string name_;
  std::optional<Host> host_;  // absent when the inventory no longer has it
  Events events_;
  std::optional<Settings> settings_;
  State state_ = State::down;
  bool use_openssh_ = false;
  bool in_handshake_ = false;
  bool was_ready_ = false;
  int silent_ticks_ = 0;
  std::optional<LinkFailure> verdict_;
  std::string partial_line_;
  std::unique_ptr<Link> link_;
  Timer timer_;
};

}  // namespace migrate::remote
