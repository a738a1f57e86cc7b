#pragma once

#include <string>
#include <vector>

#include "inventory/host.hpp"
#include "orchestrator/engine/log/events.hpp"
#include "orchestrator/report/document.hpp"

namespace migrate::report {

// What one attempt of a step, or one gate, held against a node.
struct Complaint {
  std::string source;  // the step's or the criterion's id
  engine::Seq seq = 0;
  Time time;
  std::vector<steps::Finding> findings;          // never empty
  std::vector<steps::Measurement> measurements;  // those of the node
  std::vector<engine::CommandEnded> commands;
};

struct Ticket {
  const Host* host = nullptr;
  std::string migration;
  std::string reason;  // the owner's
  Time written;
  std::vector<Complaint> complaints;
  std::vector<steps::Measurement> serials;  // as host.serials gives them
  Names unread;                             // why some of those are lacking
  Names attachments;                        // files beside the ticket
};

// What the node's vendor needs in order to act: which machine, where it stands, what is wrong, and the proof.
Document compose_ticket(const Ticket& ticket);

}  // namespace migrate::report
