#include "steps/slurm/power_saving.hpp"

#include <fmt/core.h>

#include <map>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"

namespace migrate::steps::slurm {
namespace {

std::map<std::string_view, std::string_view> settings_in(std::string_view config) {
  static const Pattern line(R"(^(Suspend\w+) +=(.*)$)");
  std::map<std::string_view, std::string_view> settings;
  for (const auto& match : line.search_all(config))
    settings[match[1]] = trim(match[2]) == "(null)" ? "" : trim(match[2]);
  return settings;
}

// "600 sec" or "600", as against INFINITE, NONE and GLOBAL.
bool is_time(std::string_view text) { return parse_integer(text.substr(0, text.find(' '))).value_or(-1) >= 0; }

// In "a[1-9]:4,b[1-2]" any four of the first nine are exempt, so only what follows the last count is sure to be.
Result<NodeNames> exempt_nodes(std::string_view setting) {
  if (const auto count = setting.rfind(':'); count != std::string_view::npos) {
    const auto comma = setting.find(',', count);
    setting = comma == std::string_view::npos ? "" : setting.substr(comma + 1);
  }
  if (setting.empty()) return NodeNames{};
  const auto names = expand_nodes(setting);
  if (!names) return names.error();
  return NodeNames(names->begin(), names->end());
}

Result<NodeNames> at_risk_in(const CommandResult& config, const CommandResult& partitions, const NodeNames& nodes) {
  const auto settings = sole_output(config, "scontrol");
  if (!settings) return settings.error();
  const auto lines = sole_output(partitions, "scontrol");
  if (!lines) return lines.error();
  return nodes_powered_down_when_idle(*settings, *lines, nodes);
}

Result<NodeNames> read_nodes_at_risk(Procedure& procedure, const NodeNames& nodes) {
  const auto results = procedure.run_all(
      {client_command("config", Effect::read, {"scontrol", "show", "config"}),
       client_command("partitions", Effect::read, {"scontrol", "--all", "--oneliner", "show", "partition"})});
  return at_risk_in(*results[0], *results[1], nodes);
}

}  // namespace

Result<NodeNames> nodes_powered_down_when_idle(std::string_view config, std::string_view partitions,
                                               const NodeNames& nodes) {
  auto settings = settings_in(config);
  if (!settings.contains("SuspendProgram") || !settings.contains("SuspendTime"))
    return Error{"`scontrol show config` does not say whether Slurm powers idle nodes down"};
  if (settings["SuspendProgram"].empty()) return NodeNames{};
  auto exempt = exempt_nodes(settings["SuspendExcNodes"]);
  if (!exempt) return exempt.error();

  // A partition's own time replaces the cluster's, and a node in several partitions takes the longest.
  static const Pattern partition(R"(^PartitionName=(\S+) .*? Nodes=(\S*) (?:.* SuspendTime=(\S+))?)");
  const auto lines = partition.search_all(partitions);
  if (lines.empty()) return Error{"scontrol lists no partition"};
  NodeNames timed;
  for (const auto& match : lines) {
    if (match[2].empty() || match[2] == "(null)") continue;
    const auto members = expand_nodes(match[2]);
    if (!members) return members.error();
    if (match[3] == "INFINITE" || has(split(settings["SuspendExcParts"], ','), match[1]))
      exempt->insert(members->begin(), members->end());
    if (is_time(match[3])) timed.insert(members->begin(), members->end());
  }
  NodeNames at_risk;
  for (const auto& node : nodes)
    if (!exempt->contains(node) && (timed.contains(node) || is_time(settings["SuspendTime"]))) at_risk.insert(node);
  return at_risk;
}

void keep_powered(Procedure& procedure, const NodeNames& nodes) {
  if (nodes.empty()) return;
  const NodeNames at_risk = procedure.need(read_nodes_at_risk(procedure, nodes), kCheckSlurm);
  if (at_risk.empty()) return;
  const auto& exempting = procedure.run(
      client_command("exempt", Effect::idempotent, {"scontrol", "update", "SuspendExcNodes+=" + fold(at_risk)}));
  if (const auto output = sole_output(exempting, "scontrol"); !output)
    procedure.fail(
        fmt::format("Slurm would power {} down once the jobs have stopped, and a rollback needs them: {}",
                    fold(at_risk), output.error().message),
        "Before Slurm 23.02, add them to SuspendExcNodes in slurm.conf and run `scontrol reconfigure`. If the "
        "cloud is sure to give them back, set `power_saving: accept`.");
  procedure.report(Severity::note, fmt::format("{} are exempt from power saving", fold(at_risk)));
}

void allow_power_saving_again(Procedure& procedure, const Results& attempt, const NodeNames& nodes) {
  const auto* config = attempt.find(procedure.host(), "config-1");
  const auto* partitions = attempt.find(procedure.host(), "partitions-1");
  if (config == nullptr || partitions == nullptr || attempt.find(procedure.host(), "exempt-1") == nullptr) return;
  NodeNames exempted = procedure.need(at_risk_in(*config, *partitions, nodes), kCheckSlurm);
  for (const auto& node : procedure.need(read_nodes_at_risk(procedure, exempted), kCheckSlurm)) exempted.erase(node);
  if (!exempted.empty()) scontrol(procedure, {"update", "SuspendExcNodes-=" + fold(exempted)});
}

}  // namespace migrate::steps::slurm
