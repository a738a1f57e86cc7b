#include "orchestrator/app/quarantine/complaints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/engine/log/enum_names.hpp"

namespace migrate::app {
namespace {

using namespace engine;
using report::Complaint;

bool includes(std::string_view node_set, const std::string& host) {
  const auto names = expand_nodes(node_set);
  return names && has(*names, host);
}

// A step that tests nodes from a login host names them first: "gpu[02,04]: ..." or "gpu11 is slow".
bool opens_with(std::string_view message, const std::string& host) {
  const std::string_view first = message.substr(0, message.find(' '));
  return first == host || (first.ends_with(':') && includes(first.substr(0, first.size() - 1), host));
}

bool has_error(const Complaint& complaint) { return complaint.findings.front().severity == steps::Severity::error; }

// A fault that was seen says more about the node than a check that could not be made.
std::pair<steps::Severity, bool> gravity(const steps::Finding& finding) {
  return {finding.severity, !finding.message.starts_with("cannot check ")};
}

class Collector {
 public:
  Collector(const Plan& plan, const Names& hosts) : plan_(plan), hosts_(hosts) {}

  void note(const Event& event) {
    const Payload& payload = event.payload;
    if (const auto* excluded = std::get_if<Excluded>(&payload))
      away_.insert(excluded->hosts.begin(), excluded->hosts.end());
    if (const auto* included = std::get_if<Included>(&payload)) {
      for (const auto& host : included->hosts) away_.erase(host);
    }
    if (const auto* run = std::get_if<RunStarted>(&payload); run != nullptr && run->mode == RunMode::check) {
      forget_checks_of(event.phase);
    }
    if (const auto* start = std::get_if<AttemptStarted>(&payload)) note_start(event, *start);
    if (const auto* command = std::get_if<CommandEnded>(&payload);
        command != nullptr && open_.contains(command->attempt))
      open_.at(command->attempt).commands.push_back(*command);
    if (const auto* ended = std::get_if<AttemptEnded>(&payload)) note_end(event, *ended);
    if (const auto* gate = std::get_if<GateHeld>(&payload)) note_gate(event, *gate);
    if (const auto* gate = std::get_if<GateChecked>(&payload)) note_gate(event, *gate);
    if (const auto* gate = std::get_if<GatePassed>(&payload)) note_gate(event, *gate);
  }

  Complaints take() {
    Complaints all;
    for (const auto& host : hosts_) {
      auto& complaints = all[host];
      for (auto& [source, complaint] : latest_[host])
        if (!complaint.findings.empty()) complaints.push_back(std::move(complaint));
      std::ranges::sort(complaints, std::greater{},
                        [](const Complaint& one) { return std::pair(has_error(one), one.seq); });
    }
    return all;
  }

 private:
  struct Attempt {
    AttemptStarted start;
    Names tested;
    std::vector<CommandEnded> commands;
  };

  // A check stores only the attempts that failed, so it is by its start that it clears those of the check before.
  void forget_checks_of(const std::string& phase) {
    for (const auto& [host, source, seq] : std::exchange(found_by_checks_[phase], {})) {
      if (latest_[host][source].seq == seq) latest_[host].erase(source);
    }
  }

  void note_start(const Event& event, const AttemptStarted& start) {
    const StepPlan* step = plan_.find_step(event.step);
    if (step == nullptr || start.undo) return;
    const auto [given, is_new] = parameter_hosts_.try_emplace(step);
    if (is_new) given->second = plan_.parameter_hosts(*step);
    Names tested = hosts_;
    std::erase_if(tested, [&, &given = given](const auto& host) {
      return !has(start.hosts, host) && (away_.contains(host) || !has(given->second, host));
    });
    if (!tested.empty()) open_[event.seq] = {start, std::move(tested)};
  }

  void note_end(const Event& event, const AttemptEnded& ended) {
    const auto open = open_.extract(ended.attempt);
    if (!open) return;
    const Attempt& attempt = open.mapped();
    const std::string source = event.step + (attempt.start.item.empty() ? "" : " " + attempt.start.item);
    for (const auto& host : attempt.tested) {
      const bool ran_there = has(attempt.start.hosts, host);
      const bool alone = ran_there && !attempt.start.together;
      Complaint complaint{source, event.seq, event.time};
      for (const HostsEnded& outcome : ended.outcomes) {
        if (is_bad(outcome.state) && !outcome.reason.empty() && has(outcome.hosts, host))
          complaint.findings.push_back({.message = fmt::format("{}: {}", name_of(outcome.state), outcome.reason)});
      }
      for (const steps::Finding& finding : ended.findings) {
        if (finding.severity != steps::Severity::note &&
            (alone || finding.host == host || opens_with(finding.message, host)))
          complaint.findings.push_back(finding);
      }
      std::ranges::stable_sort(complaint.findings, std::greater{}, gravity);
      for (const steps::Measurement& measurement : ended.measurements)
        if (alone || measurement.host == host) complaint.measurements.push_back(measurement);
      for (const CommandEnded& command : attempt.commands)
        if (!ran_there || command.host == host) complaint.commands.push_back(command);
      latest_[host][source] = std::move(complaint);
      if (event.lane == Lane::ad_hoc) found_by_checks_[event.phase].emplace_back(host, source, event.seq);
    }
  }

  void note_gate(const Event& event, const GateDecision& gate) {
    for (const JudgedCriterion& criterion : gate.criteria) {
      for (const auto& host : hosts_) {
        if (away_.contains(host)) continue;
        Complaint complaint{"criterion " + criterion.id, event.seq, event.time};
        const auto is_its = [&](std::string_view subject) {
          return includes(trim(subject.substr(0, subject.find('/'))), host);
        };
        for (const JudgedValue& value : criterion.values) {
          if (value.verdict == Verdict::fail &&
              std::ranges::any_of(split_outside_brackets(value.subjects, ","), is_its))
            complaint.findings.push_back({.message = fmt::format("{}: {} is {}, {}", criterion.required, value.subjects,
                                                                 value.value, value.note)});
        }
        latest_[host][event.phase + " " + complaint.source] = complaint;
      }
    }
  }

  const Plan& plan_;
  std::map<std::string, std::vector<std::tuple<std::string, std::string, Seq>>> found_by_checks_;  // by phase
  const Names& hosts_;
  std::set<std::string> away_;  // the hosts that are excluded at this point of the log
  std::map<const StepPlan*, Names> parameter_hosts_;
  std::map<Seq, Attempt> open_;
  std::map<std::string, std::map<std::string, Complaint>> latest_;  // by host and source
};

}  // namespace

Complaints complaints_against(const Workspace& workspace, const Names& hosts) {
  Collector collector(workspace.plan(), hosts);
  workspace.log().each_event([&](const Event& event) { collector.note(event); });
  return collector.take();
}

}  // namespace migrate::app
