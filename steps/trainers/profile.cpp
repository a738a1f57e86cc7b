#include "steps/trainers/profile.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/trainers/shipped.hpp"

namespace migrate::steps::trainers {
namespace {

// In the order of their enums.
const Names kAfterwards{"goes_on", "waits", "quits", "requeues"};
const Names kPicks{"tracked", "highest_number", "newest", "unknown"};

const Names kSignals{"HUP", "INT", "USR1", "USR2", "TERM", "CONT", "URG"};
const Names kSections{"checkpoint", "log"};

template <typename Enum>
Enum named(const Names& names, const std::string& name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

const std::vector<ParamSpec>& profile_keys() {
  static const std::vector<ParamSpec> keys = [] {
    Names signals = kSignals;
    signals.emplace_back("none");
    return std::vector<ParamSpec>{{.name = "extends"},
                                  {.name = "signal", .fallback = "none", .choices = signals},
                                  {.name = "afterwards", .fallback = "goes_on", .choices = kAfterwards},
                                  {.name = "continue_signal", .fallback = "CONT", .choices = kSignals},
                                  {.name = "needs"},
                                  {.name = "commands", .type = ParamType::list},
                                  {.name = "checkpoint", .type = ParamType::data},
                                  {.name = "log", .type = ParamType::data}};
  }();
  return keys;
}

const std::vector<ParamSpec>& checkpoint_keys() {
  static const std::vector<ParamSpec> keys{
      {.name = "pattern", .type = ParamType::list},
      {.name = "picks", .fallback = "unknown", .choices = kPicks},
      {.name = "tracker"},
      {.name = "complete", .type = ParamType::list},
      {.name = "incomplete", .type = ParamType::list},
      {.name = "skips_incomplete", .type = ParamType::flag},
      {.name = "require", .type = ParamType::list, .fallback = Value::list_of(part_names()), .choices = part_names()},
      {.name = "keys", .type = ParamType::map},
      {.name = "folder_flags", .type = ParamType::list}};
  return keys;
}

const std::vector<ParamSpec>& log_keys() {
  static const std::vector<ParamSpec> keys{
      {.name = "form",
       .fallback = "any",
       .choices = {"any", "megatron", "nemo", "huggingface", "lightning", "deepspeed", "torchtitan"}},
      {.name = "pattern"},
      {.name = "unit", .choices = {"s", "ms"}}};
  return keys;
}

Error within(std::string_view place, const Error& error) { return {fmt::format("{}: {}", place, error.message)}; }

// A profile's keys are checked as a step's parameters are, but are not called that.
Result<Params> read_keys(const std::vector<ParamSpec>& keys, const Value& written) {
  const Names known = names_of(keys);
  for (const auto& [key, value] : written.entries())
    if (!has(known, key)) return Error{fmt::format("unknown key '{}'.{}", key, did_you_mean(key, known))};
  auto read = Params::bind(keys, written, {});
  if (read) return read;
  static const Pattern noun("^parameter ");
  return Error{noun.erased_from(read.error().message)};
}

std::optional<Error> check_expressions(const Names& expressions) {
  for (const auto& expression : expressions)
    if (const auto compiled = Pattern::compile(expression); !compiled) return compiled.error();
  return std::nullopt;
}

Result<CheckpointLayout> read_layout(const Value& written) {
  const auto keys = read_keys(checkpoint_keys(), written);
  if (!keys) return keys.error();
  CheckpointLayout layout{.patterns = keys->list("pattern"),
                          .picks = named<Picks>(kPicks, keys->text("picks")),
                          .tracker = keys->text("tracker"),
                          .complete = keys->list("complete"),
                          .incomplete = keys->list("incomplete"),
                          .skips_incomplete = keys->flag("skips_incomplete"),
                          .required = keys->list("require"),
                          .keys = keys->value("keys"),
                          .folder_flags = keys->list("folder_flags")};
  const auto is_name = [](const std::string& text) { return !text.empty() && !contains(text, "/"); };
  if (layout.patterns.empty() || !std::ranges::all_of(layout.patterns, is_name))
    return Error{"'pattern' must match the checkpoints' names, without a folder, such as step-*"};
  if (layout.picks == Picks::tracked && !is_name(layout.tracker))
    return Error{"'picks: tracked' needs 'tracker', the name of a file beside the checkpoints"};
  if (layout.picks != Picks::tracked && !layout.tracker.empty())
    return Error{"'tracker' is only read with 'picks: tracked'; to drop an inherited one, write tracker: \"\""};
  for (const auto* marks : {&layout.complete, &layout.incomplete})
    for (const auto& mark : *marks)
      if (has(split(mark, '|'), "")) return Error{"a mark cannot be empty"};
  if (const auto error = check_part_keys(layout.keys)) return *error;
  return layout;
}

Result<LogSettings> read_log_settings(const Value& written) {
  const auto keys = read_keys(log_keys(), written);
  if (!keys) return keys.error();
  if (const auto error = check_expressions({keys->text("pattern")})) return within("pattern", *error);
  return LogSettings{.form = keys->text("form"), .pattern = keys->text("pattern"), .unit = keys->text("unit")};
}

Result<Profile> read_profile(const std::string& name, const Value& written) {
  const auto keys = read_keys(profile_keys(), written);
  if (!keys) return keys.error();
  if (const auto error = check_expressions(keys->list("commands"))) return within("commands", *error);
  const auto layout = read_layout(keys->value("checkpoint"));
  if (!layout) return within("checkpoint", layout.error());
  const auto log = read_log_settings(keys->value("log"));
  if (!log) return within("log", log.error());
  Profile profile{.name = name,
                  .afterwards = afterwards_named(keys->text("afterwards")),
                  .continue_signal = keys->text("continue_signal"),
                  .needs = keys->text("needs"),
                  .commands = keys->list("commands"),
                  .checkpoint = *layout,
                  .log = *log};
  if (keys->text("signal") == "none") {
    profile.afterwards = Afterwards::goes_on;
  } else {
    profile.signal = keys->text("signal");
  }
  return profile;
}

// Sections merge key by key. Any other value, a list too, replaces the one before it; null changes nothing.
Value changed(Value base, const Value& changes) {
  for (const auto& [key, value] : changes.entries()) {
    if (!value.is_null()) base.set(key, has(kSections, key) ? changed(base[key], value) : value);
  }
  return base;
}

std::optional<Error> check_shape(const Value& own) {
  if (!own.is_map() && !own.is_null()) return Error{"expected a map, such as {extends: periodic}"};
  for (const auto& section : kSections)
    if (!own[section].is_map() && !own[section].is_null()) return Error{fmt::format("'{}' must be a map", section)};
  return std::nullopt;
}

Names profile_names(const Value& changes) {
  Names names;
  for (const auto& [name, own] : changes.entries())
    if (shipped_profiles().find(name) == nullptr) names.push_back(name);
  for (const auto& [name, shipped] : shipped_profiles().entries()) names.push_back(name);
  return names;
}

Error unknown_trainer(std::string_view name, const Value& changes) {
  const Names names = profile_names(changes);
  return {fmt::format("no trainer is named '{}'; there are {}.{}", name, join(names, ", "), did_you_mean(name, names))};
}

// The profile as it would be written out in full. `heirs` are the profiles that led here by `extends`.
Result<Value> written_out(const std::string& name, const Value& changes, Names heirs) {
  const Value& own = changes[name];
  if (const auto error = check_shape(own)) return *error;
  const Value* shipped = shipped_profiles().find(name);
  if (own["extends"].is_null()) {
    if (shipped != nullptr) return changed(*shipped, own);
    // Otherwise a misspelt change to a shipped profile would change nothing, and nobody would be told.
    return Error{"a profile of your own must name the one that it `extends`, such as periodic." +
                 did_you_mean(name, profile_names({}))};
  }
  const std::string& parent = own["extends"].text();
  heirs.push_back(name);
  if (has(heirs, parent)) return Error{fmt::format("'extends' goes in a circle: {}, {}", join(heirs, ", "), parent)};
  if (!has(profile_names(changes), parent)) return within("extends", unknown_trainer(parent, changes));
  auto base = written_out(parent, changes, heirs);
  if (!base) return base;
  // What tells the parent in a batch script does not tell its heir.
  return changed(base->set("commands", Value::List{}), own);
}

}  // namespace

const std::vector<std::string>& part_names() {
  static const Names names{"model", "optimizer", "schedule", "step"};
  return names;
}

std::optional<Error> check_part_keys(const Value& keys) {
  for (const auto& [part, pattern] : keys.entries()) {
    if (!has(part_names(), part))
      return Error{fmt::format("'keys' has '{}', which is not one of {}", part, join(part_names(), ", "))};
    if (const auto compiled = Pattern::compile(pattern.text()); !compiled) return compiled.error();
  }
  return std::nullopt;
}

ParamSpec trainer_param() {
  return {.name = "trainer",
          .help = fmt::format("the job's framework: {}, or one of `trainers`", join(profile_names({}), ", "))};
}

ParamSpec trainers_param() {
  return {.name = "trainers",
          .type = ParamType::data,
          .help = "profiles of your own, and changes to the shipped ones, by name; see docs/trainers.md"};
}

std::optional<Error> check_trainers(const Params& params) {
  if (const auto profile = profile_of(params); !profile) return profile.error();
  return std::nullopt;
}

Result<Profile> profile_of(const Params& params) {
  const std::string& name = params.text("trainer");
  return find_profile(name.empty() ? kCustomLoop : name, params.value("trainers"));
}

Result<std::vector<Profile>> all_profiles(const Value& changes) {
  if (!changes.is_map() && !changes.is_null())
    return Error{"'trainers' must be a map from a name to its profile, such as {mine: {extends: periodic}}"};
  std::vector<Profile> profiles;
  for (const auto& name : profile_names(changes)) {
    const auto written = written_out(name, changes, {});
    auto profile = written ? read_profile(name, *written) : written.error();
    if (!profile) return within("trainers." + name, profile.error());
    profiles.push_back(std::move(*profile));
  }
  return profiles;
}

Result<Profile> find_profile(std::string_view name, const Value& changes) {
  const auto profiles = all_profiles(changes);
  if (!profiles) return profiles.error();
  const auto found = std::ranges::find(*profiles, name, &Profile::name);
  if (found == profiles->end()) return unknown_trainer(name, changes);
  return *found;
}

const std::vector<std::string>& afterwards_names() { return kAfterwards; }

Afterwards afterwards_named(const std::string& name) { return named<Afterwards>(kAfterwards, name); }

}  // namespace migrate::steps::trainers
