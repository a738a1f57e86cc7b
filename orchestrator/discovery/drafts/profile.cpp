#include "orchestrator/discovery/drafts/profile.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/yaml_parser.hpp"
#include "orchestrator/discovery/hardware.hpp"

namespace migrate::discovery {
namespace {

// [1] is the line's start, and [2] the profile's path.
std::optional<Pattern::Groups> profile_line_in(std::string_view runbook) {
  static const Pattern line(R"(^( *- +)(profiles/[\w.-]+\.yaml|profile\.yaml)\b.*\n)");
  return line.search(runbook);
}

std::vector<ChosenProfile> profiles_in(const Surroundings& surroundings) {
  std::vector<ChosenProfile> profiles;
  for (const auto& [path, text] : surroundings.profiles) {
    Diagnostics diagnostics;
    const auto tree = parse_yaml(std::make_shared<const SourceFile>(SourceFile{path, text}), diagnostics);
    if (tree && profile_line_in(fmt::format("- {}\n", path))) profiles.push_back({path, value_of(*tree)});
  }
  return profiles;
}

Names words_of(std::string_view model) {
  static const Pattern word("[A-Za-z0-9]+");
  Names words;
  for (const auto& found : word.search_all(model)) words.push_back(to_lower(found[0]));
  return words;
}

// By whole words, since a GB200 is no B200. A PCIe card has other limits than its namesake on a board with NVSwitches.
bool fits(const ChosenProfile& profile, const std::string& model) {
  const Names wanted = words_of(profile.values["gpu"]["model"].text());
  const Names words = words_of(model);
  return !wanted.empty() && std::ranges::all_of(wanted, [&](const std::string& word) { return has(words, word); }) &&
         has(words, "pcie") == has(wanted, "pcie") && has(words, "nvl") == has(wanted, "nvl");
}

ChosenProfile own_profile(const Cluster& colo, const Gpus& gpus) {
  std::vector<double> limits;
  for (const Node& node : colo.nodes) {
    if (!node.machine || !node.machine->gpus || *node.machine->gpus != gpus) continue;
    if (node.machine->power_limit) limits.push_back(*node.machine->power_limit);
  }
  Draft draft("profile.yaml");
  draft.add("# Drafted by `migrate discover`, since none in profiles/ fits these GPUs.");
  draft.to_decide("the limits on the data sheet, which `migrate steps gpu.health` lists. Until then most go unchecked",
                  "gpu:");
  draft.guessed("what most nodes have", fmt::format("  gpus: {}", gpus.count));
  if (!gpus.model.empty()) draft.add("  model: " + yaml_text(printable(gpus.model)));
  if (const auto limit = commonest(limits); limit && *limit > 0)
    draft.guessed("the GPUs' default limit", fmt::format("  min_power_limit: {} W", format_number(*limit)));
  return {draft.name(), Value().set("gpu", Value().set("gpus", gpus.count)), draft};
}

}  // namespace

ChosenProfile choose_profile(const Cluster& colo, const Surroundings& surroundings) {
  const auto line = profile_line_in(surroundings.runbook);
  const std::string present(line ? (*line)[2] : "");
  std::vector<ChosenProfile> profiles = profiles_in(surroundings);
  std::ranges::stable_partition(profiles, [&](const ChosenProfile& profile) { return profile.path == present; });
  const auto gpus = usual_gpus(colo.nodes);
  for (const ChosenProfile& profile : profiles) {
    if (gpus && fits(profile, gpus->model)) return profile;
  }
  // Slurm's name for a model is the site's own, and too little to write a profile from.
  if (std::ranges::any_of(colo.nodes, [](const Node& node) { return node.machine && node.machine->gpus; }))
    return own_profile(colo, *gpus);
  const bool has_present = !profiles.empty() && profiles.front().path == present;
  return {.path = present, .values = has_present ? profiles.front().values : Value(), .is_known = false};
}

std::optional<Draft> draft_runbook(std::string_view runbook, const ChosenProfile& profile) {
  const auto found = profile_line_in(runbook);
  if (!found || (*found)[2] == profile.path) return std::nullopt;
  const auto start = static_cast<std::size_t>(found->front().data() - runbook.data());
  Draft draft("migration.yaml");
  for (const auto line : split_lines(runbook.substr(0, start))) draft.add(line);
  draft.add(fmt::format("{}{}", (*found)[1], profile.path));
  for (const auto line : split_lines(runbook.substr(start + found->front().size()))) draft.add(line);
  return draft;
}

}  // namespace migrate::discovery
