#include "orchestrator/engine/run/dispatcher.hpp"

namespace migrate::engine {
namespace {

using How = remote::Finished::How;

// Two attempts can meet in one slot, when an item or a step takes over the name of one that is still running.
std::string key_of(const remote::Claim& claim) { return claim.host + "\n" + claim.slot + "\n" + claim.token; }

}  // namespace

const remote::HostIdentity* Dispatcher::identity_of(const std::string& host) const {
  const auto found = identities_.find(host);
  return found == identities_.end() ? nullptr : &found->second;
}

void Dispatcher::await_link(const std::string& host, TaskId task) {
  if (!awaiting_link_.contains(host)) requests_.emplace_back(remote::Connect{host});
  awaiting_link_[host].push_back(task);
}

void Dispatcher::stop_awaiting_link(const std::string& host, TaskId task) {
  if (const auto tasks = awaiting_link_.find(host); tasks != awaiting_link_.end()) std::erase(tasks->second, task);
}

std::vector<TaskId> Dispatcher::take_awaiting(const std::string& host) {
  auto tasks = awaiting_link_.extract(host);
  return tasks ? std::move(tasks.mapped()) : std::vector<TaskId>{};
}

void Dispatcher::launch(remote::Launch launch, TaskId task) {
  launched_.insert_or_assign(key_of(launch.claim), task);
  requests_.emplace_back(std::move(launch));
}

bool Dispatcher::awaits(const remote::Claim& claim) const { return launched_.contains(key_of(claim)); }

std::vector<TaskId> Dispatcher::hear(const remote::Connected& connected) {
  identities_[connected.host] = connected.identity;
  return take_awaiting(connected.host);
}

std::vector<TaskId> Dispatcher::hear(const remote::Unreachable& unreachable) {
  identities_.erase(unreachable.host);
  return take_awaiting(unreachable.host);
}

std::optional<TaskId> Dispatcher::hear(const remote::Started& started) const {
  const auto found = launched_.find(key_of(started.claim));
  return found == launched_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<TaskId> Dispatcher::hear(const remote::Finished& finished) {
  const auto launched = launched_.extract(key_of(finished.claim));
  if (!launched) return std::nullopt;
  if (finished.how == How::out_of_reach || finished.how == How::not_started) identities_.erase(finished.claim.host);
  return launched.mapped();
}

void Dispatcher::cancel_timers(Seq attempt) {
  std::erase_if(timers_, [&](const auto& timer) { return timer.second.attempt == attempt; });
}

std::optional<TaskId> Dispatcher::take_due_timer(Time now) {
  if (timers_.empty() || timers_.begin()->first > now) return std::nullopt;
  return timers_.extract(timers_.begin()).mapped();
}

std::optional<Time> Dispatcher::next_timer() const {
  return timers_.empty() ? std::nullopt : std::optional(timers_.begin()->first);
}

}  // namespace migrate::engine
