#include "orchestrator/engine/gate/references.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "runbooks/load/variables.hpp"

namespace migrate::engine {
namespace {

Result<Value> descend(const Value& value, const Reference& reference, std::ptrdiff_t from) {
  return load::descend(value, Names(reference.path.begin() + from, reference.path.end()), reference.text());
}

}  // namespace

Samples Inputs::samples_for(const MetricName& name, const std::string& host, const std::string& item) {
  const auto [found, is_new] = metrics_.try_emplace(name.text());
  Indexed& indexed = found->second;
  if (is_new) {
    indexed.all = samples_of(situation_, name, purpose_);
    for (const Sample& sample : indexed.all) indexed.by_host[sample.host].push_back(sample);
  }
  if (const auto own = indexed.by_host.find(host); !host.empty() && own != indexed.by_host.end()) {
    const bool has_item = std::ranges::find(own->second, item, &Sample::item) != own->second.end();
    if (has_item || own->second.front().item.empty()) return nearest(own->second, host, item);
  }
  return nearest(indexed.all, host, item);
}

Result<Value> Inputs::look_up(const Reference& reference, const std::string& host, const Item& item) {
  switch (reference.root) {
    case Reference::Root::item:
      return descend(item.value, reference, 0);
    case Reference::Root::secrets: {
      const auto found = secrets_.find(reference.path.at(0));
      if (found == secrets_.end()) return Error{fmt::format("the secret {} is not set", reference.path.at(0))};
      return Value(found->second);
    }
    case Reference::Root::host: {
      const Host* known = situation_.plan.inventory().find(host);
      if (known == nullptr) return Error{fmt::format("{} has no one host to look in", reference.text())};
      auto value = host_variable(*known, reference.path.at(0));
      return value ? descend(*value, reference, 1) : value;
    }
    case Reference::Root::steps:
      break;
  }
  const Samples samples = samples_for({reference.path.at(0), reference.path.at(1)}, host, item.key);
  for (const Sample& sample : samples) {
    if (const auto* missing = std::get_if<steps::Missing>(&sample.value)) {
      return Error{fmt::format("{} is missing: {}", reference.text(), missing->reason)};
    }
  }
  if (samples.size() != 1) {
    return Error{fmt::format("{} has {} to choose from, and needs exactly one", reference.text(),
                             count_of(samples.size(), "value"))};
  }
  const Sample& sample = samples.front();
  if (sample.stale && purpose_ != Purpose::undoing) return Error{fmt::format("{} is stale", reference.text())};
  if (text_of(sample.value).empty()) return Error{fmt::format("{} is empty", reference.text())};
  if (const auto* number = std::get_if<double>(&sample.value)) return Value(*number);
  return Value(text_of(sample.value));
}

Result<Value> Inputs::expand(const Template& source, const std::string& host, const Item& item) {
  return migrate::expand(source, [&](const Reference& reference) { return look_up(reference, host, item); });
}

Result<bool> Inputs::holds(const Comparison& when, const std::string& host, const Item& item, bool* too_young) {
  Samples samples;
  std::string name;
  if (const auto* metric = std::get_if<MetricName>(&when.value)) {
    name = metric->text();
    samples = samples_for(*metric, when.same ? "" : host, item.key);
  } else {
    name = describe(std::get<Template>(when.value));
    const auto value = expand(std::get<Template>(when.value), host, item);
    if (!value) return value.error();
    // A variable that was set to nothing is a choice, not evidence that failed to come.
    if (value->text().empty()) return when.equals && when.equals->text().empty();
    samples.push_back({{"", name, value->text()}, "", situation_.now});
  }
  const Samples baseline = when.baseline ? samples_of(situation_, when.baseline->source, Purpose::baseline) : Samples{};
  const auto judgements = compare(when, samples, baseline, situation_.now);
  for (const Judgement& judgement : judgements) {
    if (judgement.verdict == Verdict::missing || judgement.verdict == Verdict::stale) {
      if (too_young != nullptr) *too_young = judgement.ripe_at.has_value();
      if (judgement.ripe_at) return Error{fmt::format("{} is {}", name, judgement.note)};
      return Error{fmt::format("`when` cannot be decided from {}: {}", name, judgement.note)};
    }
  }
  return engine::holds(overall(judgements));
}

}  // namespace migrate::engine
