#pragma once

#include <optional>

#include "orchestrator/engine/decisions/authority.hpp"

// The decisions that get a migration past a failure. All but request_abort() need the run lock. Each throws a Failure
// when it is refused.
namespace migrate::engine {

// An `item` narrows a decision to that one.
void resolve(const Authority& authority, const StepPlan& step, const Names& hosts, Resolution outcome,
             const std::string& item = {});
void redo(const Authority& authority, const StepPlan& step, const std::optional<Names>& hosts,
          const std::string& item = {});
void exclude(const Authority& authority, const PhasePlan& phase, const Names& hosts);
void include(const Authority& authority, const PhasePlan& phase, const Names& hosts);
void request_abort(const Authority& authority, const PhasePlan* only = nullptr);
void begin_rollback(const Authority& authority, const PhasePlan& phase, const std::string& item = {});

// The phase whose owner decides on exceptions that name none: the one being worked on, or due next.
const PhasePlan& current_phase(const Situation& situation);

}  // namespace migrate::engine
