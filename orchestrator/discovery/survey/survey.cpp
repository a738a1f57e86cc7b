#include "orchestrator/discovery/survey/survey.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "orchestrator/discovery/hardware.hpp"
#include "orchestrator/discovery/survey/reach.hpp"
#include "orchestrator/discovery/survey/subnet.hpp"

namespace migrate::discovery {
namespace {

using Source = Cluster::Source;

constexpr std::size_t kMostBatchScripts = 500;

// Slurm's PrivateData hides other users' jobs from all but root.
Account account_for(const Cluster& cluster) { return cluster.has_sudo ? Account::root : Account::own; }

Host login_of(const Lead& lead) {
  Host host{lead.login, Value::Map{}};
  if (!lead.user.empty()) host.vars.set("ansible_user", lead.user);
  return host;
}

void read_login(Cluster& cluster, const Lead& lead, const Ask& ask) {
  cluster.login.host = login_of(lead);
  const auto answers = ask({ask_about_machine(cluster.login.host), ask_about_sudo(cluster.login.host)});
  cluster.login.machine = read_machine(answers[0]);
  cluster.has_sudo = read_sudo(answers[1]);
}

void read_scheduler(Cluster& cluster, const Ask& ask) {
  const Answer answer = ask({ask_about_slurm(cluster.login.host, account_for(cluster))}).front();
  cluster.slurm = read_slurm(answer);
  cluster.addresses = read_addresses(answer);
}

std::vector<Job> running_jobs(const Cluster& cloud, const Ask& ask) {
  std::vector<Job> jobs;
  if (!cloud.slurm) return jobs;
  std::set<std::string> seen;
  Names ids;
  for (const steps::slurm::Job& job : cloud.slurm->jobs) {
    if (!job.running() || !job.leads() || !parse_integer(job.id) || !seen.insert(job.whole_id()).second) continue;
    jobs.push_back({job});
    if (job.is_batch && ids.size() < kMostBatchScripts) ids.push_back(job.id);
  }
  if (ids.empty()) return jobs;
  auto scripts = read_batch_scripts(ask({ask_for_batch_scripts(cloud.login.host, account_for(cloud), ids)}).front());
  for (Job& job : jobs) job.script = std::move(scripts[job.listed.id]);
  return jobs;
}

// Those with GPUs as a GRES; where none has, all of them.
Names gpu_nodes_in(const steps::slurm::Cluster& slurm) {
  Names all;
  Names with_gpus;
  for (const steps::slurm::Node& node : slurm.nodes) {
    all.push_back(node.name);
    if (gpus_of({.in_slurm = node})) with_gpus.push_back(node.name);
  }
  return with_gpus.empty() ? all : with_gpus;
}

void list_nodes(Cluster& cluster, Source source, const Names& names) {
  std::map<std::string, const steps::slurm::Node*> in_slurm;
  if (cluster.slurm) {
    for (const steps::slurm::Node& node : cluster.slurm->nodes) in_slurm[node.name] = &node;
  }
  for (const std::string& name : std::set(names.begin(), names.end())) {
    if (!is_plain_name(name)) continue;
    Node& node = cluster.nodes.emplace_back(Node{{name, cluster.login.host.vars}});
    if (in_slurm.contains(name)) node.in_slurm = *in_slurm.at(name);
  }
  cluster.source = cluster.nodes.empty() ? Source::none : source;
}

void find_nodes(Cluster& cluster, const Lead& lead) {
  if (!lead.nodes.empty()) return list_nodes(cluster, Source::given, lead.nodes);
  if (cluster.slurm) list_nodes(cluster, Source::slurm, gpu_nodes_in(*cluster.slurm));
}

// Where nothing said which nodes have GPUs, those that answer and show none are taken for CPU nodes.
void drop_cpu_nodes(Cluster& cluster) {
  if (cluster.source == Source::given || !usual_gpus(cluster.nodes)) return;
  std::erase_if(cluster.nodes, [](const Node& node) { return node.machine && !gpus_of(node) && node.in_slurm; });
}

}  // namespace

Facts survey_site(const Lead& cloud, const Lead& colo, const Ask& ask) {
  Facts facts;
  read_login(facts.cloud, cloud, ask);
  read_login(facts.colo, colo, ask);
  if (!facts.cloud.login.machine || !facts.colo.login.machine) return facts;
  read_scheduler(facts.cloud, ask);
  read_scheduler(facts.colo, ask);
  facts.jobs = running_jobs(facts.cloud, ask);

  find_nodes(facts.cloud, cloud);
  find_nodes(facts.colo, colo);
  // A new cluster is often cabled before it has a scheduler.
  if (facts.colo.nodes.empty()) {
    if (const auto subnet = read_subnet(facts.colo, account_for(facts.colo), ask))
      list_nodes(facts.colo, Source::fabric, hosts_with_rails(subnet->fabric));
  }
  tell_namesakes_apart(facts.cloud, facts.colo);
  for (Cluster* cluster : {&facts.cloud, &facts.colo}) {
    choose_route(*cluster, ask);
    read_machines(cluster->nodes, ask);
    drop_cpu_nodes(*cluster);
  }
  facts.subnet = read_subnet(facts.colo, account_for(facts.colo), ask);
  if (facts.subnet) find_managers(*facts.subnet, facts, account_for(facts.colo), ask);
  return facts;
}

}  // namespace migrate::discovery
