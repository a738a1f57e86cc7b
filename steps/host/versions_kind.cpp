#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/camps.hpp"
#include "steps/common/readings.hpp"
#include "steps/gpu/smi.hpp"
#include "steps/gpu/survey.hpp"
#include "steps/host/versions.sh.hpp"

namespace migrate::steps {
namespace {

constexpr const char* kSurvey = "versions";

// One component on one host: each version found, with the devices that have it.
using Installed = std::map<std::string, Names>;

Names all_components() { return {"driver", "cuda", "vbios", "ofed", "firmware", "kernel"}; }

std::string source_of(const std::string& component) {
  return component == "driver" || component == "cuda" || component == "vbios" ? "gpus" : component;
}

Result<Installed> gpu_versions(const Result<gpu::SmiReport>& smi, const std::string& component) {
  if (!smi) return smi.error();
  if (component != "vbios") return Installed{{component == "driver" ? smi->driver : smi->cuda, {}}};
  Installed installed;
  for (const auto& one : smi->gpus) installed[one.vbios].push_back(fmt::format("GPU {}", one.index));
  return installed;
}

Result<Installed> firmware_versions(const Sections& sections, const Names& adapters) {
  const auto output = sections.output("firmware", "ibstat");
  if (!output) return output.error();
  Installed installed;
  std::set<std::string> unseen(adapters.begin(), adapters.end());
  for (const auto line : split_lines(trim(*output))) {
    const auto words = split_words(line);
    if (words.empty()) continue;
    const auto adapter = printable(words[0]);
    if (adapters.empty() || unseen.erase(adapter) > 0)
      installed[words.size() > 1 ? printable(words[1]) : ""].push_back(adapter);
  }
  if (!unseen.empty()) return Error{"there is no adapter " + join({unseen.begin(), unseen.end()}, ", ")};
  if (installed.empty()) return Error{"there is no RDMA adapter"};
  return installed;
}

Result<Installed> software_version(const Sections& sections, const std::string& component) {
  const auto* result = sections.find(component);
  // The distribution's own RDMA drivers come without ofed_info.
  if (component == "ofed" && result != nullptr && result->exit_code == kNotFound) return Installed{{"inbox", {}}};
  const auto output = sections.output(component, component == "ofed" ? "ofed_info" : "uname");
  if (!output) return output.error();
  auto version = first_line(*output);
  if (version.ends_with(':')) version.pop_back();
  return Installed{{version, {}}};
}

Result<Installed> installed_of(const Sections& sections, const Result<gpu::SmiReport>& smi,
                               const std::string& component, const Params& params) {
  auto installed = source_of(component) == "gpus" ? gpu_versions(smi, component)
                   : component == "firmware"      ? firmware_versions(sections, params.list("adapters"))
                                                  : software_version(sections, component);
  if (installed && installed->contains("")) return Error{"it is not reported"};
  return installed;
}

Names versions_in(const Installed& installed) {
  Names versions;
  for (const auto& [version, devices] : installed) versions.push_back(version);
  return versions;
}

Names allowed_by(const Value& entry) { return entry.is_list() ? entry.texts() : Names{entry.text()}; }

bool is_allowed(const std::string& version, const Names& allowed) {
  return std::ranges::any_of(allowed, [&](std::string_view one) {
    return one.ends_with('*') ? version.starts_with(one.substr(0, one.size() - 1)) : version == one;
  });
}

// "28.39.1002 (mlx5_3)", for each version that is not allowed.
std::string odd_versions(const Installed& installed, const Names& allowed) {
  Names odd;
  for (const auto& [version, devices] : installed)
    if (!is_allowed(version, allowed))
      odd.push_back(devices.empty() ? version : fmt::format("{} ({})", version, join(devices, ", ")));
  return join(odd, " and ");
}

// One component on all the hosts that gave it.
struct Census {
  std::string component;
  std::map<std::string, Installed> hosts;

  void judge_by_manifest(const Names& allowed, Done& done) const {
    for (const auto& [host, installed] : hosts)
      if (const auto odd = odd_versions(installed, allowed); !odd.empty())
        HostReport(done, host)
            .error(fmt::format("{} is {}, and the manifest says {}", component, odd, join(allowed, " or ")),
                   "Install the manifest's version on this host, or correct the manifest.");
  }

  void judge_by_majority(Done& done) const {
    if (hosts.empty()) return;
    const auto name_it = fmt::format("Name the right {} in `manifest`.", component);
    if (hosts.size() == 1)
      return HostReport(done, hosts.begin()->first)
          .error(fmt::format("there is no other host to compare its {} with", component),
                 "If the other hosts are out of reach, bring them back first. " + name_it);
    std::map<Names, Names> camps;
    for (const auto& [host, installed] : hosts) camps[versions_in(installed)].push_back(host);
    const auto* largest = majority_camp(camps);
    if (largest == nullptr) {
      Names split;
      for (const auto& [versions, members] : camps)
        split.push_back(fmt::format("{} on {}", join(versions, ", "), fold_nodes(members)));
      return HostReport(done, "").error(fmt::format("no {} is in the majority: {}", component, join(split, "; ")),
                                        name_it);
    }
    const auto usual =
        fmt::format("{} of {} hosts have {}", largest->second.size(), hosts.size(), join(largest->first, ", "));
    for (const auto& [host, installed] : hosts) {
      if (versions_in(installed) == largest->first) continue;
      const auto odd = odd_versions(installed, largest->first);
      HostReport(done, host)
          .error(
              fmt::format("{} is {}, and {}", component, odd.empty() ? join(versions_in(installed), ", ") : odd, usual),
              "Bring this host to the version of the others.");
    }
  }
};

void count_host(const std::string& host, const Context& context, std::vector<Census>& censuses, Done& done) {
  HostReport report(done, host);
  const auto sections = Sections::read(*context.results.find(host, kSurvey), "the version survey");
  const auto smi = gpu::gpu_details(sections);
  std::map<std::string, Names> unread;  // by reason
  for (auto& census : censuses) {
    auto installed = sections ? installed_of(*sections, smi, census.component, context.params) : sections.error();
    if (installed) {
      report.measure(census.component, join(versions_in(*installed), ", "));
      census.hosts.emplace(host, std::move(*installed));
    } else {
      report.measure(census.component, Missing{installed.error().message});
      unread[installed.error().message].push_back(census.component);
    }
  }
  for (const auto& [reason, components] : unread)
    report.error(fmt::format("cannot read the version of {}: {}", join(components, ", "), reason),
                 "Repair the host. Leave out of `components` what these hosts do not have.");
}

Round ask(const Context& context) {
  std::set<std::string> sources;
  for (const auto& component : context.params.list("components")) sources.insert(source_of(component));
  Round round;
  for (const auto* host : context.hosts) {
    round.commands.push_back(gpu::survey(*host, kSurvey, embedded::steps_host_versions_sh, context.params));
    round.commands.back().env.emplace_back("SOURCES", join({sources.begin(), sources.end()}, " "));
  }
  return round;
}

Next next(const Context& context) {
  if (context.hosts.empty()) return failure("", "there is no host to compare", "Correct the step's `hosts`.");
  if (context.results.empty()) return ask(context);
  std::vector<Census> censuses;
  for (const auto& component : all_components())
    if (has(context.params.list("components"), component)) censuses.push_back({component});
  Done done;
  for (const auto* host : context.hosts) count_host(host->name, context, censuses, done);
  for (const auto& census : censuses) {
    const auto* entry = context.params.value("manifest").find(census.component);
    entry != nullptr ? census.judge_by_manifest(allowed_by(*entry), done) : census.judge_by_majority(done);
  }
  return done;
}

std::optional<Error> check(const Params& params) {
  const auto components = params.list("components");
  if (components.empty()) return Error{"'components' is empty"};
  if (params.has("manifest") && !params.value("manifest").is_map())
    return Error{"'manifest' must be a map, such as {driver: 580.105.08}"};
  for (const auto& [component, entry] : params.value("manifest").entries()) {
    if (!has(components, component))
      return Error{fmt::format("the manifest's '{}' is not among 'components'.{}", component,
                               did_you_mean(component, components))};
    const auto allowed = allowed_by(entry);
    if (allowed.empty() || has(allowed, ""))
      return Error{fmt::format("the manifest's '{}' must be a version or a list of versions", component)};
  }
  return std::nullopt;
}

// The other components can be read without their tools.
Names programs(const Params& params) {
  const auto is_of_gpus = [](const std::string& component) { return source_of(component) == "gpus"; };
  return std::ranges::any_of(params.list("components"), is_of_gpus) ? Names{"nvidia-smi"} : Names{};
}

}  // namespace

Kind host_versions_kind() {
  using enum ParamType;
  return {
      .name = "host.versions",
      .summary = "Driver, CUDA, VBIOS, OFED, adapter firmware and kernel equal a manifest, or the majority",
      .params =
          {{.name = "components",
            .type = list,
            .help = "What to compare",
            .fallback = Value::list_of(all_components()),
            .choices = all_components()},
           {.name = "manifest",
            .type = data,
            .help = "For any component a version, a prefix such as 580.*, or a list of these; the rest go by majority"},
           {.name = "adapters", .type = list, .help = "The adapters whose firmware counts; else all"},
           gpu::launcher_param("where GPUs are hidden from plain SSH")},
      .metrics = {{"driver", "", Better::unknown, "The NVIDIA driver"},
                  {"cuda", "", Better::unknown, "The newest CUDA that the driver supports"},
                  {"vbios", "", Better::unknown, "The GPUs' VBIOS; several when they differ"},
                  {"ofed", "", Better::unknown, "What ofed_info prints, or inbox without it"},
                  {"firmware", "", Better::unknown, "The adapters' firmware; several when they differ"},
                  {"kernel", "", Better::unknown, "The running kernel"}},
      .tested_against =
          "the real uname, the real ibstat on a simulated fabric, and real captured output of "
          "nvidia-smi; ofed_info and sysfs only in their documented format",
      .next = next,
      .check = check,
      .programs = programs};
}

}  // namespace migrate::steps
