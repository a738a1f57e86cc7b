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

// The counts, and below them a row for each item, of a step that report::heads_items().
void print_items(const engine::Situation& situation, const engine::StepPlan& step, std::size_t id_width = 0);

// The warnings and notes of a step's findings, folded by node set.
void print_findings(const engine::Situation& situation, const engine::StepPlan& step);

// Measured beside required. `details` adds the subjects that do not pass.
void print_criteria(const std::vector<engine::JudgedCriterion>& criteria, bool details);
void print_notice(const Obstacle& notice);  // with its one piece of advice
void print_kept_changes(const std::vector<engine::KeptChange>& kept);

}  // namespace migrate::cli
