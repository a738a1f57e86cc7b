#include "orchestrator/engine/readiness/explain.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/readiness/item_standing.hpp"

namespace migrate::engine {
namespace {

constexpr const char* kRemedy = "\n-> ";

// Why hosts ended in one bad state. Hosts with the same explanation share a line.
class Explanations {
 public:
  void add(const StepRecord& record, const HostProgress& progress, const std::string& host, const std::string& item) {
    if (seen_.insert(host).second) hosts_.push_back(host);
    if (items_.empty() || items_.back() != item) items_.push_back(item);
    if (progress.is_in_doubt() && !has(in_doubt_, host)) in_doubt_.push_back(host);
    if (const std::string& reason = reason_of(record, progress); !reason.empty()) {
      note({item, reason, ""}, host);
      if (progress.state() != HostState::failed || progress.resolved()) return;
    }
    const Outcome& outcome = outcome_of(record, progress);
    if (outcome.together && !outcomes_.insert(progress.outcome).second) return;
    for (const steps::Finding& finding : outcome.findings) {
      if (finding.severity != steps::Severity::error) continue;
      note({item, finding.message, finding.remedy}, finding.host.empty() && !outcome.together ? host : finding.host);
    }
  }

  const Names& hosts() const { return hosts_; }
  const Names& items() const { return items_; }
  const Names& in_doubt() const { return in_doubt_; }

  // Lines in a row that share a remedy give it once, after the last of them.
  std::string text() const {
    constexpr std::size_t kShown = 12;
    Names lines;
    for (std::size_t index = 0; index < order_.size(); ++index) {
      const Line& line = order_[index];
      const std::string item = line.item.empty() ? "" : "(" + line.item + ")";
      const std::string where(trim(fold_nodes(hosts_by_line_.at(line)) + " " + item));
      const bool remedy_follows =
          index + 1 < std::min(order_.size(), kShown) && order_[index + 1].remedy == line.remedy;
      lines.push_back((where.empty() ? "" : where + ": ") + line.message +
                      (line.remedy.empty() || remedy_follows ? "" : kRemedy + line.remedy));
    }
    return lines_below(abridged(std::move(lines), kShown));
  }

 private:
  struct Line {
    std::string item;
    std::string message;
    std::string remedy;
    auto operator<=>(const Line&) const = default;
  };

  void note(const Line& line, const std::string& host) {
    const auto [found, is_new] = hosts_by_line_.try_emplace(line);
    if (is_new) order_.push_back(line);
    if (!host.empty()) found->second.push_back(host);
  }

  Names hosts_;
  std::set<std::string> seen_;
  Names items_;
  Names in_doubt_;
  std::vector<Line> order_;
  std::map<Line, Names> hosts_by_line_;
  std::set<int> outcomes_;  // shared ones, whose findings have been taken
};

Obstacle explain(const StepPlan& step, HostState state, bool attempt_is_open, const Explanations& why) {
  const std::string& phase = step.phase.id();
  const std::string where = fmt::format("{} step {}", phase, step.id());
  const std::string hosts = fold_nodes(why.hosts());
  const bool is_change = step.step.effect == Effect::change;
  if (state == HostState::unreachable) {
    return {Exit::failed,
            fmt::format("{} did not start on {}: unreachable{}", where, hosts, why.text()),
            {advice::doctor(), advice::run(phase)},
            Cause::host_unreachable};
  }
  if (state == HostState::failed) {
    return {Exit::failed,
            fmt::format("{} failed on {}{}", where, hosts, why.text()),
            {advice::logs(step.id()), is_change ? advice::retry_failed(phase) : advice::run(phase)},
            Cause::step_failed};
  }
  Obstacle unknown{is_change ? Exit::unknown : Exit::failed,
                   fmt::format("the outcome of {} on {} is unknown", where, hosts),
                   {advice::run(phase)},
                   Cause::outcome_unknown};
  if (attempt_is_open) {
    unknown.message += "; it may still be running, and the next run attaches to it";
    unknown.next.push_back(advice::resolve(step.id(), why.hosts()));
  } else if (is_change) {
    unknown.message += "; look at the host, then say what happened";
    unknown.next = {advice::resolve(step.id(), why.hosts())};
  }
  unknown.message += why.text();
  if (!why.in_doubt().empty()) {
    unknown.message += kRemedy;
    unknown.message +=
        "If it is the same machine, say so with `amend`. If it is another, `redo` makes the change there.";
    unknown.next = {advice::amend_same_machines(why.in_doubt()), advice::redo(step.id(), why.in_doubt()),
                    advice::resolve(step.id(), why.hosts())};
  }
  return unknown;
}

// What is said of one item must not settle another.
void narrow_to_items(Obstacle& obstacle, const Names& items) {
  constexpr std::size_t kShown = 3;
  for (const Advice& advice : std::exchange(obstacle.next, {})) {
    const bool is_narrowed =
        advice.action == Advice::Action::resolve || (advice.action == Advice::Action::logs && items.size() == 1);
    if (!is_narrowed) obstacle.next.push_back(advice);
    for (std::size_t index = 0; is_narrowed && index < std::min(items.size(), kShown); ++index) {
      obstacle.next.push_back(advice::for_item(advice, items[index]));
    }
  }
}

// The runbook says so with `min_hosts`. A fault on every host is not the hosts'.
bool can_do_without(const StepPlan& step, const StepView& view, const Names& hosts) {
  const auto allows_fewer = [&](const StepPlan& one) {
    return one.step.min_hosts && one.step.hosts == step.step.hosts;
  };
  return step.reads() && hosts.size() < view.hosts().size() && std::ranges::any_of(step.phase.steps, allows_fewer);
}

bool needs_phase_option(const Situation& situation, const PhasePlan& phase) {
  const std::string& last = situation.state.last_phase;
  return situation.plan.runbook().concurrent ||
         (!last.empty() && last != phase.id() && situation.state.phase(phase.id()).begun());
}

// A kind's remedy may spell out a `quarantine`, and a kind does not know its phase.
std::string with_phase_in_remedies(const std::string& message, const std::string& phase) {
  static const Pattern command(R"((migrate quarantine \S+) --reason)");
  std::string amended;
  std::string_view rest = message;
  while (const auto found = command.search(rest)) {
    const auto length = static_cast<std::size_t>((*found)[1].data() - rest.data()) + (*found)[1].size();
    amended += fmt::format("{} --phase {}", rest.substr(0, length), phase);
    rest.remove_prefix(length);
  }
  return amended.append(rest);
}

// How to get new evidence for a criterion that compares metrics.
Advice measure_again(const Situation& situation, const PhasePlan& phase, const CriterionResult& result,
                     const std::vector<MetricName>& metrics) {
  const auto lacking =
      std::ranges::find_if(metrics, [&](const MetricName& name) { return lacks_value(situation, name); });
  const StepPlan& source = situation.plan.step((lacking == metrics.end() ? metrics.front() : *lacking).step);
  if (source.reads() && &source.phase == &phase) return advice::run(phase.id());

  // A redo is narrowed to the hosts that missed. Not under `same`, where the majority may be the side that is wrong.
  const auto* comparison = std::get_if<Comparison>(&result.criterion->test);
  const bool either_side = comparison != nullptr && comparison->same;
  std::set<std::string> hosts;
  for (const Judgement& judgement : result.judgements) {
    if (!is_met(judgement.verdict) && source.id() == metrics.front().step) hosts.insert(judgement.sample.host);
  }
  const bool narrowed = !hosts.contains("") && !source.together() && !either_side;
  return advice::redo(source.id(), narrowed ? Names(hosts.begin(), hosts.end()) : Names{});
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

Obstacle missing_input(const StepPlan& step, const MissingInput& missing) {
  Obstacle obstacle{Exit::blocked,
                    fmt::format("step {} cannot start: {}", step.id(), missing.message),
                    {advice::validate()},
                    Cause::missing_input};
  const bool is_its_list = step.list_source() && step.list_source()->step == missing.source;
  if (is_its_list || has(step.sources, missing.source))
    obstacle.next = {advice::logs(missing.source), advice::redo(missing.source)};
  const auto source = std::ranges::find(step.phase.steps, missing.source, &StepPlan::id);
  if (is_its_list && source != step.phase.steps.end() && source->reads())
    obstacle.next.back() = advice::run(step.phase.id());
  return obstacle;
}

Advice decided_in(const Situation& situation, const PhasePlan& phase, Advice advice) {
  if (needs_phase_option(situation, phase)) advice.phase = phase.id();
  return advice;
}

bool is_every_host(const State& state, const StepPlan& step, const Names& hosts) {
  const std::set<std::string> hit(hosts.begin(), hosts.end());
  const Selection& selection = step.step.item_hosts && step.host_items != nullptr ? *step.host_items : *step.selection;
  return std::ranges::all_of(
      selection.hosts, [&](const std::string& host) { return hit.contains(host) || state.excluded.contains(host); });
}

std::vector<Obstacle> bad_results(const Situation& situation, const StepView& view) {
  const State& state = situation.state;
  const StepPlan& step = view.step();
  std::map<std::pair<HostState, bool>, Explanations> bad;
  std::string may_be_left;  // the first failed item that has nothing to undo
  for (const Item& item : view.items()) {
    if (has_failed(state, step, item.key)) continue;
    for (const auto& host : view.hosts_of(item)) {
      const HostProgress& progress = view.progress(host, item.key);
      if (step.step.group && may_be_left.empty() && progress.state() == HostState::failed && step.sieves.empty() &&
          !has_undo_due(state, step.peers, item.key))
        may_be_left = item.key;
      const bool only_has_yet_to_run =
          progress.is_left_over() && !progress.is_open() && step.step.effect != Effect::change;
      if (is_bad(progress.state()) && !only_has_yet_to_run)
        bad[{progress.state(), progress.is_open()}].add(view.record(), progress, host, item.key);
    }
  }
  std::vector<Obstacle> obstacles;
  obstacles.reserve(bad.size());
  for (const auto& [key, why] : bad) {
    Obstacle& obstacle = obstacles.emplace_back(explain(step, key.first, key.second, why));
    if (step.has_separate_items()) narrow_to_items(obstacle, why.items());
    if (key.first == HostState::failed && can_do_without(step, view, why.hosts()))
      obstacle.next.push_back(decided_in(situation, step.phase, advice::quarantine(why.hosts())));
    if (key.first == HostState::unreachable && !is_every_host(state, step, why.hosts()))
      obstacle.next.push_back(decided_in(situation, step.phase, advice::exclude(why.hosts())));
    if (needs_phase_option(situation, step.phase))
      obstacle.message = with_phase_in_remedies(obstacle.message, step.phase.id());
  }
  if (!may_be_left.empty() && !obstacles.empty())
    obstacles.back().next.push_back(advice::leave(step.group_id(), may_be_left));
  return obstacles;
}

std::string describe_trouble(const StepView& of_one_item) {
  const std::string& item = of_one_item.items().front().key;
  Explanations why;
  bool any_failed = false;
  for (const auto& host : of_one_item.hosts()) {
    const HostProgress& progress = of_one_item.progress(host, item);
    if (is_bad(progress.state())) why.add(of_one_item.record(), progress, host, "");
    any_failed = any_failed || progress.state() == HostState::failed;
  }
  // A finding that concerns all the step's hosts names none.
  const std::string text(trim(why.text()));
  const std::string hosts = fold_nodes(why.hosts());
  const bool names_a_host = text.starts_with(hosts) || std::ranges::any_of(why.hosts(), [&](const std::string& host) {
                              return text.starts_with(host + ":");
                            });
  return fmt::format("{} {} on {}{}", of_one_item.step().id(), any_failed ? "failed" : "did not start",
                     names_a_host ? "" : hosts + ": ", text);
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
    if (!is_met(value.verdict)) misses.push_back(describe(value));
  }
  message += lines_below(abridged(std::move(misses), kShown));
  if (result.waiting) return {Exit::waiting, message, {advice::run(phase.id())}, Cause::awaits_age};

  std::vector<Advice> next{advice::gate(phase.id())};
  if (const auto metrics = metrics_in(criterion); !metrics.empty()) {
    // Evidence that is only too old needs no looking at.
    next.insert(result.verdict == Verdict::stale ? next.begin() : next.end(),
                measure_again(situation, phase, result, metrics));
  }
  if (criterion.waivable) next.push_back(advice::waive(phase.id(), criterion.id));
  return {Exit::blocked, message + evidence_beside(situation, criterion), next, Cause::criterion_missed};
}

}  // namespace migrate::engine
