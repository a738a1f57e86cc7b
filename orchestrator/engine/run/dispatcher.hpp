#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "orchestrator/engine/log/events.hpp"

namespace migrate::engine {

// Names a command or a wait in the present round of an attempt.
struct TaskId {
  Seq attempt = 0;
  std::size_t index = 0;
  bool operator==(const TaskId&) const = default;
};

// Collects the requests for hosts, and remembers which task each answer and each timer is for.
class Dispatcher {
 public:
  const remote::HostIdentity* identity_of(const std::string& host) const;  // null while there is no link

  void await_link(const std::string& host, TaskId task);  // asks for one, unless another task has
  void stop_awaiting_link(const std::string& host, TaskId task);
  void launch(remote::Launch launch, TaskId task);
  void stop(const remote::Claim& claim) { requests_.emplace_back(remote::Stop{claim}); }
  void withhold(const remote::Claim& claim) { requests_.emplace_back(remote::Withhold{claim}); }
  std::vector<remote::Request> take_requests() { return std::exchange(requests_, {}); }

  bool awaits(const remote::Claim& claim) const;

  // Each gives the tasks that the notice answers.
  std::vector<TaskId> hear(const remote::Connected& connected);
  std::vector<TaskId> hear(const remote::Unreachable& unreachable);
  std::optional<TaskId> hear(const remote::Started& started) const;
  std::optional<TaskId> hear(const remote::Finished& finished);

  void set_timer(Time due, TaskId task) { timers_.emplace(due, task); }
  void cancel_timers(Seq attempt);
  std::optional<TaskId> take_due_timer(Time now);
  std::optional<Time> next_timer() const;

 private:
  std::vector<TaskId> take_awaiting(const std::string& host);

  std::map<std::string, remote::HostIdentity> identities_;
  std::map<std::string, std::vector<TaskId>> awaiting_link_;  // by host
  std::map<std::string, TaskId> launched_;                    // by claim
  std::multimap<Time, TaskId> timers_;
  std::vector<remote::Request> requests_;
};

}  // namespace migrate::engine
