#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "orchestrator/engine/run/attempt.hpp"

namespace migrate::engine {

// The attempts that this run is taking care of. It passes each the news that concerns it.
class Attempts {
 public:
  Attempts(const Plan& plan, Recorder& recorder, const RunSettings& settings);
  ~Attempts();

  void start(AttemptSpec spec, int tries);
  void resume(Seq id, MayStart may_start);  // one that an earlier run left open
  void stop(Seq id);                        // ends its commands
  void stop_all();
  void withhold(const std::string& step);  // keeps its attempts from making a first change

  void hear(remote::Notice notice);
  void drive();  // acts on what was heard, and on the time

  std::size_t active() const { return active_.size(); }
  std::vector<AttemptPlace> places() const;
  std::vector<AttemptPlace> places_for(const std::string& item) const;
  bool awaits(const remote::Claim& claim) const { return dispatcher_.awaits(claim); }
  std::optional<Time> wake_at() const { return dispatcher_.next_timer(); }
  std::vector<AttemptPlace> take_ended() { return std::exchange(ended_, {}); }
  std::vector<remote::Request> take_requests() { return dispatcher_.take_requests(); }

 private:
  Attempt& with_news(Seq id);

  Dispatcher dispatcher_;
  Attempt::Shared shared_;
  std::map<Seq, Attempt> active_;
  std::set<std::pair<std::string, Seq>> by_item_;  // the same
  std::set<Seq> to_drive_;
  std::vector<AttemptPlace> ended_;
};

}  // namespace migrate::engine
