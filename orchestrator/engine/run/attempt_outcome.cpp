#include "orchestrator/engine/run/attempt_outcome.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/masker.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/readiness/explain.hpp"
#include "steps/binding/site_keys.hpp"

namespace migrate::engine {
namespace {

using How = remote::Finished::How;

std::string mask(const std::string& text, const Secrets& secrets) {
  if (secrets.empty()) return text;
  Names values;
  for (const auto& [name, secret] : secrets) values.push_back(secret);
  return Masker(values).mask(text);
}

void tidy(steps::Measurement& measurement, const AttemptStarted& start, const Secrets& secrets) {
  if (auto* text = std::get_if<std::string>(&measurement.value)) {
    const bool is_text = is_utf8(*text) && !contains(*text, std::string_view("\0", 1));
    measurement.value = is_text ? steps::Reading(mask(*text, secrets)) : steps::Missing{"it is not text"};
  } else if (auto* missing = std::get_if<steps::Missing>(&measurement.value)) {
    missing->reason = scrub(missing->reason.empty() ? "it is absent" : missing->reason, secrets);
  } else if (!std::isfinite(std::get<double>(measurement.value))) {
    measurement.value = steps::Missing{"it is not a finite number"};
  }
  for (std::string* text :
       {&measurement.metric, &measurement.subject, &measurement.basis, &measurement.unit, &measurement.host}) {
    *text = scrub(*text, secrets);
  }
  if (start.together) return;
  // Without the host's name, hosts that measured the same share one stored outcome.
  const std::string& host = start.hosts.front();
  if (measurement.subject == host || measurement.subject.starts_with(host + "/"))
    measurement.subject.erase(0, host.size());
  measurement.host.clear();
}

void judge_expectations(const Situation& situation, const AttemptSpec& spec, const AttemptStarted& start,
                        AttemptEnded& ended) {
  const Outcome outcome{{}, ended.measurements, {}, start.together};
  const std::string host = start.together ? "" : start.hosts.front();
  for (Criterion expectation : spec.step->step.expect) {
    auto& comparison = std::get<Comparison>(expectation.test);
    comparison.same = false;  // judged across hosts, when their batch has ended
    const auto& name = std::get<MetricName>(comparison.value);
    Samples samples;
    if (name.step == spec.step->id()) {
      add_samples(samples, outcome, name.metric, start.hosts, start.item, situation.now);
    } else if (is_paired_by_item(situation.plan.step(name.step), *spec.step)) {
      samples = nearest(samples_for_item(situation, name, spec.item), host, start.item);
    } else {
      samples = nearest(samples_of(situation, name), host, start.item);
    }
    for (const Judgement& judgement : judge_samples(situation, expectation, samples, host, spec.item)) {
      if (judgement.verdict == Verdict::pass) continue;
      ended.findings.push_back({is_met(judgement.verdict) ? steps::Severity::warning : steps::Severity::error,
                                start.together ? judgement.sample.host : "", describe_miss(expectation, judgement),
                                expectation.hint});
    }
  }
}

void name_site_keys(const AttemptSpec& spec, std::vector<steps::Finding>& findings) {
  if (spec.is_script()) return;
  const SiteKeys& keys = std::get<UsesAction>(spec.step->step.action).site_keys;
  for (steps::Finding& finding : findings)
    finding.remedy = steps::with_site_keys(std::move(finding.remedy), keys, spec.step->kind->params);
}

// What became of each host's commands, whatever the kind made of it. The key "" stands for a borrowed host, whose
// trouble concerns all the attempt's hosts.
class CommandFacts {
 public:
  CommandFacts(const OpenAttempt& attempt, const std::set<std::string>& own) {
    for (const CommandEnded& command : attempt.ended) {
      if (command.host.empty()) continue;
      const std::string host = own.contains(command.host) ? command.host : "";
      const std::string reason = host.empty() ? command.host + ": " + command.reason : command.reason;
      const bool in_doubt = command.how == How::lost || command.how == How::foreign || command.how == How::out_of_reach;
      asked_.insert(host);
      if (in_doubt) unknown_.emplace(host, reason);
      if (command.how == How::not_started) unreached_.emplace(host, reason);
      if (command.how == How::not_started) continue;
      if (command.effect != Effect::read || attempt.start.effect == Effect::read) ran_.insert(host);
    }
  }

  bool ran_on(const std::string& host) const {
    return ran_.contains(host) || ran_.contains("") || (!asked_.contains(host) && !ran_.empty());
  }

  std::optional<HostsEnded> trouble_on(const std::string& host) const {
    for (const std::string& key : {host, std::string()}) {
      if (const auto found = unknown_.find(key); found != unknown_.end()) {
        return HostsEnded{{}, HostState::unknown, found->second};
      }
    }
    // A kind may act on all its hosts from one of them. If that command is unknown, so are the others' outcomes.
    if (!asked_.contains(host) && !unknown_.empty()) {
      return HostsEnded{{}, HostState::unknown, unknown_.begin()->first + ": " + unknown_.begin()->second};
    }
    if (const auto found = unreached_.find(host); found != unreached_.end()) {
      return HostsEnded{{}, ran_on(host) ? HostState::failed : HostState::unreachable, found->second};
    }
    if (const auto found = unreached_.find(""); found != unreached_.end()) {
      return HostsEnded{{}, ran_.empty() ? HostState::unreachable : HostState::failed, found->second};
    }
    return std::nullopt;
  }

 private:
  Texts unknown_;
  Texts unreached_;
  std::set<std::string> asked_;
  std::set<std::string> ran_;
};

// Without a `spec` nothing can read the results. A change that ran is then unknown, not failed.
std::vector<HostsEnded> outcomes_of(const OpenAttempt& attempt, const AttemptSpec* spec,
                                    const std::vector<steps::Finding>& findings) {
  const std::set<std::string> own(attempt.began_on.begin(), attempt.began_on.end());
  const CommandFacts facts(attempt, own);
  // A forward attempt's findings are kept with its outcome; an undo has only its reason.
  Texts faults;
  for (const steps::Finding& finding : findings) {
    if (finding.severity != steps::Severity::error) continue;
    std::string& reason = faults[own.contains(finding.host) ? finding.host : ""];
    if (attempt.start.undo) reason += (reason.empty() ? "" : "\n") + describe(finding);
  }
  std::map<std::pair<HostState, std::string>, Names> groups;
  for (const auto& host : attempt.start.hosts) {
    HostsEnded ended;
    if (const auto trouble = facts.trouble_on(host)) {
      ended = *trouble;
    } else if (spec == nullptr && attempt.start.effect == Effect::change && facts.ran_on(host)) {
      ended = {{}, HostState::unknown, "it ran, but cannot be judged: " + findings.at(0).message};
    } else if (faults.contains(host) || faults.contains("")) {
      ended = {{}, HostState::failed, faults.contains(host) ? faults.at(host) : faults.at("")};
    }
    groups[{ended.state, ended.reason}].push_back(host);
  }
  std::vector<HostsEnded> outcomes;
  outcomes.reserve(groups.size());
  for (auto& [key, hosts] : groups) outcomes.push_back({std::move(hosts), key.first, key.second});
  return outcomes;
}

// When the last command exited. A wait or a service may end much later, but does not make the evidence any fresher.
Time time_of_evidence(const OpenAttempt& attempt, Time now) {
  std::optional<Time> last_answer;
  std::optional<Time> last_end;
  for (const CommandEnded& command : attempt.ended) {
    last_end = std::max(last_end, std::optional(command.ended));
    if (command.how == How::exited && !command.host.empty())
      last_answer = std::max(last_answer, std::optional(command.ended));
  }
  return last_answer.value_or(last_end.value_or(now));
}

}  // namespace

std::string scrub(const std::string& text, const Secrets& secrets) { return printable(mask(text, secrets)); }

std::string describe_miss(const Criterion& expectation, const Judgement& judgement) {
  const auto& comparison = std::get<Comparison>(expectation.test);
  const Sample& sample = judgement.sample;
  const std::string value = describe_value(sample);
  return fmt::format("expected {} {}{}: {}{}", std::get<MetricName>(comparison.value).metric,
                     describe_requirement(comparison), sample.subject == sample.host ? "" : " for " + sample.subject,
                     value.empty() ? "" : fmt::format("it is {}, ", value), judgement.note);
}

AttemptEnded judge_attempt(const Situation& situation, const OpenAttempt& attempt, const AttemptSpec* spec,
                           steps::Done done, const Secrets& secrets) {
  const AttemptStarted& start = attempt.start;
  AttemptEnded ended{.undo = start.undo,
                     .measurements = std::move(done.measurements),
                     .findings = std::move(done.findings),
                     .measured = time_of_evidence(attempt, situation.now)};
  for (steps::Measurement& measurement : ended.measurements) tidy(measurement, start, secrets);
  if (spec != nullptr) name_site_keys(*spec, ended.findings);

  ended.outcomes = outcomes_of(attempt, spec, ended.findings);
  const auto all_ok = [&] { return ended.outcomes.size() == 1 && ended.outcomes.front().state == HostState::ok; };
  const bool any_ok = std::ranges::find(ended.outcomes, HostState::ok, &HostsEnded::state) != ended.outcomes.end();
  if (any_ok && spec != nullptr && !start.undo) judge_expectations(situation, *spec, start, ended);
  for (steps::Finding& finding : ended.findings) {
    for (std::string* text : {&finding.host, &finding.message, &finding.remedy}) *text = scrub(*text, secrets);
    if (!start.together && finding.host == start.hosts.front()) finding.host.clear();
  }
  ended.outcomes = outcomes_of(attempt, spec, ended.findings);
  ended.will_retry = !all_ok() && spec != nullptr && !start.undo && start.tries < spec->step->step.retry.attempts;
  return ended;
}

}  // namespace migrate::engine
