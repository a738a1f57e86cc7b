#include "orchestrator/engine/run/step_runner.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/assert.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/readiness/edits.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "orchestrator/engine/run/attempt_outcome.hpp"

namespace migrate::engine {

StepRunner::StepRunner(const RunContext& run, StepView view, StepInputs& inputs,
                       const std::vector<AttemptPlace>& under_way)
    : run_(run), view_(std::move(view)), step_(view_.step()), inputs_(inputs) {
  for (const AttemptPlace& place : under_way) elsewhere_.emplace(place.id, place);
  if (const auto few = view_.too_few_hosts()) {
    blocked_ = true;
    refusal_ = {Exit::blocked, *few, {}, Cause::too_few_hosts};
  }
  for (const auto& host : view_.hosts()) {
    if (has_failed(host)) failed_.insert(host);
  }
}

// Rule 4: whether the step is due on a host. No change runs, or runs again, unless this says so.
bool StepRunner::may_run(const std::string& host, const Item& item) const {
  const HostProgress& progress = view_.progress(host, item.key);
  const HostState state = view_.state_of(progress, item);
  if (progress.is_open() || is_done(state)) return false;
  if (!is_bad(state) || progress.will_retry()) return true;
  const bool failed = state == HostState::failed;
  if (needs_asking(step_, progress) && !(failed && run_.retry_failed)) return false;
  return (failed ? progress.ended : progress.started) < run_.started;
}

bool StepRunner::has_failed(const std::string& host, const Item& item) const {
  return is_bad(view_.progress(host, item.key).state()) && !may_run(host, item);
}

bool StepRunner::has_failed(const std::string& host) const {
  return std::ranges::any_of(view_.items(), [&](const Item& item) { return has_failed(host, item); });
}

bool StepRunner::too_many_failures() const {
  const Step& step = step_.step;
  if (!step.max_failures && step.batch.empty()) return false;
  return failed_.size() > share_of(step.max_failures.value_or(Share{0}), view_.hosts().size());
}

void StepRunner::open_batch() {
  const Names& hosts = view_.hosts();
  const std::size_t end =
      std::min(hosts.size(), hosts_opened_ + batch_size(step_.step.batch, batches_opened_++, hosts.size()));
  tracks_.clear();
  track_of_.clear();
  for (; hosts_opened_ < end; ++hosts_opened_) {
    if (tracks_.empty() || !step_.together()) tracks_.emplace_back();
    tracks_.back().hosts.push_back(hosts[hosts_opened_]);
    tracks_.back().in_play.push_back(hosts[hosts_opened_]);
    track_of_[hosts[hosts_opened_]] = tracks_.size() - 1;
  }
  std::erase_if(elsewhere_, [&](const auto& entry) {
    const AttemptPlace& place = entry.second;
    const auto found = track_of_.find(place.hosts.front());
    if (place.step != step_.id() || found == track_of_.end()) return false;
    add_running(tracks_[found->second], place.item, std::nullopt);
    return true;
  });
  for (std::size_t track = tracks_.size(); track-- > 0;) line_up(track);
}

void StepRunner::add_running(Track& track, const std::string& item, std::optional<std::size_t> index) {
  if (track.running.empty()) ++busy_;
  track.running.emplace(item, index);
  track.begun = true;
}

// To the front: a host finishes its items before another starts.
void StepRunner::line_up(std::size_t track) {
  if (!std::exchange(tracks_[track].in_line, true)) ready_.push_front(track);
}

void StepRunner::note_ended(const AttemptPlace& ended) {
  std::optional<std::size_t> index;
  if (elsewhere_.erase(ended.id) == 0) {
    const std::size_t number = track_of_.at(ended.hosts.front());
    Track& track = tracks_[number];
    index = track.running.extract(ended.item).mapped();
    if (index) track.again.push_back(*index);
    if (track.running.empty()) --busy_;
    line_up(number);
  }
  if (ended.step != step_.id()) return;
  for (const auto& host : ended.hosts) {
    if (index ? has_failed(host, view_.items()[*index]) : has_failed(host)) failed_.insert(host);
  }
}

Program::Outlook StepRunner::advance() {
  while (true) {
    while (!delayed_.empty() && delayed_.begin()->first <= run_.recorder.now()) {
      const auto [track, index] = delayed_.extract(delayed_.begin()).mapped();
      --tracks_[track].delayed;
      tracks_[track].again.push_back(index);
      line_up(track);
    }
    while (!ready_.empty() && (busy_ < run_.settings.fanout || !tracks_[ready_.front()].running.empty())) {
      if (!fill(ready_.front())) break;
      tracks_[ready_.front()].in_line = false;
      ready_.pop_front();
    }
    if (busy_ > 0 || !ready_.empty() || !delayed_.empty()) return Program::Outlook::more_to_start;
    if (batches_opened_ > 0) judge_sameness();
    if (blocked_ || hosts_opened_ == view_.hosts().size()) return Program::Outlook::nothing_more;
    open_batch();
  }
}

// Starts the items that are due on the track's hosts, as many as go at a time. False when it must stay in line.
bool StepRunner::fill(std::size_t number) {
  Track& track = tracks_[number];
  const auto at_a_time = static_cast<std::size_t>(step_.step.group ? 1 : step_.step.parallel);
  while (track.running.size() + track.delayed < at_a_time) {
    blocked_ = blocked_ || run_.files_edited;
    const bool is_new = track.again.empty();
    if (run_.files_edited || track.in_play.empty() || (is_new && track.next_item == view_.items().size())) break;
    const Turn turn = take_turn(number, is_new ? track.next_item : track.again.front());
    if (turn != Turn::passed) return turn == Turn::halted;
    is_new ? void(++track.next_item) : track.again.pop_front();
  }
  return true;
}

StepRunner::Turn StepRunner::take_turn(std::size_t number, std::size_t index) {
  Track& track = tracks_[number];
  const Item& item = view_.items()[index];
  if (const auto running = track.running.find(item.key); running != track.running.end()) {
    running->second = index;
    return Turn::passed;
  }
  // Rule 11: a host may have been excluded since the step began.
  if (const auto& excluded = run_.recorder.state().excluded; !excluded.empty() && step_.manual() == nullptr) {
    std::erase_if(track.in_play, [&](const std::string& host) { return excluded.contains(host); });
    if (step_.host_items != nullptr && excluded.contains(item.key)) return Turn::passed;
  }
  Names due = track.in_play;
  std::erase_if(due, [&](const std::string& host) { return !may_run(host, item); });
  if (!due.empty()) {
    const HostProgress& next = view_.progress(due.front(), item.key);
    // A host that proved unreachable has not begun, whatever was sent to it.
    const bool begun = track.begun && next.state() != HostState::unreachable;
    if (!begun && too_many_failures()) return Turn::halted;
    // Attempts that an earlier run left elsewhere must end first, or steps and batches would overlap.
    if (!elsewhere_.empty()) return Turn::waits_in_line;
    if (const Time retry_at = next.measured + step_.step.retry.delay;
        next.will_retry() && retry_at > run_.recorder.now()) {
      delayed_.emplace(retry_at, std::pair(number, index));
      ++track.delayed;
      return Turn::passed;
    }
    if (step_.together() && step_.reads()) due = hosts_to_measure_together(track.in_play, item);
    if (start_attempt(std::move(due), item)) {
      add_running(track, item.key, index);
      return Turn::passed;
    }
  }
  // A host whose change did not end well takes no further item.
  if (!step_.reads())
    std::erase_if(track.in_play, [&](const auto& host) { return !is_done(view_.state_of(host, item)); });
  return Turn::passed;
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
    if (step_.soaks() && view_.state_of(progress, item) == HostState::ok)
      return !failed_attempts.contains(progress.started);
    return progress.is_open() || view_.state_of(progress, item) == HostState::skipped;
  });
  return hosts;
}

// False when every host skips the item, or something blocks it.
bool StepRunner::start_attempt(Names hosts, const Item& item) {
  hosts = skip_or_clear(hosts, item);
  if (hosts.empty()) return false;
  MIGRATE_ASSERT(!item.is_placeholder());
  auto spec = specify_attempt(run_.situation(), inputs_.references, step_, hosts, item);
  if (!spec) {
    refusal_ = missing_input(step_, spec.error());
    blocked_ = true;
    return false;
  }
  const auto is_changed = [&](const std::string& host) { return view_.progress(host, item.key).changed(); };
  if (!step_.reads() && run_.settings.lane == Lane::live && std::ranges::any_of(hosts, is_changed)) {
    reopen_for_repeat(run_.plan, run_.recorder, step_, fmt::format("step {} runs again", step_.id()));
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
                          [&](const Obstacle& obstacle) {
                            blocked = true;
                            refusal_ = obstacle;
                          }},
               inputs_.check.clear(host, item, run_.recorder.now()));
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
    if (!comparison.same || view_.items().empty()) continue;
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
      const std::string item = step_.step.for_each && !sample.item.empty() ? sample.item : view_.items().front().key;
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
