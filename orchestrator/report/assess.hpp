#pragma once

#include <string>
#include <vector>

#include "orchestrator/engine/gate/gate.hpp"
#include "orchestrator/engine/readiness/status.hpp"
#include "orchestrator/report/table.hpp"

namespace migrate::report {

// Go or no-go.

// What the log holds of its last round, beyond the state that it amounts to.
struct History {
  std::string head;                       // its hash
  std::vector<engine::Event> decisions;   // people's, lapsed ones too
  std::vector<engine::Event> items_left;  // by `leave_behind`
  std::size_t refusals = 0;
  std::vector<Obstacle> forgeries;  // decisions whose signatures do not verify

  void note(const engine::Event& event);
};

enum class Call { go, no_go, running, rehearsal };

Cell cell_of(Call call);

struct Assessment {
  Call call = Call::no_go;
  std::string summary;
  std::vector<Obstacle> blockers;
  std::vector<engine::PhaseStatus> statuses;  // by phase
  std::vector<engine::GateDecision> gates;    // by phase: as recorded where it has passed, else as it stands now
};

// It is a go only when every phase has passed, or nothing at all stands in the way of those that are up next.
// `known` are blockers that neither the log nor the plan shows.
Assessment assess(const engine::Situation& situation, const History& history, const Names& in_use,
                  const std::vector<Obstacle>& known = {});

}  // namespace migrate::report

namespace migrate {

template <>
inline constexpr auto kEnumNames<report::Call> = std::to_array<Named<report::Call>>({
    {report::Call::go, "go"},
    {report::Call::no_go, "no-go"},
    {report::Call::running, "running"},
    {report::Call::rehearsal, "rehearsal"},
});

}  // namespace migrate
