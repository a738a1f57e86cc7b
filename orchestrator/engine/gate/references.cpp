#include "orchestrator/engine/gate/references.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/flag.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/plan/downtime.hpp"
#include "runbooks/load/variables.hpp"

namespace migrate::engine {
namespace {

Result<Value> descend(const Value& value, const Reference& reference, std::ptrdiff_t from) {
  return load::descend(value, Names(reference.path.begin() + from, reference.path.end()), reference.text());
}

std::string first_step_in(const Template& source) {
  const auto references = references_in(source);
  const auto found = std::ranges::find(references, Reference::Root::steps, &Reference::root);
  return found == references.end() ? "" : found->path.at(0);
}

Value value_of(const Sample& sample) {
  const auto* number = std::get_if<double>(&sample.value);
  return number != nullptr ? Value(*number) : Value(text_of(sample.value));
}

// A list; for a step with items, a map with such a list for each.
Value values_of(const Samples& samples) {
  std::map<std::string, Value::List> by_item;
  for (const Sample& sample : samples) by_item[sample.item].push_back(value_of(sample));
  if (by_item.empty() || by_item.contains("")) return by_item[""];
  return Value::Map(by_item.begin(), by_item.end());
}

}  // namespace

Samples References::samples_for(const MetricName& name, const std::string& host, const Item& own) {
  const std::string& item = own.key;
  if (!item.empty() && situation_.plan.step(name.step).has_separate_items()) {
    return nearest(samples_for_item(situation_, name, own, purpose_), host, item);
  }
  const auto [found, is_new] = metrics_.try_emplace(name.text());
  Indexed& indexed = found->second;
  if (is_new) {
    indexed.all = samples_of(situation_, name, purpose_);
    for (const Sample& sample : indexed.all) {
      indexed.by_host[sample.host].push_back(sample);
      if (sample.item.empty()) continue;
      indexed.by_item[sample.item].push_back(sample);
      indexed.by_host_and_item[{sample.host, sample.item}].push_back(sample);
    }
  }
  if (!host.empty()) {
    const auto both = indexed.by_host_and_item.find({host, item});
    if (both != indexed.by_host_and_item.end()) return both->second;
    const auto own = indexed.by_host.find(host);
    if (own != indexed.by_host.end() && own->second.front().item.empty()) return own->second;
  }
  const auto of_item = indexed.by_item.find(item);
  return nearest(of_item == indexed.by_item.end() ? indexed.all : of_item->second, host, item);
}

Result<Value> References::look_up_variable(const Reference& reference, const std::string& host,
                                           const Item& item) const {
  if (reference.root == Reference::Root::item) return descend(item.value, reference, 0);
  if (reference.root == Reference::Root::downtime) return downtime_so_far(situation_);
  if (reference.root == Reference::Root::secrets) {
    const auto found = secrets_.find(reference.path.at(0));
    if (found == secrets_.end()) return Error{fmt::format("the secret {} is not set", reference.path.at(0))};
    return Value(found->second);
  }
  MIGRATE_ASSERT(reference.root == Reference::Root::host);
  const Host* known = situation_.plan.inventory().find(host);
  if (known == nullptr) return Error{fmt::format("{} has no one host to look in", reference.text())};
  auto value = host_variable(*known, reference.path.at(0));
  return value ? descend(*value, reference, 1) : value;
}

OrMissing<Value> References::look_up_metric(const Reference& reference, const std::string& host, const Item& item) {
  const std::string& step = reference.path.at(0);
  const MetricName name{step, reference.path.at(1)};
  const Samples samples = reference.all ? samples_of(situation_, name, purpose_) : samples_for(name, host, item);
  for (const Sample& sample : samples) {
    if (const auto* missing = std::get_if<steps::Missing>(&sample.value)) {
      return MissingInput{fmt::format("{} is missing: {}", reference.text(), missing->reason), step};
    }
  }
  if (reference.all) {
    if (purpose_ == Purpose::undoing || std::ranges::none_of(samples, &Sample::stale)) return values_of(samples);
    return MissingInput{reference.text() + " is stale", step};
  }
  if (samples.size() != 1) {
    return MissingInput{fmt::format("{} has {} to choose from, and needs exactly one", reference.text(),
                                    count_of(samples.size(), "value"))};
  }
  const Sample& sample = samples.front();
  if (sample.stale && purpose_ != Purpose::undoing) return MissingInput{reference.text() + " is stale", step};
  if (text_of(sample.value).empty()) return MissingInput{reference.text() + " is empty", step};
  return value_of(sample);
}

OrMissing<Value> References::expand(const Template& source, const std::string& host, const Item& item) {
  std::string lacking_step;
  auto value = migrate::expand(source, [&](const Reference& reference) -> Result<Value> {
    if (reference.root != Reference::Root::steps) return look_up_variable(reference, host, item);
    auto metric = look_up_metric(reference, host, item);
    if (metric) return std::move(*metric);
    lacking_step = metric.error().source;
    return Error{metric.error().message};
  });
  if (!value) return MissingInput{value.error().message, lacking_step};
  return std::move(*value);
}

OrMissing<bool> References::evaluate(const Comparison& when, const std::string& host, const Item& item) {
  Samples samples;
  std::string name;
  std::string source;
  if (const auto* metric = std::get_if<MetricName>(&when.value)) {
    name = metric->text();
    source = metric->step;
    samples = samples_for(*metric, when.same ? "" : host, item);
  } else {
    const auto& operand = std::get<Template>(when.value);
    name = describe(operand);
    source = first_step_in(operand);
    const auto value = expand(operand, host, item);
    if (!value) return value.error();
    // An empty variable is the operator's choice, not missing evidence.
    if (value->text().empty()) return when.equals && when.equals->text().empty();
    // A step's parameter takes `yes` for true, so a `when` on the same variable must too.
    const bool is_that_flag = when.equals && is_same_flag(value->text(), when.equals->text());
    samples.push_back({{"", name, is_that_flag ? when.equals->text() : value->text()}, "", situation_.now});
  }
  const Samples baseline = when.baseline ? samples_of(situation_, when.baseline->source, Purpose::baseline) : Samples{};
  const auto judgements = compare(when, samples, baseline, situation_.now);
  for (const Judgement& judgement : judgements) {
    if (judgement.verdict != Verdict::missing && judgement.verdict != Verdict::stale) continue;
    if (judgement.old_enough_at) return MissingInput{fmt::format("{} is {}", name, judgement.note), source, true};
    return MissingInput{fmt::format("`when` cannot be decided from {}: {}", name, judgement.note), source};
  }
  return is_met(overall(judgements));
}

}  // namespace migrate::engine
