#include "runbooks/load/waves.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "runbooks/model/wave_names.hpp"

namespace migrate::load {
namespace {

using WavesByStep = std::map<std::string, Names>;  // groups too; only those that are in waves

WavesByStep waves_of_steps(const Runbook& runbook) {
  WavesByStep waves;
  const auto add = [&](const std::string& id, const std::string& wave) {
    if (!wave.empty() && !has(waves[id], wave)) waves[id].push_back(wave);
  };
  for (const Phase& phase : runbook.phases) {
    for (const Step& step : phase.steps) {
      add(step.id, phase.wave);
      if (step.group) add(step.group->id, phase.wave);
    }
  }
  std::erase_if(waves, [](const auto& entry) { return entry.second.empty(); });
  return waves;
}

// Points what is written in one wave at that wave's steps.
class Redirector {
 public:
  Redirector(const WavesByStep& waves, std::string wave, Diagnostics& diagnostics)
      : waves_(waves), wave_(std::move(wave)), diagnostics_(diagnostics) {}

  void redirect(Step& step) const {
    step.id = in_wave(step.id, wave_);
    if (step.group) step.group->id = in_wave(step.group->id, wave_);
    if (step.item_source.found) redirect(*step.item_source.found);
    redirect(step.env);
    if (step.undo) redirect(step.undo->env);
    if (auto* uses = std::get_if<UsesAction>(&step.action)) redirect(uses->with);
    if (step.when) redirect(*step.when);
    for (Criterion& expectation : step.expect) redirect(expectation);
  }

  void redirect(Criterion& criterion) const {
    if (auto* comparison = std::get_if<Comparison>(&criterion.test)) redirect(*comparison);
    if (criterion.when) redirect(*criterion.when);
    for (MetricName& name : criterion.see_also) redirect(name);
  }

 private:
  void redirect(std::string& step, const Place& place) const {
    const auto found = waves_.find(step);
    if (found == waves_.end()) return;
    const Names& waves = found->second;
    if (!has(waves, wave_)) {
      diagnostics_.error(place, fmt::format("step '{}' has a value in each of the waves {}", step, join(waves, ", ")),
                         "Give this phase the same 'waves', or judge the value in its gate, which takes all of them.");
    }
    step = in_wave(step, has(waves, wave_) ? wave_ : waves.front());
  }

  void redirect(MetricName& name) const { redirect(name.step, name.place); }

  // `all.ID.METRIC` of a step that is in other waves only is a list, with an entry for each of them.
  bool take_every_wave(Template& source) const {
    const auto* reference = std::get_if<Reference>(&source.node);
    const auto theirs = reference != nullptr && reference->all ? waves_.find(reference->path.at(0)) : waves_.end();
    if (theirs == waves_.end() || has(theirs->second, wave_)) return false;
    Template::List each;
    for (const auto& wave : theirs->second) {
      Reference one = *reference;
      one.path.at(0) = in_wave(theirs->first, wave);
      each.emplace_back(std::move(one), source.place);
    }
    source.node = std::move(each);
    return true;
  }

  void redirect(Template& source) const {
    if (take_every_wave(source)) return;
    if (auto* list = std::get_if<Template::List>(&source.node)) {
      for (Template& entry : *list) redirect(entry);
      return;
    }
    alter_references(source, [this](Reference& reference) {
      if (reference.root == Reference::Root::steps) redirect(reference.path.at(0), reference.place);
    });
  }

  void redirect(Template::Map& settings) const {
    for (auto& setting : settings) redirect(setting.second);
  }

  void redirect(Comparison& comparison) const {
    std::visit([this](auto& value) { redirect(value); }, comparison.value);
    if (comparison.baseline) redirect(comparison.baseline->source);
  }

  const WavesByStep& waves_;
  std::string wave_;
  Diagnostics& diagnostics_;
};

// A criterion on a step that the phase has no wave in common with must hold in each of that step's waves.
void settle_gate(Phase& phase, const WavesByStep& waves, Diagnostics& diagnostics) {
  for (Criterion& criterion : std::exchange(phase.gate->criteria, {})) {
    const auto* comparison = std::get_if<Comparison>(&criterion.test);
    const auto* name = comparison == nullptr ? nullptr : std::get_if<MetricName>(&comparison->value);
    const auto theirs = name == nullptr ? waves.end() : waves.find(name->step);
    const bool takes_all = theirs != waves.end() && !has(theirs->second, phase.wave);
    for (const auto& wave : takes_all ? theirs->second : Names{phase.wave}) {
      Criterion& copy = phase.gate->criteria.emplace_back(criterion);
      Redirector(waves, wave, diagnostics).redirect(copy);
      if (takes_all) copy.id = in_wave(copy.id, wave);
    }
    if (takes_all) phase.definition["waves of " + criterion.id] = join(theirs->second, ", ");
  }
}

void settle_downtime(Runbook& runbook, const WavesByStep& waves) {
  for (const Downtime& written : std::exchange(runbook.downtimes, {})) {
    const Names from = waves.contains(written.from) ? waves.at(written.from) : Names{""};
    const Names to = waves.contains(written.to) ? waves.at(written.to) : Names{""};
    // A wave that only one of the two steps has runs from the first wave of the other, or to its last.
    Names all = from;
    for (const auto& wave : to) {
      if (!has(all, wave)) all.push_back(wave);
    }
    if (all.size() > 1) std::erase(all, "");
    for (const auto& wave : all) {
      runbook.downtimes.push_back({in_wave(written.from, has(from, wave) ? wave : from.front()),
                                   in_wave(written.to, has(to, wave) ? wave : to.back()), written.budget, wave,
                                   written.freezes});
    }
  }
}

// As near to the order in the file as `after_wave` allows.
void order_phases(Draft& draft, Diagnostics& diagnostics) {
  std::vector<Phase> rest = std::exchange(draft.runbook.phases, {});
  std::vector<std::vector<StepNotes>> notes = std::exchange(draft.notes, {});
  std::set<std::string> placed;
  const auto is_placed = [&](const std::string& id) { return placed.contains(id); };
  while (!rest.empty()) {
    auto next = std::ranges::find_if(rest, [&](const Phase& phase) {
      return std::ranges::all_of(phase.after, is_placed) && std::ranges::all_of(phase.waits_for, is_placed);
    });
    if (next == rest.end()) {
      next = rest.begin();
      diagnostics.error(next->place,
                        fmt::format("{} could never start: it waits for {}, which cannot pass before it", next->id,
                                    join(next->waits_for, ", ")),
                        "Give the same 'waves' to every phase from this one up to its 'after_wave'.");
    }
    const auto its_notes = notes.begin() + (next - rest.begin());
    placed.insert(next->id);
    draft.runbook.phases.push_back(std::move(*next));
    draft.notes.push_back(std::move(*its_notes));
    rest.erase(next);
    notes.erase(its_notes);
  }
}

Value laid_over(const Value& defaults, Value own) {
  if (own.is_null()) return defaults;
  if (!own.is_map()) return own;
  for (const auto& [key, value] : defaults.entries()) own.set(key, laid_over(value, own[key]));
  return own;
}

std::optional<Value::List> read_list_of_waves(const YamlNode& node, Variables& variables, Diagnostics& diagnostics) {
  static const Pattern plain(R"(\A[A-Za-z0-9_][A-Za-z0-9_-]{0,39}\z)");
  constexpr std::size_t kMost = 200;
  const std::optional<Value> waves = variables.value(node);
  if (!waves) return std::nullopt;
  const auto refuse = [&](std::string message, std::string hint) {
    diagnostics.error(node.place, std::move(message), std::move(hint));
    return std::nullopt;
  };
  const std::string example =
      "Write it like [{name: pilot, nodes: \"gpu[01-04]\"}, {name: rest, nodes: \"gpu[05-96]\"}].";
  if (!waves->is_null() && !waves->is_list()) return refuse("'waves' must be a list", example);
  if (waves->items().size() > kMost) {
    return refuse(fmt::format("there are more than {} waves", kMost), "For many small parts, use a group's items.");
  }
  std::set<std::string> names;
  for (const Value& wave : waves->items()) {
    const std::string& name = wave["name"].text();
    if (name.empty()) return refuse("each wave must be a map with a 'name'", example);
    if (!plain.found_in(name)) {
      return refuse(fmt::format("'{}' cannot be a wave's name", name), "Use up to 40 letters, digits, '_' and '-'.");
    }
    if (!names.insert(name).second) return refuse(fmt::format("duplicate wave '{}'", name), "");
  }
  return waves->items();
}

}  // namespace

std::optional<Waves> read_waves(const YamlNode& phase, Variables& variables, Diagnostics& diagnostics) {
  const auto written = read_list_of_waves(*phase.find("waves"), variables, diagnostics);
  const auto value_at = [&](const char* key) {
    return phase.find(key) == nullptr ? std::optional(Value()) : variables.value(*phase.find(key));
  };
  const std::optional<Value> defaults = value_at("wave_defaults");
  const std::optional<Value> needed = value_at("wave_needs");
  if (!written || !defaults || !needed) return std::nullopt;
  Waves waves{.defaults = *defaults};
  for (const Value& wave : *written) {
    if (needed->is_null() || !wave[needed->text()].is_null()) waves.all.push_back(laid_over(*defaults, wave));
  }
  return waves;
}

void settle_waves(Draft& draft, Diagnostics& diagnostics) {
  const WavesByStep waves = waves_of_steps(draft.runbook);
  if (!waves.empty()) {
    for (Phase& phase : draft.runbook.phases) {
      for (Step& step : phase.steps) Redirector(waves, phase.wave, diagnostics).redirect(step);
      if (phase.gate) settle_gate(phase, waves, diagnostics);
    }
    settle_downtime(draft.runbook, waves);
  }
  const auto waits = [](const Phase& phase) { return !phase.waits_for.empty(); };
  if (std::ranges::any_of(draft.runbook.phases, waits)) order_phases(draft, diagnostics);
}

}  // namespace migrate::load
