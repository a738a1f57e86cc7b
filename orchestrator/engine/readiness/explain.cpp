#include "orchestrator/engine/readiness/explain.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/log/advice.hpp"

namespace migrate::engine {
namespace {

constexpr const char* kRemedy = "\n-> ";

// Lines in a row that share a remedy give it once, after the last of them.
Names without_repeated_remedies(Names lines) {
  for (std::size_t index = 0; index + 1 < lines.size(); ++index) {
    const std::size_t remedy = lines[index].find(kRemedy);
    if (remedy != std::string::npos && lines[index + 1].ends_with(lines[index].substr(remedy)))
      lines[index].resize(remedy);
  }
  return lines;
}

// The lines that explain the bad units of one state, with hosts that share a line folded together.
class Explanations {
 public:
  void add(const StepRecord& record, const Unit& unit, const std::string& host, const std::string& item) {
    if (hosts_.empty() || hosts_.back() != host) hosts_.push_back(host);
    const std::string suffix = item.empty() ? "" : fmt::format(" ({})", item);
    if (const std::string& reason = reason_of(record, unit); !reason.empty()) {
      note(suffix + ": " + reason, host);
      if (unit.state != HostState::failed || unit.resolved) return;
    }
    const Outcome& outcome = outcome_of(record, unit);
    if (outcome.together && !outcomes_.insert(unit.outcome).second) return;
    for (const steps::Finding& finding : outcome.findings) {
      if (finding.severity != steps::Severity::error) continue;
      note(suffix + ": " + describe(finding), finding.host.empty() && !outcome.together ? host : finding.host);
    }
  }

  const Names& hosts() const { return hosts_; }

  std::string text() const {
    Names lines;
    for (const std::string& line : order_) {
      const Names& hosts = lines_.at(line);
      lines.push_back(hosts.empty() ? line.substr(line.starts_with(": ") ? 2 : 1) : fold_nodes(hosts) + line);
    }
    return lines_below(without_repeated_remedies(abridged(std::move(lines), 12)));
  }

 private:
  void note(const std::string& line, const std::string& host) {
    const auto [found, is_new] = lines_.try_emplace(line);
    if (is_new) order_.push_back(line);
    if (!host.empty()) found->second.push_back(host);
  }

  Names hosts_;
  Names order_;
  std::map<std::string, Names> lines_;
  std::set<int> outcomes_;
};

Obstacle explain(const StepPlan& step, HostState state, bool attachable, const Explanations& why) {
  const std::string where = fmt::format("{} step {}", step.phase.id(), step.id());
  const std::string hosts = fold_nodes(why.hosts());
  const std::string logs = fmt::format("migrate logs {}\n", step.id());
  const bool is_change = step.step.effect == Effect::change;
  if (state == HostState::unreachable) {
    return {Exit::failed, fmt::format("{} did not start on {}: unreachable{}", where, hosts, why.text()),
            fmt::format("migrate doctor\n{}\nmigrate exclude {} --reason WHY", run_again(step.phase.id()),
                        hosts_word(why.hosts()))};
  }
  if (state == HostState::failed) {
    return {Exit::failed, fmt::format("{} failed on {}{}", where, hosts, why.text()),
            logs + run_again(step.phase.id()) + (is_change ? " --retry-failed" : "")};
  }
  const std::string resolve = fmt::format("migrate resolve {} --hosts {} --outcome ok|failed|retry --reason WHY",
                                          step.id(), hosts_word(why.hosts()));
  const char* advice = attachable  ? "; it may still be running, and the next run attaches to it"
                       : is_change ? "; look at the host, then say what happened"
                                   : "";
  return {is_change ? Exit::unknown : Exit::failed,
          fmt::format("the outcome of {} on {} is unknown{}{}", where, hosts, advice, why.text()),
          attachable  ? run_again(step.phase.id()) + "\n" + resolve
          : is_change ? resolve
                      : run_again(step.phase.id())};
}

std::string evidence_beside(const Situation& situation, const Criterion& criterion) {
  std::string text = criterion.hint.empty() ? "" : kRemedy + std::string(trim(criterion.hint));
  for (const MetricName& name : criterion.see_also) {
    const std::string values = describe_values(samples_of(situation, name));
    text += fmt::format("\n{}: {}", name.text(), values.empty() ? "not measured" : values);
  }
  return text;
}

}  // namespace

std::string describe(const steps::Finding& finding) {
  return finding.message + (finding.remedy.empty() ? "" : kRemedy + finding.remedy);
}

std::string describe(const JudgedValue& value) {
  return (value.subjects.empty() ? "" : value.subjects + ": ") + (value.value.empty() ? "" : value.value + ", ") +
         value.note;
}

std::string describe(const ApprovalRule& rule) {
  return count_of(static_cast<std::size_t>(rule.count), rule.independent ? "independent approval" : "approval");
}

Obstacle lacks_input(const StepPlan& step, const Error& error) {
  const auto named = std::ranges::find_if(step.sources, [&](const std::string& id) {
    return contains(error.message, "steps." + id + ".") || contains(error.message, " " + id + ".");
  });
  return {Exit::blocked, fmt::format("step {} cannot start: {}", step.id(), error.message),
          named == step.sources.end() || contains(error.message, "to choose from")
              ? "migrate validate"
              : fmt::format("migrate logs {0}\nmigrate redo {0} --reason WHY", *named)};
}

std::vector<Obstacle> bad_results(const StepPlan& step, const StepView& view) {
  std::map<std::pair<HostState, bool>, Explanations> bad;
  for (const auto& host : view.hosts()) {
    for (const Item& item : step.items) {
      const Unit& unit = view.unit(host, item.key);
      if (is_bad(unit.state)) bad[{unit.state, unit.open}].add(view.record(), unit, host, item.key);
    }
  }
  std::vector<Obstacle> obstacles;
  obstacles.reserve(bad.size());
  for (const auto& [key, why] : bad) obstacles.push_back(explain(step, key.first, key.second, why));
  return obstacles;
}

Obstacle missed_criterion(const Situation& situation, const PhasePlan& phase, const CriterionResult& result) {
  constexpr std::size_t kShown = 8;
  const Criterion& criterion = *result.criterion;
  const char* verdict = result.waiting                     ? "waits"
                        : result.verdict == Verdict::fail  ? "fails"
                        : result.verdict == Verdict::stale ? "is stale"
                                                           : "is missing evidence";
  std::string message =
      fmt::format("criterion {} {}: {}", criterion.id + (criterion.title.empty() ? "" : " (" + criterion.title + ")"),
                  verdict, result.required);
  Names misses;
  for (const JudgedValue& value : fold(result.judgements)) {
    if (!holds(value.verdict)) misses.push_back(describe(value));
  }
  message += lines_below(abridged(std::move(misses), kShown));
  if (result.waiting) return {Exit::waiting, message, run_again(phase.id())};

  std::string next = "migrate gate " + phase.id();
  if (const auto metrics = metrics_in(criterion); !metrics.empty()) {
    const auto lacking =
        std::ranges::find_if(metrics, [&](const MetricName& name) { return lacks_value(situation, name); });
    const StepPlan& source = situation.plan.step((lacking == metrics.end() ? metrics.front() : *lacking).step);
    const bool measured_again = source.reads() && &source.phase == &phase;
    // A change is offered again only where it missed. Under `same`, the majority may be the side that is wrong.
    const auto* comparison = std::get_if<Comparison>(&criterion.test);
    const bool either_side = comparison != nullptr && comparison->same;
    std::set<std::string> hosts;
    for (const Judgement& judgement : result.judgements) {
      if (!holds(judgement.verdict) && source.id() == metrics.front().step) hosts.insert(judgement.sample.host);
    }
    const bool named = !hosts.empty() && !hosts.contains("") && !source.together() && !either_side;
    const std::string where = named ? " --hosts " + hosts_word({hosts.begin(), hosts.end()}) : "";
    next += "\n" + (measured_again ? run_again(phase.id())
                                   : fmt::format("migrate redo {}{} --reason WHY", source.id(), where));
  }
  if (criterion.waivable) next += fmt::format("\nmigrate waive {} {} --reason WHY", phase.id(), criterion.id);
  return {Exit::blocked, message + evidence_beside(situation, criterion), next};
}

}  // namespace migrate::engine
