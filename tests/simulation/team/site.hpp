#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>

#include "orchestrator/remote/protocol.hpp"
#include "tests/simulation/team/script.hpp"

namespace migrate::simulation::team {

// One command that really ran.
struct Execution {
  Place place;
  std::string item;
  std::string host;
  std::string taken;
  bool undoes = false;
  bool alive = true;
  bool succeeded = false;
  bool out_of_sight = false;  // a controller has been told that it is out of reach
  std::string output;
  Time ends;
  remote::Claim claim;
  std::size_t number = 0;  // in the order of starting
  remote::Finished::How how = remote::Finished::How::exited;

  std::string name() const { return fmt::format("{} {}:{} on {}", undoes ? "undo" : "do", place.step->id, item, host); }
};

// The hosts, as several controllers reach them at once. Late requests and lost spools are for simulation::Hosts.
class Site {
 public:
  using OnStart = std::function<void(Execution&)>;

  Site(World& world, const Script& script, OnStart on_start)
      : world_(world), script_(script), on_start_(std::move(on_start)) {}

  void send(int controller, const remote::Request& request);
  std::vector<remote::Notice> news_for(int controller);
  void hang_up(int controller);

  std::optional<Time> next_event() const;
  void settle();
  void misbehave();
  void stop(const std::function<bool(const Execution&)>& which);  // as a person would, by hand
  void mend() { down_until_.clear(); }

 private:
  struct Watch {
    int controller = 0;
    Execution* execution = nullptr;
  };

  bool is_down(const std::string& host) const {
    return down_until_.contains(host) && down_until_.at(host) > world_.now;
  }
  Execution* find(const remote::Claim& claim);
  void launch(int controller, const remote::Launch& launch);
  Execution& execute(const remote::Launch& launch);

  World& world_;
  const Script& script_;
  OnStart on_start_;
  std::deque<Execution> executions_;
  std::list<Watch> watches_;
  std::map<std::string, Time> down_until_;
  std::map<int, std::vector<remote::Notice>> news_;
};

}  // namespace migrate::simulation::team
