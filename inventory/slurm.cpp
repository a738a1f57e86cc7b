#include "inventory/slurm.hpp"

// The nodes, node sets, partitions and controllers of a slurm.conf.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/yaml.hpp"
#include "inventory/node_set.hpp"

namespace migrate {
namespace {

constexpr int kMaxIncludes = 200;
constexpr const char* kNodes = "slurm_nodes";
constexpr const char* kControllers = "slurm_controllers";

using Settings = std::map<std::string, std::string>;  // by lower-case key

// A line's KEY=VALUE words. Slurm allows spaces around the '=', and knows only double quotes.
Names words_of(std::string_view line) {
  static const Pattern word(R"((?:"[^"]*"|\S)+)");
  Names keys;  // each with its '='
  for (const Pattern::Groups& found : word.search_all(line)) {
    if (keys.empty() || !found[0].starts_with('=')) keys.emplace_back();
    keys.back() += found[0];
  }
  Names words;
  for (const std::string& text : keys) {
    const bool lacks_value = !words.empty() && words.back().find('=') == words.back().size() - 1;
    if (!lacks_value || (contains(text, "=") && !text.starts_with('"'))) words.emplace_back();
    words.back() += text;
  }
  for (std::string& text : words) std::erase(text, '"');
  return words;
}

class SlurmReader {
 public:
  explicit SlurmReader(InventoryBuilder& builder) : builder_(builder) {}

  void read(const Source& source) {
    std::string line;
    Place place{source, 1};
    int number = 0;
    for (const std::string_view raw : split(source->text, '\n')) {
      ++number;
      line += trim(raw.substr(0, raw.find('#'))).empty() ? "" : raw.substr(0, raw.find('#'));
      if (trim(line).ends_with('\\')) {
        line.erase(line.rfind('\\'));
        continue;
      }
      read_line(line, place);
      line.clear();
      place.line = number + 1;
    }
  }

  // A partition may be written above its nodes.
  void add_groups() {
    for (const Grouping& group : groups_) {
      builder_.declare_group(group.name);
      for (const std::string_view term : split_outside_brackets(group.nodes, ",")) {
        const std::string name(term);
        if (to_lower(name) == "all") {
          builder_.add_child(group.name, kNodes, group.place);
        } else if (node_sets_.contains(name)) {
          if (name != group.name) builder_.add_child(group.name, name, group.place);
        } else {
          builder_.add_hosts(group.name, name, {}, group.place);
        }
      }
      for (const std::string& host : by_feature_[group.feature]) builder_.add_hosts(group.name, host, {}, group.place);
    }
  }

  // The older spelling of SlurmctldHost, which Slurm ignores beside the newer.
  void add_control_machines() {
    if (general_.contains("slurmctldhost")) return;
    add_control_machine(general_["controlmachine"], general_["controladdr"].value);
    add_control_machine(general_["backupcontroller"], general_["backupaddr"].value);
  }

 private:
  struct Setting {
    std::string value;
    Place place;
  };
  struct Grouping {
    std::string name;
    std::string nodes;
    std::string feature;
    Place place;
  };

  void read_line(std::string_view line, const Place& place) {
    const Names words = words_of(with_plain_spaces(line));
    if (words.empty()) return;
    const std::string kind = to_lower(words.front().substr(0, words.front().find('=')));
    if (kind == "include" && words.size() == 2) return include(words[1], place);
    Settings settings;
    for (const std::string& word : words) {
      const std::size_t equals = word.find('=');
      const std::string key = to_lower(word.substr(0, equals));
      settings[key == "features" ? "feature" : key] = equals == std::string::npos ? "" : word.substr(equals + 1);
    }
    const std::string name = settings[kind];
    const bool defaults = to_lower(name) == "default";
    if (kind == "nodename") {
      settings.insert(node_defaults_.begin(), node_defaults_.end());
      if (defaults) node_defaults_ = settings;
      if (!defaults) add_nodes(settings, place);
    } else if (kind == "partitionname" && defaults) {
      if (settings.contains("nodes")) default_nodes_ = settings["nodes"];
    } else if (kind == "partitionname") {
      groups_.push_back({name, settings.emplace("nodes", default_nodes_).first->second, "", place});
    } else if (kind == "nodeset") {
      node_sets_.insert(name);
      groups_.push_back({name, settings["nodes"], settings["feature"], place});
    } else {
      if (settings.contains("slurmctldhost")) add_controller(settings["slurmctldhost"], place);
      for (const auto& [key, value] : settings) general_[key] = {value, place};
    }
  }

  void include(std::string path, const Place& place) {
    if (const std::size_t mark = path.find("%c"); mark != std::string::npos && general_.contains("clustername"))
      path.replace(mark, 2, to_lower(general_["clustername"].value));
    if (++includes_ > kMaxIncludes) {
      return builder_.diagnostics().error(place, fmt::format("more than {} Include lines were followed", kMaxIncludes));
    }
    if (const Source source = read_source(path_beside(place.file->path, path), place, builder_.diagnostics())) {
      read(source);
    }
  }

  // NAME or NAME(ADDRESS)
  void add_controller(const std::string& written, const Place& place) {
    const std::size_t open = written.find('(');
    Value::Map variables;
    if (open != std::string::npos && written.ends_with(')')) {
      variables.emplace_back("ansible_host", written.substr(open + 1, written.size() - open - 2));
    }
    builder_.add_hosts(kControllers, written.substr(0, open), variables, place);
  }

  // Several names share an address that moves between them, so it is none's own.
  void add_control_machine(const Setting& names, const std::string& address) {
    if (names.value.empty()) return;
    Value::Map variables;
    if (!address.empty() && !contains(names.value, ",")) variables.emplace_back("ansible_host", address);
    builder_.add_hosts(kControllers, names.value, variables, names.place);
  }

  void add_nodes(Settings settings, const Place& place) {
    const std::string address = settings.contains("nodeaddr") ? settings["nodeaddr"] : settings["nodehostname"];
    Value::Map variables;
    for (const auto& [key, value] : settings) {
      if (!key.starts_with("node")) variables.emplace_back("slurm_" + key, number_or_text(value));
    }
    const std::vector<std::string> names = builder_.add_hosts(kNodes, settings["nodename"], variables, place);
    if (settings["nodename"].empty()) builder_.diagnostics().error(place, "expected NodeName=NAMES, with no spaces");
    for (const std::string_view feature : split_outside_brackets(settings["feature"], ",")) {
      if (!names.empty()) by_feature_[std::string(feature)].push_back(settings["nodename"]);
    }
    if (address.empty() || names.empty()) return;
    const Result<std::vector<std::string>> addresses = expand_nodes(address);
    if (!addresses) return builder_.diagnostics().error(place, addresses.error().message);
    if (addresses->size() != 1 && addresses->size() < names.size()) {
      return builder_.diagnostics().error(
          place, fmt::format("{} but {}", count_of(names.size(), "node"), count_of(addresses->size(), "address")));
    }
    for (std::size_t index = 0; index < names.size(); ++index) {
      builder_.add_hosts("all", names[index], {{"ansible_host", (*addresses)[index % addresses->size()]}}, place);
    }
  }

  InventoryBuilder& builder_;
  std::map<std::string, Setting> general_;  // the last of each key, outside nodes and partitions
  Settings node_defaults_;
  std::string default_nodes_;
  std::vector<Grouping> groups_;
  std::set<std::string> node_sets_;
  std::map<std::string, std::vector<std::string>> by_feature_;
  int includes_ = 0;
};

}  // namespace

void read_slurm_inventory(const Source& source, InventoryBuilder& builder) {
  builder.declare_group(kNodes);
  SlurmReader reader(builder);
  reader.read(source);
  reader.add_control_machines();
  reader.add_groups();
}

}  // namespace migrate
