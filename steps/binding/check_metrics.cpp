#include "steps/binding/check_metrics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "runbooks/model/wave_names.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/framework/format.hpp"
#include "steps/framework/kind.hpp"

namespace migrate::steps {
namespace {

// What a step can measure.
struct Offer {
  std::size_t phase = 0;
  std::size_t position = 0;
  std::vector<MetricSpec> declared;
  std::vector<std::string> texts;  // output, whose unit only the run can tell
  bool open = false;               // the output names the metrics
  bool may_give_lists = false;     // among those
};

Offer offer_of(const Step& step, const load::StepNotes& notes) {
  Offer offer{.open = notes.broken, .may_give_lists = notes.broken};
  if (const auto* uses = std::get_if<UsesAction>(&step.action)) {
    const Kind* kind = find_kind(uses->kind);
    if (kind) offer.declared = kind->metrics;
    offer.open = offer.open || !kind;
  } else if (const auto* run = std::get_if<RunAction>(&step.action)) {
    const Format* format = find_format(run->parse);
    if (format) offer.declared = format->metrics;
    offer.open = offer.open || (!run->parse.empty() && offer.declared.empty());
    offer.may_give_lists = offer.may_give_lists || run->parse == "json";
    offer.declared.push_back({.name = "exit_code"});
    offer.texts.emplace_back("stdout");
    for (const auto& capture : run->capture) offer.texts.push_back(capture.first);
  }
  return offer;
}

class MetricChecker {
 public:
  MetricChecker(const load::Draft& draft, Diagnostics& diagnostics) : draft_(draft), diagnostics_(diagnostics) {
    const std::vector<Phase>& phases = draft.runbook.phases;
    for (std::size_t phase = 0; phase < phases.size(); ++phase) {
      for (std::size_t position = 0; position < phases[phase].steps.size(); ++position) {
        const Step& step = phases[phase].steps[position];
        Offer offer = offer_of(step, draft.notes[phase][position]);
        offer.phase = phase;
        offer.position = position;
        offers_.emplace(step.id, std::move(offer));
        ids_.push_back(without_wave(step.id));
        if (step.group) last_in_group_[step.group->id] = step.id;
      }
    }
  }

  void check_phase(std::size_t index) {
    const std::vector<Phase>& phases = draft_.runbook.phases;
    const Phase& phase = phases[index];
    phase_ = index;
    ancestors_ = {phase.after.begin(), phase.after.end()};
    for (std::size_t earlier = index; earlier-- > 0;) {
      const Phase& other = phases[earlier];
      if (ancestors_.contains(other.id)) ancestors_.insert(other.after.begin(), other.after.end());
    }
    finished_ = 0;
    for (const Step& step : phase.steps) {
      check_list(step);
      check(step.env);
      if (const auto* uses = std::get_if<UsesAction>(&step.action)) check(uses->with);
      if (step.when) check(*step.when);
      ++finished_;
      if (step.undo) check(step.undo->env);
      for (const Criterion& criterion : step.expect) check(criterion);
    }
    if (!phase.gate) return;
    for (const Criterion& criterion : phase.gate->criteria) check(criterion);
  }

 private:
  enum class Reach { followed_phases, earlier_phases };

  void check_list(const Step& step) {
    const ItemSource& source = step.item_source;
    if (!source.done_by.empty()) {
      const std::string& group = source.done_by.back();
      return check_order({group, "done", source.place}, offers_.at(last_in_group_.at(group)), Reach::followed_phases);
    }
    if (!source.found) return;
    const std::size_t earlier_errors = diagnostics_.errors().size();
    const MetricSpec* spec = check(*source.found);
    const auto offer = offers_.find(source.found->step);
    if (diagnostics_.errors().size() > earlier_errors || offer == offers_.end()) return;
    if (spec != nullptr ? spec->is_list
                        : offer->second.may_give_lists && !has(offer->second.texts, source.found->metric))
      return;
    diagnostics_.error(source.place,
                       fmt::format("{}.{} is not a list", without_wave(source.found->step), source.found->metric),
                       "A list is an array under `parse: json`, `lines` under `parse: lines`, or a kind's list.");
  }

  void check_order(const MetricName& name, const Offer& offer, Reach reach) {
    const std::string step = without_wave(name.step);
    const std::string& home = draft_.runbook.phases[offer.phase].id;
    const bool reached = ancestors_.contains(home) || (reach == Reach::earlier_phases && offer.phase < phase_);
    if (offer.phase == phase_ && offer.position >= finished_) {
      diagnostics_.error(name.place, fmt::format("step '{}' has not run yet at this point", step),
                         "Only an earlier step's metrics can be used here.");
    } else if (offer.phase != phase_ && !reached && draft_.all_steps_read) {
      diagnostics_.error(
          name.place,
          fmt::format("step '{}' is in phase '{}', which this one does not follow", step, without_wave(home)),
          offer.phase < phase_ ? "Add that phase to 'after'." : "Move the step to an earlier phase.");
    }
  }

  // Gives the metric's declaration, where it has one.
  const MetricSpec* check(const MetricName& name, Reach reach = Reach::followed_phases) {
    if (name.step.empty() || name.step == "?") return nullptr;
    const std::string step = without_wave(name.step);
    const auto found = offers_.find(name.step);
    if (found == offers_.end()) {
      if (last_in_group_.contains(name.step)) {
        diagnostics_.error(name.place, fmt::format("'{}' is a group, and has no metrics", step),
                           fmt::format("Name one of its steps. Only a later 'for_each' can take steps.{}.done.", step));
      } else if (draft_.all_steps_read) {
        diagnostics_.error(name.place, fmt::format("unknown step '{}'", step), did_you_mean(step, ids_));
      }
      return nullptr;
    }
    const Offer& offer = found->second;
    check_order(name, offer, reach);
    if (has(offer.texts, name.metric)) return nullptr;
    for (const MetricSpec& spec : offer.declared) {
      if (spec.name == name.metric) return &spec;
    }
    if (offer.open) return nullptr;
    std::vector<std::string> names = names_of(offer.declared);
    append(names, offer.texts);
    diagnostics_.error(
        name.place, fmt::format("step '{}' has no metric '{}'", step, name.metric),
        fmt::format("It has {}.{}", names.empty() ? "none" : join(names, ", "), did_you_mean(name.metric, names)));
    return nullptr;
  }

  void check(const Environment& settings) {
    for (const Reference& reference : references_in({settings})) {
      if (reference.root != Reference::Root::steps) continue;
      check(MetricName{reference.path[0], reference.path[1], reference.place});
    }
  }

  void check(const Comparison& comparison) {
    const auto* name = std::get_if<MetricName>(&comparison.value);
    if (!name) return;
    const MetricSpec* spec = check(*name);
    const MetricSpec* source =
        comparison.baseline ? check(comparison.baseline->source, Reach::earlier_phases) : nullptr;
    if (!spec) return;
    const auto check_unit = [&](const Quantity& amount, std::string_view key) {
      if (const Result<double> converted = convert(amount, spec->unit); !converted) {
        diagnostics_.error(name->place, fmt::format("'{}' of {}: {}", key, name->text(), converted.error().message));
      }
    };
    if (comparison.at_least) check_unit(*comparison.at_least, "at_least");
    if (comparison.at_most) check_unit(*comparison.at_most, "at_most");
    if (!comparison.baseline) return;
    const Baseline& baseline = *comparison.baseline;
    if (source) check_unit({1, source->unit}, "baseline");
    if (baseline.within.amount.unit != "%") check_unit(baseline.within.amount, "within");
    if (baseline.warn_within && baseline.warn_within->amount.unit != "%") {
      check_unit(baseline.warn_within->amount, "warn_within");
    }
  }

  void check(const Criterion& criterion) {
    if (const auto* comparison = std::get_if<Comparison>(&criterion.test)) check(*comparison);
    if (criterion.when) check(*criterion.when);
    for (const MetricName& name : criterion.see_also) check(name, Reach::earlier_phases);
  }

  const load::Draft& draft_;
  Diagnostics& diagnostics_;
  std::map<std::string, Offer> offers_;
  std::vector<std::string> ids_;
  std::map<std::string, std::string> last_in_group_;
  std::size_t phase_ = 0;
  std::set<std::string> ancestors_;
  std::size_t finished_ = 0;  // how many of this phase's steps have run
};

}  // namespace

void check_metrics(const load::Draft& draft, Diagnostics& diagnostics) {
  MetricChecker checker(draft, diagnostics);
  for (std::size_t phase = 0; phase < draft.runbook.phases.size(); ++phase) checker.check_phase(phase);
}

}  // namespace migrate::steps
