#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runbooks/load/keys.hpp"
#include "runbooks/load/variables.hpp"

namespace migrate::load {

// What reading one runbook needs throughout.
struct Loading {
  std::string main_file;
  Variables variables;
  Diagnostics& diagnostics;
};

class Record;

// One entry of `env`, `with` or `capture`.
struct Setting {
  std::string name;
  Place name_place;
  Template value;
  bool from_variable = false;
  std::string variable;  // "a.b" when it is exactly ${{ vars.a.b }}
};

struct Field {
  const Key* key = nullptr;
  Place key_place;
  Place place;
  bool broken = false;  // an error has been reported, so what it holds is incomplete
  bool from_variable = false;
  Template value;                 // a Value, unless its key allows a lookup that waits for the run
  std::vector<Setting> settings;  // patterns and templates
  std::vector<Record> records;    // section, sections and named

  const Value& data() const { return std::get<Value>(value.node); }
};

// A map whose keys and shapes have been checked against a Section, with files read and variables replaced.
class Record {
 public:
  Record(const YamlNode& node, const Section& section, Loading& loading);

  std::string name;  // its key in a map of named sections
  std::string wave;  // that it was read for
  Place place;
  bool broken = false;  // it is not a map, or has a key that is unknown and so may stand for a missing one

  const std::vector<Field>& fields() const { return fields_; }
  const Field* find(std::string_view key) const;
  bool has(std::string_view key) const { return find(key) != nullptr; }
  bool is_broken(std::string_view key) const { return has(key) ? find(key)->broken : broken; }
  const Place& place_of(std::string_view key) const { return has(key) ? find(key)->place : place; }

  // Each gives its empty value for a key that is absent or broken.
  const Value& data(std::string_view key) const;
  const Template* lookup(std::string_view key) const;  // what waits for the run, in place of data
  const std::string& text(std::string_view key) const { return data(key).text(); }
  bool flag(std::string_view key, bool fallback = false) const;
  std::vector<std::string> texts(std::string_view key) const { return data(key).texts(); }
  const std::vector<Setting>& settings(std::string_view key) const;
  const std::vector<Record>& records(std::string_view key) const;
  const Record* record(std::string_view key) const { return records(key).empty() ? nullptr : records(key).data(); }
  std::string path(std::string_view key) const;         // one that can be opened
  std::string variable_of(std::string_view key) const;  // as Setting::variable, even where the variable is null
  const std::string& last_variables_file() const { return loading_->variables.last_file(); }
  std::optional<int> count(std::string_view key) const;

  template <typename T>
  std::optional<T> parsed(std::string_view key, Result<T> (*parse)(std::string_view)) const {
    if (data(key).is_null()) return std::nullopt;
    Result<T> result = parse(text(key));
    if (result) return std::move(*result);
    error(key, std::string(key) + ": " + result.error().message);
    return std::nullopt;
  }

  void error(std::string_view key, std::string message, std::string hint = {}) const;  // at the key's value
  void refuse(std::initializer_list<std::string_view> keys, std::string_view reason) const;
  Diagnostics& diagnostics() const { return loading_->diagnostics; }

 private:
  void add(const YamlNode& node, const Key& key);
  bool read_lookup(const YamlNode& node, Field& field);
  void add_for_each_wave(const YamlNode& node, Field& field);
  bool read_plain(const YamlNode& node, Field& field);
  bool read_settings(const YamlNode& node, Field& field);
  bool read_operand(const YamlNode& node, Field& field);
  bool read_sections(const YamlNode& node, Field& field);
  std::optional<YamlNode> follow(const YamlNode& node, const Key& key);

  Loading* loading_;
  std::vector<Field> fields_;
  std::map<std::string, std::string, std::less<>> variables_;
};

// What was written, as text that no order of keys, quoting or comment changes, and without words for people.
std::string stable_text(const Field& field);
std::string stable_text(const Record& record);

}  // namespace migrate::load
