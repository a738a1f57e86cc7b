#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "orchestrator/remote/connection.hpp"
#include "orchestrator/remote/job.hpp"

namespace migrate::remote {

// Everything that is wanted of one host. Keeps a link up while anything is, and asks again on each new one.
class HostSession {
 public:
  HostSession(Site& site, const std::string& name, std::optional<Host> host, std::vector<Notice>& news);

  void connect();
  void launch(Launch launch);
  void stop(const Claim& claim);
  void watch(const Claim& claim, Fleet::Watcher watcher);
  void clean(Fleet::CleanHandler handler);

 private:
  struct Watch {
    struct Stream {
      std::uint64_t offset = wire::kSpoolHeader.size();
      std::string held;  // may be the start of a secret
      bool after_gap = false;
    };
    Claim claim;
    Fleet::Watcher watcher;
    std::array<Stream, 2> streams;
  };

  void on_ready(const HostIdentity& identity);
  void on_answer(const wire::Answer& answer);
  void on_tick();
  void on_down(const LinkFailure& failure, bool was_ready);
  bool should_retry(const LinkFailure& failure, Instant now) const;
  void give_up(const LinkFailure& failure, Instant now);
  bool is_wanted() const;

  void dispatch(wire::RequestId id);
  void finish(wire::RequestId id, Finished finished);
  void look_for_reboot();
  void send_watch(wire::RequestId id);
  void take_watched(Watch& watch, const wire::Answer& answer);
  void show(Watch& watch, bool is_stderr, bool all);
  void end_watch(wire::RequestId id, const std::optional<std::string>& trouble);
  void take_cleaned(const wire::Answer& answer);

  Site& site_;
  std::string name_;
  std::vector<Notice>& news_;
  Connection connection_;
  Timer retry_;
  Timer reboot_poll_;
  HostIdentity identity_;

  bool connect_wanted_ = false;
  wire::RequestId last_id_ = 0;
  std::map<wire::RequestId, Job> jobs_;
  std::map<wire::RequestId, Watch> watches_;
  std::map<wire::RequestId, Fleet::CleanHandler> cleanings_;
  std::vector<Claim> stops_;  // of commands that this session did not launch

  bool reached_before_ = false;
  std::optional<Instant> trying_since_;
  Instant ready_since_;
  int failures_ = 0;
};

}  // namespace migrate::remote
