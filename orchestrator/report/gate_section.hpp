#pragma once

#include <string>
#include <vector>

#include "orchestrator/report/assess.hpp"
#include "orchestrator/report/document.hpp"

// What the report and the board say of one phase.
namespace migrate::report {

// "Owned by platform; needs 1 approval from acceptance; digest 3f9c1e0b7a52."
std::string terms_of(const engine::State& state, const engine::PhasePlan& phase, const engine::GateDecision& gate);

Table criteria_table(const engine::GateDecision& gate, bool begun);

// An attestation or an approval of a phase that the runbook has.
bool is_sign_off(const engine::Plan& plan, const engine::Event& event);

// Each attestation and approval, and whether it still counts.
Table sign_off_table(const engine::Situation& situation, const History& history, const engine::PhasePlan& phase,
                     const engine::GateDecision& gate);

// The terminal's account gives only the start of an amendment's values, where the difference may not be.
std::string narrate_in_full(engine::Event event);

// Its number, its time, the label, and what happened.
Row event_row(const engine::Event& event, Cell label);

// Hosts by step, their troubles, the items, and the burn-in's plots. None until the phase has begun.
std::vector<Block> step_results(const engine::Situation& situation, const engine::PhasePlan& phase);

}  // namespace migrate::report
