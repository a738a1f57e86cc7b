#include "orchestrator/engine/gate/samples.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/plan/definition.hpp"

namespace migrate::engine {
namespace {

std::string with_item(const std::string& subject, const std::string& item) {
  return item.empty() ? subject : fmt::format("{} ({})", subject, item);
}

Sample lack_of(const std::string& metric, const Names& hosts, const std::string& item, std::string reason) {
  const bool one = hosts.size() == 1;
  return {{metric, with_item(one ? hosts.front() : fold_nodes(hosts), item), steps::Missing{std::move(reason)}, "",
           one ? hosts.front() : ""},
          item};
}

std::string why_no_result(const StepPlan& step, HostState state) {
  if (state == HostState::pending || state == HostState::undone) return fmt::format("step {} has not run", step.id());
  return fmt::format("step {} is {}", step.id(), name_of(state));
}

// The hosts that one attempt measured together.
struct Together {
  Names hosts;
  const HostProgress* progress = nullptr;
};

// A host that a person resolved as ok measured nothing, so its value is missing, whatever the other hosts gave.
void add_lacks_of_resolved(Samples& samples, const StepView& view, const std::string& metric, const Names& hosts,
                           const std::string& item) {
  if (std::ranges::all_of(samples, [](const Sample& sample) { return sample.host.empty(); })) return;
  for (const auto& host : hosts) {
    if (!view.progress(host, item).resolved() || std::ranges::find(samples, host, &Sample::host) != samples.end())
      continue;
    samples.push_back(lack_of(metric, {host}, item, "it was resolved, not measured"));
  }
}

// The step's earlier definitions under which this metric was another thing.
std::set<int> other_readers(const StepPlan& step, const StepRecord& record, const std::string& metric) {
  std::set<int> others;
  for (std::size_t index = 0; index < record.definitions.size(); ++index) {
    if (reads_differently(record.definitions[index], step.definition.fields, metric))
      others.insert(static_cast<int>(index));
  }
  return others;
}

Samples samples_in(const Situation& situation, const StepView& view, const MetricName& name, Purpose purpose) {
  const StepPlan& step = view.step();
  const StepRecord& record = view.record();
  const bool keep_excluded =
      !step.step.once && (purpose == Purpose::undoing ||
                          (purpose == Purpose::baseline && situation.state.phase(step.phase.id()).passed()));
  const std::set<int> outdated =
      purpose == Purpose::undoing ? std::set<int>{} : other_readers(step, record, name.metric);
  Samples samples;
  for (const Item& item : view.items()) {
    std::map<Seq, Together> attempts;
    for (const auto& host : keep_excluded ? view.selected_for(item) : view.hosts_of(item)) {
      const HostProgress& progress = view.progress(host, item.key);
      const bool usable = purpose == Purpose::undoing ? progress.outcome != kNone : progress.state() == HostState::ok;
      if (usable && outdated.contains(progress.definition)) {
        samples.push_back(lack_of(name.metric, {host}, item.key, "its `capture` or `parse` was edited after it ran"));
      } else if (usable && outcome_of(record, progress).together) {
        attempts[progress.outcome].hosts.push_back(host);
        attempts[progress.outcome].progress = &progress;
      } else if (usable) {
        const std::size_t first = samples.size();
        add_samples(samples, outcome_of(record, progress), name.metric, {host}, item.key, progress.measured);
        for (std::size_t index = first; index < samples.size(); ++index)
          samples[index].stale = view.is_stale(progress, item);
      } else if (view.state_of(progress, item) != HostState::skipped &&
                 !(keep_excluded && situation.state.excluded.contains(host))) {
        samples.push_back(lack_of(name.metric, {host}, item.key, why_no_result(step, view.state_of(progress, item))));
      }
    }
    const Names names = attempts.empty() ? Names{} : view.selected_for(item);
    const std::set<std::string> selected(names.begin(), names.end());
    for (const auto& [id, attempt] : attempts) {
      const std::set<std::string> current(attempt.hosts.begin(), attempt.hosts.end());
      Samples measured;
      add_samples(measured, outcome_of(record, *attempt.progress), name.metric, attempt.hosts, item.key,
                  attempt.progress->measured);
      add_lacks_of_resolved(measured, view, name.metric, attempt.hosts, item.key);
      for (Sample& sample : measured) {
        // Drop the values of hosts that have been excluded or tried again since this attempt.
        const bool gone = selected.contains(sample.host)
                              ? !current.contains(sample.host)
                              : !keep_excluded && situation.state.excluded.contains(sample.host);
        sample.stale = view.is_stale(*attempt.progress, item);
        if (!gone) samples.push_back(std::move(sample));
      }
    }
  }
  return samples;
}

}  // namespace

void add_samples(Samples& samples, const Outcome& outcome, const std::string& metric, const Names& hosts,
                 const std::string& item, Time measured) {
  const std::size_t before = samples.size();
  for (const steps::Measurement& measurement : outcome.measurements) {
    if (measurement.metric != metric) continue;
    Sample& sample = samples.emplace_back(Sample{measurement, item, measured});
    if (!outcome.together) sample.host = hosts.front();
    if (sample.subject.empty() || sample.subject.starts_with('/')) {
      sample.subject.insert(0, sample.host.empty() ? fold_nodes(hosts) : sample.host);
    }
    sample.subject = with_item(sample.subject, item);
  }
  if (samples.size() == before)
    samples.push_back(lack_of(metric, hosts, item, fmt::format("no {} was reported", metric)));
}

Samples samples_of(const Situation& situation, const MetricName& name, Purpose purpose) {
  return samples_in(situation, StepView(situation, situation.plan.step(name.step)), name, purpose);
}

Samples samples_for_item(const Situation& situation, const MetricName& name, const Item& item, Purpose purpose) {
  return samples_in(situation, StepView(situation, situation.plan.step(name.step), item), name, purpose);
}

bool lacks_value(const Situation& situation, const MetricName& name) {
  return std::ranges::any_of(samples_of(situation, name),
                             [](const Sample& sample) { return text_of(sample.value).empty(); });
}

Samples nearest(const Samples& samples, const std::string& host, const std::string& item) {
  const auto same_item = [&](const Sample& sample) { return !item.empty() && sample.item == item; };
  const auto same_host = [&](const Sample& sample) { return !host.empty() && sample.host == host; };
  const bool by_item = std::ranges::any_of(samples, same_item);
  const auto in_item = [&](const Sample& sample) { return !by_item || same_item(sample); };
  const bool by_host = std::ranges::any_of(samples, [&](const Sample& one) { return in_item(one) && same_host(one); });
  Samples found;
  for (const Sample& sample : samples) {
    if (in_item(sample) && (!by_host || same_host(sample))) found.push_back(sample);
  }
  return found;
}

std::string text_of(const steps::Reading& reading) {
  if (const auto* number = std::get_if<double>(&reading)) return format_number(*number);
  const auto* text = std::get_if<std::string>(&reading);
  return text == nullptr ? "" : *text;
}

}  // namespace migrate::engine
