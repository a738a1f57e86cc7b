#include "orchestrator/report/ticket.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/gate/compare.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "steps/common/host_names.hpp"

namespace migrate::report {
namespace {

std::string serials_value(const Ticket& ticket, std::string_view metric, const std::string& subject = "") {
  for (const steps::Measurement& measurement : ticket.serials) {
    if (measurement.metric == metric && measurement.subject == subject) return engine::text_of(measurement.value);
  }
  return "";
}

Facts machine_of(const Ticket& ticket) {
  const auto listed = [&](const char* variable) { return steps::text_variable(*ticket.host, variable).value_or(""); };
  Facts facts;
  const auto add = [&](const char* label, const std::string& text, const char* otherwise = "") {
    if (!text.empty() || *otherwise != 0) facts.rows.push_back({label, text.empty() ? otherwise : text});
  };
  const std::string serial = serials_value(ticket, "serial");
  add("Node", ticket.host->name);
  add("Machine", std::string(trim(serials_value(ticket, "vendor") + " " + serials_value(ticket, "product"))));
  add("Serial", serial, "could not be read");
  if (listed("serial") != serial) add("Serial in the inventory", listed("serial"));
  add("Rack", listed("rack"), "not in the inventory");
  add("Slot", listed("slot"), "not in the inventory");
  add("BMC", listed("bmc"));
  add("Set aside because", ticket.reason);
  add("Written", fmt::format("{}, in the migration {}", format_time(ticket.written), ticket.migration));
  return facts;
}

bool is_named(const Ticket& ticket, const std::string& index, const std::string& bus) {
  static const Pattern address(R"([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2})");
  const auto names_it = [&](const steps::Finding& finding) {
    const std::string words = finding.message + " ";
    // The address decides where there is one: indexes shift when a GPU falls off the bus.
    if (address.found_in(words)) return contains(words, bus.substr(0, bus.rfind('.')));
    return contains(words, "GPU " + index + " ") || contains(words, "GPU " + index + ":");
  };
  return std::ranges::any_of(ticket.complaints,
                             [&](const Complaint& one) { return std::ranges::any_of(one.findings, names_it); });
}

Table gpus_of(const Ticket& ticket) {
  Table table{{"GPU", "Named above", "PCI address", "Module", "Tray slot", "Serial", "Part", "Model", "VBIOS", "UUID"}};
  for (const steps::Measurement& gpu : ticket.serials) {
    if (gpu.metric != "gpu_bus") continue;
    const std::string index = std::to_string(table.rows.size());
    const std::string bus = engine::text_of(gpu.value);
    Row row{index, is_named(ticket, index, bus) ? Cell("yes", Style::bad) : Cell(""), bus};
    for (const char* metric :
         {"gpu_module", "gpu_slot", "gpu_serial", "gpu_part", "gpu_model", "gpu_vbios", "gpu_uuid"})
      row.emplace_back(serials_value(ticket, metric, gpu.subject));
    table.rows.push_back(std::move(row));
  }
  return table;
}

Table findings_of(const Ticket& ticket) {
  Table table{{"Test", "Time", "Severity", "Finding"}};
  for (const Complaint& complaint : ticket.complaints) {
    for (const steps::Finding& finding : complaint.findings)
      table.rows.push_back({complaint.source, format_time(complaint.time), name_of(finding.severity), finding.message});
  }
  return table;
}

Facts evidence_of(const Ticket& ticket) {
  constexpr std::size_t kShown = 24;
  Facts facts;
  for (const Complaint& complaint : ticket.complaints) {
    Names values;
    for (const steps::Measurement& measurement : complaint.measurements) {
      const std::string value = engine::describe_value({measurement});
      const auto part = measurement.subject.find('/');
      if (!value.empty())
        values.push_back(fmt::format("{}{} {}", measurement.metric,
                                     part == std::string::npos ? "" : measurement.subject.substr(part), value));
    }
    facts.rows.push_back({fmt::format("{} (event {} of the audit log)", complaint.source, complaint.seq),
                          values.empty() ? "see the finding" : join(abridged(std::move(values), kShown), ", ")});
  }
  if (!ticket.attachments.empty()) facts.rows.push_back({"Attached", join(ticket.attachments, ", ")});
  return facts;
}

}  // namespace

Document compose_ticket(const Ticket& ticket) {
  Document document{"Hardware ticket for " + ticket.host->name, {machine_of(ticket), Heading{"Findings"}}};
  auto& blocks = document.blocks;
  if (ticket.complaints.empty()) {
    blocks.emplace_back(Paragraph{"No test on record holds anything against this node."});
  } else {
    blocks.emplace_back(findings_of(ticket));
  }
  blocks.emplace_back(Heading{"GPUs"});
  if (Table gpus = gpus_of(ticket); !gpus.rows.empty()) blocks.emplace_back(std::move(gpus));
  for (const auto& why : ticket.unread) blocks.emplace_back(Paragraph{"Not read: " + why});
  if (Facts evidence = evidence_of(ticket); !evidence.rows.empty()) {
    blocks.emplace_back(Heading{"Evidence"});
    blocks.emplace_back(std::move(evidence));
  }
  return document;
}

}  // namespace migrate::report
