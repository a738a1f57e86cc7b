#include "steps/binding/bind_steps.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "runbooks/load/variables.hpp"
#include "steps/binding/item_hosts.hpp"
#include "steps/binding/roles.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/framework/format.hpp"
#include "steps/framework/kind.hpp"

namespace migrate::steps {
namespace {

constexpr const char* kSeeInventory = "See what the inventory has: migrate nodes all";

std::string nearest_or_all(const std::string& name, const Names& known, std::string_view they) {
  const std::string nearest = did_you_mean(name, known);
  return nearest.empty() && !known.empty() ? fmt::format("{} are {}.", they, join(known, ", ")) : nearest;
}

Result<Value> host_value(const Host& host, const Reference& reference) {
  Result<Value> value = host_variable(host, reference.path[0]);
  if (!value) return value;
  return load::descend(*value, std::span(reference.path).subspan(1), "host." + reference.path[0]);
}

// What a reference must give where it stands.
enum class Shape { any, single, single_or_null };

// Nothing when the value also needs what is known only while the step runs.
std::optional<Result<Value>> expand_for_item(const Template& source, const Value& item) {
  bool known = true;
  Result<Value> value = expand(source, [&](const Reference& reference) -> Result<Value> {
    if (reference.root == Reference::Root::item) return load::descend(item, reference.path, "item");
    known = false;
    return Error{};
  });
  return known ? std::optional(std::move(value)) : std::nullopt;
}

constexpr std::size_t kNoHostSet = SIZE_MAX;

// `sets` is a selector, a map with `nodes`, or a list of such things.
Result<std::size_t> fewest_hosts(const Inventory& inventory, const Value& sets) {
  std::size_t fewest = kNoHostSet;
  for (const Value& set : sets.items()) {
    Result<std::size_t> count = fewest_hosts(inventory, set);
    if (!count) return count;
    fewest = std::min(fewest, *count);
  }
  const Value& selector = sets.is_map() ? sets["nodes"] : sets;
  if (sets.is_list() || selector.is_null()) return fewest;
  const Result<HostList> hosts = inventory.select(selector_in(selector));
  return hosts ? Result<std::size_t>(hosts->size()) : hosts.error();
}

std::string name_the_item(const Value& item) { return "The item is " + to_json(item).substr(0, 200); }

class StepBinder {
 public:
  StepBinder(Step& step, load::StepNotes& notes, const load::Draft& draft, const Inventory* inventory,
             Diagnostics& diagnostics)
      : step_(step), notes_(notes), draft_(draft), inventory_(inventory), diagnostics_(diagnostics) {}

  void bind() {
    if (!step_.item_source.hosts.empty()) list_host_items();
    if (step_.item_hosts) {
      select_hosts_of_items();
    } else if (!std::holds_alternative<ManualAction>(step_.action)) {
      select_hosts();
    }
    if (const auto* run = std::get_if<RunAction>(&step_.action); run && !run->parse.empty()) check_format(*run);
    if (auto* uses = std::get_if<UsesAction>(&step_.action); uses && !uses->kind.empty()) bind_kind(*uses);
    for (const auto& setting : step_.env) check_references(setting.second, Shape::single);
    if (step_.undo) {
      for (const auto& setting : step_.undo->env) check_references(setting.second, Shape::single);
    }
    if (const auto* operand = step_.when ? std::get_if<Template>(&step_.when->value) : nullptr) {
      check_references(*operand, Shape::single_or_null);
    }
  }

 private:
  void select_hosts() {
    if (!inventory_ || (trim(step_.hosts).empty() && !notes_.switched_off)) return;
    Result<HostList> selected = inventory_->select(step_.hosts);
    if (notes_.switched_off) {
      if (!selected) step_.hosts = kLocalHost;
    } else if (selected) {
      hosts_ = std::move(*selected);
    } else {
      diagnostics_.error(
          step_.hosts_place, selected.error().message,
          draft_.runbook.inventory.empty() ? "Without an 'inventory' the only host is 'local'." : kSeeInventory);
    }
  }

  void list_host_items() {
    if (!inventory_) return;
    const Result<HostList> selected = inventory_->select(step_.item_source.hosts);
    if (selected) {
      for (const Host* host : *selected) step_.for_each->emplace_back(host->name);
    } else if (!notes_.switched_off) {
      diagnostics_.error(step_.item_source.place, selected.error().message, kSeeInventory);
    }
  }

  void select_hosts_of_items() {
    if (!inventory_ || !step_.for_each || notes_.switched_off) return;
    for (const Value& item : *step_.for_each) {
      const Result<HostList> selected = hosts_of_item(*inventory_, *step_.item_hosts, item);
      if (!selected) return diagnostics_.error(step_.hosts_place, selected.error().message, name_the_item(item));
      append(hosts_, *selected);
    }
  }

  void check_format(const RunAction& run) {
    if (find_format(run.parse)) return;
    diagnostics_.error(run.parse_place, fmt::format("unknown format '{}'", run.parse),
                       nearest_or_all(run.parse, names_of(all_formats()), "The formats"));
  }

  void bind_kind(UsesAction& uses) {
    if (!fit_to_scheduler(step_, uses, notes_, diagnostics_)) return;
    const Kind* kind = find_kind(uses.kind);
    if (!kind) {
      Names known = names_of(all_kinds());
      append(known, role_names());
      return diagnostics_.error(uses.place, fmt::format("unknown step kind '{}'", uses.kind),
                                nearest_or_all(uses.kind, known, "The kinds"));
    }
    // A read that is called idempotent is measured once, which suits one whose host is about to go.
    const bool reads_once = notes_.effect && kind->effect == Effect::read && step_.effect == Effect::idempotent &&
                            kind->soak_time == nullptr;
    if (notes_.effect && step_.effect != kind->effect && !reads_once) {
      diagnostics_.error(*notes_.effect, fmt::format("the effect of {} is '{}'", kind->name, name_of(kind->effect)),
                         "A built-in kind declares its own. Leave 'effect' out.");
    }
    if (!reads_once) step_.effect = kind->effect;
    if (step_.undo && (kind->effect == Effect::read || kind->undo)) {
      diagnostics_.error(notes_.undo, fmt::format("'undo' does not go with {}, which {}", kind->name,
                                                  kind->undo ? "has its own" : "changes nothing"));
    }
    if (!notes_.switched_off) bind_parameters(*kind, uses);
  }

  void bind_parameters(const Kind& kind, UsesAction& uses) {
    const std::size_t earlier_errors = diagnostics_.errors().size();
    const std::vector<std::string> names = names_of(kind.params);
    for (const auto& [name, written] : notes_.parameters) {
      if (has(names, name)) continue;
      diagnostics_.error(written.name_place, fmt::format("{} has no parameter '{}'", kind.name, name),
                         nearest_or_all(name, names, "Its parameters"));
    }
    const bool names_known = !notes_.broken_with && diagnostics_.errors().size() == earlier_errors;
    for (const ParamSpec& spec : kind.params) {
      const auto given = std::find_if(uses.with.begin(), uses.with.end(),
                                      [&](const auto& setting) { return setting.first == spec.name; });
      if (given != uses.with.end()) {
        bind_parameter(kind, spec, given->second);
      } else if (spec.required && spec.fallback.is_null() && names_known) {
        diagnostics_.error(uses.place, fmt::format("{} needs the parameter '{}'", kind.name, spec.name), spec.help);
      }
    }
    const bool sound = names_known && diagnostics_.errors().size() == earlier_errors;
    if (!sound || !inventory_ || !references_in({uses.with}).empty()) return;
    const Result<Params> params = Params::bind(kind.params, *expand({uses.with}, nullptr), selection());
    const std::optional<Error> error = !params ? params.error() : kind.check ? kind.check(*params) : std::nullopt;
    if (error) diagnostics_.error(uses.place, fmt::format("{}: {}", kind.name, error->message));
    if (error || kind.soak_time == nullptr || step_.timeout >= kind.soak_time(*params)) return;
    diagnostics_.error(
        uses.place,
        fmt::format("the step's timeout of {} would cut {} short", format_duration(step_.timeout), kind.name),
        fmt::format("Give the step `timeout: {}` or more.", format_duration(kind.soak_time(*params))));
  }

  void bind_parameter(const Kind& kind, const ParamSpec& spec, Template& given) {
    const std::vector<Reference> references = references_in(given);
    for (const Reference& reference : references) {
      if (spec.type == ParamType::file) {
        return diagnostics_.error(reference.place,
                                  "a file is read before anything runs, so its path can use only vars");
      }
      if (reference.root == Reference::Root::host && kind.scope == Scope::all_hosts) {
        return diagnostics_.error(reference.place, fmt::format("{} sees all its hosts at once, so {} has no one value",
                                                               kind.name, reference.text()));
      }
    }
    if (!references.empty()) {
      const std::size_t earlier_errors = diagnostics_.errors().size();
      check_references(given, Shape::any);
      const bool has_defaults =
          std::ranges::any_of(references, [](const auto& one) { return one.fallback != nullptr; });
      if (has_defaults && diagnostics_.errors().size() == earlier_errors) check_for_each_item(spec, given);
      return;
    }
    if (spec.type == ParamType::node_count) count_fewest_nodes(spec, given);
    const Value value = *expand(given, nullptr);
    if (const Result<Params> bound = Params::bind({spec}, Value::Map{{spec.name, value}}, selection()); !bound) {
      return diagnostics_.error(given.place, bound.error().message);
    }
    if (spec.type != ParamType::file) return;
    if (value.text().empty()) return diagnostics_.error(given.place, fmt::format("'{}' needs a path", spec.name));
    const std::string path = path_beside(notes_.parameters.at(spec.name).beside, value.text());
    if (const Source file = read_source(path, given.place, diagnostics_)) {
      given.node = Value(file->text);
      step_.definition["with." + spec.name] = fingerprint_of(file->text);
    }
  }

  // Only the number is part of the definition, so that another edit to the waves does not void a baseline.
  void count_fewest_nodes(const ParamSpec& spec, Template& given) {
    const Value sets = *expand(given, nullptr);
    if (parse_integer(sets.text())) return;
    const Result<std::size_t> fewest = inventory_ != nullptr ? fewest_hosts(*inventory_, sets) : kNoHostSet;
    if (!fewest) diagnostics_.error(given.place, fewest.error().message, kSeeInventory);
    given.node = fewest && *fewest != kNoHostSet ? Value(*fewest) : Value();
    step_.definition["with." + spec.name] = describe(given);
  }

  // A mistake in one item's own setting shows now, and not when production has stopped for the items before it.
  void check_for_each_item(const ParamSpec& spec, const Template& given) {
    if (!step_.for_each) return;
    for (const Value& item : step_.for_each->empty() ? step_.item_entries : *step_.for_each) {
      const auto value = expand_for_item(given, item);
      if (!value || !*value || (*value)->is_null()) continue;
      const Result<Params> bound = Params::bind({spec}, Value::Map{{spec.name, **value}}, selection());
      if (!bound) return diagnostics_.error(given.place, bound.error().message, name_the_item(item));
    }
  }

  SelectHosts selection() const {
    return [this](std::string_view selector) { return inventory_ ? inventory_->select(selector) : HostList{}; };
  }

  void check_references(const Template& source, Shape shape) {
    if (std::holds_alternative<Template::Text>(source.node)) shape = Shape::single;
    const std::vector<Reference> references = references_in(source);
    std::size_t next_own = 0;
    for (std::size_t index = 0; index < references.size(); ++index) {
      const Reference& reference = references[index];
      if (reference.root == Reference::Root::host) check_host(reference, shape != Shape::any);
      if (reference.root == Reference::Root::item && index >= next_own) {
        check_item(reference, shape);
        // Those in its fallback follow it, and matter only for the items that fall back.
        if (reference.fallback) next_own = index + 1 + references_in(*reference.fallback).size();
      }
      if (reference.root != Reference::Root::secrets || !draft_.all_secrets_read) continue;
      const std::vector<std::string> names = names_of(draft_.runbook.secrets);
      if (!has(names, reference.path[0])) {
        diagnostics_.error(reference.place, fmt::format("unknown secret '{}'", reference.path[0]),
                           "Declare it under 'secrets'." + did_you_mean(reference.path[0], names));
      }
    }
  }

  void check_host(const Reference& reference, bool single) {
    if (std::holds_alternative<ManualAction>(step_.action) && !notes_.broken) {
      return diagnostics_.error(reference.place, "a manual step has no host");
    }
    std::vector<std::string> lacking;
    std::string first_reason;
    for (const Host* host : hosts_) {
      const Result<Value> value = host_value(*host, reference);
      if (value && (value->is_scalar() || !single)) continue;
      if (lacking.empty()) first_reason = value ? "It must be a single value here." : value.error().message;
      lacking.push_back(host->name);
    }
    if (lacking.empty()) return;
    diagnostics_.error(reference.place, fmt::format("{} has no value on {}", reference.text(), fold_nodes(lacking)),
                       first_reason);
  }

  void check_item(const Reference& reference, Shape shape) {
    if (!step_.for_each) return diagnostics_.error(reference.place, "'item' needs a 'for_each' in this step");
    if (notes_.switched_off) return;
    for (const Value& item : *step_.for_each) {
      const auto known = expand_for_item({reference}, item);
      if (!known) continue;
      const Result<Value>& value = *known;
      if (value && (shape == Shape::any || value->is_scalar())) continue;
      if (value && value->is_null() && shape == Shape::single_or_null) continue;
      return diagnostics_.error(reference.place,
                                value ? reference.text() + " must be a single value here" : value.error().message,
                                name_the_item(item));
    }
  }

  Step& step_;
  load::StepNotes& notes_;
  const load::Draft& draft_;
  const Inventory* inventory_;
  Diagnostics& diagnostics_;
  HostList hosts_;
};

}  // namespace

void bind_steps(load::Draft& draft, const Inventory* inventory, Diagnostics& diagnostics) {
  for (std::size_t phase = 0; phase < draft.runbook.phases.size(); ++phase) {
    std::vector<Step>& steps = draft.runbook.phases[phase].steps;
    for (std::size_t step = 0; step < steps.size(); ++step) {
      StepBinder(steps[step], draft.notes[phase][step], draft, inventory, diagnostics).bind();
    }
  }
}

}  // namespace migrate::steps
