#include "orchestrator/engine/run/attempts.hpp"

#include "base/assert.hpp"

namespace migrate::engine {

Attempts::Attempts(const Plan& plan, Recorder& recorder, const RunSettings& settings)
    : shared_{plan, recorder, settings, dispatcher_} {}

Attempts::~Attempts() = default;

void Attempts::start(AttemptSpec spec, int tries) {
  Attempt attempt(shared_, std::move(spec), tries);
  const Seq id = attempt.id();
  by_item_.emplace(attempt.place().item, id);
  active_.emplace(id, std::move(attempt));
  to_drive_.insert(id);
}

void Attempts::resume(Seq id, MayStart may_start) {
  MIGRATE_ASSERT(!active_.contains(id));
  by_item_.emplace(active_.try_emplace(id, shared_, id, may_start).first->second.place().item, id);
  to_drive_.insert(id);
}

Attempt& Attempts::with_news(Seq id) {
  MIGRATE_ASSERT(active_.contains(id));
  to_drive_.insert(id);
  return active_.at(id);
}

void Attempts::stop(Seq id) { with_news(id).stop(); }

void Attempts::stop_all() {
  for (const auto& [id, attempt] : active_) stop(id);
}

void Attempts::withhold(const std::string& step) {
  for (const auto& [id, attempt] : active_) {
    if (attempt.place().step == step) with_news(id).withhold();
  }
}

void Attempts::hear(remote::Notice notice) {
  if (const auto* connected = std::get_if<remote::Connected>(&notice)) {
    for (const TaskId task : dispatcher_.hear(*connected)) with_news(task.attempt).on_link(task.index);
  } else if (const auto* unreachable = std::get_if<remote::Unreachable>(&notice)) {
    const std::string reason = unreachable->reason + (unreachable->remedy.empty() ? "" : "\n" + unreachable->remedy);
    for (const TaskId task : dispatcher_.hear(*unreachable)) with_news(task.attempt).on_unreachable(task.index, reason);
  } else if (const auto* started = std::get_if<remote::Started>(&notice)) {
    if (const auto task = dispatcher_.hear(*started)) with_news(task->attempt).on_started(task->index);
  } else {
    auto& finished = std::get<remote::Finished>(notice);
    if (const auto task = dispatcher_.hear(finished)) {
      with_news(task->attempt).on_finished(task->index, std::move(finished));
    }
  }
}

void Attempts::drive() {
  while (const auto task = dispatcher_.take_due_timer(shared_.recorder.now())) {
    with_news(task->attempt).on_timer(task->index);
  }
  for (const Seq id : std::exchange(to_drive_, {})) {
    if (auto place = active_.at(id).drive()) {
      by_item_.erase({place->item, id});
      ended_.push_back(std::move(*place));
      active_.erase(id);
    }
  }
}

std::vector<AttemptPlace> Attempts::places() const {
  std::vector<AttemptPlace> all;
  all.reserve(active_.size());
  for (const auto& [id, attempt] : active_) all.push_back(attempt.place());
  return all;
}

std::vector<AttemptPlace> Attempts::places_for(const std::string& item) const {
  std::vector<AttemptPlace> found;
  for (auto entry = by_item_.lower_bound({item, 0}); entry != by_item_.end() && entry->first == item; ++entry) {
    found.push_back(active_.at(entry->second).place());
  }
  return found;
}

}  // namespace migrate::engine
