#include "orchestrator/discovery/survey/reach.hpp"

#include <algorithm>
#include <set>

#include "orchestrator/discovery/hardware.hpp"
#include "steps/scheduler/node_names.hpp"

namespace migrate::discovery {
namespace {

constexpr std::size_t kNodesTried = 3;

enum class Reach { none, new_key, answers };

bool is_off(const Node& node) { return node.in_slurm && is_powered_down(*node.in_slurm); }

bool has_route(const Host& host) { return !host.vars[kSshArguments].is_null(); }

// Slurm's address is used only from within the cluster, where it means what Slurm means by it.
Host through_login(const Cluster& cluster, Host host) {
  const Host& login = cluster.login.host;
  if (host.name == login.name || has_route(host)) return host;
  const std::string& user = login.vars["ansible_user"].text();
  host.vars.set(kSshArguments, "-J " + (user.empty() ? "" : user + "@") + login.name);
  if (const auto address = cluster.addresses.find(host.name); address != cluster.addresses.end())
    host.vars.set("ansible_host", address->second);
  return host;
}

void rename(const Cluster& cloud, Host& host, const std::string& name) {
  host = through_login(cloud, host);
  if (host.vars["ansible_host"].is_null()) host.vars.set("ansible_host", host.name);
  host.vars.set(std::string(steps::kSlurmName), host.name);
  // Or known_hosts would hold two machines' keys under one name.
  host.vars.set(kSshArguments, host.vars[kSshArguments].text() + " -o HostKeyAlias=" + name);
  host.name = name;
}

std::set<std::string> names_in(const Cluster& cluster) {
  std::set<std::string> names{cluster.login.host.name};
  for (const Node& node : cluster.nodes) names.insert(node.host.name);
  return names;
}

// The likeliest to be up.
std::vector<Host> hosts_to_try(const Cluster& cluster) {
  std::vector<const Node*> nodes;
  for (const Node& node : cluster.nodes) {
    if (!is_off(node) && !has_route(node.host) && node.host.name != cluster.login.host.name) nodes.push_back(&node);
  }
  std::ranges::stable_partition(nodes, [](const Node* node) {
    return !node->in_slurm || (!node->in_slurm->out_of_service() && !node->in_slurm->state.ends_with('*'));
  });
  const std::size_t count = std::min(nodes.size(), kNodesTried);
  std::vector<Host> hosts;
  hosts.reserve(count);
  for (std::size_t index = 0; index < count; ++index) hosts.push_back(nodes[index]->host);
  return hosts;
}

Reach best_reach(const std::vector<Host>& hosts, const Ask& ask) {
  std::vector<Question> questions;
  questions.reserve(hosts.size());
  for (const Host& host : hosts) questions.push_back(ask_for_greeting(host));
  Reach best = Reach::none;
  for (const Answer& answer : ask(questions))
    best = std::max(best, answer ? Reach::answers : (answer.error().is_new_key ? Reach::new_key : Reach::none));
  return best;
}

}  // namespace

void tell_namesakes_apart(Cluster& cloud, Cluster& colo) {
  const std::set<std::string> in_cloud = names_in(cloud);
  const std::set<std::string> in_colo = names_in(colo);
  for (Node& node : colo.nodes) {
    if (in_cloud.contains(node.host.name)) node.host = through_login(colo, node.host);
  }
  for (Node& node : cloud.nodes) {
    std::string name = node.host.name;
    if (!in_colo.contains(name) || name == cloud.login.host.name) continue;
    while (in_colo.contains(name) || in_cloud.contains(name)) name.insert(0, "cloud-");
    rename(cloud, node.host, name);
  }
  // That name leads to the cloud's login host.
  std::erase_if(colo.nodes, [&](const Node& node) { return node.host.name == cloud.login.host.name; });
}

void choose_route(Cluster& cluster, const Ask& ask) {
  std::vector<Host> hosts = hosts_to_try(cluster);
  if (hosts.empty()) return;
  const Reach direct = best_reach(hosts, ask);
  if (direct == Reach::answers) return;
  for (Host& host : hosts) host = through_login(cluster, host);
  if (best_reach(hosts, ask) <= direct) return;
  for (Node& node : cluster.nodes) node.host = through_login(cluster, node.host);
}

void read_machines(std::vector<Node>& nodes, const Ask& ask) {
  std::vector<Question> questions;
  for (const Node& node : nodes) {
    if (!is_off(node)) questions.push_back(ask_about_machine(node.host));
  }
  const std::vector<Answer> answers = ask(questions);
  auto answer = answers.begin();
  for (Node& node : nodes) node.machine = is_off(node) ? Silence{"Slurm has it powered down"} : read_machine(*answer++);
}

}  // namespace migrate::discovery
