#include "runbooks/load/step.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "runbooks/load/criteria.hpp"
#include "runbooks/load/items.hpp"
#include "runbooks/load/shares.hpp"

namespace migrate::load {
namespace {

bool is_null(const Template& source) {
  const auto* value = std::get_if<Value>(&source.node);
  return value && value->is_null();
}

Environment read_environment(const Record& record, const StepNotes& notes) {
  static const Pattern identifier(R"(\A[A-Za-z_][A-Za-z0-9_]*\z)");
  Environment environment;
  for (const Setting& setting : record.settings("env")) {
    if (!identifier.found_in(setting.name)) {
      record.diagnostics().error(setting.name_place, fmt::format("'{}' cannot name a shell variable", setting.name),
                                 "Use letters, digits and '_', and no digit first.");
    }
    const auto& node = setting.value.node;
    const auto* value = std::get_if<Value>(&node);
    if (is_null(setting.value)) {
      if (!notes.switched_off) {
        record.diagnostics().error(setting.value.place, setting.name + " has no value", "For empty text write \"\".");
      }
    } else if (value ? !value->is_scalar()
                     : !std::holds_alternative<Reference>(node) && !std::holds_alternative<Template::Text>(node)) {
      record.diagnostics().error(setting.value.place, setting.name + " must be a single value, not a list or a map");
    }
    environment.emplace_back(setting.name, setting.value);
  }
  return environment;
}

std::vector<std::pair<std::string, Pattern>> read_captures(const Record& record) {
  static const Pattern word(R"(\A[A-Za-z0-9_-]+\z)");
  std::vector<std::pair<std::string, Pattern>> captures;
  for (const Setting& setting : record.settings("capture")) {
    if (!word.found_in(setting.name) || setting.name == "stdout" || setting.name == "exit_code") {
      record.diagnostics().error(setting.name_place, fmt::format("'{}' cannot name a captured metric", setting.name),
                                 "Use letters, digits, '_' and '-'. stdout and exit_code exist already.");
    }
    const std::string& expression = std::get<Value>(setting.value.node).text();
    const Result<Pattern> pattern =
        expression.empty() ? Error{"expected a regular expression, in quotes"} : Pattern::compile(expression);
    if (!pattern) record.diagnostics().error(setting.value.place, pattern.error().message);
    captures.emplace_back(setting.name, pattern ? *pattern : word);
  }
  return captures;
}

RunAction read_run(const Record& record, const StepNotes& notes, Fields& definition) {
  record.refuse({"with", "cluster"}, "goes only with 'uses'; pass values to shell text through 'env'");
  RunAction action{record.text("run"), record.text("script"), record.text("parse"), read_captures(record),
                   record.place_of("parse")};
  const std::string_view key = record.has("script") ? "script" : "run";
  if (const std::string path = record.path("script"); !path.empty()) {
    if (notes.switched_off && !path_exists(path)) return action;
    const Source script = read_source(path, record.place_of("script"), record.diagnostics());
    if (!script) return action;
    action.text = script->text;
    definition["script"] = fingerprint_of(action.text);
  }
  if (trim(action.text).empty() && !record.is_broken(key) && !notes.switched_off) {
    record.error(key, "there is nothing to run");
  }
  return action;
}

// What `with` has wins.
std::vector<Setting> parameters_in(const Record& record) {
  std::vector<Setting> settings = record.settings("with");
  const Names own = names_of(settings);
  for (const Setting& setting : record.settings("cluster")) {
    if (!has(own, setting.name)) settings.push_back(setting);
  }
  return settings;
}

SiteKeys read_site_keys(const Record& record, const Record* group) {
  SiteKeys keys{record.last_variables_file(), record.variable_of("with")};
  for (const char* key : {"sudo", "timeout", "batch", "env"}) keys.by_setting[key] = record.variable_of(key);
  const Record& lister = group != nullptr ? *group : record;
  const std::string items =
      lister.variable_of(lister.variable_of("item_entries").empty() ? "for_each" : "item_entries");
  for (const Setting& setting : record.settings("with")) {
    const auto* reference = std::get_if<Reference>(&setting.value.node);
    const bool of_item = reference && reference->root == Reference::Root::item && !reference->path.empty();
    keys.by_setting[setting.name] =
        of_item && !items.empty() ? fmt::format("{}[].{}", items, join(reference->path, ".")) : setting.variable;
  }
  if (const std::string cluster = record.variable_of("cluster"); !cluster.empty()) {
    for (const Setting& setting : record.settings("cluster"))
      keys.by_setting.emplace(setting.name, cluster + "." + setting.name);
  }
  std::erase_if(keys.by_setting, [](const auto& entry) { return entry.second.empty(); });
  return keys;
}

UsesAction read_uses(const Record& record, const Record* group, const Surroundings& around, StepNotes& notes) {
  record.refuse({"parse", "capture"}, "does not go with 'uses': a built-in kind reads its own output");
  if (record.flag("reboot")) record.refuse({"reboot"}, "goes only with 'run' or 'script'");
  if (!record.has("undo")) record.refuse({"shell"}, "does not go with 'uses'");
  UsesAction action{
      .kind = record.text("uses"), .place = record.place_of("uses"), .site_keys = read_site_keys(record, group)};
  notes.broken_with = record.is_broken("with") || record.is_broken("cluster");
  for (const Setting& setting : parameters_in(record)) {
    notes.parameters[setting.name] = {setting.name_place,
                                      setting.from_variable ? around.main_file : setting.value.place.file->path,
                                      !has(names_of(record.settings("with")), setting.name)};
    if (!is_null(setting.value)) action.with.emplace_back(setting.name, setting.value);
  }
  return action;
}

void read_action(const Record& record, const Record* group, const Surroundings& around, Step& step, StepNotes& notes) {
  std::vector<std::string> actions;
  for (const char* key : {"run", "script", "uses", "manual"}) {
    if (record.has(key)) actions.emplace_back(key);
  }
  notes.broken = actions.size() != 1 || record.broken || record.is_broken("uses") || record.is_broken("parse") ||
                 record.is_broken("capture");
  if (actions.size() > 1) {
    return record.error(actions[1], fmt::format("a step does one thing, and this has {}", join(actions, " and ")));
  }
  if (actions.empty()) {
    if (!record.broken) record.error("run", "this step needs 'run', 'script', 'uses' or 'manual'");
  } else if (actions[0] == "manual") {
    record.refuse({"hosts",        "min_hosts", "shell",    "env",     "with",       "cluster",      "parse",
                   "capture",      "expect",    "for_each", "timeout", "retry",      "once",         "batch",
                   "max_failures", "undo",      "sudo",     "reboot",  "max_output", "item_defaults"},
                  "does not go with 'manual': a person does the step, and nothing runs on a host");
    step.action = ManualAction{record.text("manual"), read_by(record, around), read_due(record)};
  } else {
    record.refuse({"by", "due", "lead_time"}, "goes only with 'manual'");
    if (trim(step.hosts).empty() && !step.item_hosts && !record.is_broken("hosts") && !notes.switched_off) {
      record.error("hosts", "this step needs 'hosts'", "Name a group or hosts, or 'local' for the controller.");
    }
    if (actions[0] == "uses") {
      step.action = read_uses(record, group, around, notes);
    } else {
      step.action = read_run(record, notes, step.definition);
    }
  }
}

void read_effect(const Record& record, Step& step, StepNotes& notes) {
  const std::string& effect = record.text("effect");
  if (!effect.empty()) {
    notes.effect = record.place_of("effect");
    step.effect = enum_named<Effect>(effect).value_or(Effect::change);
  }
  if (const Record* undo = record.record("undo")) {
    step.undo = Undo{undo->text("run"), read_environment(*undo, notes)};
    notes.undo = record.find("undo")->key_place;
    if (trim(step.undo->text).empty() && !undo->is_broken("run")) undo->error("run", "there is nothing to run");
  }
  if (step.effect != Effect::read) return;
  record.refuse({"undo"}, "does not go with 'effect: read', which changes nothing");
  if (step.reboot) record.refuse({"reboot"}, "is a change, so it does not go with 'effect: read'");
}

Fields definition_of(const Record& record) {
  Fields definition;
  for (const Field& field : record.fields()) {
    const std::string name(field.key->name);
    if (name == "item_defaults" || name == "item_entries" || name == "cluster") continue;
    if (field.key->shape == Shape::templates) {
      for (const Setting& setting : field.settings) {
        if (!is_null(setting.value)) definition[name + "." + setting.name] = describe(setting.value);
      }
    } else if (name == "hosts") {
      definition[name] = record.lookup(name) ? stable_text(field) : join(record.texts(name), ",");
    } else if (const Record* undo = record.record(name); name == "undo" && undo && !undo->has("env")) {
      definition[name] = undo->text("run");
    } else if (!(field.key->traits & kWords)) {
      definition[name] = stable_text(field);
    }
  }
  for (const Setting& setting : parameters_in(record)) {
    if (!is_null(setting.value)) definition["with." + setting.name] = describe(setting.value);
  }
  return definition;
}

}  // namespace

std::string read_step_id(const Record& record) {
  std::string id = read_id(record);
  if (id == "vars" || id == "host" || id == "item") {
    record.error("id", fmt::format("'{}' cannot be a step's id, since it has a meaning in 'when'", id));
  }
  if (contains(id, ".")) record.error("id", "a step's id cannot hold '.', which starts the metric in STEP.METRIC");
  return id;
}

Step read_step(const Record& record, const Record* group, const Surroundings& around, StepNotes& notes) {
  Step step;
  step.id = read_step_id(record);
  step.title = record.text("title");
  step.definition = definition_of(record);
  if (const Record* when = (group != nullptr && group->has("when") ? *group : record).record("when")) {
    step.when = read_condition(*when);
    notes.switched_off = is_false_already(*step.when);
  }
  step.hosts = join(record.texts("hosts"), ",");
  step.hosts_place = record.place_of("hosts");
  if (const Template* lookup = record.lookup("hosts")) step.item_hosts = *lookup;
  read_action(record, group, around, step, notes);
  step.min_hosts = record.parsed("min_hosts", parse_share);
  step.shell = record.text("shell") == "bash" ? Shell::bash : Shell::sh;
  step.env = read_environment(record, notes);
  step.expect = read_criteria(record.records("expect"), around, step.id.empty() ? "?" : step.id);
  step.timeout = record.parsed("timeout", parse_duration).value_or(step.timeout);
  if (step.timeout == Duration(0)) record.error("timeout", "'timeout' cannot be zero");
  if (const Record* retry = record.record("retry")) {
    step.retry = {retry->count("attempts").value_or(1), retry->parsed("delay", parse_duration).value_or(Duration(0))};
  }
  step.once = record.flag("once");
  step.batch = read_batch(record);
  step.max_failures = record.parsed("max_failures", parse_share);
  step.irreversible = record.flag("irreversible");
  step.sudo = record.flag("sudo");
  step.reboot = record.flag("reboot");
  step.rehearsal_only = record.flag("rehearsal_only");
  step.rehearse = record.flag("rehearse") || step.rehearsal_only;
  step.max_output = record.parsed("max_output", parse_bytes);
  if (step.max_output == 0U) record.error("max_output", "'max_output' cannot be zero");
  step.estimate = record.parsed("estimate", parse_duration);
  read_effect(record, step, notes);
  read_items(record, group, notes, step);
  return step;
}

}  // namespace migrate::load
