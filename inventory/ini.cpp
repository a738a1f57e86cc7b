#include "inventory/ini.hpp"

// Ansible's INI format.
#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"

namespace migrate {
namespace {

std::string without_escapes(std::string_view quoted) {
  constexpr std::string_view kEscapes = "\\'\"nt";
  std::string text;
  for (std::size_t at = 1; at + 1 < quoted.size(); ++at) {
    const std::size_t escape = quoted[at] == '\\' ? kEscapes.find(quoted[at + 1]) : std::string_view::npos;
    text += escape == std::string_view::npos ? quoted[at] : "\\'\"\n\t"[escape];
    if (escape != std::string_view::npos) ++at;
  }
  return text;
}

// Ansible reads a value as a Python literal where it is one, and as text otherwise.
Value python_literal(std::string_view text) {
  static const Pattern token(R"(\A(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|True|False|None|#.*|[-+0-9.eE\[\]{}:,\s]+))");
  std::string json;
  for (std::string_view rest = text; !rest.empty();) {
    const auto found = token.search(rest);
    if (!found) return text;
    const std::string_view word = found->front();
    rest.remove_prefix(word.size());
    if (word[0] == '\'' || word[0] == '"') {
      json += to_json(without_escapes(word));
    } else if (word[0] != '#') {
      json += word == "None" ? "null" : to_lower(word);
    }
  }
  Result<Value> value = parse_json(json);
  if (!value) return text;
  // A label such as 3E1 is a number to Python, and keeps its spelling here like any other.
  if (value->type() == Value::Type::number)
    return Value::spelled_number(std::string(text.substr(0, value->text().size())));
  return std::move(*value);
}

std::optional<std::pair<std::string, Value>> assignment(std::string_view text, const Place& place,
                                                        Diagnostics& diagnostics) {
  const std::size_t equals = text.find('=');
  if (equals != std::string_view::npos && equals > 0) {
    return std::pair{std::string(trim(text.substr(0, equals))), python_literal(trim(text.substr(equals + 1)))};
  }
  diagnostics.error(place, fmt::format("expected NAME=VALUE, not '{}'", text),
                    "On a host's line, leave no space around '=' and quote a value that has spaces.");
  return std::nullopt;
}

void read_host_line(std::string_view line, const std::string& group, const Place& place, InventoryBuilder& builder) {
  const std::optional<std::vector<std::string>> words = shell_words(line, Hash::starts_comment);
  if (!words) return builder.diagnostics().error(place, "a quote is never closed");
  Value::Map variables;
  for (std::size_t index = 1; index < words->size(); ++index) {
    auto variable = assignment((*words)[index], place, builder.diagnostics());
    if (!variable) break;
    variables.push_back(std::move(*variable));
  }
  if (!words->empty()) builder.add_hosts(group, words->front(), variables, place);
}

}  // namespace

void read_ini_inventory(const Source& source, InventoryBuilder& builder) {
  static const Pattern header(R"(\A\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?\z)");
  static const Pattern child_line(R"(\A([^:\]\s]+)\s*(?:#.*)?\z)");
  Diagnostics& diagnostics = builder.diagnostics();
  std::string group = "ungrouped";
  std::string_view part = "hosts";
  int number = 0;
  for (const std::string_view raw : split_lines(source->text)) {
    const std::string_view line = trim(raw);
    const Place place{source, ++number, static_cast<int>(line.data() - raw.data()) + 1};
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (const auto parts = header.search(line)) {
      group = (*parts)[1];
      part = (*parts)[2].empty() ? "hosts" : (*parts)[2];
      if (part == "vars") {
        builder.set_group_variables(group, {}, place);
      } else if (part == "hosts" || part == "children") {
        builder.declare_group(group);
      } else {
        diagnostics.error(
            place, fmt::format("unknown kind of section '{}'", part),
            "Write [GROUP], [GROUP:children] or [GROUP:vars]." + did_you_mean(part, {"children", "vars"}));
      }
    } else if (line[0] == '[' && (line.back() == ']' || !contains(line, "]"))) {
      diagnostics.error(place, "this is not a valid section", "Write [GROUP], with no spaces inside the brackets.");
      part = "broken";
    } else if (part == "hosts") {
      read_host_line(line, group, place, builder);
    } else if (part == "vars") {
      if (auto variable = assignment(line, place, diagnostics)) builder.set_group_variables(group, {*variable}, place);
    } else if (part == "children") {
      const auto child = child_line.search(line);
      if (child) builder.add_child(group, std::string((*child)[1]), place);
      if (!child) diagnostics.error(place, "expected one group's name");
    }
  }
}

}  // namespace migrate
