// Targets for what people write: runbooks, templates, inventories, selectors and node sets.

#include <algorithm>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/yaml_parser.hpp"
#include "inventory/connection_settings.hpp"
#include "inventory/load.hpp"
#include "inventory/node_set.hpp"
#include "runbooks/load/variables.hpp"
#include "steps/binding/bind_steps.hpp"
#include "steps/binding/check_metrics.hpp"
#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

Source source_of(std::string path, std::string text) {
  return std::make_shared<const SourceFile>(SourceFile{std::move(path), std::move(text)});
}

// Without a slash, written or escaped, a path in the input stays in the fuzzer's own empty folder.
std::string without_paths(std::string text) {
  std::replace_if(text.begin(), text.end(), [](char c) { return c == '/' || c == '\\'; }, '|');
  return text;
}

void require_presentable(const Diagnostics& diagnostics) {
  for (const Diagnostic& error : diagnostics.errors()) {
    const std::string shown = render(error);
    require(!error.message.empty() && printable(shown) == shown, "an error can be shown");
  }
}

const Inventory& cluster() {
  static const Inventory inventory = [] {
    Diagnostics diagnostics;
    return *parse_inventory(source_of("hosts", "::1\n[gpu]\ngpu[1-4] rack=a1\n[login]\nlogin1\n[none]"), diagnostics);
  }();
  return inventory;
}

void load_text(const std::string& text) {
  Diagnostics diagnostics;
  std::optional<load::Draft> draft = load::load_runbook(source_of("migration.yaml", text), diagnostics);
  require(draft || !diagnostics.empty(), "a refusal gives its cause");
  if (draft) {
    steps::bind_steps(*draft, &cluster(), diagnostics);
    steps::check_metrics(*draft, diagnostics);
  }
  require_presentable(diagnostics);
  if (!diagnostics.empty()) return;
  for (const Phase& phase : draft->runbook.phases) {
    for (const Step& step : phase.steps) {
      if (std::holds_alternative<ManualAction>(step.action)) continue;
      require(static_cast<bool>(cluster().select(step.hosts)), "a step that loads has hosts");
      const auto* run = std::get_if<RunAction>(&step.action);
      require(!run || !contains(run->text, "${{"), "shell text holds no reference");
    }
  }
}

// The input is tried as a whole runbook, and as the keys of a step and of a criterion.
const Target runbook("runbook", [](std::string_view input) {
  const Result<std::string> decoded = decode_text(input);
  if (!decoded) return;
  const std::string text = without_paths(*decoded);
  const std::string head = "{version: 1, name: m, vars: {group: gpu, list: [a], nothing: ~}, phases: [{id: p, steps: [";
  load_text(text);
  load_text(head + "{id: s, " + text + "}]}]}");
  load_text(head + "{id: kernel, hosts: gpu, run: x}], gate: {criteria: {id: c, " + text + "}}}]}");
});

const Target yaml("yaml", [](std::string_view input) {
  const Result<std::string> text = decode_text(input);
  if (!text) return;
  require(is_utf8(*text) && !contains(*text, "\r\n"), "decoded text is UTF-8 without CRLF");
  Diagnostics diagnostics;
  const std::optional<YamlNode> root = parse_yaml(source_of("f", *text), diagnostics);
  require_presentable(diagnostics);
  if (root) require(static_cast<bool>(parse_json(to_json(value_of(*root)))), "a value is written as valid JSON");
});

// The input is the variables, each of which may look up the others.
const Target templates("template", [](std::string_view input) {
  const Place place{source_of("f", "")};
  YamlNode declared{.type = Value::Type::map, .place = place};
  for (const std::string_view line : split(input, '\n')) {
    declared.children.push_back({.type = Value::Type::text,
                                 .text = std::string(line),
                                 .place = place,
                                 .key = "v" + std::to_string(declared.children.size())});
  }
  Diagnostics diagnostics;
  load::Variables variables(&declared, diagnostics);
  const std::optional<Template> source = variables.to_template(declared.children.front());
  require(source || !diagnostics.empty(), "a refusal gives its cause");
  if (!source) return;
  std::size_t lookups = 0;
  const Result<Value> value = expand(*source, [&](const Reference&) {
    ++lookups;
    return Value("${{ item }}");
  });
  require(value && lookups == references_in(*source).size(), "what a lookup returns is not scanned again");
});

const Target units("units", [](std::string_view input) {
  if (const Result<Duration> duration = parse_duration(input)) {
    require(static_cast<bool>(parse_duration(format_duration(*duration))), "a duration reads back");
  }
  if (const Result<Time> time = parse_time(input)) format_time(*time);
  if (const Result<std::uint64_t> bytes = parse_bytes(input)) format_bytes(*bytes);
});

void require_round_trip(const std::vector<std::string>& names) {
  const Result<std::vector<std::string>> again = expand_nodes(fold_nodes(names));
  require(again && std::set(again->begin(), again->end()) == std::set(names.begin(), names.end()),
          "a node set prints as it parses");
}

const Target node_set("node-set", [](std::string_view input) {
  if (const auto names = expand_nodes(input); names && names->size() < 2000) require_round_trip(*names);
});

const Target selector("selector", [](std::string_view input) {
  const auto hosts = cluster().select(input);
  require(!hosts || !hosts->empty(), "matching nothing is an error");
});

const Target inventory("inventory", [](std::string_view input) {
  const Result<std::string> text = decode_text(input);
  if (!text) return;
  for (const char* name : {"hosts", "hosts.csv", "slurm.conf"}) {
    Diagnostics diagnostics;
    const auto loaded = parse_inventory(source_of(name, without_paths(*text)), diagnostics);
    require(loaded.has_value() == diagnostics.empty(), "an inventory loads, or says why not");
    require_presentable(diagnostics);
    const auto hosts = loaded ? loaded->select("all") : Error{};
    if (!hosts || hosts->size() > 100) continue;
    for (const Host* host : *hosts) {
      const auto own = loaded->select(host->name);
      for (const UnhonouredSetting& setting : unhonoured_settings(*host))
        require(!setting.message.empty(), "a setting that is not honoured is named");
      require(own && *own == std::vector{host}, "a host's name selects it");
    }
  }
});

}  // namespace
}  // namespace migrate::fuzz
