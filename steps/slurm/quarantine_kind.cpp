#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "steps/slurm/quarantine_mark.hpp"

namespace migrate::steps {
namespace {

using namespace slurm;

constexpr std::string_view kEarlier = " | drained before: ";

// On one line, and without the quotes that scontrol would strip or the bar that sets an earlier reason off.
std::string as_reason(std::string_view cause) {
  Words words;
  for (const auto word : split_words(cause)) words.emplace_back(word);
  std::string text = excerpt_of(join(words, " "), 240);
  std::ranges::replace(text, '"', '\'');
  std::ranges::replace(text, '|', '/');
  return text;
}

// Why someone else had drained it; empty if nobody had.
std::string others_reason(const Node& node, const Params& params) {
  if (!node.drained() || node.reason == params.text("resume_reason")) return "";
  if (!is_quarantined(node)) return node.reason;
  const auto at = node.reason.find(kEarlier);
  return at == std::string::npos ? "" : node.reason.substr(at + kEarlier.size());
}

std::vector<Node> read_nodes(Procedure& procedure) {
  const Cluster cluster = read_cluster(procedure);
  std::vector<Node> nodes;
  for (const auto& [name, cause] : procedure.params().value("nodes").entries()) {
    const auto node = std::ranges::find(cluster.nodes, name, &Node::name);
    if (node == cluster.nodes.end())
      procedure.fail(fmt::format("Slurm has no node {}", name),
                     "Give the host its name in Slurm as the variable slurm_name.");
    nodes.push_back(*node);
  }
  return nodes;
}

void drain(Procedure& procedure, const Node& node) {
  const std::string earlier = others_reason(node, procedure.params());
  drain_nodes(procedure, {node.name},
              fmt::format("{}{}{}{}", kQuarantineMark, as_reason(procedure.params().value("nodes")[node.name].text()),
                          earlier.empty() ? "" : kEarlier, earlier));
}

void lift(Procedure& procedure, const Node& node) {
  if (!is_quarantined(node)) return;
  const Params& params = procedure.params();
  if (const std::string earlier = others_reason(node, params); !earlier.empty())
    return drain_nodes(procedure, {node.name}, earlier);
  if (params.text("action") == "hand_over") return drain_nodes(procedure, {node.name}, params.text("resume_reason"));
  if (contains(node.state, "*"))
    procedure.fail(fmt::format("{} does not answer Slurm, so it stays drained", node.name), "Start slurmd there.");
  resume_nodes(procedure, {node.name});
}

// scontrol's exit code is not taken for proof: the nodes are read again.
void act(Procedure& procedure) {
  const Params& params = procedure.params();
  const bool draining = params.text("action") == "drain";
  for (const Node& node : read_nodes(procedure)) (draining ? drain : lift)(procedure, node);
  for (const Node& node : read_nodes(procedure)) {
    const auto state = fmt::format("{}{}", node.state, node.drained() ? " (" + printable(node.reason) + ")" : "");
    procedure.measure("state", state, node.name);
    if (is_quarantined(node) != draining) {
      procedure.report(Severity::error, fmt::format("scontrol gave no error, but {} is {}", node.name, state),
                       "Find what else sets the node's state, such as a health check, and try again.");
    } else if (draining && node.state.starts_with("draining")) {
      procedure.report(Severity::warning, fmt::format("{} takes no new job, but still runs one", node.name),
                       "Let it end, or requeue it, before the node is repaired.");
    } else if (!draining && !others_reason(node, params).empty()) {
      procedure.report(Severity::warning, fmt::format("{} stays drained for a reason that is not migrate's", node.name),
                       "Resume it with scontrol once that is settled too.");
    }
  }
}

}  // namespace

Kind slurm_quarantine_kind() {
  return {.name = "slurm.quarantine",
          .summary = "Drains bad nodes with their cause, or lifts that. `migrate quarantine` and `reinstate` run it",
          .effect = Effect::idempotent,
          .params = {{"nodes", ParamType::map, "each node's name in Slurm, and its cause", true},
                     {.name = "action",
                      .help = "drain them; resume them; or leave them drained, for slurm.ready to resume",
                      .fallback = "drain",
                      .choices = {"drain", "resume", "hand_over"}},
                     {.name = "resume_reason", .help = "that of the slurm.ready step", .fallback = kDrainReason}},
          .metrics = {{.name = "state", .help = "each node's state afterwards, with its reason"}},
          .tested_against = "real Slurm 22.05",
          .next = follow<act>,
          .programs = [](const Params&) { return Names{"squeue", "sinfo", "scontrol"}; }};
}

}  // namespace migrate::steps
