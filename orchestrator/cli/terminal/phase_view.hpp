#pragma once

#include <string>
#include <vector>

#include "orchestrator/cli/terminal/console.hpp"
#include "orchestrator/engine/plan/kept_changes.hpp"
#include "orchestrator/engine/plan/step_view.hpp"

// How steps and gates are shown, by `run`, `status`, `gate` and `check` alike.
namespace migrate::cli {

std::string title_of(const Phase& phase);  // "phase2 (fabric): OpenSM fabric check"

std::vector<report::Row> step_rows(const engine::Situation& situation, const engine::StepPlan& step);

// The warnings and notes of a step's findings, folded by node set.
void print_findings(const engine::Situation& situation, const engine::StepPlan& step);

// Measured beside required. `details` adds the subjects that do not pass.
void print_criteria(const std::vector<engine::JudgedCriterion>& criteria, bool details);
void print_kept_changes(const std::vector<engine::KeptChange>& kept);

}  // namespace migrate::cli
