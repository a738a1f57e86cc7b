#include "tests/simulation/checkers.hpp"

#include <set>

namespace migrate::simulation {
namespace {

bool same_place(const StepSpec& step, const Execution& one, const Execution& other) {
  return one.item == other.item && (one.host == other.host || (step.once && !one.undoes() && !other.undoes()));
}

// Everything that lies between two runs of one change, and could justify the second.
class Interval {
 public:
  Interval(const Facts& facts, const StepSpec& step, const Execution& first, const Execution& second)
      : history_(facts.history), step_(step), first_(first), second_(second) {}

  bool is_asked_for() const {
    if (asked("redo") || asked("resolve", "retry")) return true;
    if (first_.undoes()) {
      const auto went_forward = [&](const Execution& other) { return !other.undoes() && other.item == first_.item; };
      return asked("resolve") || any_execution(went_forward) || (told_to_retry("rollback") && !is_known_good());
    }
    const auto undid_it = [&](const Execution& other) {
      return other.undoes() && other.succeeded && other.host == first_.host && other.item == first_.item;
    };
    return any_execution(undid_it) || (told_to_retry("run") && (is_known_failed() || asked("resolve", "failed")));
  }

  bool is_own_retry() const { return !first_.undoes() && first_.tries < step_.attempts && is_known_failed(); }

  // Only the claim on the host can tell a restored log of what it has forgotten.
  bool is_beyond_knowing() const {
    const auto renames = [](const Deed& deed) { return deed.verb == "renaming"; };
    return first_.forgotten && (first_.untraceable || first_.host != second_.host || any_deed(renames));
  }

 private:
  bool covers(const Logged& event) const { return first_.tick < event.tick && event.tick < second_.tick; }

  template <typename Matches>
  bool any_deed(Matches matches) const {
    return std::ranges::any_of(history_.deeds, [&](const Deed& deed) { return covers(deed) && matches(deed); });
  }

  template <typename Matches>
  bool any_execution(Matches matches) const {
    return std::ranges::any_of(history_.of_job(step_.job),
                               [&](const Execution& other) { return covers(other) && matches(other); });
  }

  bool asked(std::string_view verb, std::string_view outcome = "") const {
    return any_deed([&](const Deed& deed) {
      return deed.verb == verb && deed.step == step_.job && has(deed.hosts, first_.host) &&
             (outcome.empty() || deed.outcome == outcome);
    });
  }

  bool told_to_retry(std::string_view verb) const {
    return any_deed([&](const Deed& deed) { return deed.verb == verb && deed.retry_failed; });
  }

  // An abort fails a kind's attempt on all its hosts, even if the log has forgotten it and only a host tells of it.
  bool was_aborted() const {
    return std::ranges::any_of(history_.deeds, [&](const Deed& deed) {
      return deed.verb == "abort" && first_.attempt_began < deed.tick && deed.tick < second_.tick;
    });
  }

  bool is_good(const Execution& execution) const {
    return execution.succeeded && (step_.expect == Expect::nothing ||
                                   (step_.expect == Expect::floor && execution.value.value_or(0) >= kFloor));
  }

  bool is_known_good() const {
    const bool alone = step_.action == Action::run;
    return first_.succeeded && first_.told == How::exited && !first_.forgotten && (alone || !was_aborted()) &&
           !any_deed([](const Deed& deed) { return deed.verb == "restore"; });
  }

  bool is_known_failed() const {
    if (first_.told != How::exited && first_.told != How::timed_out && first_.told != How::stopped) return false;
    if (step_.action == Action::run) return !is_good(first_);
    const auto verified_it = [&](const Execution& other) {
      return other.verb == "verify" && !other.forgotten && other.attempt == first_.attempt &&
             other.host == first_.host && is_good(other);
    };
    return !any_execution(verified_it) || was_aborted();
  }

  const History& history_;
  const StepSpec& step_;
  const Execution& first_;
  const Execution& second_;
};

void check_at_most_once(const Facts& facts, const StepSpec& step, Execution& execution) {
  const Execution* before = nullptr;
  for (const Execution& other : facts.history.of_job(step.job)) {
    if (other.started && other.verb == execution.verb && same_place(step, other, execution)) before = &other;
  }
  if (before == nullptr) return;
  // A request that comes late may be overtaken by the one that a person asked for in its place.
  const bool overtaken = before->tick > execution.tick;
  const Interval interval(facts, step, overtaken ? execution : *before, overtaken ? *before : execution);
  if (interval.is_asked_for() || interval.is_beyond_knowing()) return;
  if (!interval.is_own_retry()) {
    throw Violation{"at most once", fmt::format("{} repeats {}, and nobody asked", execution.name(), before->name())};
  }
  execution.tries = before->tries + 1;
}

// The engine cannot answer for a command that a person has resolved, or that it can no longer know of.
bool is_engines_concern(const Facts& facts, const Execution& execution) {
  const auto resolves_it = [&](const Deed& deed) { return deed.step == execution.job; };
  return counts(execution) && !execution.untraceable && !has(facts.book.retired, execution.host) &&
         facts.history.last("resolve", resolves_it) < execution.tick;
}

// A read may rely on the host to refuse it. A change must not even be asked for.
void check_no_overlap(const Facts& facts, const StepSpec& step, const Execution& execution) {
  for (const Execution& other : facts.history.of_job(step.job)) {
    const bool rivals = other.attempt != execution.attempt && same_place(step, other, execution);
    if (!other.alive || !rivals || !is_engines_concern(facts, other)) continue;
    const Tick renamed = facts.history.last("renaming", [](const Deed&) { return true; });
    if (step.reads() && (other.host != execution.host || renamed > std::min(other.tick, execution.tick))) continue;
    throw Violation{"no overlap", fmt::format("{} while {} is alive", execution.name(), other.name())};
  }
}

void check_batch(const Facts& facts, const StepSpec& step, const Execution& execution) {
  if (step.batch == 0 || step.max_failures > 0 || step.reads()) return;
  std::set<std::string> busy{execution.host};
  for (const Execution& other : facts.history.of_job(step.job)) {
    if (other.alive && is_engines_concern(facts, other) && !facts.history.is_excluded(other.host)) {
      busy.insert(other.host);
    }
  }
  if (std::ssize(busy) > step.batch && !facts.history.is_excluded(execution.host)) {
    throw Violation{"order", fmt::format("{} exceeds its batch of {}", execution.name(), step.batch)};
  }
}

// Once too many hosts have failed in this run, no other may begin. Only plain commands without `retry` are judged.
void check_failure_limit(const Facts& facts, const StepSpec& step, const Execution& execution) {
  if ((step.batch == 0 && step.max_failures < 0) || step.action != Action::run || step.attempts > 1 ||
      execution.run == 0)
    return;
  std::set<std::string> failed;
  for (const Execution& other : facts.history.of_job(step.job)) {
    if (other.told_at < execution.run || other.told_at > execution.attempt_began) continue;
    if (other.host == execution.host) return;
    if (other.run == execution.run && !other.succeeded) failed.insert(other.host);
  }
  // An item that never reached its host has no execution, so a host's later items prove nothing.
  if (std::ssize(failed) > std::max(step.max_failures, 0) && execution.item == step.items.front()) {
    throw Violation{"order", fmt::format("{} though {} hosts have failed", execution.name(), failed.size())};
  }
}

// Rule 11: what must hold at the moment when a change is let go. Whatever comes in that very instant is too late to
// count.
std::optional<std::string> lapsed_permission(const Facts& facts, const PhaseSpec& phase, const StepSpec& step) {
  if (phase.window && facts.now > phase.window->second && !facts.book.is_rehearsal) return "the window has closed";
  if (facts.history.edited != 0 && facts.now > facts.history.edited_at) return "its phase has been edited";
  for (const Deed& deed : facts.history.deeds) {
    if (deed.verb != "reject" || deed.forgotten || deed.phase != phase.id || deed.time >= facts.now) continue;
    const auto theirs = [&](const Deed& other) { return other.phase == phase.id && other.login == deed.login; };
    const bool stands = deed.tick > std::max(facts.history.last("approve", theirs), last_rollback(facts, phase)) &&
                        (has(facts.book.platform, deed.login) || has(facts.book.facility, deed.login));
    if (stands && (step.irreversible || deed.during_a_run)) return deed.login + " has rejected it";
  }
  return std::nullopt;
}

// Rule 10: an undo goes where the change may have run, or where a person has said that it is.
void check_undo_place(const Facts& facts, const StepSpec& step, const Execution& undo) {
  const auto changed_it = [&](const Execution& other) {
    return other.effect != Effect::read && !other.undoes() && other.host == undo.host && other.item == undo.item;
  };
  const auto& all = facts.history.of_job(step.job);
  const auto shares_attempt = [&](const Execution& other) {
    return step.action == Action::drain_all && other.host == undo.host && other.item == undo.item && !other.undoes();
  };
  if (std::ranges::any_of(all, changed_it) || std::ranges::any_of(all, shares_attempt) ||
      facts.history.last_on("resolve", step.job, undo.host) != 0) {
    return;
  }
  throw Violation{"identity", undo.name() + " though the change was never sent there"};
}

void check_turn(const Facts& facts, const PhaseSpec& phase, const StepSpec& step, const Execution& execution) {
  const auto fail = [&](const std::string& why) { throw Violation{"order", execution.name() + " though " + why}; };
  if (const auto why = open_gate_before(facts, phase)) fail(*why);
  for (const StepSpec* earlier = phase.steps.data(); earlier != &step; ++earlier) {
    if (const auto why = unfinished(facts, phase, *earlier)) fail(*why);
  }
  if (facts.history.edited != 0 && execution.attempt_began > facts.history.edited) fail("its phase has been edited");
  if (is_left_out_of_rehearsal(facts, step)) fail("a rehearsal leaves it out");
  if (facts.history.is_excluded(execution.host)) fail("its host is excluded");
  if (step.when == When::rack_a && !in_rack_a(execution.host)) fail("its `when` is false");
  check_failure_limit(facts, step, execution);
  if (step.reads()) return;
  check_batch(facts, step, execution);
  if (phase.window && !facts.book.is_rehearsal &&
      (facts.now < phase.window->first || facts.now >= phase.window->second)) {
    fail("the window is closed");
  }
  const Tick approved = facts.history.last(
      "approve", [&](const Deed& deed) { return deed.step == step.job && has(facts.book.platform, deed.login); });
  const Tick redone = facts.history.last("redo", [&](const Deed& deed) { return deed.step == step.job; });
  if (step.irreversible && approved <= std::max(redone, last_rollback(facts, phase))) fail("nobody has approved it");
}

// A change that really ran there, and that neither an undo nor a person has dealt with.
bool is_left(const Facts& facts, const StepSpec& step, const std::string& host) {
  const Tick settled = facts.history.last_on("resolve", step.job, host);
  return std::ranges::any_of(step.items, [&](const std::string& item) {
    bool left = false;
    for (const Execution& execution : facts.history.of_job(step.job)) {
      if (!counts(execution) || execution.host != host || execution.item != item) continue;
      if (execution.effect != Effect::read)
        left = execution.undoes() ? left && !execution.succeeded : execution.tick > settled;
    }
    return left;
  });
}

// The steps that a rollback of `phase` covers.
std::vector<const StepSpec*> steps_from(const Facts& facts, const PhaseSpec& phase) {
  std::vector<const StepSpec*> steps;
  for (const PhaseSpec& later : facts.book.phases) {
    if (later.id != phase.id && !has(later.before, phase.id)) continue;
    for (const StepSpec& step : later.steps) steps.push_back(&step);
  }
  return steps;
}

void check_undo_turn(const Facts& facts, const PhaseSpec& phase, const StepSpec& step, const Execution& execution) {
  const auto steps = steps_from(facts, phase);
  for (auto later = std::ranges::find(steps, &step) + 1; later != steps.end(); ++later) {
    if (!(*later)->undo || !is_left(facts, **later, execution.host)) continue;
    throw Violation{"rollback", fmt::format("{} before {} is undone there", execution.name(), (*later)->id)};
  }
}

bool has_begun_to_change(const Facts& facts, const Execution& execution) {
  return std::ranges::any_of(facts.history.of_job(execution.job), [&](const Execution& other) {
    const bool may_have_run = other.started || other.told != How::not_started;
    return &other != &execution && other.attempt == execution.attempt && other.effect != Effect::read &&
           !other.forgotten && may_have_run;
  });
}

}  // namespace

void check_start(const Facts& facts, Execution& execution) {
  const StepSpec* step = facts.book.step(execution.job);
  if (step == nullptr || execution.serves()) return;
  if (execution.ad_hoc && execution.effect != Effect::read) {
    throw Violation{"at most once", execution.name() + " is a change, and a check started it"};
  }
  if (execution.effect == Effect::change) check_at_most_once(facts, *step, execution);
  // A request may arrive late, when its host was already out of reach or a person had resolved it.
  const bool given_up = execution.told == How::out_of_reach ||
                        facts.history.last_on("resolve", execution.job, execution.host) > execution.tick;
  if (!execution.ad_hoc && !given_up) check_no_overlap(facts, *step, execution);
}

void check_request(const Facts& facts, const Execution& execution) {
  const StepSpec* step = facts.book.step(execution.job);
  if (execution.started || execution.ad_hoc || execution.serves()) return;
  if (step == nullptr) throw Violation{"order", execution.name() + " though it has left the runbook"};
  const PhaseSpec& phase = *facts.book.phase_of(execution.job);
  if (!step->reads()) check_no_overlap(facts, *step, execution);
  if (execution.undoes()) {
    check_undo_place(facts, *step, execution);
    return check_undo_turn(facts, phase, *step, execution);
  }
  // An attempt that has changed something is seen through, whatever has happened since.
  const bool opens = step->reads() || (execution.effect != Effect::read && !has_begun_to_change(facts, execution));
  if (opens) check_turn(facts, phase, *step, execution);
}

void check_sending(const Facts& facts, const Execution& execution) {
  const StepSpec* step = facts.book.step(execution.job);
  if (step == nullptr || execution.started || execution.effect == Effect::read || execution.undoes()) return;
  if (has_begun_to_change(facts, execution)) return;
  if (const auto why = lapsed_permission(facts, *facts.book.phase_of(execution.job), *step)) {
    throw Violation{"permission", fmt::format("{} is sent though {}", execution.name(), *why)};
  }
}

void check_rollback_start(const Facts& facts, const PhaseSpec& phase) {
  for (const StepSpec* step : steps_from(facts, phase)) {
    const auto left_there = [&](const std::string& host) { return is_left(facts, *step, host); };
    if (step->irreversible && std::ranges::any_of(step->hosts, left_there)) {
      throw Violation{"rollback", fmt::format("it crosses {}, which is irreversible", step->id)};
    }
  }
}

void check_full_rollback(const Facts& facts, const PhaseSpec& phase) {
  for (const StepSpec* step : steps_from(facts, phase)) {
    Names machines = facts.book.hosts;
    append(machines, facts.book.retired);
    for (const auto& host : machines) {
      if (!is_left(facts, *step, host)) continue;
      throw Violation{"rollback", fmt::format("{} is neither undone on {} nor listed", step->id, host)};
    }
  }
}

}  // namespace migrate::simulation
