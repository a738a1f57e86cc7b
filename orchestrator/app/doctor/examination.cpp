#include "orchestrator/app/doctor/examination.hpp"

#include <fmt/core.h>

#include <random>
#include <set>

#include "base/assert.hpp"
#include "orchestrator/app/secrets.hpp"

namespace migrate::app {
namespace {

using Problem = Diagnosis::Problem;

// Sends each host one probe for each way in which steps search it for programs.
class Examination {
 public:
  Examination(const Workspace& workspace, const Names& hosts)
      : needs_(needed_programs(workspace.situation())),
        token_(std::to_string(std::random_device{}())),
        fleet_(workspace.plan().inventory(), impatient_options(workspace)),
        connecting_(hosts.begin(), hosts.end()) {
    for (const std::string& host : connecting_) fleet_.send(remote::Connect{host});
  }

  Diagnoses run() {
    while (!connecting_.empty() || !probes_.empty()) {
      for (const remote::Notice& notice : fleet_.wait(std::chrono::minutes(1))) {
        std::visit([this](const auto& news) { hear(news); }, notice);
      }
      if (fleet_.interrupted()) throw Failure(Exit::interrupted, "interrupted", advice::doctor());
    }
    return std::move(diagnoses_);
  }

 private:
  static remote::FleetOptions impatient_options(const Workspace& workspace) {
    remote::FleetOptions options = workspace.fleet_options(read_secrets(workspace.plan().runbook()));
    options.ssh.reconnect_timeout = options.ssh.connect_timeout;
    return options;
  }

  void hear(const remote::Unreachable& failure) {
    connecting_.erase(failure.host);
    diagnoses_[failure.host] = diagnose(failure);
  }

  void hear(const remote::Connected& link) {
    if (connecting_.erase(link.host) == 0) return;  // a link that was made anew
    HostNeeds& needs = needs_[link.host];
    if (needs.empty()) needs.try_emplace(ProgramSearch{});  // a host without steps is still tried
    for (const auto& [search, needed] : needs) {
      remote::Launch probe = probe_for(search, needed);
      const std::string slot = fmt::format("doctor-{}-{}", token_, ++probes_sent_);
      probe.claim = {.host = link.host, .slot = slot, .token = token_, .exclusive = false};
      probe.identity = link.identity;
      probes_.emplace(slot, search);
      fleet_.send(std::move(probe));
    }
  }

  void hear(const remote::Started&) {}

  void hear(const remote::Finished& probe) {
    const auto sent = probes_.extract(probe.claim.slot);
    MIGRATE_ASSERT(!sent.empty());
    const std::string& host = probe.claim.host;
    add_probe_result(diagnoses_[host], probe, sent.mapped(), needs_.at(host).at(sent.mapped()));
  }

  std::map<std::string, HostNeeds> needs_;
  std::string token_;
  remote::Fleet fleet_;
  std::set<std::string> connecting_;
  std::map<std::string, ProgramSearch> probes_;  // those under way, by slot
  int probes_sent_ = 0;
  Diagnoses diagnoses_;
};

}  // namespace

Diagnoses examine(const Workspace& workspace, const Names& hosts) { return Examination(workspace, hosts).run(); }

KeyOffers fetch_new_keys(const Workspace& workspace, Diagnoses& diagnoses, bool may_replace) {
  std::vector<const Host*> hosts;
  for (const auto& [name, diagnosis] : diagnoses) {
    if (diagnosis.problem == Problem::new_key) hosts.push_back(workspace.plan().inventory().find(name));
  }
  const auto fetched = remote::fetch_host_keys(hosts, workspace.plan().runbook().ssh);
  KeyOffers offers;
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    Diagnosis& diagnosis = diagnoses.at(hosts[index]->name);
    const auto& offer = fetched[index];
    if (!offer) {
      diagnosis = {Problem::unusable_key, "its key could not be fetched: " + offer.error().message};
    } else if (offer->known.empty() || may_replace) {
      offers.emplace(hosts[index]->name, *offer);
    } else {
      diagnosis.remedy = "A changed key is replaced only for hosts that you name, once you have checked it.";
    }
  }
  return offers;
}

Names enrol_keys(const KeyOffers& offers, Diagnoses& diagnoses) {
  Names enrolled;
  for (const auto& [host, offer] : offers) {
    if (const auto file = remote::enrol(offer)) {
      enrolled.push_back(host);
    } else {
      diagnoses.at(host) = {Problem::unusable_key, "its key could not be enrolled: " + file.error().message};
    }
  }
  return enrolled;
}

}  // namespace migrate::app
