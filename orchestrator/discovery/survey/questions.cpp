#include "orchestrator/discovery/survey/questions.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "orchestrator/discovery/hardware.hpp"
#include "orchestrator/discovery/survey/addresses.sh.hpp"
#include "orchestrator/discovery/survey/batch_scripts.sh.hpp"
#include "orchestrator/discovery/survey/machine.sh.hpp"
#include "orchestrator/discovery/survey/once.sh.hpp"
#include "steps/common/as_owner.sh.hpp"
#include "steps/common/procedure.hpp"
#include "steps/gpu/smi.hpp"
#include "steps/gpu/survey.hpp"
#include "steps/gpu/tools.sh.hpp"
#include "steps/slurm/state.sh.hpp"

namespace migrate::discovery {
namespace {

using steps::Sections;

constexpr std::chrono::seconds kUsualLimit = std::chrono::minutes(3);
constexpr std::chrono::seconds kTimeToConnect = std::chrono::seconds(30);

Question question(const Host& host, std::string topic, Account account, const steps::Command& command) {
  const auto limit = std::chrono::ceil<std::chrono::seconds>(command.timeout.value_or(kUsualLimit));
  Names settings;
  for (const auto& [name, value] : command.env) settings.push_back(fmt::format("{}={}", name, value));
  return {host, std::move(topic),
          fmt::format("AS_ROOT={} LIMIT={} SETTINGS={} SCRIPT={}\n{}\n{}", account == Account::root ? "1" : "",
                      limit.count(), shell_quote(steps::quoted(settings)), shell_quote(command.script),
                      embedded::steps_common_as_owner_sh, embedded::orchestrator_discovery_survey_once_sh),
          limit + kTimeToConnect};
}

steps::CommandResult result_of(const Answer& answer) {
  if (answer) return {.out = *answer};
  return {.status = steps::CommandResult::Status::unknown, .reason = answer.error().reason};
}

Result<Sections> sections_of(const Answer& answer) { return Sections::read(result_of(answer), "the survey"); }

bool is_shared(std::string_view type) {
  static const Pattern shared(
      R"(\A(nfs4?|lustre|gpfs|wekafs|beegfs|ceph|panfs|cifs|smb3|virtiofs|quobyte|fuse\.(glusterfs|juicefs|daos|ceph-fuse|quobyte))\z)");
  return shared.found_in(type);
}

Result<std::vector<Mount>> read_mounts(std::string_view output) {
  const auto table = parse_json(output);
  if (!table) return table.error();
  std::vector<Mount> mounts;
  for (const Value& row : (*table)["filesystems"].items()) {
    Mount mount{row["target"].text(), row["fstype"].text(), has(split(row["options"].text(), ','), "ro")};
    // Of several mounts on one path, the last hides the others.
    std::erase_if(mounts, [&](const Mount& earlier) { return earlier.path == mount.path; });
    if (is_shared(mount.type) && mount.path.starts_with('/') && mount.path != "/") mounts.push_back(std::move(mount));
  }
  return mounts;
}

template <typename T>
T or_nothing(Result<T> result) {
  return result ? std::move(*result) : T();
}

}  // namespace

Question ask_for_greeting(const Host& host) { return {host, "greeting", "true\n", kTimeToConnect}; }

Question ask_about_sudo(const Host& host) {
  return question(host, "sudo", Account::own, {.script = steps::sectioned("section sudo sudo -n true")});
}

bool read_sudo(const Answer& answer) {
  const auto sections = sections_of(answer);
  return sections && sections->output("sudo", "sudo");
}

Question ask_about_machine(const Host& host) {
  const std::string script =
      fmt::format("{}\n{}", embedded::steps_gpu_tools_sh, embedded::orchestrator_discovery_survey_machine_sh);
  return question(host, "machine", Account::own, {.script = steps::sectioned(script)});
}

Result<Machine, Silence> read_machine(const Answer& answer) {
  using steps::gpu::read_section;
  if (!answer) return answer.error();
  const auto sections = sections_of(answer);
  if (!sections) return Silence{sections.error().message};
  Machine machine{.topology = or_nothing(read_section(*sections, "topology", "nvidia-smi", steps::gpu::read_topology)),
                  .ports = or_nothing(read_section(*sections, "ibstat", "ibstat", steps::ib::read_ibstat)),
                  .mounts = or_nothing(read_section(*sections, "mounts", "findmnt", read_mounts))};
  const auto report = read_section(*sections, "gpus", "nvidia-smi", steps::gpu::read_smi);
  if (!report) {
    machine.gpus = report.error();
    return machine;
  }
  Names models;
  for (const steps::gpu::Gpu& gpu : report->gpus) models.push_back(gpu.model);
  machine.gpus = Gpus{commonest(models).value_or(""), models.size()};
  machine.power_limit = report->gpus.front().default_power_limit;
  return machine;
}

Question ask_about_slurm(const Host& login, Account account) {
  const std::string script =
      fmt::format("{}\n{}", embedded::steps_slurm_state_sh, embedded::orchestrator_discovery_survey_addresses_sh);
  return question(login, "slurm", account, {.script = steps::sectioned(script), .env = {{"WHOLE_CLUSTER", "1"}}});
}

Result<steps::slurm::Cluster> read_slurm(const Answer& answer) {
  return steps::slurm::parse_cluster(result_of(answer), {});
}

std::map<std::string, std::string> read_addresses(const Answer& answer) {
  const auto sections = sections_of(answer);
  std::map<std::string, std::string> addresses;
  for (const auto line : split_lines(sections ? or_nothing(sections->output("addresses", "sinfo")) : "")) {
    if (const auto words = split_words(line); words.size() == 2) addresses.emplace(words[0], words[1]);
  }
  std::map<std::string, int> uses;
  for (const auto& [node, address] : addresses) ++uses[address];
  std::erase_if(addresses, [&](const auto& entry) {
    const std::string& address = entry.second;
    return address == entry.first || uses[address] > 1 || !is_plain_name(address) || address == "localhost" ||
           address == "127.0.0.1";
  });
  return addresses;
}

Question ask_for_batch_scripts(const Host& login, Account account, const Names& job_ids) {
  return question(login, "batch scripts", account,
                  {.script = steps::sectioned(embedded::orchestrator_discovery_survey_batch_scripts_sh),
                   .env = {{"JOB_IDS", join(job_ids, " ")}}});
}

std::map<std::string, std::string> read_batch_scripts(const Answer& answer) {
  const auto sections = sections_of(answer);
  std::map<std::string, std::string> scripts;
  if (!sections) return scripts;
  for (const steps::Section& section : sections->all()) {
    if (section.result.ok()) scripts.emplace(section.name, section.result.out);
  }
  return scripts;
}

Question ask_the_fabric(const Host& host, Account account, const steps::ib::LocalPort& port, const Names& queries) {
  return question(host, join(queries, " "), account, steps::ib::survey_command("", host.name, {port}, queries));
}

steps::ib::Survey read_fabric_survey(const Answer& answer) { return steps::ib::Survey(result_of(answer)); }

bool is_plain_name(std::string_view text) {
  static const Pattern name(R"(\A\w[\w.-]{0,252}\z)");
  return name.found_in(text) && text != kLocalHost;
}

}  // namespace migrate::discovery
