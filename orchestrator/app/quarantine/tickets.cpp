#include "orchestrator/app/quarantine/tickets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "orchestrator/app/quarantine/catching_up.hpp"
#include "orchestrator/app/quarantine/errand.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/report/markdown.hpp"

namespace migrate::app {
namespace {

using namespace engine;

std::string transcript_of(const EventLog& log, const std::vector<report::Complaint>& complaints) {
  std::string text;
  for (const report::Complaint& complaint : complaints) {
    for (const CommandEnded& command : complaint.commands) {
      if (command.out.empty() && command.err.empty()) continue;
      text += fmt::format("==== {}: {} on {}, {} with code {} at {}\n{}{}\n", complaint.source, command.key,
                          command.host, name_of(command.how), command.exit_code, format_time(command.ended),
                          log.evidence(command.out), log.evidence(command.err));
    }
  }
  return text;
}

Names why_unread(const AttemptEnded& survey) {
  for (const HostsEnded& outcome : survey.outcomes)
    if (!outcome.reason.empty()) return {fmt::format("the host is {}: {}", name_of(outcome.state), outcome.reason)};
  Names reasons;
  for (const steps::Finding& finding : survey.findings) reasons.push_back(finding.message);
  return reasons;
}

// Named by the place in the log, so that no ticket overwrites an earlier one.
std::string write_ticket(const Workspace& workspace, report::Ticket ticket, const std::string& survey) {
  const std::string folder =
      fmt::format("{}/tickets/{}-{}", workspace.log().folder(), file_name(ticket.host->name), workspace.state().seq);
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(folder, reported_by_the_write);
  const auto attach = [&](const std::string& name, const std::string& text) {
    if (text.empty()) return;
    write_file(folder + "/" + name, text);
    ticket.attachments.push_back(name);
  };
  attach("test-output.txt", transcript_of(workspace.log(), ticket.complaints));
  attach("machine.txt", survey);
  write_file(folder + "/ticket.md", report::to_markdown(report::compose_ticket(ticket)));
  return folder + "/ticket.md";
}

}  // namespace

Texts write_tickets(const MigrationFolder& folder, const Workspace::Warn& warn, const Complaints& complaints,
                    const std::string& reason, bool sudo) {
  Workspace workspace(folder, Workspace::Access::read, warn);
  Errand errand{.kind = "host.serials", .sudo = sudo};
  for (const auto& [host, against] : complaints) {
    errand.hosts.push_back(host);
    errand.sudo = errand.sudo || std::ranges::any_of(node_checks(workspace.plan(), host),
                                                     [](const StepPlan* check) { return check->step.sudo; });
  }
  errand.purpose = "for the tickets of " + fold_nodes(errand.hosts);
  ErrandResult surveys = run_errand(folder, warn, errand);
  workspace.log().refresh();

  Texts paths;
  for (const auto& [host, against] : complaints) {
    const auto& [ended, output] = surveys.hosts[host];
    const report::Ticket ticket{workspace.plan().inventory().find(host),
                                workspace.plan().runbook().name,
                                reason,
                                now(),
                                against,
                                ended.measurements,
                                why_unread(ended)};
    if (!ticket.unread.empty())
      warn(
          fmt::format("the ticket of {} lacks serials: {}. If that can be mended, quarantine it again for a new ticket",
                      host, ticket.unread.front()));
    paths[host] = write_ticket(workspace, ticket, output);
  }
  return paths;
}

}  // namespace migrate::app
