#include "orchestrator/report/drift.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace migrate::report {
namespace {

using namespace engine;

std::optional<double> number_in(const Sample& sample) { return parse_number(text_of(sample.value)); }

Samples values_behind(const Situation& situation, const Criterion& criterion) {
  const auto* comparison = std::get_if<Comparison>(&criterion.test);
  return comparison == nullptr ? Samples{} : samples_of(situation, std::get<MetricName>(comparison->value));
}

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : value) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

class Gauge {
 public:
  Gauge(std::string name, std::string_view help)
      : name_(std::move(name)), text_(fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name_, help)) {}

  // A series given twice would make the collector drop the whole file.
  void set(const std::string& labels, std::optional<double> value) {
    if (value && given_.insert(labels).second)
      text_ += fmt::format("{}{{{}}} {}\n", name_, labels, format_number(*value));
  }
  std::string text() const { return given_.empty() ? "" : text_; }

 private:
  std::string name_;
  std::string text_;
  std::set<std::string> given_;
};

}  // namespace

Accepted accepted_values(const Situation& situation, const PhasePlan& phase) {
  Accepted accepted;
  if (!situation.state.phase(phase.id()).passed()) return accepted;
  for (const Criterion& criterion : phase.criteria()) accepted[criterion.id] = values_behind(situation, criterion);
  return accepted;
}

std::optional<double> Drift::ratio() const {
  const auto before = accepted ? number_in(*accepted) : std::nullopt;
  const auto after = number_in(now);
  if (!before || !after || *before == 0) return std::nullopt;
  return (*after - *before) / std::abs(*before);
}

std::vector<Drift> drift(const Situation& checked, const PhasePlan& phase, const GateDecision& gate,
                         const Accepted& accepted) {
  std::vector<Drift> drifts;
  for (const Criterion& criterion : phase.criteria()) {
    const auto judged = std::ranges::find(gate.criteria, criterion.id, &JudgedCriterion::id);
    if (judged == gate.criteria.end() || judged->verdict == Verdict::not_applicable) continue;
    std::map<std::string, Sample> before;
    if (accepted.contains(criterion.id)) {
      for (const Sample& sample : accepted.at(criterion.id)) before.emplace(sample.subject, sample);
    }
    for (Sample& sample : values_behind(checked, criterion)) {
      const auto found = before.find(sample.subject);
      drifts.push_back(
          {criterion.id, std::move(sample), found == before.end() ? std::nullopt : std::optional(found->second)});
    }
  }
  return drifts;
}

std::string prometheus_text(const Situation& checked, const PhasePlan& phase, const GateDecision& gate,
                            const std::vector<Drift>& drifts, Exit exit) {
  const std::string where = label("migration", checked.plan.runbook().name) + "," + label("phase", phase.id());
  Gauge success("migrate_check_success", "1 when every step and criterion of the last check held.");
  success.set(where, exit == Exit::ok ? 1 : 0);
  Gauge time("migrate_check_timestamp_seconds", "When the last check ended.");
  time.set(where,
           static_cast<double>(std::chrono::floor<std::chrono::seconds>(checked.now).time_since_epoch().count()));
  Gauge held("migrate_criterion_holds", "1 when the criterion held in the last check.");
  for (const JudgedCriterion& criterion : gate.criteria)
    held.set(where + "," + label("criterion", criterion.id), is_met(criterion.verdict) ? 1 : 0);
  Gauge value("migrate_criterion_value", "What the last check measured.");
  Gauge accepted("migrate_criterion_accepted_value", "What was measured when the gate passed.");
  Gauge ratio("migrate_criterion_drift_ratio", "The change from the accepted value, as a fraction of it.");
  for (const Drift& one : drifts) {
    const std::string labels =
        fmt::format("{},{},{}", where, label("criterion", one.criterion), label("subject", one.now.subject));
    value.set(labels, number_in(one.now));
    accepted.set(labels, one.accepted ? number_in(*one.accepted) : std::nullopt);
    ratio.set(labels, one.ratio());
  }
  return success.text() + time.text() + held.text() + value.text() + accepted.text() + ratio.text();
}

}  // namespace migrate::report
