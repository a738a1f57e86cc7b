#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <random>
#include <set>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/host_choice.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/remote/link/enrolment.hpp"
#include "orchestrator/remote/link/libssh_link.hpp"

namespace migrate::cli {
namespace {

using namespace app;

struct Diagnosis {
  std::string problem;  // link, host_key, spool or sudo; empty when there is none
  std::string reason;
  std::string remedy;
  auto operator<=>(const Diagnosis&) const = default;
};
using Diagnoses = std::map<std::string, Diagnosis>;

Diagnosis diagnose(const remote::Unreachable& failure) {
  const char* problem = contains(failure.reason, "the host key")  ? "host_key"
                        : failure.reason.starts_with("the spool") ? "spool"
                                                                  : "link";
  return {problem, failure.reason, failure.remedy};
}

Diagnosis diagnose(const remote::Finished& probe, bool with_sudo) {
  if (probe.how == remote::Finished::How::exited && probe.out == "ready\n" && !probe.out_cut) return {};
  const std::string reason = !probe.reason.empty() ? probe.reason
                                                   : fmt::format("a trial command ended with exit {}: {}",
                                                                 probe.exit_code, trim(probe.out + probe.err));
  if (probe.how == remote::Finished::How::out_of_reach) return {"link", reason, ""};
  if (with_sudo && !contains(reason, "spool")) {
    return {"sudo", reason, "Let this user run any command through sudo, with no password and no terminal."};
  }
  return {"spool", reason, "Make room on the spool's disk, or name another folder in the host variable migrate_spool."};
}

// Runs a real command through the runner, so that a host that passes here can run steps.
Diagnoses examine(const Workspace& workspace, const Names& hosts) {
  const std::set<std::string> sudoers = hosts_of_steps(workspace.plan(), true);
  const std::string token = std::to_string(std::random_device{}());
  remote::FleetOptions options = workspace.fleet_options({});
  options.ssh.reconnect_timeout = options.ssh.connect_timeout;
  remote::Fleet fleet(workspace.plan().inventory(), options);
  for (const std::string& host : hosts) fleet.send(remote::Connect{host});

  Diagnoses found;
  std::set<std::string> probed;
  while (found.size() < hosts.size()) {
    for (const remote::Notice& notice : fleet.wait(std::chrono::minutes(1))) {
      if (const auto* failure = std::get_if<remote::Unreachable>(&notice)) {
        found[failure->host] = diagnose(*failure);
      } else if (const auto* probe = std::get_if<remote::Finished>(&notice)) {
        found[probe->claim.host] = diagnose(*probe, sudoers.contains(probe->claim.host));
      } else if (const auto* link = std::get_if<remote::Connected>(&notice); link && probed.insert(link->host).second) {
        fleet.send(remote::Launch{.claim = {link->host, "doctor-" + token, 1, token, false},
                                  .identity = link->identity,
                                  .script = "echo ready",
                                  .timeout = std::chrono::minutes(1),
                                  .sudo = sudoers.contains(link->host)});
      }
    }
    if (fleet.interrupted()) throw Failure(Exit::interrupted, "interrupted", advice::doctor());
  }
  return found;
}

bool operator_agrees(std::size_t keys) {
  print(fmt::format("Trust {}? Compare with each host's console first. [y/N] ", count_of(keys, "key")));
  std::cout.flush();
  std::string answer;
  std::getline(std::cin, answer);
  answer = to_lower(trim(answer));
  return answer == "y" || answer == "yes";
}

// The keys that may be enrolled, by host. Says in `found` why the others may not.
std::map<std::string, remote::Offer> gather_offers(const Workspace& workspace, Diagnoses& found, bool may_replace) {
  std::vector<const Host*> hosts;
  for (const auto& [name, diagnosis] : found) {
    if (remote::can_be_enrolled(diagnosis.reason)) hosts.push_back(workspace.plan().inventory().find(name));
  }
  const auto fetched = remote::fetch_host_keys(hosts, workspace.plan().runbook().ssh);
  std::map<std::string, remote::Offer> offers;
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    Diagnosis& diagnosis = found.at(hosts[index]->name);
    if (!fetched[index]) {
      diagnosis = {"host_key", "its key could not be fetched: " + fetched[index].error().message, ""};
    } else if (fetched[index]->known.empty() || may_replace) {
      offers.emplace(hosts[index]->name, *fetched[index]);
    } else {
      diagnosis.remedy = "A changed key is replaced only for hosts that you name, once you have checked it.";
    }
  }
  return offers;
}

// Gives the fingerprint of each key that it enrolled, by host.
Value::Map enrol_keys(const Invocation& invocation, const Workspace& workspace, Diagnoses& found) {
  const bool can_ask = isatty(STDIN_FILENO) != 0 && on_terminal() && !invocation.json;
  const auto offers = gather_offers(workspace, found, can_ask || invocation.has("--hosts"));
  if (offers.empty()) return {};
  Table table{{"Host", "Type", "Fingerprint", "Replaces"}};
  for (const auto& [host, offer] : offers) {
    const std::string old = offer.known.empty() ? "" : remote::fingerprint(offer.known.front());
    table.rows.push_back({host, offer.key.type, remote::fingerprint(offer.key), {old, Style::warning}});
  }
  if (!invocation.json) print_table(table);
  if (can_ask && !operator_agrees(offers.size())) return {};

  Value::Map enrolled;
  Names hosts;
  for (const auto& [host, offer] : offers) {
    if (const auto file = remote::enrol(offer); !file) {
      found.at(host) = {"host_key", "its key could not be enrolled: " + file.error().message, ""};
      continue;
    }
    enrolled.emplace_back(host, remote::fingerprint(offer.key));
    hosts.push_back(host);
  }
  if (!invocation.json && !hosts.empty()) print_line("Enrolled " + fold_nodes(hosts));
  for (auto& [host, diagnosis] : examine(workspace, hosts)) found.at(host) = std::move(diagnosis);
  return enrolled;
}

// One for each kind of failure, with the reasons of its first few hosts.
std::vector<Obstacle> obstacles_in(const Diagnoses& found) {
  constexpr std::size_t kReasonsShown = 8;
  std::map<std::pair<std::string, std::string>, std::map<std::string, Names>> kinds;
  for (const auto& [host, it] : found) {
    if (!it.problem.empty()) kinds[{it.problem, it.remedy}][it.reason].push_back(host);
  }
  std::vector<Obstacle> obstacles;
  for (const auto& [kind, reasons] : kinds) {
    Names lines;
    Names all;
    Names unshown;
    for (const auto& [reason, hosts] : reasons) {
      append(all, hosts);
      if (lines.size() == kReasonsShown) append(unshown, hosts);
      if (lines.size() < kReasonsShown) lines.push_back(fmt::format("{}: {}", fold_nodes(hosts), reason));
    }
    if (!unshown.empty()) lines.push_back(fold_nodes(unshown) + ": likewise; --json has each reason");
    // A link's remedy ends by pointing here.
    const std::string advice =
        kind.second.substr(0, std::min(kind.second.find("; then"), kind.second.find(": migrate")));
    if (!advice.empty()) lines.push_back(advice.ends_with('.') ? advice : advice + ".");
    obstacles.push_back(
        {Exit::failed,
         join(lines, "\n"),
         {advice::command(fmt::format("migrate doctor {}--hosts {}", kind.first == "host_key" ? "--enrol " : "",
                                      shell_quote(fold_nodes(all))))}});
  }
  return obstacles;
}

Exit run_doctor(const Invocation& invocation) {
  const Workspace workspace = open_workspace(invocation, Access::read);
  Diagnoses found = examine(workspace, chosen_hosts(workspace, invocation.optional_text("--hosts")));
  const Value::Map enrolled = invocation.has("--enrol") ? enrol_keys(invocation, workspace, found) : Value::Map{};
  const std::vector<Obstacle> obstacles = obstacles_in(found);

  Names ready;
  Value::Map hosts;
  for (const auto& [host, it] : found) {
    if (it.problem.empty()) ready.push_back(host);
    hosts.emplace_back(host, Value::Map{{"ok", it.problem.empty()},
                                        {"problem", it.problem.empty() ? Value() : Value(it.problem)},
                                        {"reason", it.reason},
                                        {"remedy", it.remedy}});
  }
  if (!invocation.json) {
    print_line(fmt::format("{} of {} ready{}{}", ready.size(), count_of(found.size(), "host"),
                           ready.empty() ? "" : ": ", fold_nodes(ready)),
               obstacles.empty() ? Style::good : Style::plain);
  }
  return answer(invocation, Value::Map{{"hosts", std::move(hosts)}, {"enrolled", enrolled}}, obstacles);
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Check each host's reachability, key, spool and, where a step needs it, sudo",
          .arguments = {{"--hosts", "SELECTOR", "Only these hosts"},
                        {"--enrol", "",
                         "Show the fingerprints of unknown keys and trust them; with --hosts, changed keys too"}},
          .examples = {"migrate doctor", "migrate doctor --enrol", "migrate doctor --enrol --hosts gpu017"},
          .run = run_doctor};
}

}  // namespace migrate::cli
