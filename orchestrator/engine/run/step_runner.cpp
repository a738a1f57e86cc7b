#include "orchestrator/engine/run/step_runner.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "orchestrator/engine/run/attempt_outcome.hpp"

namespace migrate::engine {

std::size_t batch_size(const Step& step, std::size_t index, std::size_t hosts) {
  if (step.batch.empty()) return hosts;
  return std::max<std::size_t>(1, share_of(step.batch[std::min(index, step.batch.size() - 1)], hosts));
}

StepRunner::StepRunner(const RunContext& run, const StepPlan& step)
    : run_(run),
      step_(step),
      view_(run.situation(), step),
      inputs_(run.situation(), run.settings.secrets),
      check_(run.situation(), step, inputs_),
      held_(view_.too_few_hosts().has_value()) {
  for (const auto& host : view_.hosts()) {
    if (has_failed(host)) failed_.insert(host);
  }
}

// The one place that decides whether something runs again.
bool StepRunner::may_run(const Unit& unit) const {
  const HostState state = view_.state_of(unit);
  if (unit.open || is_done(state)) return false;
  if (!is_bad(state) || unit.will_retry) return true;
  const bool failed = state == HostState::failed;
  if (needs_asking(step_, unit) && !(failed && run_.retry_failed)) return false;
  return (failed ? unit.ended : unit.started) < run_.started;
}

bool StepRunner::has_failed(const std::string& host) const {
  return std::ranges::any_of(step_.items, [&](const Item& item) {
    const Unit& unit = view_.unit(host, item.key);
    return is_bad(unit.state) && !may_run(unit);
  });
}

bool StepRunner::too_many_failures() const {
  const Step& step = step_.step;
  if (!step.max_failures && step.batch.empty()) return false;
  return failed_.size() > share_of(step.max_failures.value_or(Share{0}), view_.hosts().size());
}

void StepRunner::open_batch() {
  const Names& hosts = view_.hosts();
  const std::size_t end =
      std::min(hosts.size(), hosts_opened_ + batch_size(step_.step, batches_opened_++, hosts.size()));
  tracks_.clear();
  track_of_.clear();
  for (; hosts_opened_ < end; ++hosts_opened_) {
    if (tracks_.empty() || !step_.together()) tracks_.emplace_back();
    tracks_.back().hosts.push_back(hosts[hosts_opened_]);
    track_of_[hosts[hosts_opened_]] = tracks_.size() - 1;
  }
  for (const auto& [step, underway] : run_.attempts.underway()) {
    const auto found = track_of_.find(underway.front());
    if (step != step_.id() || found == track_of_.end()) continue;
    tracks_[found->second].begun = true;
    ++tracks_[found->second].busy;
    ++busy_;
  }
  for (std::size_t track = 0; track < tracks_.size(); ++track) {
    if (tracks_[track].busy == 0) ready_.push_back(track);
  }
}

void StepRunner::note_ended(const Attempts::Underway& ended) {
  if (ended.step != step_.id()) return;
  for (const auto& host : ended.hosts) {
    if (has_failed(host)) failed_.insert(host);
  }
  const auto found = track_of_.find(ended.hosts.front());
  if (found == track_of_.end() || tracks_[found->second].busy == 0) return;
  --busy_;
  // To the front: a host finishes its items before another starts.
  if (--tracks_[found->second].busy == 0) ready_.push_front(found->second);
}

bool StepRunner::advance() {
  while (true) {
    while (!delayed_.empty() && delayed_.begin()->first <= run_.journal.now()) {
      ready_.push_front(delayed_.extract(delayed_.begin()).mapped());
    }
    while (!ready_.empty() && busy_ < run_.settings.fanout && work_on(ready_.front())) ready_.pop_front();
    if (busy_ > 0 || !ready_.empty() || !delayed_.empty()) return false;
    if (batches_opened_ > 0) judge_sameness();
    if (held_ || hosts_opened_ == view_.hosts().size()) return true;
    open_batch();
  }
}

bool StepRunner::work_on(std::size_t index) {
  Track& track = tracks_[index];
  Names going = track.hosts;
  for (const Item& item : step_.items) {
    const auto unit_on = [&](const std::string& host) -> const Unit& { return view_.unit(host, item.key); };
    Names hosts = going;
    std::erase_if(hosts, [&](const std::string& host) { return !may_run(unit_on(host)); });
    if (!hosts.empty()) {
      // A host that proved unreachable has not begun, whatever was sent to it.
      const bool begun = track.begun && unit_on(hosts.front()).state != HostState::unreachable;
      if (!begun && too_many_failures()) return true;
      // Work that an earlier run left elsewhere ends first, or steps and batches would overlap.
      if (run_.attempts.active() > busy_) return false;
      const Unit first = unit_on(hosts.front());
      const Time due = first.measured + step_.step.retry.delay;
      if (first.will_retry && due > run_.journal.now()) {
        delayed_.emplace(due, index);
        return true;
      }
      // Hosts that are compared with each other are measured together again.
      if (step_.together() && step_.reads()) {
        hosts = going;
        std::erase_if(hosts, [&](const auto& host) {
          return unit_on(host).open || view_.state_of(unit_on(host)) == HostState::skipped;
        });
      }
      hosts = cleared(hosts, item);
      auto work = hosts.empty() ? Error{} : prepare(run_.situation(), inputs_, step_, hosts, item);
      held_ = held_ || (!hosts.empty() && !work);
      if (work) {
        const bool repeats =
            !step_.reads() && std::ranges::any_of(hosts, [&](const auto& host) { return unit_on(host).changed; });
        if (repeats && run_.settings.lane == Lane::live) {
          reopen_judges_of(run_.journal, step_, fmt::format("step {} runs again", step_.id()));
        }
        run_.attempts.start(std::move(*work), tries_for(hosts, item));
        track.begun = true;
        ++track.busy;
        ++busy_;
        return true;
      }
    }
    // A host whose change did not end well takes no further item.
    if (!step_.reads()) std::erase_if(going, [&](const auto& host) { return !is_done(view_.state_of(unit_on(host))); });
  }
  return true;
}

// A retry that never started is made up for, but does not earn a failed change a new set of retries.
int StepRunner::tries_for(const Names& hosts, const Item& item) const {
  int tries = 1;
  for (const auto& host : hosts) {
    const Unit& unit = view_.unit(host, item.key);
    const bool is_owed = step_.step.effect == Effect::change && unit.state == HostState::unreachable && unit.changed;
    if (unit.will_retry || is_owed) tries = std::max(tries, unit.tries + (unit.will_retry ? 1 : 0));
  }
  return tries;
}

// Records the hosts that skip the item, and gives those that run it.
Names StepRunner::cleared(const Names& hosts, const Item& item) {
  Names going;
  Skipped skipped{{}, item.key};
  bool held = false;
  for (const auto& host : hosts) {
    std::visit(Overloaded{[&](const Go&) { going.push_back(host); },
                          [&](const Skip& skip) {
                            skipped.hosts.push_back(host);
                            skipped.reason = skip.reason;
                          },
                          [&](const Obstacle&) { held = true; }},
               check_.clear(host, item, run_.journal.now()));
  }
  if (!skipped.hosts.empty()) run_.journal.record({step_.phase.id(), step_.id(), std::move(skipped)});
  held_ = held_ || held;
  return held ? Names{} : going;
}

void StepRunner::judge_sameness() {
  const Situation situation = run_.situation();
  if (run_.settings.lane == Lane::live && situation.state.phase(step_.phase.id()).passed) return;
  for (const Criterion& expectation : step_.step.expect) {
    const auto& comparison = std::get<Comparison>(expectation.test);
    if (!comparison.same) continue;
    Samples samples = samples_of(situation, std::get<MetricName>(comparison.value));
    std::erase_if(samples, [&](const Sample& sample) {
      return std::holds_alternative<steps::Missing>(sample.value) || sample.stale ||
             view_.unit(sample.host, sample.item).resolved;
    });
    if (samples.empty() || (samples.size() == 1 && !view_.complete())) continue;
    std::map<std::pair<std::string, std::string>, Names> misses;
    for (const Judgement& judgement : judge_samples(situation, expectation, samples)) {
      if (holds(judgement.verdict)) continue;
      const Sample& sample = judgement.sample;
      const std::string item = step_.step.for_each && !sample.item.empty() ? sample.item : step_.items.front().key;
      const bool own = view_.unit(sample.host, item).state == HostState::ok;
      for (const auto& host : own ? Names{sample.host} : view_.hosts()) {
        const Unit& unit = view_.unit(host, item);
        if (unit.state == HostState::ok && !unit.resolved)
          misses[{item, describe_miss(expectation, judgement)}].push_back(host);
      }
    }
    for (const auto& [key, hosts] : misses) {
      run_.journal.record({step_.phase.id(), step_.id(), ExpectationMissed{hosts, key.first, key.second}});
      failed_.insert(hosts.begin(), hosts.end());
    }
  }
}

std::optional<Time> StepRunner::wake_at() const {
  return delayed_.empty() ? std::nullopt : std::optional(delayed_.begin()->first);
}

}  // namespace migrate::engine
