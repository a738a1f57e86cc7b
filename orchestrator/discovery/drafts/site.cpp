#include "orchestrator/discovery/drafts/site.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "orchestrator/discovery/drafts/inventory.hpp"
#include "orchestrator/discovery/drafts/jobs.hpp"
#include "orchestrator/discovery/drafts/storage.hpp"
#include "orchestrator/discovery/hardware.hpp"
#include "orchestrator/discovery/survey/subnet.hpp"

namespace migrate::discovery {
namespace {

// The shipped profiles' floors, as shares of the adapters' rate.
constexpr double kRailShare = 0.9;
constexpr double kAllReduceShare = 0.75;
constexpr double kBitsInAByte = 8;

void add_access(Draft& site, const Facts& facts, const Surroundings& surroundings) {
  if (!surroundings.ssh_config.empty()) site.add("ssh_config: " + yaml_text(surroundings.ssh_config));
  Names without;
  for (const Cluster* cluster : {&facts.cloud, &facts.colo}) {
    if (!cluster->has_sudo) without.push_back(cluster->login.host.name);
  }
  site.add("\n# With sudo, each folder is copied and each job submitted as its owner.");
  if (without.empty()) return site.add("as_owners: true");
  site.guessed(fmt::format("`sudo -n` is refused on {}, so the SSH account must be able to manage Slurm",
                           join(without, " and ")),
               "sudo: false\nas_owners: false");
}

void add_workload(Draft& site) {
  site.add(
      "\n# The job by which the new cluster is accepted. It must end by itself, after 30 logged steps or "
      "more.\nworkload:");
  site.to_decide("for phase 0, the model that the benchmark trains", "  model: TBD");
  site.to_decide("for phase 0, its data, batch size and sequence length", "  input: TBD");
  site.to_decide("for phase 0, its batch script in the cloud", "  cloud_script: /TBD");
  site.to_decide("its batch script in the colocation", "  script: /TBD");
  site.add("  # arguments: [--max-steps, \"100\"] # for both scripts, where they would not end otherwise");
}

void add_gpus(Draft& site, const Facts& facts, const ChosenProfile& profile) {
  const auto ours = usual_gpus(facts.colo.nodes);
  const auto theirs = usual_gpus(facts.cloud.nodes);
  const std::string& planned = profile.values["gpu"]["gpus"].text();
  const std::string count = ours ? std::to_string(ours->count) : planned;
  site.add();
  if (!profile.is_known) {
    site.to_decide("the GPU profile in migration.yaml, since no GPU of the colocation was seen");
  } else if (!profile.own) {
    site.guessed(
        fmt::format("migration.yaml takes {} for {} x {}. Check its limits", profile.path, ours->count, ours->model));
  }
  if (count != planned)
    site.guessed(fmt::format("what most nodes have; the profile has {}", planned),
                 fmt::format("gpu: {{gpus: {}}}", count));
  if (theirs && std::to_string(theirs->count) != count)
    site.guessed("what most of the cloud's nodes have", fmt::format("baseline: {{gpus_per_node: {}}}", theirs->count));
}

void add_managers(Draft& site, const Facts& facts) {
  if (!facts.subnet) return;
  const Subnet& subnet = *facts.subnet;
  site.add("  allow_unproven: true # cables.csv is drawn from the fabric, so phase 2's gate has someone sign it off");
  const Node host = fabric_hosts(facts).front();
  if (const auto* status = port_on(subnet.fabric, host); status != nullptr && host.machine->ports.size() > 1)
    site.add(fmt::format("  port: {} # by which the group sm is on this fabric", yaml_text(status->port.name())));
  if (subnet.manager_count > 1) return site.add(fmt::format("  standbys: {}", subnet.manager_count - 1));
  site.to_decide(
      subnet.manager_count == 0
          ? "no subnet manager answers. Phase 2 needs a master, and this many standbys; null for none"
          : "no standby subnet manager was found. Start one before phase 2, or write null, as for a UFM pair",
      "  standbys: 1");
}

// A profile's floors hold only for the adapters that it assumes: one for each GPU, at its rate.
void add_floors(Draft& site, const Rails& rails, const ChosenProfile& profile) {
  const auto planned = steps::ib::parse_link_rate(profile.values["fabric"]["rate"].text());
  const bool has_its_rate = planned && planned->gbps == rails.rate;
  if (!has_its_rate) {
    site.guessed("what most links run at now" + (planned ? "; the profile has " + planned->spelling : ""),
                 fmt::format("  rate: {} Gb/s", format_number(rails.rate)));
    site.guessed("each rail's floor, as 90% of its rate",
                 fmt::format("rdma: {{min_bandwidth: {} Gb/s}}", format_number(std::floor(rails.rate * kRailShare))));
  }
  const auto count = static_cast<double>(rails.devices.size());
  if (has_its_rate && profile.values["gpu"]["gpus"].number() == count && !profile.values["nccl"].is_null()) return;
  site.guessed("the all-reduce's floor, as 75% of what a node's adapters carry",
               fmt::format("nccl: {{cluster_busbw: {} GB/s}}",
                           format_number(std::ceil(count * rails.rate * kAllReduceShare / kBitsInAByte))));
}

void add_unknown_fabric(Draft& site, const Facts& facts, const ChosenProfile& profile) {
  if (facts.subnet) {
    site.add("  type: infiniband");
  } else {
    site.to_decide("infiniband or roce, since ibstat showed no link on any node", "  type: infiniband");
  }
  site.to_decide("the compute adapters, one for each rail, such as [mlx5_0, mlx5_1]", "  devices: [TBD]");
  add_managers(site, facts);
  if (profile.values["fabric"].is_null()) {
    site.to_decide("their rate. This one and the floors below are an H100 cluster's", "  rate: 400 Gb/s");
    site.add("rdma: {min_bandwidth: 360 Gb/s}");
  }
  if (profile.values["nccl"].is_null())
    site.to_decide("the all-reduce's floor, such as 75% of what a node's adapters carry",
                   "nccl: {cluster_busbw: 300 GB/s}");
}

void add_fabric(Draft& site, const Facts& facts, const ChosenProfile& profile) {
  const Rails rails = usual_rails(facts.colo.nodes);
  site.add("\nfabric:");
  if (rails.devices.empty()) return add_unknown_fabric(site, facts, profile);
  const bool is_roce = rails.link_layer == "Ethernet";
  if (is_roce) {
    site.guessed("the adapters are in Ethernet mode. Check `roce` in defaults.yaml against your switches",
                 "  type: roce");
  } else {
    site.add("  type: infiniband");
  }
  const std::size_t gpus = usual_gpus(facts.colo.nodes).value_or(Gpus()).count;
  const bool is_uneven = gpus % rails.devices.size() != 0;
  site.guessed("the compute adapters, as the fastest with a link, and the nearest to the GPUs" +
                   (is_uneven ? fmt::format(". {} do not suit {} GPUs: is a link down, or one for storage?",
                                            rails.devices.size(), gpus)
                              : ""),
               "  devices: " + yaml_list(rails.devices));
  if (!is_roce && !facts.subnet) {
    site.to_decide(fmt::format("the cable plan, since the fabric could not be read{}: {}",
                               facts.colo.has_sudo ? "" : " without sudo", facts.subnet.error().message),
                   "  plan: cables.csv");
  }
  add_managers(site, facts);
  add_floors(site, rails, profile);
}

void add_the_rest(Draft& site) {
  site.add("\nfacility:\n  racks:");
  site.to_decide("for phase 1, each rack's figures from the facility's contract, such as 43 kW",
                 "    r1: {feeds: {A: TBD, B: TBD}, cooling: TBD, other_load: TBD}");
  site.add("\nmonitoring:");
  site.to_decide("for phase 6, Prometheus as the login host reaches it", "  url: http://localhost:9090");
  site.add();
  site.to_decide("`waves`, `window` and `downtime_budget`. Without them all jobs move at once, at any time");
  site.add("cutover: {unattended: false}\nrequire_logs: true\nburn_in: {duration: 4h}\nquarantine: {min_nodes: 75%}");
}

}  // namespace

Draft draft_site(const Facts& facts, const Surroundings& surroundings, const ChosenProfile& profile) {
  Draft site("site.yaml");
  site.add("# Drafted by `migrate discover`. defaults.yaml explains these values and all the others.");
  site.add(fmt::format("name: {}\ntitle: GPU cluster from cloud to colocation", yaml_text(surroundings.name)));
  add_access(site, facts, surroundings);
  add_workload(site);
  const Names folders = add_jobs(site, facts);
  add_mapping(site, facts, folders);
  add_datasets(site, facts.cloud);
  add_gpus(site, facts, profile);
  add_fabric(site, facts, profile);
  add_storage(site, facts.colo);
  add_the_rest(site);
  return site;
}

}  // namespace migrate::discovery
