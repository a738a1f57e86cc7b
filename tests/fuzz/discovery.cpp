// What hosts answer to `discover`, and the drafts that are made of it.

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/yaml_parser.hpp"
#include "inventory/load.hpp"
#include "orchestrator/discovery/drafts/drafts.hpp"
#include "orchestrator/discovery/survey/survey.hpp"
#include "runbooks/load/variables.hpp"
#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

using namespace discovery;

Source source_of(const std::string& name, const std::string& text) {
  return std::make_shared<const SourceFile>(SourceFile{name, text});
}

std::optional<Value> variables_in(const std::string& yaml) {
  Diagnostics diagnostics;
  const auto tree = parse_yaml(source_of("site.yaml", yaml), diagnostics);
  const auto value = tree ? load::Variables(nullptr, diagnostics).value(*tree) : std::nullopt;
  return diagnostics.empty() ? value : std::nullopt;
}

// The input is each tool's whole output, and also the free text within Slurm's.
std::string answer_with(std::string_view input) {
  const std::string_view word = input.substr(0, input.find('\n'));
  const std::string job = fmt::format("7|RUNNING|||n1|1||{0}|7|{0}|1|0|1|1|||/{0}|||{0}|\036", word);
  const std::string nodes = fmt::format("n1|idle|{0}|{0}|\036n2|down||{0}|\036", word);
  std::map<std::string, std::string> sections{{"jobs", job}, {"nodes", nodes}, {"partitions", "p|up|n[1-2]|\036"}};
  for (auto& [name, text] : sections) std::ranges::replace(text, '|', '\037');
  for (const char* name :
       {"gpus", "topology", "mounts", "addresses", "7", "ibnetdiscover mlx5_0:1", "saquery mlx5_0:1"})
    sections[name] = input;
  sections["ibstat"] = contains(input, "CA '")
                           ? input
                           : "CA 'mlx5_0'\n\tNumber of ports: 1\n\tPort 1:\n\t\tState: Active\n"
                             "\t\tPhysical state: LinkUp\n\t\tRate: 400\n\t\tLink layer: InfiniBand\n";
  std::string printed;
  for (const auto& [name, text] : sections)
    printed += fmt::format("@@migrate begin {}\n{}\n@@migrate errors\n\n@@migrate exit 0\n", name, text);
  return printed + "@@migrate end\n";
}

const Target drafts("discovery", [](std::string_view input) {
  const std::string printed = answer_with(input);
  const Facts facts = survey_site({"head"}, {"login"}, [&](const std::vector<Question>& questions) {
    return std::vector<Answer>(questions.size(), printed);
  });
  for (const Draft& draft : draft_files(facts, {.name = "move"})) {
    Diagnostics diagnostics;
    if (draft.name().ends_with(".yaml")) require(variables_in(draft.text()).has_value(), "a draft is valid YAML");
    if (draft.name().ends_with(".ini"))
      require(parse_inventory(source_of(draft.name(), draft.text()), diagnostics).has_value(), "an inventory loads");
  }
});

const Target text("yaml-text", [](std::string_view input) {
  if (!is_utf8(input) || input.find('\0') != std::string_view::npos) return;
  const auto read = variables_in(fmt::format("key: [{}]\n", yaml_text(input)));
  require(read && (*read)["key"] == Value::list_of({std::string(input)}), "a text reads back as itself");
});

}  // namespace
}  // namespace migrate::fuzz
