#include "orchestrator/discovery/drafts/profile.hpp"

#include <fmt/core.h>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/yaml_parser.hpp"
#include "orchestrator/discovery/hardware.hpp"
#include "runbooks/shipped.hpp"

namespace migrate::discovery {
namespace {

constexpr std::string_view kRunbookFolder = "gpu-colo/";
constexpr std::string_view kDefaultProfile = "profiles/h100.yaml";

std::vector<ChosenProfile> shipped_profiles() {
  std::vector<ChosenProfile> profiles;
  for (const ShippedFile& file : shipped_files()) {
    if (!file.path.starts_with(fmt::format("{}profiles/", kRunbookFolder))) continue;
    const std::string path(file.path.substr(kRunbookFolder.size()));
    Diagnostics diagnostics;
    const auto tree =
        parse_yaml(std::make_shared<const SourceFile>(SourceFile{path, std::string(file.text)}), diagnostics);
    if (tree) profiles.push_back({path, value_of(*tree)});
  }
  return profiles;
}

// By whole words, since a GB200 is no B200. The shipped profiles are of boards with NVSwitches, not of PCIe cards.
bool fits(const ChosenProfile& profile, const std::string& model) {
  static const Pattern word("[a-z0-9]+");
  const std::string lower = to_lower(model);
  Names words;
  for (const auto& found : word.search_all(lower)) words.emplace_back(found[0]);
  return has(words, to_lower(profile.values["gpu"]["model"].text())) && !has(words, "pcie") && !has(words, "nvl");
}

ChosenProfile own_profile(const Cluster& colo, const Gpus& gpus) {
  std::vector<double> limits;
  bool was_seen = false;
  for (const Node& node : colo.nodes) {
    if (!node.machine || !node.machine->gpus || *node.machine->gpus != gpus) continue;
    was_seen = true;
    if (node.machine->power_limit) limits.push_back(*node.machine->power_limit);
  }
  Draft draft("profile.yaml");
  draft.add("# Drafted by `migrate discover`, since no shipped profile fits these GPUs.");
  draft.to_decide("the limits on the data sheet, which `migrate steps gpu.health` lists. Until then most go unchecked",
                  "gpu:");
  draft.guessed("what most nodes have", fmt::format("  gpus: {}", gpus.count));
  // Slurm's name for a model is the site's own, and nvidia-smi need not have it.
  if (was_seen && !gpus.model.empty()) draft.add("  model: " + yaml_text(printable(gpus.model)));
  if (const auto limit = commonest(limits); limit && *limit > 0)
    draft.guessed("the GPUs' default limit", fmt::format("  min_power_limit: {} W", format_number(*limit)));
  return {draft.name(), Value().set("gpu", Value().set("gpus", gpus.count)), draft};
}

}  // namespace

ChosenProfile choose_profile(const Cluster& colo) {
  const auto gpus = usual_gpus(colo.nodes);
  for (ChosenProfile& profile : shipped_profiles()) {
    profile.is_known = gpus.has_value();
    if (gpus ? fits(profile, gpus->model) : profile.path == kDefaultProfile) return profile;
  }
  return own_profile(colo, gpus.value_or(Gpus()));
}

std::optional<Draft> draft_runbook(std::string_view runbook, const ChosenProfile& profile) {
  static const Pattern profile_line(R"(^( *- +)(profiles/[\w.-]+\.yaml|profile\.yaml)\b.*\n)");
  const auto found = profile_line.search(runbook);
  if (!found || !profile.is_known || (*found)[2] == profile.path) return std::nullopt;
  const auto start = static_cast<std::size_t>(found->front().data() - runbook.data());
  Draft draft("migration.yaml");
  for (const auto line : split_lines(runbook.substr(0, start))) draft.add(line);
  draft.add(fmt::format("{}{}", (*found)[1], profile.path));
  for (const auto line : split_lines(runbook.substr(start + found->front().size()))) draft.add(line);
  return draft;
}

}  // namespace migrate::discovery
