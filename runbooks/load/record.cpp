#include "runbooks/load/record.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/flag.hpp"
#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/yaml_parser.hpp"
#include "runbooks/load/waves.hpp"

namespace migrate::load {
namespace {

bool uses_variable(const YamlNode& node) { return node.computed || contains(node.text, "${{"); }

std::string variable_in(const YamlNode& node) {
  static const Pattern whole(R"(\A\$\{\{ *vars\.(\S+?) *\}\}\z)");
  const auto found = node.computed || !uses_variable(node) ? std::nullopt : whole.search(node.text);
  return found ? std::string((*found)[1]) : "";
}

std::span<const YamlNode> items_of(const YamlNode& node) {
  return node.is_list() ? std::span(node.children) : std::span(&node, 1);
}

Result<Value> as_flag(const Value& value) {
  if (const std::optional<bool> flag = parse_flag(value.text())) return Value(*flag);
  return Error{"must be true or false"};
}

Result<Value> as_scalars(const Value& value, const Key& key) {
  Value::List items;
  for (const Value& item : value.is_list() ? std::span(value.items()) : std::span(&value, 1)) {
    if (item.is_null() && (key.traits & kMayBeEmpty)) continue;
    if (!item.is_scalar()) return Error{"must be a single value or a list of them"};
    items.push_back(item);
  }
  return Value(std::move(items));
}

Result<Value> as_scalar(const Value& value, const Key& key) {
  if (!value.is_scalar()) return Error{"must be a single value; put text that starts with [ or { in quotes"};
  const std::vector<std::string_view> words = split_words(key.choices);
  const std::vector<std::string> choices(words.begin(), words.end());
  if (choices.empty() || has(choices, value.text())) return value;
  return Error{
      fmt::format("must be {}, not '{}'.{}", join(choices, " or "), value.text(), did_you_mean(value.text(), choices))};
}

Result<Value> shaped(const Value& value, const Key& key) {
  if (key.shape == Shape::flag) return as_flag(value);
  if (key.shape == Shape::scalars) return as_scalars(value, key);
  if (key.shape != Shape::data && key.shape != Shape::items) return as_scalar(value, key);
  if (value.is_list()) return value;
  if (key.shape == Shape::data) return Error{"must be a list"};
  const Result<Value> selector = as_scalars(value["hosts"], key);
  if (value.entries().size() == 1 && selector) return Value(Value::Map{{"hosts", join(selector->texts(), ",")}});
  return Error{"must be a list, ${{ steps.ID.METRIC }} or {hosts: SELECTOR}"};
}

bool waits_for_the_run(const YamlNode& node, const Key& key) {
  static const Pattern of_item(R"(\$\{\{\s*item\b)");
  static const Pattern of_step(R"(\A\$\{\{\s*steps\.[^}]*\}\}\z)");
  if (node.computed) return false;
  if (key.shape == Shape::items) return of_step.found_in(node.text);
  return (key.traits & kOfItem) &&
         std::ranges::any_of(items_of(node), [](const YamlNode& part) { return of_item.found_in(part.text); });
}

Template stable_form(const Record& record);

Template stable_form(const Field& field) {
  // A condition asks of a list only whether it has entries.
  if (const auto* value = std::get_if<Value>(&field.value.node);
      field.key->shape == Shape::operand && value && value->is_list())
    return {Value(!value->items().empty())};
  if (field.key->shape == Shape::section && !field.records.empty()) return stable_form(field.records[0]);
  if (field.key->section) {
    Template::List items;
    for (const Record& record : field.records) items.push_back(stable_form(record));
    return {std::move(items)};
  }
  if (field.key->shape != Shape::templates && field.key->shape != Shape::patterns) return field.value;
  Template::Map entries;
  for (const Setting& setting : field.settings) entries.emplace_back(setting.name, setting.value);
  return {std::move(entries)};
}

Template stable_form(const Record& record) {
  Template::Map entries;
  for (const Field& field : record.fields()) {
    if (!(field.key->traits & kWords)) entries.emplace_back(field.key->name, stable_form(field));
  }
  return {std::move(entries)};
}

}  // namespace

Record::Record(const YamlNode& node, const Section& section, Loading& loading) : place(node.place), loading_(&loading) {
  std::vector<std::string> names;
  names.reserve(section.keys.size());
  for (const Key& key : section.keys) names.emplace_back(key.name);
  const std::string what = fmt::format("this {}", section.name);
  const bool shorthand = !node.is_map() && !node.is_null();
  if (shorthand && section.shorthand.empty()) {
    diagnostics().error(place, what + " must be a map", "Its keys are " + join(names, ", ") + ".");
    broken = true;
    return;
  }
  if (node.is_map()) {
    const std::size_t known_errors = diagnostics().errors().size();
    refuse_unknown_keys(node, names, what, diagnostics());
    broken = diagnostics().errors().size() > known_errors;
  }
  for (const Key& key : section.keys) {
    const YamlNode* child = !shorthand ? node.find(key.name) : key.name == section.shorthand ? &node : nullptr;
    if (child && key.shape != Shape::variables) add(*child, key);
    if ((key.traits & kRequired) && !has(key.name) && !broken) {
      diagnostics().error(place, fmt::format("{} needs '{}'", what, key.name), std::string(key.help));
    }
  }
}

std::string Record::variable_of(std::string_view key) const {
  const auto found = variables_.find(key);
  return found == variables_.end() ? "" : found->second;
}

void Record::add(const YamlNode& node, const Key& key) {
  if (std::string variable = variable_in(node); !variable.empty()) variables_.emplace(key.name, std::move(variable));
  Field field{.key = &key,
              .key_place = node.key_place.file ? node.key_place : node.place,
              .place = node.place,
              .from_variable = uses_variable(node)};
  if (waits_for_the_run(node, key)) {
    field.broken = !read_lookup(node, field);
    return fields_.push_back(std::move(field));
  }
  const bool shell = key.shape == Shape::shell || (key.section && key.section->shorthand == "run" && !node.is_map());
  std::optional<YamlNode> given = node;
  if (shell && field.from_variable) {
    diagnostics().error(node.place, "${{ }} is never pasted into shell text",
                        "Pass the value through 'env', as in env: {NAME: \"${{ vars.x }}\"}, and use \"$NAME\".");
    given.reset();
  } else if (key.shape != Shape::operand) {
    given = follow(node, key);
  }
  if (given && given->is_null()) {
    if ((key.traits & kMayBeEmpty) || (field.from_variable && !(key.traits & (kVital | kRequired)))) {
      if (key.shape != Shape::items) return;
      fields_.push_back(std::move(field));  // a step without its list must not run as though it had none
      return;
    }
    diagnostics().error(node.place, fmt::format("'{}' has no value", key.name), std::string(key.help));
    given.reset();
  }
  if (!given) {
    field.broken = true;
  } else if (key.section) {
    field.broken = !read_sections(*given, field);
  } else if (key.shape == Shape::templates || key.shape == Shape::patterns) {
    field.broken = !read_settings(*given, field);
  } else {
    field.broken = !(key.shape == Shape::operand ? read_operand(*given, field) : read_plain(*given, field));
  }
  fields_.push_back(std::move(field));
}

// What a scalar stands for: a variable's value, or the file that it names.
std::optional<YamlNode> Record::follow(const YamlNode& node, const Key& key) {
  if (!node.is_scalar()) return node;
  const std::optional<Value> value = loading_->variables.value(node);
  if (!value) return std::nullopt;
  if (!(key.traits & kOrPath) || !value->is_scalar()) return uses_variable(node) ? node_of(*value, node.place) : node;
  const std::string& beside = uses_variable(node) ? loading_->main_file : node.place.file->path;
  return read_yaml(path_beside(beside, value->text()), node.place, diagnostics());
}

bool Record::read_lookup(const YamlNode& node, Field& field) {
  std::optional<Template> value = loading_->variables.to_template(node);
  if (!value) return false;
  for (const Reference& reference : references_in(*value)) {
    if (field.key->shape == Shape::items || reference.root == Reference::Root::item) continue;
    diagnostics().error(reference.place, fmt::format("'{}' cannot use {}", field.key->name, reference.text()),
                        "It can look up vars.X, wave.X and item.");
    return false;
  }
  field.value = std::move(*value);
  return true;
}

bool Record::read_plain(const YamlNode& node, Field& field) {
  const std::optional<Value> value = loading_->variables.value(node);
  if (!value) return false;
  Result<Value> checked = shaped(*value, *field.key);
  if (checked) {
    field.value = {std::move(*checked), node.place};
  } else {
    diagnostics().error(node.place, fmt::format("'{}' {}", field.key->name, checked.error().message));
  }
  return static_cast<bool>(checked);
}

bool Record::read_settings(const YamlNode& node, Field& field) {
  if (!node.is_map()) {
    diagnostics().error(node.place, fmt::format("'{}' must be a map of names to values", field.key->name));
    return false;
  }
  bool sound = true;
  for (const YamlNode& child : node.children) {
    if (child.key.starts_with("x-")) continue;
    std::optional<Template> value;
    if (field.key->shape == Shape::templates) {
      value = loading_->variables.to_template(child);
    } else if (std::optional<Value> plain = loading_->variables.value(child)) {
      value = Template{std::move(*plain), child.place};
    }
    sound = sound && value;
    if (value)
      field.settings.push_back(
          {child.key, child.key_place, std::move(*value), uses_variable(child), variable_in(child)});
  }
  return sound;
}

// vars.X, host.X and item need no ${{ }} here. Any other bare text is a metric's name.
bool Record::read_operand(const YamlNode& node, Field& field) {
  const std::string_view root = split(node.text, '.')[0];
  YamlNode written = node;
  if (root == "vars" || root == "host" || root == "item" || (root == "wave" && loading_->variables.has_waves())) {
    written = {.type = Value::Type::text, .text = "${{ " + node.text + " }}", .place = node.place};
  }
  field.from_variable = !written.computed && contains(written.text, "${{");
  const bool whole = written.text.rfind("${{") == 0 && written.text.find("}}") + 2 == written.text.size();
  if (!node.is_scalar() || (field.from_variable && !whole)) {
    diagnostics().error(node.place, "'value' must name one thing", std::string(field.key->help));
    return false;
  }
  std::optional<Template> value = loading_->variables.to_template(written);
  if (value) field.value = std::move(*value);
  return value.has_value();
}

bool Record::read_sections(const YamlNode& node, Field& field) {
  const Key& key = *field.key;
  if (key.shape == Shape::section) return !field.records.emplace_back(node, *key.section, *loading_).broken;
  const bool named = key.shape == Shape::named;
  if (named && !node.is_map()) {
    diagnostics().error(node.place,
                        fmt::format("'{}' must be a map with one entry for each {}", key.name, key.section->name));
    return false;
  }
  bool sound = true;
  for (const YamlNode& item : named ? std::span(node.children) : items_of(node)) {
    if (named && item.key.starts_with("x-")) continue;
    const std::optional<YamlNode> given = follow(item, named ? Key{} : key);
    sound = sound && given;
    if (!given) continue;
    if ((key.traits & kInWaves) && given->find("waves") != nullptr) {
      add_for_each_wave(*given, field);
      continue;
    }
    Record& record = field.records.emplace_back(*given, *key.section, *loading_);
    if (named) {
      record.name = item.key;
      record.place = item.key_place;
    }
  }
  return sound && !field.broken;
}

void Record::add_for_each_wave(const YamlNode& node, Field& field) {
  Variables& variables = loading_->variables;
  const std::optional<Waves> waves = read_waves(node, variables, diagnostics());
  if (!waves) {
    field.broken = true;
    return;
  }
  const auto add = [&](const Value* wave, const std::string& name) {
    variables.enter_wave(&waves->all, wave);
    field.records.emplace_back(node, *field.key->section, *loading_).wave = name;
  };
  for (const Value& wave : waves->all) add(&wave, wave["name"].text());
  if (waves->all.empty()) add(waves->defaults.is_null() ? nullptr : &waves->defaults, "");
  variables.enter_wave(nullptr, nullptr);
}

const Field* Record::find(std::string_view key) const {
  for (const Field& field : fields_) {
    if (field.key->name == key) return &field;
  }
  return nullptr;
}

const Value& Record::data(std::string_view key) const {
  static const Value absent;
  const Field* field = find(key);
  return field && !lookup(key) ? field->data() : absent;
}

const Template* Record::lookup(std::string_view key) const {
  const Field* field = find(key);
  return field && !std::holds_alternative<Value>(field->value.node) ? &field->value : nullptr;
}

bool Record::flag(std::string_view key, bool fallback) const {
  return data(key).is_null() ? fallback : text(key) == "true";
}

const std::vector<Setting>& Record::settings(std::string_view key) const {
  static const std::vector<Setting> none;
  const Field* field = find(key);
  return field ? field->settings : none;
}

const std::vector<Record>& Record::records(std::string_view key) const {
  static const std::vector<Record> none;
  const Field* field = find(key);
  return field ? field->records : none;
}

std::string Record::path(std::string_view key) const {
  if (text(key).empty()) return {};
  return path_beside(find(key)->from_variable ? loading_->main_file : place_of(key).file->path, text(key));
}

std::optional<int> Record::count(std::string_view key) const {
  return parsed<int>(key, [](std::string_view text) -> Result<int> {
    const std::int64_t number = parse_integer(text).value_or(0);
    if (number >= 1 && number <= 1'000'000) return static_cast<int>(number);
    return Error{fmt::format("'{}' is not a whole number from 1 to 1000000", text)};
  });
}

void Record::error(std::string_view key, std::string message, std::string hint) const {
  diagnostics().error(place_of(key), std::move(message), std::move(hint));
}

void Record::refuse(std::initializer_list<std::string_view> keys, std::string_view reason) const {
  for (const std::string_view key : keys) {
    if (const Field* field = find(key)) diagnostics().error(field->key_place, fmt::format("'{}' {}", key, reason));
  }
}

std::string stable_text(const Field& field) { return describe(stable_form(field)); }
std::string stable_text(const Record& record) { return describe(stable_form(record)); }

}  // namespace migrate::load
