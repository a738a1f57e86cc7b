#include <fmt/core.h>

#include <map>
#include <set>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/camps.hpp"
#include "steps/common/host_names.hpp"
#include "steps/gpu/details.sh.hpp"
#include "steps/gpu/nvlink_fabric.hpp"
#include "steps/gpu/survey.hpp"

namespace migrate::steps {
namespace gpu {
namespace {

constexpr const char* kSurvey = "domain";
constexpr const char* kRemedy =
    "Check the rack's partitions on its NVLink switches, and that the inventory puts each tray in its true rack "
    "(`rack_variable`).";

using HostsByDomain = std::map<std::string, Names>;

Result<std::string> domain_of_host(const CommandResult& result) {
  const auto smi = gpu_details(Sections::read(result, "the GPU survey"));
  if (!smi) return smi.error();
  std::set<std::string> domains;
  for (const auto& gpu : smi->gpus) {
    const std::string domain = domain_of(gpu);
    if (domain.empty() || gpu.fabric_state != "Completed")
      return Error{gpu.label() + " is in no NVLink domain that reaches other hosts"};
    domains.insert(domain);
  }
  if (domains.size() == 1) return *domains.begin();
  return Error{"its GPUs are in different NVLink domains: " + join({domains.begin(), domains.end()}, ", ")};
}

// The domain of more than half the rack is right. Without one, no host is.
void judge_rack(const std::string& rack, const HostsByDomain& domains, Done& done) {
  HostReport(done, "").count("domains", domains.size(), rack);
  const auto* usual = majority_camp(domains);
  const std::string others =
      usual == nullptr ? fmt::format("and rack {} is split into {} domains", rack, domains.size())
                       : fmt::format("but {} of rack {} are in {}", fold_nodes(usual->second), rack, usual->first);
  for (const auto& [domain, hosts] : domains) {
    if (usual != nullptr && domain == usual->first) continue;
    for (const auto& host : hosts)
      HostReport(done, host).error(fmt::format("it is in NVLink domain {}, {}", domain, others), kRemedy);
  }
}

Next next(const Context& context) {
  if (context.results.empty()) {
    Round round;
    for (const Host* host : context.hosts)
      round.commands.push_back(survey(*host, kSurvey, embedded::steps_gpu_details_sh, context.params));
    return round;
  }
  const std::string& variable = context.params.text("rack_variable");
  Done done;
  std::map<std::string, HostsByDomain> racks;
  for (const Host* host : context.hosts) {
    HostReport report(done, host->name);
    const auto rack = text_variable(*host, variable);
    const auto domain = domain_of_host(*context.results.find(host->name, kSurvey));
    if (!rack) {
      report.error("its rack is unknown", fmt::format("Give it a rack in the inventory, such as {}=r1.", variable));
    } else if (!domain) {
      report.error(domain.error().message, "Run gpu.health on this host: it names the fabric's fault.");
    } else {
      report.measure("domain", *domain);
      racks[*rack][*domain].push_back(host->name);
    }
  }
  for (const auto& [rack, domains] : racks) judge_rack(rack, domains, done);
  return done;
}

Names programs(const Params& params) { return {program_for("nvidia-smi", params)}; }

}  // namespace
}  // namespace gpu

Kind gpu_nvlink_domains_kind() {
  return {.name = "gpu.nvlink_domains",
          .summary = "All the GPUs of each rack are in one NVLink domain, as in an NVL72",
          .params = {{"rack_variable", ParamType::text, "The host variable that names a node's rack", false, "rack"},
                     gpu::launcher_param("where GPUs are hidden from plain SSH")},
          .metrics = {{"domain", "", Better::unknown, "Each host's cluster UUID and clique"},
                      {"domains", "", Better::lower, "The domains in each rack"}},
          .tested_against = "real captured output of nvidia-smi on one GB200 tray; no GPU",
          .next = gpu::next,
          .programs = gpu::programs};
}

}  // namespace migrate::steps
