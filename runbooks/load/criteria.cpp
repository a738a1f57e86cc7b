#include "runbooks/load/criteria.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/flag.hpp"
#include "base/text.hpp"

namespace migrate::load {
namespace {

// Under `expect`, a name that does not start with a step's id is a metric of the step itself.
struct OwnStep {
  std::string id;
  const Declared* steps = nullptr;
};

MetricName metric_name(const std::string& text, const Place& place, const OwnStep& own, Diagnostics& diagnostics) {
  const std::size_t dot = text.find('.');
  const bool dotted = dot != std::string::npos && dot > 0 && dot + 1 < text.size();
  if (!own.id.empty() && !text.empty() && !(dotted && own.steps->has(text.substr(0, dot))))
    return {own.id, text, place};
  if (dotted) return {text.substr(0, dot), text.substr(dot + 1), place};
  diagnostics.error(place, fmt::format("'{}' is not STEP.METRIC", text), "Write it like kernel.stdout.");
  return {};
}

MetricName metric_name(const Record& record, std::string_view key, const OwnStep& own) {
  if (record.data(key).is_null()) return {};
  return metric_name(record.text(key), record.place_of(key), own, record.diagnostics());
}

std::optional<Tolerance> read_tolerance(const Record& record, std::string_view key) {
  const std::optional<Quantity> amount = record.parsed(key, parse_quantity);
  if (!amount) return std::nullopt;
  if (amount->number < 0) record.error(key, fmt::format("'{}' cannot be negative", key));
  return Tolerance{*amount, record.text(key)};
}

Result<double> parse_speedup(std::string_view text) {
  const auto times = parse_number(text.ends_with('x') ? text.substr(0, text.size() - 1) : text);
  if (times && *times > 0) return *times;
  return Error{fmt::format("'{}' is not a number above 0, such as 1.8", text)};
}

std::optional<Baseline> read_baseline(const Record& record, const OwnStep& own) {
  if (!record.has("baseline")) {
    if (!record.broken) record.refuse({"within", "warn_within", "better", "speedup"}, "needs a 'baseline'");
    return std::nullopt;
  }
  if (!record.has("within") && !record.broken) {
    record.error("baseline", "'baseline' needs 'within'", "Say how much worse it may be, as in within: 5%.");
  }
  const std::string& better = record.text("better");
  return Baseline{.source = metric_name(record, "baseline", own),
                  .within = read_tolerance(record, "within").value_or(Tolerance{}),
                  .warn_within = read_tolerance(record, "warn_within"),
                  .better = better.empty()       ? Better::unknown
                            : better == "higher" ? Better::higher
                                                 : Better::lower,
                  .speedup = record.parsed("speedup", parse_speedup).value_or(1)};
}

// Everything but the value.
Comparison read_tests(const Record& record, const OwnStep& own) {
  Comparison comparison{.at_least = record.parsed("at_least", parse_quantity),
                        .at_most = record.parsed("at_most", parse_quantity),
                        .matches = record.parsed("matches", Pattern::compile),
                        .same = record.flag("same"),
                        .baseline = read_baseline(record, own),
                        .max_age = record.parsed("max_age", parse_duration),
                        .min_age = record.parsed("min_age", parse_duration)};
  if (!record.data("equals").is_null()) comparison.equals = record.data("equals");
  const auto tests = {"equals", "at_least", "at_most", "matches", "baseline", "max_age", "min_age", "within"};
  if (!record.flag("same", record.has("same")) && !record.broken &&
      std::none_of(tests.begin(), tests.end(), [&](const char* key) { return record.has(key); })) {
    record.error("value", "nothing is required of this value",
                 "Add equals, at_least, at_most, matches, same: true, baseline, max_age or min_age.");
  }
  if (comparison.matches && comparison.matches->expression().empty()) {
    record.error("matches", "an empty 'matches' holds for any value");
  }
  if (comparison.at_least && comparison.at_most) {
    const Result<double> least = convert(*comparison.at_least, comparison.at_most->unit);
    if (least && *least > comparison.at_most->number &&
        comparison.at_least->unit.empty() == comparison.at_most->unit.empty()) {
      record.error("at_least", "'at_least' is above 'at_most', so this can never hold");
    }
  }
  if (comparison.min_age && comparison.max_age && *comparison.min_age > *comparison.max_age) {
    record.error("min_age", "'min_age' is above 'max_age', so this can never hold");
  }
  return comparison;
}

Comparison read_condition(const Record& record, const OwnStep& own) {
  Comparison condition = read_tests(record, own);
  const Field* field = record.find("value");
  if (!field || field->broken) return condition;
  const auto* reference = std::get_if<Reference>(&field->value.node);
  if (!field->from_variable) {
    condition.value = metric_name(record, "value", own);
    return condition;
  }
  if (reference && reference->root == Reference::Root::steps) {
    condition.value = MetricName{reference->path[0], reference->path[1], field->place};
    return condition;
  }
  record.refuse({"same", "baseline", "max_age", "min_age"}, "applies only to a step's metric");
  condition.value = field->value;
  if (reference) {
    if (reference->root == Reference::Root::secrets) record.error("value", "a secret cannot be compared");
  } else if (field->data().is_null()) {
    condition.value = Template{Value(""), field->place};
  } else if (field->data().is_list() && condition.matches) {
    condition.value = Template{Value(field->data().items().empty() ? "" : "entries"), field->place};
  } else if (!field->data().is_scalar()) {
    record.error("value", "only a single value can be compared, and this variable is a list or a map");
  }
  return condition;
}

// An attestation is given to the criterion's definition, so it lapses when the text of this file changes.
void define_by_file(const Record& record, Criterion& criterion) {
  const std::string path = record.path("about");
  if (path.empty() || (criterion.when && is_false_already(*criterion.when))) return;
  if (const Source file = read_source(path, record.place_of("about"), record.diagnostics()))
    criterion.definition += " " + fingerprint_of(file->text);
}

Criterion read_criterion(const Record& record, const Surroundings& around, const OwnStep& own) {
  Criterion criterion{.id = read_id(record),
                      .title = record.text("title"),
                      .hint = record.text("hint"),
                      .warn_only = record.text("severity") == "warn",
                      .waivable = record.flag("waivable", true),
                      .definition = stable_text(record),
                      .place = record.place};
  for (const std::string& name : record.texts("see_also")) {
    criterion.see_also.push_back(metric_name(name, record.place_of("see_also"), own, record.diagnostics()));
  }
  if (const Record* when = record.record("when")) {
    criterion.when = read_condition(*when, own);
    const auto* operand = std::get_if<Template>(&criterion.when->value);
    if (operand && !references_in(*operand).empty()) {
      when->error("value", "a criterion's 'when' compares STEP.METRIC or vars.X", "Only a step's has a host or item.");
    }
  }
  if (record.has("attest")) {
    record.refuse({"value", "equals", "at_least", "at_most", "matches", "same", "baseline", "within", "warn_within",
                   "better", "speedup", "max_age", "min_age"},
                  "does not go with 'attest'");
    if (!own.id.empty()) record.refuse({"attest"}, "belongs in a gate, not under 'expect'");
    criterion.test = Attestation{record.text("attest"), read_by(record, around), read_due(record)};
    define_by_file(record, criterion);
  } else if (record.has("value")) {
    record.refuse({"about", "by", "due", "lead_time"}, "goes only with 'attest'");
    Comparison comparison = read_tests(record, own);
    const MetricName name = metric_name(record, "value", own);
    if (comparison.baseline && !name.step.empty() && comparison.baseline->source.text() == name.text()) {
      record.error("baseline", "a value cannot be its own baseline");
    }
    comparison.value = name;
    criterion.test = std::move(comparison);
  } else if (!record.broken) {
    record.error("value", "a criterion needs 'value' or 'attest'");
  }
  return criterion;
}

}  // namespace

Due read_due(const Record& record) {
  if (record.has("due")) record.refuse({"lead_time"}, "does not go with 'due'");
  return {record.parsed("due", parse_time), record.parsed("lead_time", parse_duration)};
}

Comparison read_condition(const Record& record) { return read_condition(record, {}); }

// Errs toward "not yet known", since a step that is false already is not checked against the inventory.
bool is_false_already(const Comparison& condition) {
  const auto* operand = std::get_if<Template>(&condition.value);
  const Value* value = operand ? std::get_if<Value>(&operand->node) : nullptr;
  if (!value || (value->text().empty() && condition.equals && condition.equals->text().empty())) return false;
  if (condition.matches && !condition.matches->found_in(value->text())) return true;
  const Result<Quantity> quantity = parse_quantity(value->text());
  const auto excess_over = [&](const Result<Quantity>& bound) -> std::optional<double> {
    if (!quantity || !bound) return std::nullopt;
    const Result<double> number = convert(*bound, quantity->unit);
    return number ? std::optional(quantity->number - *number) : std::nullopt;
  };
  if (condition.at_least && excess_over(*condition.at_least).value_or(0) < 0) return true;
  if (condition.at_most && excess_over(*condition.at_most).value_or(0) > 0) return true;
  return condition.equals && trim(value->text()) != trim(condition.equals->text()) &&
         !is_same_flag(value->text(), condition.equals->text()) &&
         excess_over(parse_quantity(condition.equals->text())) != 0.0;
}

std::vector<Criterion> read_criteria(const std::vector<Record>& records, const Surroundings& around,
                                     const std::string& own_step) {
  std::vector<Criterion> criteria;
  std::set<std::string> ids;
  for (const Record& record : records) {
    const Criterion& criterion = criteria.emplace_back(read_criterion(record, around, {own_step, &around.steps}));
    if (own_step.empty() && !record.has("id") && !record.broken) record.error("id", "this criterion needs 'id'");
    if (!criterion.id.empty() && !ids.insert(criterion.id).second) {
      record.error("id", fmt::format("duplicate criterion id '{}'", criterion.id));
    }
  }
  std::map<std::string, int> uses;
  for (Criterion& criterion : criteria) {
    const auto* comparison = std::get_if<Comparison>(&criterion.test);
    if (!comparison || own_step.empty()) continue;
    const std::string& metric = std::get<MetricName>(comparison->value).metric;
    while (criterion.id.empty() && !metric.empty()) {
      const int use = ++uses[metric];
      const std::string id = use == 1 ? metric : fmt::format("{}-{}", metric, use);
      if (ids.insert(id).second) criterion.id = id;
    }
  }
  return criteria;
}

}  // namespace migrate::load
