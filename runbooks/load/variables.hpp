#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/yaml.hpp"
#include "runbooks/model/template.hpp"

namespace migrate::load {

// The part of a value that a dotted path names. `name` is what the value is called, for the error.
Result<Value> descend(const Value& value, std::span<const std::string> path, std::string name);

// The runbook's `vars`, and the reading of `${{ ... }}`. Each function reports its errors and then gives nothing.
class Variables {
 public:
  // `declared` is a map, a path, or a list of both.
  Variables(const YamlNode* declared, Diagnostics& diagnostics);

  void check_all();                                            // those that nothing uses, too
  std::optional<Value> value(const YamlNode& node);            // run-time references are errors
  std::optional<Template> to_template(const YamlNode& node);   // they are kept
  const std::string& last_file() const { return last_file_; }  // the one whose values win

  // For the search for unknown keys: each source as it was read, and the paths that have been looked up.
  const std::vector<YamlNode>& sources() const { return sources_; }
  const std::set<std::vector<std::string>>& used() const { return used_; }

  // What `wave.X` looks in until the next call. `all` is null outside a phase that has the key `waves`.
  void enter_wave(const Value::List* all, const Value* wave);
  bool has_waves() const { return waves_ != nullptr; }

 private:
  void merge_source(const YamlNode& source);
  std::optional<Template> scan(const YamlNode& scalar);
  std::optional<Template> evaluate(std::string_view expression, const Place& place);
  std::optional<Value> look_up(std::span<const std::string> path, const Place& place);
  std::optional<Value> look_up_in_wave(std::span<const std::string> path, const Place& place);
  std::optional<Value> variable(const YamlNode& node, const Place& used_at);

  Diagnostics& diagnostics_;
  YamlNode root_{.type = Value::Type::map};
  std::string last_file_;
  std::vector<YamlNode> sources_;
  std::set<std::vector<std::string>> used_;
  bool incomplete_ = false;  // a file could not be read, so an unknown name is no news
  std::map<const YamlNode*, std::optional<Value>> resolved_;
  std::vector<const YamlNode*> resolving_;
  std::size_t expanded_bytes_ = 0;
  const Value::List* waves_ = nullptr;
  const Value* wave_ = nullptr;
};

}  // namespace migrate::load
