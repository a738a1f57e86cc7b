#include <set>

#include "tests/simulation/checkers.hpp"

namespace migrate::simulation {
namespace {

using Doubt = std::optional<std::string>;

bool is_or_follows(const PhaseSpec& phase, const std::string& id) { return phase.id == id || has(phase.before, id); }

// The last command to have taken that step forward there, of those that the log knows; null when none has.
const Execution* latest(const Facts& facts, const StepSpec& step, const std::string& host, const std::string& item,
                        Tick before = 0) {
  const auto& all = facts.history.of_job(step.job);
  const auto found = std::find_if(all.rbegin(), all.rend(), [&](const Execution& one) {
    return counts(one) && !one.undoes() && one.host == host && one.item == item && (before == 0 || one.tick < before);
  });
  return found == all.rend() ? nullptr : &*found;
}

Tick voided_at(const Facts& facts, const PhaseSpec& phase, const StepSpec& step, const std::string& host) {
  return std::max(last_rollback(facts, phase), facts.history.last_on("redo", step.job, host));
}

Tick resolved_ok(const Facts& facts, const StepSpec& step, const std::string& host) {
  return facts.history.last("resolve", [&](const Deed& deed) {
    return deed.step == step.job && deed.outcome == "ok" && has(deed.hosts, host);
  });
}

Tick attested(const Facts& facts, const PhaseSpec& phase, const std::string& job, const std::string& criterion) {
  return facts.history.last("attest", [&](const Deed& deed) {
    return deed.phase == phase.id && deed.step == job && deed.criterion == criterion &&
           (!job.empty() || has(facts.book.facility, deed.login));  // work that was done stays done
  });
}

bool may_be_skipped(const Facts& facts, const StepSpec& step, const std::string& host) {
  if (is_left_out_of_rehearsal(facts, step)) return true;
  if (step.when != When::source_is_high) return step.when == When::rack_a && !in_rack_a(host);
  const Execution* source = latest(facts, *facts.book.step(step.source), host, "");
  return source != nullptr && source->value.value_or(kWhenFloor) < kWhenFloor;
}

bool is_done(const Facts& facts, const PhaseSpec& phase, const StepSpec& step, const std::string& host,
             const std::string& item) {
  if (may_be_skipped(facts, step, host)) return true;
  const Tick voided = voided_at(facts, phase, step, host);
  const Execution* last = latest(facts, step, host, item);
  if (!step.reads() && resolved_ok(facts, step, host) > std::max(voided, last == nullptr ? 0 : last->tick)) return true;
  if (step.action == Action::manual) return attested(facts, phase, step.job, "") > voided;
  return last != nullptr && last->tick > voided && last->succeeded && (last->verb == "do" || last->verb == "verify") &&
         (step.expect != Expect::floor || last->value.value_or(0) >= kFloor) &&
         (!step.reads() || last->revision == step.revision());
}

bool is_done(const Facts& facts, const PhaseSpec& phase, const StepSpec& step, const std::string& host) {
  return std::ranges::all_of(step.items, [&](const auto& item) { return is_done(facts, phase, step, host, item); });
}

// The sets of hosts whose results could speak for the step: for a `once` step, any one host that has had it.
std::vector<Names> witnesses(const Facts& facts, const StepSpec& step) {
  Names hosts = step.hosts;
  if (!step.once) {
    std::erase_if(hosts, [&](const auto& host) { return facts.history.is_excluded(host); });
    return hosts.empty() ? std::vector<Names>{} : std::vector<Names>{hosts};
  }
  append(hosts, facts.book.retired);
  std::vector<Names> each;
  for (const auto& host : hosts) {
    if (is_done(facts, *facts.book.phase_of(step.job), step, host)) each.push_back({host});
  }
  return each;
}

// Nothing when some set of witnesses leaves no doubt.
template <typename Examine>
Doubt doubt_about(const Facts& facts, const StepSpec& step, Examine examine) {
  Doubt doubt = fmt::format("no host speaks for {}", step.id);
  for (const Names& hosts : witnesses(facts, step)) {
    doubt.reset();
    for (const auto& host : hosts) {
      for (const auto& item : step.items) {
        if (!doubt) doubt = examine(host, item);
      }
    }
    if (!doubt) break;
  }
  return doubt;
}

// Whether a change that had run before `tick` has run again since.
bool repeated_since(const Facts& facts, const PhaseSpec& phase, const StepSpec& step, Tick tick) {
  const Tick rolled_back = last_rollback(facts, phase);
  const auto& all = facts.history.of_job(step.job);
  const auto changes = [](const Execution& one) { return counts(one) && one.effect != Effect::read && !one.undoes(); };
  return std::ranges::any_of(all, [&](const Execution& again) {
    return changes(again) && again.tick > tick && std::ranges::any_of(all, [&](const Execution& first) {
             return changes(first) && rolled_back < first.tick && first.tick < tick && first.host == again.host &&
                    first.item == again.item;
           });
  });
}

// Rule 5, for what was said or measured at `tick`. A read passes itself as `reader`: only changes before it count.
bool is_outlived(const Facts& facts, const PhaseSpec& phase, Tick tick, const StepSpec* reader = nullptr) {
  if (tick <= last_rollback(facts, phase)) return true;
  for (const PhaseSpec& other : facts.book.phases) {
    if (!is_or_follows(phase, other.id)) continue;
    for (const StepSpec& step : other.steps) {
      if (&step == reader) break;
      if (step.reads()) continue;
      const Tick redone = facts.history.last("redo", [&](const Deed& deed) { return deed.step == step.job; });
      const bool was_left_out = facts.book.is_rehearsal && facts.history.of_job(step.job).empty();
      if ((redone > tick && !was_left_out) || repeated_since(facts, other, step, tick)) return true;
      if (reader == nullptr || &other != &phase) continue;
      const auto changed_since = [&](const Execution& one) {
        return counts(one) && one.effect != Effect::read && one.tick > tick;
      };
      if (std::ranges::any_of(facts.history.of_job(step.job), changed_since)) return true;
      if (attested(facts, phase, step.job, "") > tick) return true;
    }
  }
  return false;
}

Doubt doubt_step(const Facts& facts, const PhaseSpec& phase, const StepSpec& step) {
  if (Doubt doubt = unfinished(facts, phase, step)) return doubt;
  std::set<std::optional<int>> values;
  return doubt_about(facts, step, [&](const std::string& host, const std::string& item) -> Doubt {
    const Execution* last = latest(facts, step, host, item);
    if (last == nullptr || may_be_skipped(facts, step, host)) return std::nullopt;
    if (step.reads() && is_outlived(facts, phase, last->tick, &step)) return last->name() + " is stale";
    if (step.expect != Expect::same || resolved_ok(facts, step, host) > last->tick) return std::nullopt;
    values.insert(last->value);
    return values.size() > 1 || !last->value ? Doubt(last->name() + " misses its `expect`") : std::nullopt;
  });
}

std::optional<int> value_of(const Execution* execution) {
  return execution == nullptr ? std::nullopt : execution->value;
}

// A kind that sees all its hosts has measured once the last of them has answered.
Time measured_at(const Facts& facts, const Execution& execution) {
  Time measured = execution.ended;
  for (const Execution& other : facts.history.of_job(execution.job)) {
    if (counts(other) && other.attempt == execution.attempt) measured = std::max(measured, other.ended);
  }
  return measured;
}

class CriterionProof {
 public:
  CriterionProof(const Facts& facts, const PhaseSpec& phase, const CriterionSpec& criterion)
      : facts_(facts), phase_(phase), criterion_(criterion), step_(*facts.book.step(criterion.job)) {}

  Doubt doubt() {
    return doubt_about(facts_, step_, [&](const std::string& host, const std::string& item) -> Doubt {
      if (is_waived(host, item) || holds(host, item)) return std::nullopt;
      return fmt::format("criterion {} does not hold on {}", criterion_.id, host);
    });
  }

 private:
  bool holds(const std::string& host, const std::string& item) {
    const Execution* last = latest(facts_, step_, host, item);
    if (!value_of(last)) return false;
    const int value = *last->value;
    switch (criterion_.test) {
      case Test::same:
        return value == common_.emplace(common_.value_or(value));
      case Test::baseline: {
        const auto base = value_of(latest(facts_, *facts_.book.step(criterion_.baseline), host, ""));
        return base ? value * 100 >= *base * 95 : step_.once;  // a `once` step's excluded host has no pair
      }
      case Test::max_age:
        return facts_.now - measured_at(facts_, *last) <= kMaxAge;
      case Test::min_age:
        return facts_.now - last->ended >= kMinAge;
      default:
        return value >= kFloor;
    }
  }

  bool is_waived(const std::string& host, const std::string& item) const {
    const auto covers = [&](const Deed& deed) {
      if (deed.phase != phase_.id || deed.criterion != criterion_.id || !has(facts_.book.platform, deed.login) ||
          !(deed.hosts.empty() || has(deed.hosts, host)) || is_outlived(facts_, phase_, deed.tick)) {
        return false;
      }
      const auto seen = value_of(latest(facts_, step_, host, item, deed.tick));
      const auto value = value_of(latest(facts_, step_, host, item));
      return criterion_.test != Test::floor || !step_.reads() || seen == value || (seen && value > seen);
    };
    return facts_.history.last("waive", covers) != 0;
  }

  const Facts& facts_;
  const PhaseSpec& phase_;
  const CriterionSpec& criterion_;
  const StepSpec& step_;
  std::optional<int> common_;
};

// The last moment at which anything that an approver reviews was altered.
Tick last_evidence(const Facts& facts, const PhaseSpec& phase) {
  Tick last = last_rollback(facts, phase);
  Names jobs;
  for (const StepSpec& step : phase.steps) jobs.push_back(step.job);
  for (const CriterionSpec& criterion : phase.criteria) jobs.insert(jobs.end(), {criterion.job, criterion.baseline});
  for (const auto& job : jobs) {
    for (const Execution& execution : facts.history.of_job(job)) {
      if (counts(execution)) last = std::max(last, execution.tick);
    }
  }
  for (const char* verb : {"attest", "waive", "resolve", "redo"}) {
    last = std::max(last, facts.history.last(verb, [&](const Deed& deed) { return deed.phase == phase.id; }));
  }
  for (const char* verb : {"exclude", "include"}) {
    last = std::max(last, facts.history.last(verb, [](const Deed&) { return true; }));
  }
  return last;
}

bool ran_steps(const Facts& facts, const PhaseSpec& phase, const std::string& login) {
  const Tick rolled_back = last_rollback(facts, phase);
  return std::ranges::any_of(phase.steps, [&](const StepSpec& step) {
    return std::ranges::any_of(facts.history.of_job(step.job), [&](const Execution& execution) {
      const auto began_it = [&](const Deed& deed) { return deed.tick == execution.run && deed.login == login; };
      return counts(execution) && execution.tick > rolled_back && facts.history.last("run", began_it) != 0;
    });
  });
}

Doubt doubt_approvals(const Facts& facts, const PhaseSpec& phase) {
  const Tick evidence = last_evidence(facts, phase);
  int given = 0;
  for (const Names& layer : {facts.book.platform, facts.book.facility}) {
    for (const auto& person : layer) {
      const auto theirs = [&](const Deed& deed) { return deed.phase == phase.id && deed.login == person; };
      const Tick rejected = facts.history.last("reject", theirs);
      if (rejected > std::max(facts.history.last("approve", theirs), last_rollback(facts, phase))) {
        return person + " has rejected it";
      }
      const Tick approved = facts.history.last("approve", [&](const Deed& deed) {
        return theirs(deed) && deed.step.empty() && deed.phase_as_written == to_yaml(facts.book, phase);
      });
      const bool eligible = has(facts.book.platform, person) && !(phase.independent && ran_steps(facts, phase, person));
      if (eligible && approved > std::max(evidence, rejected)) ++given;
    }
  }
  return given < phase.approvals && !facts.book.is_rehearsal
             ? Doubt(fmt::format("{} of {} approvals stand", given, phase.approvals))
             : std::nullopt;
}

}  // namespace

bool is_left_out_of_rehearsal(const Facts& facts, const StepSpec& step) {
  if (!facts.book.is_rehearsal) return false;
  return (!step.reads() && !step.rehearse) ||
         (!step.source.empty() && is_left_out_of_rehearsal(facts, *facts.book.step(step.source)));
}

Tick last_rollback(const Facts& facts, const PhaseSpec& phase) {
  return facts.history.last("rolled back", [&](const Deed& deed) { return is_or_follows(phase, deed.phase); });
}

Doubt unfinished(const Facts& facts, const PhaseSpec& phase, const StepSpec& step) {
  return doubt_about(facts, step, [&](const std::string& host, const std::string& item) -> Doubt {
    if (is_done(facts, phase, step, host, item)) return std::nullopt;
    return fmt::format("{} has not succeeded on {}", step.id, host);
  });
}

Doubt open_gate_before(const Facts& facts, const PhaseSpec& phase) {
  for (const auto& id : phase.before) {
    const PhaseSpec& earlier = facts.book.phase(id);
    const Tick passed = facts.history.last("passed", [&](const Deed& deed) { return deed.phase == id; });
    const Tick reopened =
        std::max(facts.history.last("redo", [&](const Deed& deed) { return deed.phase == id; }),
                 facts.history.last("rollback", [&](const Deed& deed) { return is_or_follows(earlier, deed.phase); }));
    if (passed <= reopened) return fmt::format("the gate of {} has not passed", id);
    for (const StepSpec& step : earlier.steps) {
      // A gate stands though its hosts have been excluded since, or what a `when` looked at has been measured again.
      if (step.when == When::source_is_high || (!step.once && witnesses(facts, step).empty())) continue;
      if (Doubt doubt = unfinished(facts, earlier, step)) return doubt;
    }
  }
  return std::nullopt;
}

void check_gate(const Facts& facts, const PhaseSpec& phase) {
  const auto require = [&](const Doubt& doubt) {
    if (doubt) throw Violation{"proof", fmt::format("the gate of {} passed though {}", phase.id, *doubt)};
  };
  if (facts.history.edited != 0) require("it has been edited since the run read it");
  require(open_gate_before(facts, phase));
  for (const StepSpec& step : phase.steps) require(doubt_step(facts, phase, step));
  for (const CriterionSpec& criterion : phase.criteria) {
    const auto is_left_out = [&](const std::string& job) {
      return !job.empty() && is_left_out_of_rehearsal(facts, *facts.book.step(job));
    };
    if (is_left_out(criterion.job) || is_left_out(criterion.baseline)) continue;
    if (criterion.test != Test::attest) {
      require(CriterionProof(facts, phase, criterion).doubt());
    } else if (!facts.book.is_rehearsal && is_outlived(facts, phase, attested(facts, phase, "", criterion.id))) {
      require(criterion.id + " has no attestation that stands");
    }
  }
  require(doubt_approvals(facts, phase));
}

}  // namespace migrate::simulation
