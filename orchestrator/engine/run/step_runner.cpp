#include "orchestrator/engine/run/step_runner.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/assert.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/readiness/edits.hpp"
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
      references_(run.situation(), run.settings.secrets),
      check_(run.situation(), step, references_),
      blocked_(view_.too_few_hosts().has_value()) {
  for (const auto& host : view_.hosts()) {
    if (has_failed(host)) failed_.insert(host);
  }
}

// Rule 4: whether the step is due on a host. No change runs, or runs again, unless this says so.
bool StepRunner::may_run(const HostProgress& progress) const {
  const HostState state = view_.state_of(progress);
  if (progress.is_open() || is_done(state)) return false;
  if (!is_bad(state) || progress.will_retry()) return true;
  const bool failed = state == HostState::failed;
  if (needs_asking(step_, progress) && !(failed && run_.retry_failed)) return false;
  return (failed ? progress.ended : progress.started) < run_.started;
}

bool StepRunner::has_failed(const std::string& host, const Item& item) const {
  const HostProgress& progress = view_.progress(host, item.key);
  return is_bad(progress.state()) && !may_run(progress);
}

bool StepRunner::has_failed(const std::string& host) const {
  return std::ranges::any_of(step_.items, [&](const Item& item) { return has_failed(host, item); });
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
    tracks_.back().in_play.push_back(hosts[hosts_opened_]);
    track_of_[hosts[hosts_opened_]] = tracks_.size() - 1;
  }
  for (const auto& [step, underway] : run_.attempts.places()) {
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

void StepRunner::note_ended(const AttemptPlace& ended) {
  if (ended.step != step_.id()) return;
  const auto found = track_of_.find(ended.hosts.front());
  const Track* track = found == track_of_.end() ? nullptr : &tracks_[found->second];
  for (const auto& host : ended.hosts) {
    if (track != nullptr && track->started_item ? has_failed(host, step_.items[track->item]) : has_failed(host)) {
      failed_.insert(host);
    }
  }
  if (track == nullptr || track->busy == 0) return;
  --busy_;
  // To the front: a host finishes its items before another starts.
  if (--tracks_[found->second].busy == 0) ready_.push_front(found->second);
}

Program::Outlook StepRunner::advance() {
  while (true) {
    while (!delayed_.empty() && delayed_.begin()->first <= run_.recorder.now()) {
      ready_.push_front(delayed_.extract(delayed_.begin()).mapped());
    }
    while (!ready_.empty() && busy_ < run_.settings.fanout) {
      if (take_turn(ready_.front()) == Turn::waits_in_line) break;
      ready_.pop_front();
    }
    if (busy_ > 0 || !ready_.empty() || !delayed_.empty()) return Program::Outlook::more_to_start;
    if (batches_opened_ > 0) judge_sameness();
    if (blocked_ || hosts_opened_ == view_.hosts().size()) return Program::Outlook::nothing_more;
    open_batch();
  }
}

// Starts the first item that is due on the track's hosts.
StepRunner::Turn StepRunner::take_turn(std::size_t track) {
  MIGRATE_ASSERT(tracks_[track].busy == 0);
  blocked_ = blocked_ || run_.files_edited;
  if (run_.files_edited) return Turn::finished;
  Names& in_play = tracks_[track].in_play;
  tracks_[track].started_item = false;
  for (std::size_t& index = tracks_[track].item; index < step_.items.size() && !in_play.empty(); ++index) {
    const Item& item = step_.items[index];
    Names due = in_play;
    std::erase_if(due, [&](const std::string& host) { return !may_run(view_.progress(host, item.key)); });
    if (!due.empty()) {
      if (const auto turn = reason_to_hold_back(track, view_.progress(due.front(), item.key))) return *turn;
      if (step_.together() && step_.reads()) due = hosts_to_measure_together(in_play, item);
      if (start_attempt(std::move(due), item)) {
        tracks_[track].begun = tracks_[track].started_item = true;
        ++tracks_[track].busy;
        ++busy_;
        return Turn::started;
      }
    }
    // A host whose change did not end well takes no further item.
    if (step_.reads()) continue;
    std::erase_if(in_play, [&](const auto& host) { return !is_done(view_.state_of(view_.progress(host, item.key))); });
  }
  return Turn::finished;
}

std::optional<StepRunner::Turn> StepRunner::reason_to_hold_back(std::size_t track, const HostProgress& next) {
  // A host that proved unreachable has not begun, whatever was sent to it.
  const bool begun = tracks_[track].begun && next.state() != HostState::unreachable;
  if (!begun && too_many_failures()) return Turn::halted;
  // Attempts that an earlier run left elsewhere must end first, or steps and batches would overlap.
  if (run_.attempts.active() > busy_) return Turn::waits_in_line;
  const Time retry_at = next.measured + step_.step.retry.delay;
  if (!next.will_retry() || retry_at <= run_.recorder.now()) return std::nullopt;
  delayed_.emplace(retry_at, track);
  return Turn::delayed;
}

// Hosts that are compared with each other are all measured again, even those that were ok. A soak repeats only the
// attempts in which a host failed: alone, a host would not meet its neighbours' heat.
Names StepRunner::hosts_to_measure_together(Names hosts, const Item& item) const {
  std::set<Seq> failed_attempts;
  for (const auto& host : hosts) {
    const HostProgress& progress = view_.progress(host, item.key);
    if (is_bad(progress.state())) failed_attempts.insert(progress.started);
  }
  std::erase_if(hosts, [&](const std::string& host) {
    const HostProgress& progress = view_.progress(host, item.key);
    if (step_.soaks() && view_.state_of(progress) == HostState::ok) return !failed_attempts.contains(progress.started);
    return progress.is_open() || view_.state_of(progress) == HostState::skipped;
  });
  return hosts;
}

// False when every host skips the item, or something blocks it.
bool StepRunner::start_attempt(Names hosts, const Item& item) {
  hosts = skip_or_clear(hosts, item);
  if (hosts.empty()) return false;
  auto spec = specify_attempt(run_.situation(), references_, step_, hosts, item);
  if (!spec) {
    blocked_ = true;
    return false;
  }
  const auto is_changed = [&](const std::string& host) { return view_.progress(host, item.key).changed(); };
  if (!step_.reads() && run_.settings.lane == Lane::live && std::ranges::any_of(hosts, is_changed)) {
    reopen_gates_that_use(run_.recorder, step_, fmt::format("step {} runs again", step_.id()));
  }
  run_.attempts.start(std::move(*spec), tries_for(hosts, item));
  return true;
}

// A retry that never reached its host is tried again under the same count, so it earns no further retries.
int StepRunner::tries_for(const Names& hosts, const Item& item) const {
  int tries = 1;
  for (const auto& host : hosts) {
    const HostProgress& progress = view_.progress(host, item.key);
    const bool retry_never_reached_host =
        step_.step.effect == Effect::change && progress.state() == HostState::unreachable && progress.changed();
    if (progress.will_retry() || retry_never_reached_host)
      tries = std::max(tries, progress.tries + (progress.will_retry() ? 1 : 0));
  }
  return tries;
}

// Records the hosts that skip the item, and gives those that run it.
Names StepRunner::skip_or_clear(const Names& hosts, const Item& item) {
  Names going;
  Skipped skipped{{}, item.key};
  bool blocked = false;
  for (const auto& host : hosts) {
    std::visit(Overloaded{[&](const Go&) { going.push_back(host); },
                          [&](const Skip& skip) {
                            skipped.hosts.push_back(host);
                            skipped.reason = skip.reason;
                          },
                          [&](const Obstacle&) { blocked = true; }},
               check_.clear(host, item, run_.recorder.now()));
  }
  if (!skipped.hosts.empty()) run_.recorder.record({step_.phase.id(), step_.id(), std::move(skipped)});
  blocked_ = blocked_ || blocked;
  return blocked ? Names{} : going;
}

// `expect` with `same` compares hosts, so it is judged when their batch has ended.
void StepRunner::judge_sameness() {
  const Situation situation = run_.situation();
  if (run_.settings.lane == Lane::live && situation.state.phase(step_.phase.id()).passed()) return;
  for (const Criterion& expectation : step_.step.expect) {
    const auto& comparison = std::get<Comparison>(expectation.test);
    if (!comparison.same) continue;
    Samples samples = samples_of(situation, std::get<MetricName>(comparison.value));
    std::erase_if(samples, [&](const Sample& sample) {
      return std::holds_alternative<steps::Missing>(sample.value) || sample.stale ||
             view_.progress(sample.host, sample.item).resolved();
    });
    if (samples.empty() || (samples.size() == 1 && !view_.complete())) continue;
    std::map<std::pair<std::string, std::string>, Names> misses;
    for (const Judgement& judgement : judge_samples(situation, expectation, samples)) {
      if (is_met(judgement.verdict)) continue;
      const Sample& sample = judgement.sample;
      const std::string item = step_.step.for_each && !sample.item.empty() ? sample.item : step_.items.front().key;
      const bool own = view_.progress(sample.host, item).state() == HostState::ok;
      for (const auto& host : own ? Names{sample.host} : view_.hosts()) {
        const HostProgress& progress = view_.progress(host, item);
        if (progress.state() == HostState::ok && !progress.resolved())
          misses[{item, describe_miss(expectation, judgement)}].push_back(host);
      }
    }
    for (const auto& [key, hosts] : misses) {
      run_.recorder.record({step_.phase.id(), step_.id(), ExpectationMissed{hosts, key.first, key.second}});
      failed_.insert(hosts.begin(), hosts.end());
    }
  }
}

std::optional<Time> StepRunner::wake_at() const {
  return delayed_.empty() ? std::nullopt : std::optional(delayed_.begin()->first);
}

}  // namespace migrate::engine
