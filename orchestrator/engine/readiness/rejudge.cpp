#include "orchestrator/engine/readiness/rejudge.hpp"

#include <fmt/core.h>

#include "orchestrator/engine/gate/gate.hpp"

namespace migrate::engine {
namespace {

// As at the time when it ran: an age cannot be missed afterwards. `same` is judged by the next run, across the hosts.
Criterion without_age_or_sameness(Criterion expectation) {
  auto& comparison = std::get<Comparison>(expectation.test);
  comparison.same = false;
  comparison.max_age = comparison.min_age = std::nullopt;
  return expectation;
}

}  // namespace

void judge_expectations_again(const Plan& plan, Recorder& recorder, const StepPlan& step) {
  const Situation situation{plan, recorder.state(), recorder.now()};
  const StepView view(situation, step);
  std::map<std::pair<std::string, std::string>, Names> misses;  // by item and reason
  for (const Criterion& written : step.step.expect) {
    const Criterion expectation = without_age_or_sameness(written);
    const auto& comparison = std::get<Comparison>(expectation.test);
    const auto& name = std::get<MetricName>(comparison.value);
    std::map<std::string, Samples> by_item;
    for (Sample& sample : samples_of(situation, name)) by_item[sample.item].push_back(std::move(sample));
    for (const Item& item : view.items()) {
      const Samples& samples = by_item[by_item.contains(item.key) ? item.key : ""];
      for (const auto& host : view.hosts_of(item)) {
        const HostProgress& progress = view.progress(host, item.key);
        if (progress.state() != HostState::ok || progress.resolved()) continue;
        const auto judgements = judge_samples(situation, expectation, nearest(samples, host, item.key), host, item);
        const auto miss = std::ranges::find_if_not(judgements, is_met, &Judgement::verdict);
        if (miss == judgements.end()) continue;
        const std::string value = describe_value(miss->sample);
        const std::string reason = fmt::format(
            "it ran before the amendment that expects {} {}: {}{}. If the change is good, `resolve --outcome ok` keeps "
            "it",
            name.metric, describe_requirement(comparison), value.empty() ? "" : fmt::format("it is {}, ", value),
            miss->note);
        misses[{item.key, reason}].push_back(host);
      }
    }
  }
  for (const auto& [key, hosts] : misses) {
    recorder.record({step.phase.id(), step.id(), ExpectationMissed{hosts, key.first, key.second}});
  }
}

}  // namespace migrate::engine
