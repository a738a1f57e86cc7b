#include "steps/site/absence.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/scheduler/site_mapping.hpp"

namespace migrate::steps::site {

void Absences::require(bool present, Absence absence) {
  ++checked_;
  const auto covers = [&](const std::string& ignored) { return is_within(absence.name, ignored); };
  if (present || (!absence.name.empty() && std::ranges::any_of(ignored_, covers))) return;
  const auto same = std::ranges::find(all_, absence.message, &Absence::message);
  if (same == all_.end()) return all_.push_back(std::move(absence));
  for (const auto& host : absence.hosts)
    if (!has(same->hosts, host)) same->hosts.push_back(host);
}

std::size_t Absences::errors() const {
  return static_cast<std::size_t>(std::ranges::count(all_, Severity::error, &Absence::severity));
}

std::string Absences::as_script() const {
  std::string script;
  for (const auto& absence : all_) {
    if (!absence.is_command) continue;
    std::string about = (absence.hosts.empty() ? "" : fold_nodes(absence.hosts) + ": ") + printable(absence.message);
    std::ranges::replace(about, '\n', ' ');
    script += fmt::format("\n# {}\n{}\n", about, absence.remedy);
  }
  if (script.empty()) return "";
  return "# Read these first, then run each as root where its comment says. $OLD is the old cluster's login host.\n" +
         script;
}

}  // namespace migrate::steps::site
