#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "tests/simulation/history.hpp"

namespace migrate::simulation {

// The hosts, their runners and the links to them, as remote/protocol.hpp describes them. They outlive controllers.
class Hosts {
 public:
  using OnStart = std::function<void(Execution&)>;
  using OnSend = std::function<void(const Execution&)>;  // a request that may start it is put on a link

  Hosts(World& world, History& history, OnStart on_start, OnSend on_send);

  void take_names(const Book& book);  // as a run does when it reads the inventory

  void log_in(const std::string& account);
  void send(const remote::Request& request);
  std::vector<remote::Notice> advance_to(Time time);
  std::optional<Time> next_event() const;
  bool owes_an_answer() const;
  bool has_a_request_stuck() const;  // behind a link that is cut

  void misbehave();  // as the weather has it
  void hang_up();    // the controller has gone; what it had sent may yet arrive

 private:
  // A claim in a spool.
  struct Claimed {
    enum class Stage { sealed, running, ended, killed };
    remote::Claim claim;
    Stage stage = Stage::sealed;
    std::string boot;
    Execution* execution = nullptr;  // null when it was sealed or refused
    remote::Finished answer;
    Time ends;
    std::string account;
    bool reboots = false;
    bool in_spool = true;
  };

  // A Launch that the live controller awaits.
  struct Job {
    remote::Launch launch;
    bool sent = false;
    bool arrived = false;  // over the present link
    bool stopping = false;
    bool withheld = false;
    bool seen_running = false;
  };

  struct Message {
    remote::Launch launch;
    remote::HostIdentity addressee;
    bool may_start = false;
    Time arrives;
    bool stray = false;  // its link has gone
  };

  struct Machine {
    std::string id;
    std::string name;  // in the present run's inventory
    remote::HostIdentity identity;
    std::list<Claimed> claims;
    std::list<Message> messages;
    Time down_until;
    bool linked = false;
    bool connect_wanted = false;
    std::optional<Time> gives_up;
    std::list<Job> jobs;
  };

  static Claimed* find(Machine& machine, const remote::Claim& claim);
  remote::HostIdentity as_seen_now(const Machine& machine) const;
  bool is_closed_to_us(const Claimed& claimed) const;
  Machine& named(const std::string& name);
  Job* job_of(const remote::Claim& claim);
  void settle(Machine& machine);
  void tend_link(Machine& machine);
  bool tend(Machine& machine, Job& job);  // true once it is answered
  void tell(const Job& job, remote::Finished finished);
  void receive(Machine& machine, const Message& message);
  void execute(Claimed& claimed, const remote::Launch& launch);
  void end(Claimed& claimed, Claimed::Stage stage);
  void cut(Machine& machine, Duration outage);
  void reboot(Machine& machine);

  World& world_;
  History& history_;
  OnStart on_start_;
  OnSend on_send_;
  std::string account_;
  bool may_sudo_ = true;
  std::map<std::string, Machine> machines_;
  std::vector<remote::Notice> news_;
};

// Reads what a command is from its script and its variables.
void identify(Execution& execution, const remote::Launch& launch);

inline constexpr int kLatestArrivalSeconds = 60;

}  // namespace migrate::simulation
