#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/doctor/examination.hpp"
#include "orchestrator/app/doctor/folder_access.hpp"
#include "orchestrator/app/host_choice.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"

namespace migrate::cli {
namespace {

using namespace app;

void print_offers(const KeyOffers& offers) {
  Table table{{"Host", "Type", "Fingerprint", "Replaces"}};
  for (const auto& [host, offer] : offers) {
    const std::string old = offer.known.empty() ? "" : remote::fingerprint(offer.known.front());
    table.rows.push_back({host, offer.key.type, remote::fingerprint(offer.key), {old, Style::warning}});
  }
  print_table(table);
}

bool operator_agrees(std::size_t keys) {
  print(fmt::format("Trust {}? Compare with each host's console first. [y/N] ", count_of(keys, "key")));
  std::cout.flush();
  std::string answer;
  std::getline(std::cin, answer);
  answer = to_lower(trim(answer));
  return answer == "y" || answer == "yes";
}

// Examines each host again once its key is enrolled. Gives the fingerprints of those keys, by host.
Value::Map enrol_new_keys(const Invocation& invocation, const Workspace& workspace, Diagnoses& diagnoses) {
  const bool can_ask = isatty(STDIN_FILENO) != 0 && on_terminal() && !invocation.json;
  const KeyOffers offers = fetch_new_keys(workspace, diagnoses, can_ask || invocation.has("--hosts"));
  if (offers.empty()) return {};
  if (!invocation.json) print_offers(offers);
  if (can_ask && !operator_agrees(offers.size())) return {};

  const Names enrolled = enrol_keys(offers, diagnoses);
  if (!invocation.json && !enrolled.empty()) print_line("Enrolled " + fold_nodes(enrolled));
  Value::Map fingerprints;
  for (auto& [host, diagnosis] : examine(workspace, enrolled)) {
    diagnoses.at(host) = std::move(diagnosis);
    fingerprints.emplace_back(host, remote::fingerprint(offers.at(host).key));
  }
  return fingerprints;
}

Exit run_doctor(const Invocation& invocation) {
  const Workspace workspace = open_workspace(invocation, Access::read);
  Names chosen = chosen_hosts(workspace, invocation.optional_text("--hosts"));
  const Names idle = invocation.has("--hosts") ? Names() : idle_hosts(workspace.situation());
  std::erase_if(chosen, [&](const std::string& host) { return std::ranges::binary_search(idle, host); });
  if (const Names hidden = hosts_with_hidden_spools(workspace, chosen); !hidden.empty()) {
    print_warning(
        fmt::format("on {}, migrate_spool is in each login's home, so no account sees another's claims. Name a "
                    "sticky folder of root's, or leave it out",
                    fold_nodes(hidden)));
  }
  Diagnoses diagnoses = examine(workspace, chosen);
  const Value::Map enrolled =
      invocation.has("--enrol") ? enrol_new_keys(invocation, workspace, diagnoses) : Value::Map{};
  std::vector<Obstacle> obstacles = obstacles_in(diagnoses);

  Names ready;
  Value::Map hosts;
  for (const auto& [host, diagnosis] : diagnoses) {
    if (diagnosis.ok()) ready.push_back(host);
    hosts.emplace_back(host, json_of(diagnosis));
  }
  for (const std::string& host : idle) hosts.emplace_back(host, json_of(Diagnosis()).set("left_out", true));
  if (!invocation.json) {
    print_line(fmt::format("{} of {} ready{}{}", ready.size(), count_of(diagnoses.size(), "host"),
                           ready.empty() ? "" : ": ", fold_nodes(ready)),
               obstacles.empty() ? Style::good : Style::plain);
    if (!idle.empty())
      print_line("Left out, since all their steps are switched off: " + fold_nodes(idle), Style::faint);
  }
  const std::vector<Obstacle> closed = folder_obstacles(workspace);
  append(obstacles, closed);
  return answer(invocation,
                Value::Map{{"hosts", std::move(hosts)}, {"enrolled", enrolled}, {"folder_ok", closed.empty()}},
                obstacles);
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Check each host's link, spool, sudo and programs, and that the whole team can use this folder",
          .arguments = {{"--hosts", "SELECTOR", "Only these hosts"},
                        {"--enrol", "",
                         "Show the fingerprints of unknown keys and trust them; with --hosts, changed keys too"}},
          .examples = {"migrate doctor", "migrate doctor --enrol", "migrate doctor --enrol --hosts gpu017"},
          .run = run_doctor};
}

}  // namespace migrate::cli
