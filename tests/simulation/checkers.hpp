#pragma once

#include <optional>
#include <string>

#include "tests/simulation/history.hpp"

// The promises, judged from the book and the history alone. Nothing here includes or calls the engine.
// Each check throws a Violation.
namespace migrate::simulation {

struct Facts {
  const Book& book;
  const History& history;
  Time now;
};

// In checkers.cpp.
void check_start(const Facts& facts, Execution& execution);          // a host is about to run it
void check_request(const Facts& facts, const Execution& execution);  // the controller asks that it be run
void check_sending(const Facts& facts, const Execution& execution);  // a link carries a request that may start it
void check_rollback_start(const Facts& facts, const PhaseSpec& phase);
void check_full_rollback(const Facts& facts, const PhaseSpec& phase);  // it claims to have left nothing

// In proof.cpp.
void check_gate(const Facts& facts, const PhaseSpec& phase);
std::optional<std::string> unfinished(const Facts& facts, const PhaseSpec& phase, const StepSpec& step);
std::optional<std::string> open_gate_before(const Facts& facts, const PhaseSpec& phase);
bool is_left_out_of_rehearsal(const Facts& facts, const StepSpec& step);
Tick last_rollback(const Facts& facts, const PhaseSpec& phase);

inline bool counts(const Execution& execution) {
  return execution.started && !execution.forgotten && !execution.ad_hoc && !execution.serves();
}

}  // namespace migrate::simulation
