#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/discover.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/discovery/hardware.hpp"

namespace migrate::cli {
namespace {

using namespace discovery;

constexpr std::size_t kMostMarksShown = 25;  // of one kind, in one file

[[noreturn]] void refuse(const std::string& message) {
  throw Failure(Exit::usage, message, advice::command("migrate discover --help"));
}

Lead lead_from(const Invocation& invocation, std::string_view login, std::string_view nodes_option) {
  const std::string given = invocation.text(login);
  const std::size_t at = given.find('@');
  Lead lead{.login = at == std::string::npos ? given : given.substr(at + 1),
            .user = at == std::string::npos ? "" : given.substr(0, at)};
  if (!is_plain_name(lead.login) || (at != std::string::npos && !is_plain_name(lead.user))) {
    refuse(fmt::format("'{}' is not HOST or USER@HOST. A port or a jump host belongs in the SSH configuration", given));
  }
  if (!invocation.has(nodes_option)) return lead;
  const auto nodes = expand_nodes(invocation.text(nodes_option));
  if (!nodes) refuse(fmt::format("{}: {}", nodes_option, nodes.error().message));
  if (nodes->empty() || !std::ranges::all_of(*nodes, is_plain_name))
    refuse(fmt::format("{} takes host names, such as gpu[01-96]", nodes_option));
  lead.nodes = *nodes;
  return lead;
}

void show_asking(const std::vector<Question>& questions) {
  Names hosts;
  for (const Question& question : questions) hosts.push_back(question.host.name);
  show_live({{{"Reading " + excerpt_of(fold_nodes(hosts), 60), Style::faint}}});
}

Names nodes_where(const Cluster& cluster, bool (*holds)(const Node&)) {
  Names names;
  for (const Node& node : cluster.nodes) {
    if (holds(node)) names.push_back(node.host.name);
  }
  return names;
}

bool is_any(const Node& /*node*/) { return true; }
bool is_unread(const Node& node) { return !node.machine; }

std::string summary_of(const Cluster& cluster) {
  const auto gpus = usual_gpus(cluster.nodes);
  const std::size_t unread = nodes_where(cluster, is_unread).size();
  return fmt::format("{}{}{}", count_of(cluster.nodes.size(), "node"),
                     gpus ? fmt::format(" with {} x {}", gpus->count, gpus->model.empty() ? "GPU" : gpus->model) : "",
                     unread > 0 ? fmt::format("; {} not read", unread) : "");
}

void print_marks(const std::vector<Draft>& drafts, Mark::Kind kind, std::string_view heading) {
  Table table;
  for (const Draft& draft : drafts) {
    std::size_t count = 0;
    for (const Mark& mark : draft.marks()) {
      if (mark.kind == kind && ++count <= kMostMarksShown)
        table.rows.push_back({fmt::format("{}:{}", draft.name(), mark.line), mark.key, mark.text});
    }
    if (count > kMostMarksShown)
      table.rows.push_back({draft.name(), "", fmt::format("and {} more", count - kMostMarksShown)});
  }
  if (table.rows.empty()) return;
  print_line(fmt::format("\n{} (marked `{}:`)", heading, label_of(kind)), Style::strong);
  print_table(table, 2);
}

void print_findings(const app::Discovered& found) {
  const Facts& facts = found.facts;
  print_line(fmt::format("Cloud: {}; {} running", summary_of(facts.cloud), count_of(facts.jobs.size(), "job")));
  print_line(
      fmt::format("Colocation: {}{}", summary_of(facts.colo),
                  facts.subnet ? "; " + count_of(facts.subnet->fabric.cables().size(), "InfiniBand cable") : ""));
  print_marks(found.drafts, Mark::Kind::odd, "Not as expected");
  print_marks(found.drafts, Mark::Kind::guessed, "Guesses to check");
  print_marks(found.drafts, Mark::Kind::to_decide, "Only you know");
  Names names;
  for (const Draft& draft : found.drafts) names.push_back(draft.name());
  print_line(fmt::format("\nWrote {} into {}/. Nothing else was changed.", join(names, ", "), found.folder));
}

Value json_of(const Cluster& cluster) {
  return Value::Map{{"login", cluster.login.host.name},
                    {"nodes", fold_nodes(nodes_where(cluster, is_any))},
                    {"unread", fold_nodes(nodes_where(cluster, is_unread))}};
}

Value json_of(const app::Discovered& found) {
  Value::List files;
  Value::List marks;
  for (const Draft& draft : found.drafts) {
    files.emplace_back(draft.name());
    for (const Mark& mark : draft.marks()) {
      marks.emplace_back(Value::Map{{"file", draft.name()},
                                    {"line", mark.line},
                                    {"key", mark.key},
                                    {"kind", label_of(mark.kind)},
                                    {"text", mark.text}});
    }
  }
  return Value::Map{{"folder", found.folder},
                    {"files", files},
                    {"edited", Value::list_of(found.edited)},
                    {"cloud", json_of(found.facts.cloud)},
                    {"colo", json_of(found.facts.colo)},
                    {"marks", marks}};
}

// The person puts the drafts in place, so that no file is ever replaced unasked.
std::vector<Obstacle> next_steps(const app::Discovered& found, const std::string& folder) {
  const std::string drafts = shell_quote(found.folder);
  std::vector<Obstacle> steps;
  if (found.edited.empty()) {
    steps.push_back({Exit::ok, "", {advice::command(fmt::format("cp {}/* {}", drafts, shell_quote(folder)))}});
  } else {
    Obstacle& merge = steps.emplace_back(Obstacle{
        Exit::ok,
        fmt::format("you have edited {}, so take from the drafts only what you want", join(found.edited, " and "))});
    for (const std::string& name : found.edited)
      merge.next.push_back(
          advice::command(fmt::format("diff -u {}/{} {}/{}", shell_quote(folder), name, drafts, name)));
  }
  Names untrusted = nodes_where(found.facts.cloud, has_new_key);
  append(untrusted, nodes_where(found.facts.colo, has_new_key));
  if (untrusted.empty()) {
    steps.push_back({Exit::ok, "", {advice::validate()}});
  } else {
    steps.push_back({Exit::ok,
                     fmt::format("{} not read for want of a known host key. Enrol the keys, and then discover again",
                                 count_of(untrusted.size(), "node")),
                     {advice::command("migrate doctor --enrol")}});
  }
  return steps;
}

Exit discover(const Invocation& invocation) {
  const app::DiscoveryRequest request{.folder = invocation.folder,
                                      .cloud = lead_from(invocation, "cloud-login", "--cloud-nodes"),
                                      .colo = lead_from(invocation, "login", "--nodes"),
                                      .ssh_config = invocation.text("--ssh-config"),
                                      .on_asking = [&](const std::vector<Question>& questions) {
                                        if (!invocation.json) show_asking(questions);
                                      }};
  if (request.cloud.login == request.colo.login)
    refuse(
        fmt::format("{} is given twice; name the cloud's login host, and then the colocation's", request.colo.login));
  if (invocation.has("--ssh-config") && (!path_exists(request.ssh_config) || is_folder(request.ssh_config)))
    refuse(fmt::format("--ssh-config: there is no file '{}'", request.ssh_config));
  const app::Discovered found = app::discover(request);
  if (!invocation.json) {
    show_live({});
    print_findings(found);
  }
  return answer(invocation, json_of(found), next_steps(found, invocation.folder));
}

}  // namespace

Command discover_command() {
  return {.name = "discover",
          .summary = "Read both clusters, and draft the inventory, the site's values and a cable plan in a new folder",
          .arguments = {{"cloud-login", "HOST", "The cloud's login host, as HOST or USER@HOST", true},
                        {"login", "HOST", "The colocation's login host", true},
                        {"--ssh-config", "FILE", "An OpenSSH configuration; else the runbook's, or your own"},
                        {"--cloud-nodes", "NODES", "The cloud's GPU nodes; else those that Slurm lists"},
                        {"--nodes", "NODES", "The colocation's GPU nodes; else those in Slurm, or on the fabric"}},
          .examples = {"migrate discover cloud-login login01",
                       "migrate discover ubuntu@cloud-login ops@login01 --nodes 'gpu[01-96]'"},
          .run = discover};
}

}  // namespace migrate::cli
