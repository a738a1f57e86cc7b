#pragma once

#include <optional>
#include <string>

#include "orchestrator/engine/log/events.hpp"

namespace migrate::app {

Names phases_of(const engine::Event& event);  // that it bears on

// Chooses events of the audit log. A field that is left empty lets all pass.
struct EventFilter {
  std::string phase;
  std::string step;
  std::string actor;        // a login or a person
  std::string type_prefix;  // "gate" matches gate.passed and gate.held
  std::optional<Time> since;
  std::optional<Time> until;
  Names hosts;
  engine::Seq first = 0;  // these two bound a round
  engine::Seq last = 0;

  bool accepts(const engine::Event& event) const;
};

}  // namespace migrate::app
